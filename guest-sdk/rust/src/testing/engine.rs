//! Runs an action's stages in the host's order, one node at a time.

use std::{
    collections::BTreeSet,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    time::Duration,
};

use serde::Deserialize;

use super::{
    Bed, Outcome, StageRun, World, documents,
    machine::{Interrupted, MACHINE, Machine, with},
    permissions::Wanted,
    vault::Entry,
};
use crate::{ANY, Code, Error, Json, Node, Result, TimeSpan, ensure, json};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listed {
    name: String,
    group: Option<String>,
    nodes: Option<Vec<String>>,
    nodes_from: Option<String>,
    settings_at: Option<String>,
    timeout: Option<TimeSpan>,
    retries: u32,
    retry_delay: TimeSpan,
    disruptive: bool,
    destructive: bool,
    keep_going: bool,
}

impl Listed {
    fn is_among(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.name == *name || self.group.as_deref() == Some(name))
    }
}

/// In natural order: `wk-2` before `wk-10`.
pub(super) fn selected(world: &World, selectors: &[impl AsRef<str>]) -> Vec<Node> {
    let all = world.nodes.values().map(|node| &node.info);
    let mut nodes: Vec<_> =
        all.filter(|node| selectors.iter().any(|by| node.matches(by.as_ref()))).cloned().collect();
    nodes.sort_by_cached_key(|node| {
        let runs = node.name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        runs.map(|run| (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec()))
            .collect::<Vec<_>>()
    });
    nodes
}

impl Bed {
    /// The document that the host would get from `stages`.
    pub fn stages(&mut self, action: &str) -> Result<Json> {
        self.hosted(false, None, |bed| Run::new(bed, action).list()).0.expect("nothing interrupts a listing")
    }

    pub(super) fn execute(&mut self, action: &str, plan: bool, interrupt_after: Option<usize>) -> Outcome {
        let (result, mut outcome) = self.hosted(plan, interrupt_after, |bed| Run::new(bed, action).all());
        outcome.was_interrupted = result.is_none();
        outcome.error = outcome.error.or(result.and_then(Result::err));
        outcome
    }

    /// Lends the world to this thread's fake host. The result is none after an interruption.
    fn hosted<T>(
        &mut self,
        plan: bool,
        interrupt_after: Option<usize>,
        work: impl FnOnce(&Self) -> T,
    ) -> (Option<T>, Outcome) {
        self.runs += 1;
        let overrides = self.overrides.iter().map(|(_, settings)| settings.clone());
        let mut machine = Machine {
            planned: plan.then(|| self.world.clone()),
            world: self.world.clone(),
            handlers: self.handlers.clone(),
            wanted: Wanted {
                wants: self.wants.clone(),
                settings: overrides.chain([self.settings.clone()]).collect(),
            },
            refuses_consent: self.refuses_consent,
            interrupt_after,
            ..Machine::default()
        };
        machine.vault.run = self.runs;
        MACHINE.set(Some(machine));
        let result = catch_unwind(AssertUnwindSafe(|| work(self)));
        let machine = MACHINE.take().expect("a run can't start inside another");
        self.world = machine.world;
        match result {
            Err(panic) if !panic.is::<Interrupted>() => resume_unwind(panic),
            result => (result.ok(), machine.outcome),
        }
    }

    fn with_handles(&self, settings: &Json) -> Json {
        match settings {
            Json::Object(fields) => match fields
                .get("secret")
                .and_then(Json::as_str)
                .filter(|_| fields.len() == 1)
            {
                Some(name) => {
                    let text =
                        self.secrets.get(name).unwrap_or_else(|| panic!("add: bed.secret({name:?}, \"…\");"));
                    let entry =
                        Entry { content: text.as_str().into(), name: Some(name.into()), ..Entry::default() };
                    json!(with(|machine| machine.vault.add(entry)))
                }
                None => fields.iter().map(|(key, value)| (key.clone(), self.with_handles(value))).collect(),
            },
            Json::Array(items) => items.iter().map(|item| self.with_handles(item)).collect(),
            other => other.clone(),
        }
    }
}

struct Run<'a> {
    bed: &'a Bed,
    request: Json,
    /// The nodes that failed a `keep_going` stage.
    dropped: BTreeSet<String>,
}

impl<'a> Run<'a> {
    fn new(bed: &'a Bed, action: &str) -> Self {
        let settings = bed.with_handles(&bed.settings);
        let request = json!({ "format": 1, "environment": "test", "action": action, "settings": settings, "chosen": bed.chosen });
        Self { bed, request, dropped: BTreeSet::new() }
    }

    fn list(&self) -> Result<Json> {
        let name = &self.request["action"];
        let mut actions = self.bed.actions.as_array().into_iter().flatten();
        let needs_nodes = actions
            .any(|action| [name, &json!(ANY)].contains(&&action["name"]) && action["needs_nodes"] == true);
        ensure!(
            !needs_nodes || self.bed.chosen.is_some(),
            Code::Invalid,
            "{name} needs --nodes; set bed.chosen"
        );
        self.bed.module.stages(&self.request)
    }

