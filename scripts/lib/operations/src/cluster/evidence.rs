//! Why objects aren't ready: what their pods and the cluster's warnings say.

use garboard_sdk::json::{self, items, text};

use crate::prelude::*;

const MOST_LINES: usize = 12;
const MOST_OBJECTS: usize = 50;
const LOG_LINES: u32 = 5;

/// Lines for the end of an error's message, each after a newline. What can't be read is left out.
pub fn about(objects: &kubectl::Objects) -> String {
    let mut lines = Vec::new();
    for object in objects.items().unwrap_or_default().iter().take(MOST_OBJECTS) {
        if lines.len() >= MOST_LINES {
            break;
        }
        let (namespace, name) = place(object);
        lines.extend(items(&object["metadata"]["finalizers"]).iter().filter_map(|finalizer| {
            let is_going = object["metadata"]["deletionTimestamp"].is_string();
            is_going.then(|| format!("{name}: its deletion waits for {}", text(finalizer)))
        }));
        for condition in items(&object["status"]["conditions"]) {
            if matches!(text(&condition["type"]), "Failed" | "ReplicaFailure")
                && condition["status"] == "True"
            {
                lines.push(format!("{name}: {} {}", text(&condition["reason"]), text(&condition["message"])));
            }
        }
        let pods = if object["kind"] == "Pod" { vec![object.clone()] } else { pods_of(object, namespace) };
        let troubled: Vec<_> =
            pods.iter().filter(|pod| json::condition(pod, "Ready")["status"] != "True").collect();
        lines.extend(troubled.iter().take(3).flat_map(|pod| troubles(pod)));
        lines.extend(warnings(object));
        lines.extend(
            troubled.first().filter(|_| object["kind"] != "Pod").map(|pod| warnings(pod)).unwrap_or_default(),
        );
    }
    lines.iter().take(MOST_LINES).flat_map(|line| ["\n", line.trim_end()]).collect()
}

fn place(object: &Json) -> (&str, &str) {
    (object["metadata"]["namespace"].as_str().unwrap_or("default"), text(&object["metadata"]["name"]))
}

fn pods_of(workload: &Json, namespace: &str) -> Vec<Json> {
    let labels = workload["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let labels: Vec<_> = labels.map(|(key, value)| format!("{key}={}", text(value))).collect();
    if labels.is_empty() {
        return Vec::new();
    }
    kubectl::objects("v1", "Pod").namespace(namespace).labels(labels.join(",")).items().unwrap_or_default()
}

/// Why it has no node, and each container that waits or has failed, with the end of its log.
fn troubles(pod: &Json) -> Vec<String> {
    let ((namespace, name), mut lines) = (place(pod), Vec::new());
    let scheduled = json::condition(pod, "PodScheduled");
    if scheduled["status"] == "False" {
        lines.push(format!("{name}: {} {}", text(&scheduled["reason"]), text(&scheduled["message"])));
    }
    for container in
        ["initContainerStatuses", "containerStatuses"].iter().flat_map(|key| items(&pod["status"][key]))
    {
        let (waiting, ended) = (&container["state"]["waiting"], &container["state"]["terminated"]);
        let has_failed = ended["exitCode"].as_i64().is_some_and(|status| status != 0);
        let state = if has_failed { ended } else { waiting };
        if state["reason"].as_str().is_none_or(|reason| reason == "PodInitializing") {
            continue;
        }
        let mut line = format!("{name}: {} {}", text(&state["reason"]), text(&state["message"]));
        if has_failed || state["reason"] == "CrashLoopBackOff" {
            let log = kubectl::pod(namespace, name).container(text(&container["name"])).logs(LOG_LINES);
            line.extend(log.unwrap_or_default().lines().flat_map(|logged| ["\n  ", logged]));
        }
        lines.push(line);
    }
    lines
}

/// The last two.
fn warnings(object: &Json) -> Vec<String> {
    let (namespace, name) = place(object);
    let about =
        format!("type=Warning,involvedObject.kind={},involvedObject.name={name}", text(&object["kind"]));
    let events =
        kubectl::objects("v1", "Event").namespace(namespace).fields(about).items().unwrap_or_default();
    let line = |event: &Json| format!("{name}: {} {}", text(&event["reason"]), text(&event["message"]));
    events.iter().skip(events.len().saturating_sub(2)).map(line).collect()
}
