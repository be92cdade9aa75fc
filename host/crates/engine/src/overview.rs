//! What a pipeline would run, as far as can be told before it starts.

use std::sync::Arc;

use garboard_effect::Node;
use serde::Serialize;

use crate::{
    script::Script,
    step::{Rolling, Step},
};

/// One line of `garboard stages`. Its JSON form is what `--json` prints, so it only grows.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ListedStage {
    /// `ID/STAGE`.
    pub name: String,
    pub workflow: String,
    pub summary: String,
    /// `ID/GROUP`. For a stage that was put inside a rolling group, that group.
    pub group: Option<String>,
    /// The full name of the stage, group or workflow in whose place it stands.
    pub replaces: Option<String>,
    /// The most nodes in a batch, within the disruption limits, if the group rolls.
    pub batch: Option<usize>,
    /// `None` for a stage that runs once.
    pub nodes: Option<Vec<String>>,
    /// An earlier stage picks from `nodes` at run time.
    pub picked_at_run_time: bool,
    pub disruptive: bool,
    pub destructive: bool,
}

pub(crate) fn stages(script: &Script) -> Vec<ListedStage> {
    let mut listed = Vec::new();
    for steps in script.steps.chunk_by(|one, next| one.rolls_with(next)) {
        let rolling = steps.first().and_then(|step| step.rolling.as_deref());
        let is_in_group = |node: &&Node| {
            rolling.is_none_or(|group| group.own_steps.iter().any(|own| script.covers(own, node)))
        };
        let nodes: Vec<_> = script.nodes.iter().filter(is_in_group).collect();
        let batch = rolling.map(|group| largest_batch(script, group, steps, &nodes));
        let is_group_picked = rolling.is_some_and(|group| {
            group.own_steps.iter().all(|own| own.runs_once() || own.stage.nodes_from.is_some())
        });
        for step in steps {
            let own = nodes.iter().filter(|node| script.covers(step, node)).map(|node| node.name.clone());
            listed.push(ListedStage {
                name: step.name.clone(),
                workflow: step.member.id.clone(),
                summary: step.stage.summary.clone(),
                group: rolling.map(|group| &group.name).or(step.group.as_ref()).cloned(),
                replaces: step.replaces.clone(),
                batch,
                nodes: (!step.runs_once()).then(|| own.collect()),
                picked_at_run_time: step.stage.nodes_from.is_some() || is_group_picked && !step.runs_once(),
                disruptive: step.stage.disruptive,
                destructive: step.stage.destructive,
            });
        }
    }
    listed
}

fn largest_batch(script: &Script, group: &Rolling, steps: &[Arc<Step>], nodes: &[&Node]) -> usize {
    if !group.disrupts(steps) {
        return group.batch;
    }
    let control_planes = script.nodes.iter().filter(|node| node.is_control_plane()).count();
    let limit = |node: &&Node| match node.is_control_plane() {
        true => script.disruption.control_planes.of(control_planes),
        false => script.disruption.workers.of(script.nodes.len() - control_planes),
    };
    nodes.iter().map(limit).max().unwrap_or(1).min(group.batch)
}
