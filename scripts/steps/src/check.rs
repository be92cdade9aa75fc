//! Refuses steps that make no sense, before anything connects.

use std::collections::BTreeSet;

use garboard_sdk::{prelude::*, syntax};

use crate::settings::{Settings, Step, WantedFile, Work};

/// The part of a step that is wrong, as a JSON pointer below it, and why.
type Verdict = Result<(), (String, String)>;

fn require(holds: bool, key: &str, why: &str) -> Verdict {
    if holds { Ok(()) } else { Err((format!("/{key}"), why.to_owned())) }
}

pub fn settings(settings: &Settings) -> Result<()> {
    let mut order = Order::default();
    for (index, step) in settings.steps.iter().enumerate() {
        alone(step).and_then(|()| order.add(step)).map_err(|(key, why)| {
            Error::in_settings(format!("/steps/{index}{key}"), format!("step `{}`: {why}", step.name))
        })?;
    }
    for (group, batch) in &settings.rolling {
        let is_used = settings.steps.iter().any(|step| step.group.as_ref() == Some(group));
        let why = if is_used { "needs a batch of at least 1" } else { "has no step" };
        if !is_used || *batch == 0 {
            return Err(Error::in_settings("/rolling", format!("the rolling group `{group}` {why}")));
        }
    }
    Ok(())
}

/// The names and groups so far, for each action.
#[derive(Default)]
struct Order<'a> {
    names: BTreeSet<(&'a str, &'a str)>,
    groups: BTreeSet<(&'a str, &'a str)>,
    last_group: std::collections::BTreeMap<&'a str, Option<&'a str>>,
}

impl<'a> Order<'a> {
    fn add(&mut self, step: &'a Step) -> Verdict {
        for action in step.actions() {
            require(self.names.insert((action, &step.name)), "name", "an earlier step has this name")?;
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

fn is_variable(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_ascii_digit())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_')
}

fn alone(step: &Step) -> Verdict {
    const NAME: &str = "a name is letters and digits, with `-`, `_` or `.` after the first";
    require(is_name(&step.name), "name", NAME)?;
    require(step.group.as_deref().is_none_or(is_name), "group", NAME)?;
    require(step.actions().into_iter().all(is_name), "action", NAME)?;
    require(!step.actions().is_empty(), "action", "it belongs to no action")?;
    require(step.concurrency != Some(0), "concurrency", "`concurrency` must be at least 1")?;
    require(step.timeout.is_none_or(|span| !span.0.is_zero()), "timeout", "`timeout` must be more than 0")?;
    if let Some(name) = step.env.keys().find(|name| !is_variable(name)) {
        return require(false, "env", &format!("`{name}` is not a name for a variable"));
    }
    for (key, script) in [("run", &step.run), ("unless", &step.unless), ("then", &step.then)] {
        require(
            script.as_ref().is_none_or(|text| !text.trim().is_empty()),
            key,
            &format!("`{key}` is empty"),
        )?;
    }

    let why = "`unless` has only comments, so the step would never run";
    require(!step.unless.as_deref().is_some_and(garboard_sdk::script::is_empty), "unless", why)?;

    let mut works = step.works();
    let Some((kind, work)) = works.next() else {
        return Err((String::new(), "it needs one of `run`, `file`, `apply` and `probe`".into()));
    };
    if let Some((other, _)) = works.next() {
        return require(false, other, &format!("it has both `{kind}` and `{other}`; make two steps of it"));
    }
    let options: [(_, _, &[_]); 9] = [
        ("unless", step.unless.is_some(), &["run", "file"]),
        ("env", !step.env.is_empty(), &["run", "file"]),
        ("sudo", step.sudo, &["run", "file"]),
        ("then", step.then.is_some(), &["file"]),
        ("namespace", step.namespace.is_some(), &["apply"]),
        ("ignore_fields", !step.ignore_fields.is_empty(), &["apply"]),
        ("via", step.via.is_some(), &["probe"]),
        ("status", step.status.is_some(), &["probe"]),
        ("insecure", step.insecure, &["probe"]),
    ];
    for (key, is_set, kinds) in options {
        let why = format!("`{key}` goes with `{}`, not with `{kind}`", kinds.join("` or `"));
        require(!is_set || kinds.contains(&kind), key, &why)?;
    }
    match work {
        Work::Run(_) => Ok(()),
        Work::File(wanted) => file(wanted),
        Work::Apply([]) => require(false, "apply", "`apply` lists no file"),
        Work::Apply(paths) => require(paths.iter().all(|path| !path.is_empty()), "apply", "a path is empty"),
        Work::Probe(url) => probe(step, url),
    }
}

fn file(file: &WantedFile) -> Verdict {
    require(!file.path.is_empty(), "file/path", "the path is empty")?;
    let why = "`~` is not expanded; a relative path starts in the login user's home";
    require(!file.path.starts_with("~/"), "file/path", why)?;
    require(file.path.len() <= 4096, "file/path", "the path is longer than 4096 bytes")?;
    require(file.source.as_deref() != Some(""), "file/source", "the path is empty")?;
    let ways = [file.content.is_some(), file.source.is_some(), file.absent];
    let why = "`file` needs exactly one of `content`, `source` and `absent: true`";
    require(ways.iter().filter(|way| **way).count() == 1, "file", why)?;
    let has_attributes = file.mode.is_some() || file.owner.is_some() || file.group.is_some();
    require(!(file.absent && has_attributes), "file/absent", "an absent file has no mode, owner or group")
}

fn probe(step: &Step, url: &str) -> Verdict {
    if let Some(fault) = syntax::url_fault(&url.to_lowercase(), &["http", "https"]) {
        return Err(("/probe".into(), fault));
    }
    let are_statuses =
        |list: &[u16]| !list.is_empty() && list.iter().all(|status| (100..600).contains(status));
    require(step.status.as_deref().is_none_or(are_statuses), "status", "it needs statuses from 100 to 599")
}
