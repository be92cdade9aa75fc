//! Waiting for objects, by looking again and again: unlike a watch, that outlives a server's restart.

use std::collections::HashSet;
use std::time::Duration;

use garboard_effect::{Code, Objects, Result, Wait};
use serde_json::Value as Json;

use super::locate::locate;
use super::read;
use crate::capability::report::wait_again;
use crate::instance::Guest;

#[derive(PartialEq)]
enum Goal<'a> {
    Exists,
    Deleted,
    Rollout,
    Condition { name: &'a str, status: &'a str },
}

pub async fn until(guest: &Guest, objects: &Objects, until: &str, timeout: Duration) -> Result<()> {
    let goal = match until.split('=').collect::<Vec<_>>()[..] {
        ["exists"] => Goal::Exists,
        ["deleted"] => Goal::Deleted,
        ["rollout"] if matches!(objects.kind.as_str(), "Deployment" | "DaemonSet" | "StatefulSet") => {
            Goal::Rollout
        }
        ["condition", name] => Goal::Condition { name, status: "True" },
        ["condition", name, status] => Goal::Condition { name, status },
        _ => {
            let goals = "exists, deleted, condition=TYPE[=STATUS], or rollout for a Deployment, DaemonSet or StatefulSet";
            return Err(
                Code::Invalid.with(format!("can't wait for `{until}` of a {}; use {goals}", objects.kind))
            );
        }
    };
    let subject =
        [Some(&objects.kind), objects.name.as_ref(), objects.label_selector.as_ref()].into_iter().flatten();
    let what = format!("{} ({until})", subject.map(String::as_str).collect::<Vec<_>>().join(" "));
    let mut wait =
        Wait { what, started: tokio::time::Instant::now(), timeout, interval: Duration::from_millis(100) };
    let mut first_seen: Option<HashSet<String>> = None;
    loop {
        let located = locate(guest, objects).await;
        let looked = match located {
            Ok(located) => read::matching(guest, objects, &located).await,
            // A misspelt kind has no objects either.
            Err(error) if error.code == Code::NotFound && goal == Goal::Deleted => {
                return Err(guest.for_certain(error));
            }
            Err(error) => Err(error),
        };
        let shortfall = match looked {
            Ok(mut found) => {
                if goal == Goal::Deleted {
                    // One that was made again under the same name is another object.
                    let uid = |object: &Json| object["metadata"]["uid"].to_string();
                    let first = first_seen.get_or_insert_with(|| found.iter().map(uid).collect());
                    found.retain(|object| first.contains(&uid(object)));
                }
                shortfall(&goal, &found)
            }
            Err(error) if error.code == Code::NotFound && goal == Goal::Deleted => None,
            Err(error)
                if matches!(error.code, Code::NotFound | Code::Unreachable | Code::Failed | Code::Busy) =>
            {
                Some(error.message)
            }
            Err(error) => return Err(error),
        };
        let Some(seen) = shortfall else { return Ok(()) };
        wait_again(guest, &wait, &seen).await?;
        wait.interval = (wait.interval * 2).min(Duration::from_secs(1));
    }
}

