//! Refuses steps that make no sense, before anything connects.

use std::collections::{BTreeMap, BTreeSet};

use garboard_operations::{command::is_variable, refusal::require_key as require, template};
use garboard_sdk::{prelude::*, syntax};

use crate::{
    expand::Expansion,
    render::{self, at},
    settings::{Map, Settings, Step},
    work::Work,
};

/// Says which step a mistake is in, given its place in the settings.
pub fn within(step: &Step, pointer: &str) -> impl Fn(Error) -> Error {
    move |error| {
        at(pointer)(Error { code: Code::Invalid, ..error }).context(format_args!("step `{}`", step.name))
    }
}

pub fn settings(settings: &Settings) -> Result<()> {
    vars(&settings.vars)?;
    let is_overridden = run::overridden().iter().any(|(_, pointer)| pointer == "/sudo");
    require(
        !is_overridden,
        "sudo",
        "`overrides` can't change `sudo`; give steps their own `nodes` and `sudo`",
    )?;
    let mut order = Order::default();
    for (index, step) in settings.steps.iter().enumerate() {
        let checked = alone(step).and_then(|()| order.add(step));
        let checked = checked.and_then(|()| among_others(step, settings, &settings.handlers));
        checked.map_err(within(step, &format!("/steps/{index}")))?;
    }
    for (index, step) in settings.handlers.iter().enumerate() {
        let (earlier, later) = (&settings.handlers[..index], &settings.handlers[index + 1..]);
        let checked = alone(step).and_then(|()| handler(step, settings.steps.iter().chain(earlier)));
        let checked = checked.and_then(|()| among_others(step, settings, later));
        checked.map_err(within(step, &format!("/handlers/{index}")))?;
    }
    for (group, batch) in &settings.rolling {
        let mut steps = settings.steps.iter().chain(&settings.handlers);
        let is_used = steps.any(|step| step.group.as_ref() == Some(group));
        let why = if is_used { "needs a batch of at least 1" } else { "has no step" };
        if !is_used || *batch == 0 {
            return Err(Error::in_settings("/rolling", format!("the rolling group `{group}` {why}")));
        }
    }
    Ok(())
}

/// The names, results and groups so far, for each action.
#[derive(Default)]
struct Order<'a> {
    names: BTreeSet<(&'a str, &'a str)>,
    results: BTreeSet<(&'a str, &'a str)>,
    groups: BTreeSet<(&'a str, &'a str)>,
    last_group: BTreeMap<&'a str, Option<&'a str>>,
}

impl<'a> Order<'a> {
    fn add(&mut self, step: &'a Step) -> Result<()> {
        for action in step.actions() {
            require(self.names.insert((action, &step.name)), "name", "an earlier step has this name")?;
            let is_free = step.result.iter().all(|name| self.results.insert((action, name)));
            require(is_free, "as", "an earlier step's result has this name; choose another")?;
            let group = step.group.as_deref();
            let goes_on = self.last_group.insert(action, group) == Some(group);
            let is_new = group.is_none_or(|group| self.groups.insert((action, group)));
            require(goes_on || is_new, "group", "a group's steps must stand next to each other")?;
        }
        Ok(())
    }
}

fn is_name(text: &str) -> bool {
    syntax::is_word(text, "-_.")
}

fn variable(name: &str, key: &str) -> Result<()> {
    require(
        is_variable(name),
        key,
        &format!("`{name}` is no name for a template; use letters, digits and `_`"),
    )?;
    require(
        !template::RESERVED.contains(&name),
        key,
        &format!("templates have `{name}` already; choose another name"),
    )
}

fn vars(vars: &Map) -> Result<()> {
    for (name, value) in vars {
        let key = format!("vars/{name}");
        variable(name, &key).and_then(|()| renders_parse(&key, value))?;
    }
    Ok(())
}

fn renders_parse(key: &str, value: &Json) -> Result<()> {
    let parses =
        |(pointer, text)| template::check_syntax(text, false).map_err(at(&format!("/{key}{pointer}")));
    render::texts_in(value).into_iter().try_for_each(parses)
}

fn alone(step: &Step) -> Result<()> {
    const NAME: &str = "a name is letters and digits, with `-`, `_` or `.` after the first";
    require(is_name(&step.name), "name", NAME)?;
    require(step.group.as_deref().is_none_or(is_name), "group", NAME)?;
    require(step.actions().into_iter().all(is_name), "action", NAME)?;
    require(!step.actions().is_empty(), "action", "it belongs to no action")?;
    require(step.concurrency != Some(0), "concurrency", "`concurrency` must be at least 1")?;
    require(step.timeout.is_none_or(|span| !span.0.is_zero()), "timeout", "`timeout` must be more than 0")?;
    let work = Work::of(step)?;
    options(step, &work)?;
    syntax_of(step)?;

    // What is rendered is checked for each node, with the rest of its action.
    let expansion = Expansion::new(step, &work, Some(&Node::default()), Map::new(), false);
    let scope = expansion.scope(&expansion.call);
    let is_plain = |key: &str| step.key(key).is_none_or(|value| render::texts_in(value).is_empty());
    for key in ["unless", "then"].into_iter().filter(|key| is_plain(key) && is_plain("env")) {
        expansion.shell(key, &scope)?;
    }
    if work.is_rendered() { Ok(()) } else { work.verify_anywhere() }
}