    fn all(mut self) -> Result<()> {
        let list = self.list()?;
        let mut stages = Vec::<Listed>::deserialize(&list["stages"])?;
        let Bed { only, skip, .. } = self.bed;
        for name in only.iter().chain(skip) {
            assert!(stages.iter().any(|stage| stage.is_among(&[name])), "no stage or group is `{name}`");
        }
        stages.retain(|stage| (only.is_empty() || stage.is_among(only)) && !stage.is_among(skip));
        let groups: Vec<_> = stages.chunk_by(|a, b| a.group.is_some() && a.group == b.group).collect();
        let (mut stage_names, mut group_names) = (BTreeSet::new(), BTreeSet::new());
        for Listed { name, .. } in &stages {
            assert!(stage_names.insert(name), "two stages are named `{name}`");
        }
        for name in groups.iter().filter_map(|group| group[0].group.as_ref()) {
            assert!(
                group_names.insert(name),
                "the stages of the group `{name}` must stand next to each other"
            );
        }
        let needs_consent =
            stages.iter().any(|stage| stage.destructive) && !with(|machine| machine.is_plan());
        ensure!(
            !(needs_consent && self.bed.refuses_consent),
            Code::Waiting,
            "a destructive stage needs consent"
        );

        for group in groups {
            let mut rolling = list["rolling"].as_array().into_iter().flatten();
            match rolling.find(|rolling| rolling["group"].as_str() == group[0].group.as_deref()) {
                Some(rolling) => self.roll(group, rolling["batch"].as_u64().unwrap_or(1).max(1) as usize)?,
                None => group.iter().try_for_each(|stage| self.stage(stage, None))?,
            }
        }
        Ok(())
    }

    fn roll(&mut self, group: &[Listed], batch: usize) -> Result<()> {
        assert!(group.iter().any(|stage| stage.nodes.is_some()), "a rolling group needs a stage with nodes");
        let mut names = Vec::new();
        for stage in group {
            for node in self.nodes(stage)? {
                if !names.contains(&node.name) {
                    names.push(node.name);
                }
            }
        }
        names
            .chunks(batch)
            .try_for_each(|batch| group.iter().try_for_each(|stage| self.stage(stage, Some(batch))))
    }

    fn nodes(&self, stage: &Listed) -> Result<Vec<Node>> {
        let mut nodes = with(|machine| selected(&machine.world, stage.nodes.as_deref().unwrap_or_default()));
        let is_chosen =
            |node: &Node| self.bed.chosen.as_ref().is_none_or(|chosen| chosen.contains(&node.name));
        nodes.retain(|node| is_chosen(node) && !self.dropped.contains(&node.name));
        let Some(key) = &stage.nodes_from else { return Ok(nodes) };
        let Some(listed) = with(|machine| machine.this_run.get(key).cloned()) else { return Ok(Vec::new()) };
        let names: Vec<String> = serde_json::from_slice(&listed.content)?;
        Ok(names.iter().filter_map(|name| nodes.iter().find(|node| node.name == *name).cloned()).collect())
    }

    fn stage(&mut self, stage: &Listed, batch: Option<&[String]>) -> Result<()> {
        if stage.nodes.is_none() {
            return self.instance(stage, None);
        }
        // Only a rollout stops at once; any other stage ends on all of its nodes first.
        let mut verdict = Ok(());
        for node in
            self.nodes(stage)?.iter().filter(|node| batch.is_none_or(|batch| batch.contains(&node.name)))
        {
            match self.instance(stage, Some(node)) {
                Err(_) if stage.keep_going => drop(self.dropped.insert(node.name.clone())),
                Err(error) if stage.disruptive || batch.is_some() => return Err(error),
                result => verdict = verdict.and(result),
            }
        }
        verdict
    }

    fn instance(&self, stage: &Listed, node: Option<&Node>) -> Result<()> {
        let mut request = self.request.clone();
        for (_, settings) in
            self.bed.overrides.iter().filter(|(by, _)| node.is_some_and(|node| node.matches(by)))
        {
            documents::merge(&mut request["settings"], &self.bed.with_handles(settings), false);
        }
        if let Some(pointer) = &stage.settings_at {
            request["settings"] = request["settings"].pointer(pointer).cloned().unwrap_or_default();
        }
        let is_plan = with(|machine| machine.is_plan());
        documents::merge(&mut request, &json!({ "stage": stage.name, "plan": is_plan }), false);
        request["node"] = json!(node);

        let mut attempt = 1;
        let result = loop {
            with(|machine| {
                machine.stage = Some(stage.name.clone());
                machine.deadline = stage.timeout.map(|timeout| machine.world.now + Duration::from(timeout));
                machine.open_follow_ups.clear();
                machine.in_flight.clear();
                machine.looked_at.clear();
                machine.files_seen.clear();
            });
            request["attempt"] = attempt.into();
            match self.bed.module.run(&request) {
                Err(error) if with(|machine| machine.excuses(error.code)) => {
                    break Err(Error { code: Code::Withheld, ..error });
                }
                Err(error) if attempt <= stage.retries && error.may_pass() && error.code != Code::Unknown => {
                    with(|machine| machine.world.now += stage.retry_delay.0);
                    attempt += 1;
                }
                result => break result,
            }
        };
        with(|machine| {
            let node = node.map(|node| node.name.clone());
            machine.outcome.stages.push(StageRun { stage: stage.name.clone(), node, result: result.clone() });
            match result {
                Err(error) if !(is_plan && error.code == Code::Withheld) => {
                    machine.vault.assert_no_leak("an error", &error.message);
                    machine.outcome.error.get_or_insert(error.clone());
                    Err(error)
                }
                _ => Ok(()),
            }
        })
    }
}
