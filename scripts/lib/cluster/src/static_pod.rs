//! The control plane's static pods: their command lines, and scripts that act on their containers.

use garboard_sdk::prelude::*;

pub fn command(pod: &Json) -> impl Iterator<Item = &str> {
    let lists = ["command", "args"].map(|key| json::items(&pod["spec"]["containers"][0][key]));
    lists.into_iter().flatten().filter_map(Json::as_str)
}

/// The last value of a flag, such as `--data-dir`.
pub fn flag<'a>(pod: &'a Json, name: &str) -> Option<&'a str> {
    command(pod).filter_map(|word| word.strip_prefix(name)?.strip_prefix('=')).last()
}

/// A change as root, in which the functions of static_pod.sh can be used. `socket` is containerd's.
pub fn change(node: &Node, label: &str, script: &str, socket: &str) -> Command {
    let command = node.change_sh(&format!("eval \"$(cat \"$FUNCTIONS\")\"\n{script}"));
    command.scratch_file("FUNCTIONS", include_str!("static_pod.sh")).env("SOCKET", socket).sudo().label(label)
}
