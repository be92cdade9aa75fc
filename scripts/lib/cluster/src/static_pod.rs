//! The control plane's static pods: their command lines, and scripts that act on their containers.

use garboard_sdk::prelude::*;

const LOAD_FUNCTIONS: &str = r#"eval "$(cat "$FUNCTIONS")""#;

pub fn command(pod: &Json) -> impl Iterator<Item = &str> {
    let lists = ["command", "args"].map(|key| json::items(&pod["spec"]["containers"][0][key]));
    lists.into_iter().flatten().filter_map(Json::as_str)
}

/// The last value of a flag, such as `--data-dir`.
pub fn flag<'a>(pod: &'a Json, name: &str) -> Option<&'a str> {
    let name = name.trim_start_matches('-');
    arguments(pod).into_iter().rfind(|(its, _)| *its == name).map(|(_, value)| value)
}

/// Each flag's name, without dashes, and its value, which may be the next word.
pub fn arguments(pod: &Json) -> Vec<(&str, &str)> {
    let (mut words, mut found) = (command(pod).peekable(), Vec::new());
    while let Some(word) = words.next() {
        if let Some(flag) = word.strip_prefix("--") {
            let apart = || (flag, words.next_if(|next| !next.starts_with('-')).unwrap_or("true"));
            found.push(flag.split_once('=').unwrap_or_else(apart));
        }
    }
    found
}

/// A path of the node that the pod's container sees.
pub struct Mount<'a> {
    pub name: &'a str,
    pub on_node: &'a str,
    pub in_pod: &'a str,
    pub is_read_only: bool,
    pub path_type: &'a Json,
}

impl Mount<'_> {
    /// Where the node has a path of the container's, if it lies in this mount.
    pub fn locate(&self, path: &str) -> Option<String> {
        let rest = path.strip_prefix(self.in_pod).filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
        Some(format!("{}{rest}", self.on_node))
    }
}

/// The deepest first.
pub fn mounts(pod: &Json) -> Vec<Mount<'_>> {
    let mut found = Vec::new();
    for mount in json::items(&pod["spec"]["containers"][0]["volumeMounts"]) {
        let volumes = json::items(&pod["spec"]["volumes"]).iter();
        for source in volumes.filter(|it| it["name"] == mount["name"]).filter_map(|it| it.get("hostPath")) {
            found.push(Mount {
                name: json::text(&mount["name"]),
                on_node: json::text(&source["path"]).trim_end_matches('/'),
                in_pod: json::text(&mount["mountPath"]).trim_end_matches('/'),
                is_read_only: mount["readOnly"] == true,
                path_type: &source["type"],
            });
        }
    }
    found.sort_by_key(|mount| std::cmp::Reverse(mount.in_pod.len()));
    found
}

/// A change as root, in which the functions of static_pod.sh can be used. `socket` is containerd's.
pub fn change(node: &Node, label: &str, script: &str, socket: &str) -> Command {
    with_functions(node.change_sh(&format!("{LOAD_FUNCTIONS}\n{script}")), label, socket)
}

/// Whether a container of this name runs in kube-system.
pub fn is_running(node: &Node, name: &str, socket: &str) -> Result<bool> {
    let look = node.observe_sh(&format!("{LOAD_FUNCTIONS}\nprocesses \"$1\"")).arg(name);
    Ok(!with_functions(look, "look for a static pod's process", socket).text()?.is_empty())
}

fn with_functions(command: Command, label: &str, socket: &str) -> Command {
    command.scratch_file("FUNCTIONS", include_str!("static_pod.sh")).env("SOCKET", socket).sudo().label(label)
}
