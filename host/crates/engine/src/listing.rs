//! Asks the modules for an action's stages, and checks their answers.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use garboard_effect::{
    APPLY, Action, Code, Error, Gate, MODULE_FORMAT, Result, Stage, StageList, StagesRequest,
};
use garboard_environment::{Environment, suggest};

use crate::{
    member::Member,
    step::{Rolling, Step},
};

/// The action of a module that wants to be asked about any.
pub(crate) const ANY_ACTION: &str = "*";
const MAX_STAGES: usize = 10_000;
const MAX_RETRIES: u32 = 1000;
const LONGEST_TIME: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub(crate) struct Lister<'a> {
    pub environment: &'a Environment,
    pub members: &'a [Arc<Member>],
    pub gate: &'a dyn Gate,
}

impl Lister<'_> {
    /// Every workflow's own stages for the action, in the file's order.
    pub async fn steps(&self, action: &str, chosen: Option<&[String]>) -> Result<Vec<Step>> {
        let mut steps = Vec::new();
        for member in self.members {
            steps.extend(self.ask(member, action, chosen, None).await?);
        }
        if steps.is_empty() && action != APPLY {
            let offered = self.actions();
            let near = suggest(action, offered.iter().filter(|offer| **offer != action));
            let advice = near.map(|near| format!("did you mean `{near}`? ")).unwrap_or_default();
            let mut offered = Vec::from_iter(offered).join(", ");
            for member in self.members.iter().filter(|member| offer(member, ANY_ACTION).is_some()) {
                offered += &format!(", and any that the settings of {} name", member.id);
            }
            return Err(Code::Invalid.with(format!(
                "no workflow has stages for the action `{action}`; {advice}on offer: {offered}"
            )));
        }
        Ok(steps)
    }

    /// The stages of all other actions, to tell a name that belongs to one of them from a misspelt one.
    pub async fn other_steps(&self, action: &str) -> Vec<Step> {
        let mut steps = Vec::new();
        for other in self.actions().into_iter().filter(|other| *other != action) {
            for member in self.members {
                let mut nodes = self.environment.nodes.iter();
                let sample = nodes.rfind(|node| node.matches_any(&member.entry.nodes));
                let sample = Vec::from_iter(sample.map(|node| node.name.clone()));
                let chosen =
                    offer(member, other).is_some_and(|offer| offer.needs_nodes).then_some(&sample[..]);
                // An action that these settings don't allow has no stages to name.
                steps.extend(self.ask(member, other, chosen, None).await.unwrap_or_default());
            }
        }
        steps
    }

    fn actions(&self) -> BTreeSet<&str> {
        let offers = self.members.iter().flat_map(|member| &member.module.description().actions);
        offers.map(|offer| offer.name.as_str()).filter(|name| *name != ANY_ACTION).chain([APPLY]).collect()
    }

    /// With `following`, it asks for the stages that may follow their targets into that action.
    pub async fn ask(
        &self,
        member: &Arc<Member>,
        action: &str,
        chosen: Option<&[String]>,
        following: Option<&str>,
    ) -> Result<Vec<Step>> {
        let Some(offer) = offer(member, action) else { return Ok(Vec::new()) };
        let Member { id, entry, module, .. } = &**member;
        if offer.needs_nodes && chosen.is_none() {
            return Err(
                Code::Invalid.with(format!("{id}: `{action}` must be told its nodes; add --nodes NAME"))
            );
        }
        let (environment, settings) = (self.environment.name.as_str(), member.settings(None)?);
        let nodes_pending = self.environment.late_inventory.is_some();
        let request = StagesRequest {
            format: MODULE_FORMAT,
            environment,
            action,
            settings,
            chosen,
            nodes_pending,
            following,
            overridden: member.overridden(),
        };
        let list =
            module.stages(&request, self.gate.listing_host(id)?, entry.limits).await.map_err(|error| {
                let pointer = error.details.as_ref().and_then(|details| details.get("pointer")?.as_str());
                let at = entry.locate(&pointer.map(|pointer| format!("/with{pointer}")).unwrap_or_default());
                Code::Invalid.with(format!("{at}: {id}: {error}"))
            })?;
        check(&list).map_err(|why| -> Error {
            Code::Invalid
                .with(format!("{}: {id}: its stages for `{action}` can't run: {why}", entry.locate("")))
        })?;
        for Stage { name, nodes, .. } in &list.stages {
            for selector in nodes.iter().flatten() {
                self.environment.check_selector(selector).map_err(|error| {
                    Code::Invalid
                        .with(format!("{}: {id}: the stage `{name}`: {error}", entry.locate_text(selector)))
                })?;
            }
        }
        Ok(into_steps(member, list))
    }
}

