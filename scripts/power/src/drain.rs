//! The stage `drain`. Storage that runs in the cluster must outlive the pods that use it, on whichever node
//! those are, so each phase ends on all nodes before the next begins.

use garboard_sdk::{drain, json::text, prelude::*};

use crate::{
    Settings, nodes,
    survey::Survey,
    volumes::{Phase, Volumes},
};

const PHASES: [(Phase, &str); 4] = [
    (Phase::FileShares, "the pods that use file shares"),
    (Phase::NetworkVolumes, "the pods that use network volumes"),
    (Phase::BackingVolumes, "the other pods with volumes"),
    (Phase::Rest, "the remaining pods"),
];

/// Each phase has two waits.
pub fn longest(settings: &Settings) -> std::time::Duration {
    settings.drain.timeout.0.saturating_mul(2 * PHASES.len() as u32).saturating_add(mins(10))
}

pub fn run(settings: &Settings) -> Result<()> {
    let survey = Survey::get(settings)?;
    let going = going(&survey)?;
    if going.is_empty() {
        return Ok(());
    }
    // For a run that left out `cordon`.
    going.iter().try_for_each(|name| drain::node(name, nodes::PURPOSE).cordon())?;
    end_pods(&going, &survey, settings).map_err(|mut error| {
        error.message += ". The nodes stay cordoned: run `shutdown` again to go on, or `startup` to undo it";
        error
    })
}

/// One line for each pod that can neither be ended nor be left to lose its storage.
pub fn obstacles(survey: &Survey) -> Result<Vec<String>> {
    let (volumes, mut lines) = (Volumes::read()?, Vec::new());
    for name in going(survey)? {
        for pod in drain::node(&name, nodes::PURPOSE).pods_to_go()? {
            let owners = json::items(&pod["metadata"]["ownerReferences"]);
            let stays = pod["metadata"]["deletionTimestamp"].is_null()
                && owners.iter().all(|owner| owner["controller"] != true);
            if stays && volumes.needs_storage(&pod) {
                lines.push(format!(
                    "the pod {} on {name} would lose its volume while it runs, and has no controller that would \
                     make it again; delete it first",
                    title(&pod)
                ));
            }
        }
    }
    Ok(lines)
}

/// The names of the Nodes that are to be drained.
fn going(survey: &Survey) -> Result<Vec<String>> {
    let nodes = inventory::nodes("all")?;
    Ok(nodes.iter().filter(|node| survey.to_drain.contains(&node.name)).map(Node::kubernetes_name).collect())
}

fn end_pods(going: &[String], survey: &Survey, settings: &Settings) -> Result<()> {
    let overrides_budgets = settings.drain.override_budgets.unwrap_or(survey.is_whole_cluster);
    let (volumes, mut withheld) = (Volumes::read()?, Vec::new());
    for (phase, what) in PHASES {
        // Where budgets are honoured, the storage's own budgets keep it for as long as it is needed.
        if overrides_budgets && phase >= Phase::BackingVolumes {
            let mut users = scheduled_pods()?;
            users.retain(|pod| survey.is_whole_cluster || is_on(pod, going));
            users.retain(|pod| volumes.phase(pod) < phase && volumes.needs_storage(pod));
            let users: Vec<_> = users.iter().map(title).filter(|user| !withheld.contains(user)).collect();
            if !users.is_empty() {
                report::note(format!(
                    "the remaining pods end with their nodes, since they may serve the volumes of {}",
                    users.join(", ")
                ));
                return Ok(());
            }
        }
        let mut pods = Vec::new();
        for name in going {
            let node = drain::node(name, nodes::PURPOSE).spare_obstacles(true);
            let movable = node.delete_local_data(phase != Phase::Rest).pods_to_go()?;
            pods.extend(movable.into_iter().filter(|pod| volumes.phase(pod) == phase));
        }
        if run::is_plan() {
            withheld.extend(pods.iter().map(title));
        }
        drain::evict(what, pods, settings.drain.timeout, overrides_budgets)?;
        if phase != Phase::Rest && !run::is_plan() {
            wait_until_released(going, &volumes, settings)?;
        }
    }
    Ok(())
}

/// A pod is gone before its node has unmounted the volume, and so before the last writes have reached it.
fn wait_until_released(going: &[String], volumes: &Volumes, settings: &Settings) -> Result<()> {
    Wait::new("the volumes to be detached", settings.drain.timeout).every(secs(3)).through_errors().until(
        || {
            let (pods, mut held) = (scheduled_pods()?, Vec::new());
            for node in kubectl::objects("v1", "Node").items()? {
                let name = text(&node["metadata"]["name"]);
                if going.iter().any(|one| one == name) {
                    let claims = volumes.unreleased(&node, &pods);
                    held.extend(claims.iter().map(|claim| format!("{name} still has the volume of {claim}")));
                }
            }
            Ok(Look::when(held.is_empty(), held.join("; ")))
        },
    )
}

fn scheduled_pods() -> Result<Vec<Json>> {
    let mut pods = kubectl::objects("v1", "Pod").items()?;
    pods.retain(|pod| pod["spec"]["nodeName"].is_string());
    Ok(pods)
}

fn is_on(pod: &Json, nodes: &[String]) -> bool {
    nodes.iter().any(|name| pod["spec"]["nodeName"] == *name)
}

fn title(pod: &Json) -> String {
    format!("{}/{}", text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]))
}
