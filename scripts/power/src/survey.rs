//! The stages `look` and `check`: how far an earlier shutdown has come, and what would stop this one.

use std::collections::BTreeMap;

use garboard_sdk::{Reach, prelude::*};

use crate::{Settings, api, drain, machines, nodes, snapshot};

const KEY: &str = "survey";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
enum Seen {
    Up,
    /// It is up, but has none of these units to stop.
    Lacking(Vec<String>),
    /// A shutdown has drained every node, and this one has not booted since.
    Marked,
    Silent(String),
}

/// What is left to do.
#[derive(Default, Serialize, Deserialize)]
pub struct Survey {
    /// Otherwise an earlier shutdown has done all that needs it.
    pub has_api: bool,
    pub is_whole_cluster: bool,
    pub to_drain: Vec<String>,
    pub to_stop: Vec<String>,
}

impl Survey {
    /// A run that has left out `check` looks now.
    pub fn get(settings: &Settings) -> Result<Self> {
        if let Some(survey) = state::this_run().get_json(KEY)? {
            return Ok(survey);
        }
        settings.managed()?.iter().try_for_each(|node| look(node, settings))?;
        check(settings)?;
        Self::get(settings)
    }
}

pub fn look(node: &Node, settings: &Settings) -> Result<()> {
    let seen = match node.reach {
        Reach::Ssh => match machines::is_marked(node) {
            Ok(true) => Seen::Marked,
            Ok(false) => match machines::missing_services(node, settings)? {
                units if units.is_empty() => Seen::Up,
                units => Seen::Lacking(units),
            },
            Err(error) if error.may_pass() => Seen::Silent(error.message),
            Err(error) => return Err(error),
        },
        _ => Seen::Up,
    };
    state::this_run().set_json(&format!("seen/{}", node.name), &seen)
}

pub fn check(settings: &Settings) -> Result<()> {
    // Those that `--skip-unreachable` left out were not looked at.
    let mut seen = Vec::new();
    for node in settings.managed()? {
        seen.extend(state::this_run().get_json(&format!("seen/{}", node.name))?.map(|it: Seen| (node, it)));
    }
    let is_silent =
        |node: &Node| seen.iter().any(|(other, it)| other == node && matches!(it, Seen::Silent(_)));
    let survey = match api::look(settings, |node| !is_silent(node))? {
        Look::Done(()) => with_api(&seen, settings)?,
        Look::NotYet(why) => without_api(&seen, &why)?,
    };
    state::this_run().set_json(KEY, &survey)
}

fn with_api(seen: &[(Node, Seen)], settings: &Settings) -> Result<Survey> {
    let objects = kubectl::objects("v1", "Node").items()?;
    let mut others: BTreeMap<_, _> =
        objects.iter().map(|object| (object["metadata"]["name"].as_str(), object)).collect();
    let (mut survey, mut problems) = (Survey { has_api: true, ..Survey::default() }, Vec::new());
    for (node, seen) in seen {
        let (name, own) = (&node.name, node.kubernetes_name());
        let object = objects.iter().find(|object| object["metadata"]["name"] == own);
        others.retain(|other, _| *other != Some(own.as_str()));
        let is_drained = object.is_some_and(nodes::is_drained);
        match seen {
            _ if object.is_none() && settings.managed.is_none() => {
                report::note(format!("{name} is not in the cluster, and is left alone"));
            }
            Seen::Silent(why) if is_drained => take_as_off(name, why),
            Seen::Silent(why) => {
                problems.push(format!("{why}. If {name} is off already, add --skip-unreachable"))
            }
            Seen::Lacking(units) => problems.push(format!(
                "{name} has no unit {}; set `services` to what runs its kubelet, such as k3s.service",
                units.join(" or ")
            )),
            Seen::Up | Seen::Marked => {
                // A person may have put it back in service since it was marked.
                let is_done = *seen == Seen::Marked && is_drained;
                survey.to_drain.extend((object.is_some() && !is_done).then(|| name.clone()));
                survey.to_stop.push(name.clone());
            }
        }
    }
    survey.is_whole_cluster = others.values().all(|object| !nodes::takes_pods(object));
    problems.extend(snapshot::etcd_pod(&survey, settings).err().map(|error| error.message));
    problems.extend(drain::obstacles(&survey)?);
    ensure!(problems.is_empty(), "{}", problems.join("\n"));
    Ok(survey)
}

fn without_api(seen: &[(Node, Seen)], why: &str) -> Result<Survey> {
    let marked: Vec<_> =
        seen.iter().filter(|(_, seen)| *seen == Seen::Marked).map(|(node, _)| node).collect();
    ensure!(
        marked.iter().any(|node| node.is_control_plane()),
        Code::Unreachable,
        "the API doesn't answer ({why}), and no control plane shows an earlier shutdown. The cluster is off \
         already, or out of reach; nothing was changed"
    );
    for (node, seen) in seen {
        match seen {
            Seen::Silent(why) => take_as_off(&node.name, why),
            Seen::Up | Seen::Lacking(_) => {
                report::warn(format!("the earlier shutdown has not drained {}, so it stays on", node.name))
            }
            Seen::Marked => {}
        }
    }
    Ok(Survey { to_stop: marked.iter().map(|node| node.name.clone()).collect(), ..Survey::default() })
}

fn take_as_off(name: &str, why: &str) {
    report::warn(format!("{name} is taken to be off, after an earlier shutdown: {why}"));
}
