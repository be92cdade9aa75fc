//! What a step comes to for one node: a call for each item for which its conditions hold.

use std::collections::BTreeSet;

use garboard_operations::{command::Shell, template::Scope};
use garboard_sdk::{operations::Call, prelude::*};

use crate::{
    render::{self, at},
    schema::Shape,
    settings::{Map, Step},
    work::{self, Work},
};

const MOST_ITEMS: usize = 10_000;

pub struct Expansion<'a> {
    pub step: &'a Step,
    pub work: &'a Work,
    /// With no item.
    pub call: Call,
    /// In a rehearsal, the names that have no value yet.
    pub unknown: Option<BTreeSet<String>>,
}

/// The step for one item.
pub struct Turn {
    pub call: Call,
    /// `None` if `when` leaves it out.
    pub arguments: Option<Json>,
    pub unless: Option<Shell>,
}

impl<'a> Expansion<'a> {
    /// `vars` and `sudo` are the workflow's.
    pub fn new(step: &'a Step, work: &'a Work, node: Option<&Node>, mut vars: Map, sudo: bool) -> Self {
        vars.retain(|name, _| node.is_none_or(|node| !node.vars.contains_key(name)));
        vars.extend(step.vars.clone());
        // The follow-up of `then` has the step's name.
        let notify = step.handlers().iter().chain(step.key("then").map(|_| &step.name)).cloned().collect();
        let sudo = step.sudo.unwrap_or(sudo && work.needs_node);
        let call = Call { node: node.cloned(), sudo, notify, handles: None, vars };
        Self { step, work, call, unknown: None }
    }

    pub fn scope(&self, call: &Call) -> Scope {
        self.unknown.as_ref().map_or_else(|| Scope::of(call), |unknown| Scope::rehearsing(call, unknown))
    }

    /// `None` for a step that is no loop.
    pub fn items(&self) -> Result<Option<Vec<Json>>> {
        let Some(written) = &self.step.for_each else { return Ok(None) };
        let scope = self.scope(&self.call);
        let items = match written {
            Json::String(expression) => scope.evaluate(expression),
            list => render::value(list, &Shape::of(&Json::Null), &scope),
        };
        let refuse = |why: String| Err(Error::in_settings("/for_each", why));
        match items.map_err(at("/for_each"))? {
            Json::Array(items) if items.len() <= MOST_ITEMS => Ok(Some(items)),
            Json::Array(items) => {
                refuse(format!("`for_each` has {} items, and may have {MOST_ITEMS}", items.len()))
            }
            Json::Object(_) => refuse("`for_each` gives a map; add `| dict2items` to make it a list".into()),
            _ => refuse("`for_each` gives no list".into()),
        }
    }

    pub fn call_for(&self, item: Option<&Json>) -> Call {
        item.iter().fold(self.call.clone(), |call, item| call.var("item", item))
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool> {
        for condition in &self.step.when {
            let holds = condition.as_str().map_or(Ok(*condition == true), |text| scope.holds(text));
            if !holds.map_err(at("/when"))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub fn turn(&self, item: Option<&Json>) -> Result<Turn> {
        let call = self.call_for(item);
        let scope = self.scope(&call);
        if !self.holds(&scope)? {
            return Ok(Turn { call, arguments: None, unless: None });
        }
        let arguments = self.work.arguments(&scope)?;
        self.work.verify(&call, &arguments)?;
        Ok(Turn { arguments: Some(arguments), unless: self.shell("unless", &scope)?, call })
    }

    /// The script of `unless` or `then`, with the step's variables and timeout.
    pub fn shell(&self, key: &str, scope: &Scope) -> Result<Option<Shell>> {
        let Some(script) = self.step.key(key) else { return Ok(None) };
        let mut written = Map::from_iter([(key.to_owned(), script.clone())]);
        written.extend(self.step.key("env").map(|variables| ("env".to_owned(), variables.clone())));
        let value = schemars::schema_for!(Value);
        let schema = json!({ "type": "object", "properties": {
            key: { "type": "string" }, "env": { "type": "object", "additionalProperties": value },
        } });
        let made = work::arguments(&written, &Shape::of(&schema), scope)?;
        let script = made[key].as_str().unwrap_or_default().to_owned();
        let env = Option::deserialize(&made["env"])?.unwrap_or_default();
        let shell = Shell { script, env, timeout: self.step.timeout, ..Shell::default() };
        shell.check_as(key).map(|()| Some(shell))
    }
}

/// Says which item an error is about.
pub fn about(index: usize, item: &Json) -> impl Fn(Error) -> Error {
    move |error| match item {
        Json::String(text) if text.len() <= 80 => error.context(format_args!("the item `{text}`")),
        _ => error.context(format_args!("item {}", index + 1)),
    }
}