fn options(step: &Step, work: &Work) -> Result<()> {
    let (name, is_read) = (&work.name, work.name == "read");
    let for_nodes = [
        ("sudo", step.sudo == Some(true)),
        ("unless", step.key("unless").is_some()),
        ("then", step.key("then").is_some()),
        ("notify", !step.handlers().is_empty()),
    ];
    for (key, is_set) in for_nodes {
        require(
            !is_set || work.needs_node,
            key,
            &format!("`{key}` goes with work on a node, not with `{name}`"),
        )?;
    }
    let why = "`then` follows a change that may not be needed; put it at the end of the script";
    require(step.key("then").is_none() || !is_read && name != "run", "then", why)?;
    for (key, is_set) in [
        ("notify", !step.handlers().is_empty()),
        ("disruptive", step.disruptive),
        ("destructive", step.destructive),
    ] {
        require(!is_set || !is_read, key, &format!("`read` changes nothing, so it has no `{key}`"))?;
    }
    // With a `mode` beside it, the step would succeed and write nothing.
    let ways = ["content", "source", "template"].map(|key| work.written.get(key));
    let is_blank = ways.contains(&Some(&Json::Null)) && ways.into_iter().flatten().all(Json::is_null);
    let is_slip = name == "file" && is_blank && work.written.get("absent") != Some(&true.into());
    require(
        !is_slip,
        "file",
        "`content`, `source` or `template` has nothing after it; for an empty file, write `content: \"\"`",
    )?;
    // Items would take each other's objects for ones that have left the files.
    let shares_set = work.shape().has_field("set") && !work.written.get("set").is_some_and(Json::is_object);
    let prunes = work.written.get("prune").is_some_and(|prune| *prune != false);
    let why =
        "with `for_each`, `prune` needs a `set` for each item, such as `set: { render: \"{{ item }}\" }`";
    require(step.for_each.is_none() || !prunes || !shares_set, "for_each", why)
}

fn syntax_of(step: &Step) -> Result<()> {
    vars(&step.vars)?;
    step.result.iter().try_for_each(|name| variable(name, "as"))?;
    let conditions = step.when.iter().map(|condition| ("when", condition));
    for (key, value) in conditions.chain(step.for_each.iter().map(|items| ("for_each", items))) {
        match value {
            Json::String(expression) => {
                template::check_syntax(expression, true).map_err(at(&format!("/{key}")))?
            }
            other => renders_parse(key, other)?,
        }
    }
    let rendered =
        step.rest.0.iter().filter(|(key, value)| *key != "env" || render::text_of(value).is_none());
    rendered.into_iter().try_for_each(|(key, value)| renders_parse(key, value))
}

/// `handlers` are those that it may notify.
fn among_others(step: &Step, settings: &Settings, handlers: &[Step]) -> Result<()> {
    if let Some(name) = step.handlers().iter().find(|name| handlers.iter().all(|it| it.name != **name)) {
        let known: Vec<_> = handlers.iter().map(|handler| handler.name.as_str()).collect();
        let advice = match &known[..] {
            [] => "add it under `handlers`".to_owned(),
            known => format!("the handlers after it are {}", known.join(", ")),
        };
        require(false, "notify", &format!("no later handler is named `{name}`; {advice}"))?;
    }
    let is_var = step.result.as_ref().is_some_and(|name| settings.vars.contains_key(name));
    require(!is_var, "as", "a var has this name; choose another")
}

fn handler<'a>(handler: &Step, mut earlier: impl Iterator<Item = &'a Step>) -> Result<()> {
    require(
        earlier.all(|other| other.name != handler.name),
        "name",
        "a step or an earlier handler has this name",
    )?;
    let why = "a handler runs on the nodes, and in the actions, of the steps that notify it; `when` can leave some out";
    let asks_changed = |text: &str| text.contains(".changed") || text.contains("is changed");
    require(
        !handler.when.iter().filter_map(Json::as_str).any(asks_changed),
        "when",
        "a handler may run in a later run, which can't know what changed in this one; use `notify` alone",
    )?;
    require(handler.nodes.is_none(), "nodes", why)?;
    require(handler.action.is_none(), "action", why)?;
    require(handler.key("then").is_none(), "then", "a handler has no `then`; let it notify a later handler")?;
    require(handler.result.is_none(), "as", "a handler may not run, so it has no result")
}
