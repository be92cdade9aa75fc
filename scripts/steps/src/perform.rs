//! Runs one step or handler, for one node or once.

use garboard_operations::{cluster::later, command, template::results};
use garboard_sdk::{operations::Call, prelude::*};

use crate::{
    expand::{Expansion, Turn, about},
    list::Role,
    settings::Step,
    work::Work,
};

pub fn step(node: Option<&Node>, step: &Step) -> Result<()> {
    ensure!(
        step.name == run::stage(),
        Code::Invalid,
        "`overrides` put the step `{}` in this one's place; give steps their own `nodes` instead",
        step.name
    );
    let role = Option::<Role>::deserialize(run::parameters())?.unwrap_or_default();
    let vars = Option::deserialize(run::shared_settings())?.unwrap_or_default();
    let work = Work::of(step)?;
    let expansion = Expansion::new(step, &work, node, vars, role.sudo);
    if role.is_handler {
        let node = node.context("the handler was started for no node")?;
        return node.if_owed(&step.name, || converge(&expansion, true)).map(drop);
    }
    let owner = node.filter(|_| !role.shares_result).map(|node| node.name.as_str());
    let save = |result: &Json| step.result.iter().try_for_each(|name| results::save(owner, name, result));
    if run::is_plan() {
        save(&results::withheld())?;
    }
    let theirs =
        move || role.later.iter().filter_map(|(name, with)| later::manifests_of(name, with)).collect();
    let result = later::sparing(theirs, || converge(&expansion, false));
    if run::is_plan() && result.as_ref().is_err_and(|error| error.code == Code::Withheld) {
        // It may change something, so the plan shows its handlers.
        node.iter().try_for_each(|node| step.handlers().iter().try_for_each(|name| node.owe(name)))?;
    }
    save(&result?)
}

/// Every item is worked out before the first is run, so that a mistake in a later one changes nothing.
fn converge(expansion: &Expansion, is_handler: bool) -> Result<Json> {
    let Expansion { step, work, call, .. } = expansion;
    let result = match expansion.items()? {
        None => {
            let mut turn = expansion.turn(None)?;
            turn.call.handles = (is_handler && work.needs_node).then(|| step.name.clone());
            take(work, &turn)?
        }
        Some(items) => {
            let each = || items.iter().enumerate();
            let turns = each().map(|(index, item)| expansion.turn(Some(item)).map_err(about(index, item)));
            let mut all = Vec::new();
            for (turn, (index, item)) in turns.collect::<Result<Vec<_>>>()?.iter().zip(each()) {
                let mut result = take(work, turn).map_err(about(index, item))?;
                result.as_object_mut().map(|fields| fields.insert("item".into(), item.clone()));
                all.push(result);
            }
            json!({ "changed": all.iter().any(|result| result["changed"] == true), "results": all })
        }
    };
    // Also when the step is now left out: an earlier run may have been cut off after its change.
    if step.key("then").is_some() {
        call.node()?.if_owed(&step.name, || {
            let call = Call { notify: Vec::new(), handles: Some(step.name.clone()), ..call.clone() };
            let then = expansion.shell("then", &expansion.scope(&call))?;
            then.iter().try_for_each(|then| command::run(&call, then).map(drop))
        })?;
    }
    Ok(result)
}

fn take(work: &Work, Turn { call, arguments, unless }: &Turn) -> Result<Json> {
    let is_left_out = || unless.as_ref().map_or(Ok(false), |unless| unless.succeeds(call, "`unless`"));
    match arguments {
        Some(arguments) if !is_left_out()? => work.perform(call, arguments),
        _ => Ok(json!({ "changed": false, "skipped": true })),
    }
}