/// What is still missing, if anything.
fn shortfall(goal: &Goal, found: &[Json]) -> Option<String> {
    if found.is_empty() {
        return (*goal != Goal::Deleted).then(|| "none exists".to_owned());
    }
    let lack = |object: &Json| match goal {
        Goal::Exists => None,
        Goal::Deleted => Some("still there".to_owned()),
        Goal::Rollout => rollout_lack(object),
        Goal::Condition { name, status } => condition_lack(object, name, status),
    };
    let name = |object: &Json| object["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let mut lacks: Vec<_> =
        found.iter().filter_map(|object| Some(format!("{}: {}", name(object), lack(object)?))).collect();
    if lacks.len() > 5 {
        let more = lacks.drain(5..).count();
        lacks.push(format!("and {more} more"));
    }
    (!lacks.is_empty()).then(|| lacks.join("; "))
}

/// Whether a status, or a condition in it, describes an older version of the object.
fn is_stale(object: &Json, status: &Json) -> bool {
    status["observedGeneration"]
        .as_i64()
        .is_some_and(|seen| Some(seen) < object["metadata"]["generation"].as_i64())
}

fn condition_lack(object: &Json, name: &str, wanted: &str) -> Option<String> {
    let is = |json: &Json, text: &str| json.as_str().is_some_and(|found| found.eq_ignore_ascii_case(text));
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let Some(condition) = conditions.find(|condition| is(&condition["type"], name)) else {
        return Some(format!("no condition {name} yet"));
    };
    let text = |key: &str| condition[key].as_str().unwrap_or_default();
    if is_stale(object, if condition["observedGeneration"].is_i64() { condition } else { &object["status"] })
    {
        return Some("its controller has not seen its latest change yet".into());
    }
    (!is(&condition["status"], wanted)).then(|| {
        format!("{name} is {} {} {}", text("status"), text("reason"), text("message")).trim_end().to_owned()
    })
}

fn rollout_lack(object: &Json) -> Option<String> {
    let (status, count) = (&object["status"], |json: &Json| json.as_i64().unwrap_or(0));
    if status["observedGeneration"].is_null() || is_stale(object, status) {
        return Some("its controller has not seen it yet".into());
    }
    let replicas = object["spec"]["replicas"].as_i64().unwrap_or(1);
    let (wanted, updated, available) = match object["kind"].as_str() {
        Some("DaemonSet") => (
            count(&status["desiredNumberScheduled"]),
            count(&status["updatedNumberScheduled"]),
            count(&status["numberAvailable"]),
        ),
        Some("StatefulSet") => {
            let held_back = count(&object["spec"]["updateStrategy"]["rollingUpdate"]["partition"]);
            (
                replicas,
                (count(&status["updatedReplicas"]) + held_back).min(replicas),
                count(&status["readyReplicas"]),
            )
        }
        _ => (replicas, count(&status["updatedReplicas"]), count(&status["availableReplicas"])),
    };
    let old = if object["kind"] == "Deployment" { count(&status["replicas"]) - updated } else { 0 };
    let is_done = updated >= wanted && available >= wanted && old <= 0;
    (!is_done).then(|| format!("{updated} of {wanted} updated, {available} available"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn deployment(status: Json) -> Json {
        json!({ "kind": "Deployment", "metadata": { "name": "web", "generation": 2 }, "spec": { "replicas": 2 }, "status": status })
    }

    #[test]
    fn a_rollout_is_done_only_when_every_replica_is_new_and_available() {
        let lack = |seen, all, updated, available| {
            let status = json!({ "observedGeneration": seen, "replicas": all, "updatedReplicas": updated, "availableReplicas": available });
            shortfall(&Goal::Rollout, &[deployment(status)])
        };
        assert_eq!(lack(2, 2, 2, 2), None);
        assert_eq!(lack(2, 2, 2, 1).unwrap(), "web: 2 of 2 updated, 1 available");
        assert!(lack(1, 2, 2, 2).is_some() && lack(2, 3, 2, 2).is_some());
    }

    #[test]
    fn a_condition_of_an_older_generation_does_not_count() {
        let ready = Goal::Condition { name: "ready", status: "True" };
        let with = |seen| {
            [deployment(
                json!({ "conditions": [{ "type": "Ready", "status": "True", "observedGeneration": seen }] }),
            )]
        };
        assert_eq!(shortfall(&ready, &with(2)), None);
        assert!(shortfall(&ready, &with(1)).is_some() && shortfall(&ready, &[]).is_some());
        let in_status = |seen| {
            [deployment(
                json!({ "observedGeneration": seen, "conditions": [{ "type": "Ready", "status": "True" }] }),
            )]
        };
        assert_eq!(shortfall(&ready, &in_status(2)), None);
        assert!(shortfall(&ready, &in_status(1)).is_some());
    }
}