fn offer<'a>(member: &'a Member, action: &str) -> Option<&'a Action> {
    member.declares(action).or_else(|| member.declares(ANY_ACTION))
}

fn into_steps(member: &Arc<Member>, list: StageList) -> Vec<Step> {
    let batches: HashMap<_, _> = list.rolling.iter().map(|it| (&it.group, it.batch.unwrap_or(1))).collect();
    let mut steps: Vec<Step> = list.stages.into_iter().map(|stage| Step::new(member, stage)).collect();
    for group in steps.chunk_by_mut(|one, next| one.group == next.group) {
        let Some(Step { group: Some(name), stage, .. }) = group.first() else { continue };
        let Some(&batch) = stage.group.as_ref().and_then(|group| batches.get(group)) else { continue };
        let rolling = Arc::new(Rolling { name: name.clone(), batch, own_steps: group.to_vec() });
        group.iter_mut().for_each(|step| step.rolling = Some(rolling.clone()));
    }
    steps
}

fn check(list: &StageList) -> Result<(), String> {
    if list.stages.len() > MAX_STAGES {
        return Err(format!("there are more than {MAX_STAGES}"));
    }
    let mut groups = HashMap::new();
    for stages in list.stages.chunk_by(|one, next| one.group == next.group) {
        let Some(group) = stages.first().and_then(|stage| stage.group.as_ref()) else { continue };
        if groups.insert(group, stages).is_some() {
            return Err(format!("the stages of the group `{group}` don't stand next to each other"));
        }
    }
    let mut names = HashSet::new();
    for stage @ Stage { name, group, .. } in &list.stages {
        if let Some(bad) = group.iter().chain([name]).find(|name| !is_name(name)) {
            return Err(format!(
                "{bad:?} is not a name: use 1 to 128 characters, with no `/`, `,` or control character"
            ));
        }
        if !names.insert(name) || (groups.contains_key(name) && group.as_ref() != Some(name)) {
            return Err(format!("the name `{name}` is used twice"));
        }
        check_stage(stage).map_err(|why| format!("the stage `{name}` {why}"))?;
    }
    for rolling in &list.rolling {
        let stages = groups.remove(&rolling.group).unwrap_or_default();
        if rolling.batch == Some(0) || stages.iter().all(|stage| stage.nodes.is_none()) {
            let group = &rolling.group;
            return Err(format!(
                "the rolling group `{group}` needs one entry, a batch above 0 and a stage with nodes"
            ));
        }
    }
    Ok(())
}

fn check_stage(stage: &Stage) -> Result<(), &'static str> {
    let faults = [
        (stage.concurrency == Some(0), "has a `concurrency` of 0"),
        (stage.timeout == Some(Duration::ZERO), "has a `timeout` of 0"),
        (stage.timeout.max(stage.retry_delay) > Some(LONGEST_TIME), "has a time longer than 30 days"),
        (stage.retries > MAX_RETRIES, "has more than 1000 `retries`"),
        (stage.nodes.is_none() && stage.nodes_from.is_some(), "has `nodes_from` but no `nodes`"),
        (stage.nodes.is_none() && stage.disruptive, "is `disruptive` but has no `nodes`"),
        (
            stage
                .settings_at
                .iter()
                .chain(&stage.shared_settings_at)
                .any(|at| !at.is_empty() && !at.starts_with('/')),
            "has a `settings_at` that is not a JSON pointer",
        ),
        (
            stage.ignores_chosen && (stage.disruptive || stage.destructive),
            "has `ignores_chosen`, which is only for a stage that looks",
        ),
    ];
    faults.into_iter().find(|(found, _)| *found).map_or(Ok(()), |(_, why)| Err(why))
}

fn is_name(name: &str) -> bool {
    (1..=128).contains(&name.chars().count())
        && !name.contains(|c: char| c.is_control() || c == '/' || c == ',')
}
