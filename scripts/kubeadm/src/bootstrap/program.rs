//! Running kubeadm, or the site's own program in its place.

use garboard_cluster::prelude::*;

use crate::{Settings, settings::kubeadm::Kubeadm};

const PLAIN: [&str; 4] = ["NAME", "ADDRESS", "ENDPOINT", "CA_HASH"];
const SECRET: [&str; 2] = ["TOKEN", "CERTIFICATE_KEY"];

/// The checks that the first, unfinished attempt makes fail.
const LEFTOVER_CHECKS: [&str; 14] = [
    "FileAvailable--etc-kubernetes-manifests-kube-apiserver.yaml",
    "FileAvailable--etc-kubernetes-manifests-kube-controller-manager.yaml",
    "FileAvailable--etc-kubernetes-manifests-kube-scheduler.yaml",
    "FileAvailable--etc-kubernetes-manifests-etcd.yaml",
    "FileAvailable--etc-kubernetes-kubelet.conf",
    "FileAvailable--etc-kubernetes-bootstrap-kubelet.conf",
    "FileAvailable--etc-kubernetes-pki-ca.crt",
    "DirAvailable--var-lib-etcd",
    "Port-2379",
    "Port-2380",
    "Port-10250",
    "Port-10257",
    "Port-10259",
    "Port-6443",
];

/// A change by kubeadm, with its config in a file that lives as long as the command.
pub fn kubeadm(node: &Node, words: &[&str], config: &Value) -> Command {
    node.change(["kubeadm"])
        .args(words)
        .args(["--config", "{{CONFIG}}"])
        .scratch_file("CONFIG", config)
        .sudo()
}

/// kubeadm itself only warns of a field that it doesn't know.
pub fn validate(node: &Node, config: &[Json]) -> Result<()> {
    let command = node.observe(["kubeadm", "config", "validate", "--config", "{{CONFIG}}"]).sudo();
    let command = command.scratch_file("CONFIG", documents::stream(config)?);
    command.run().context("check kubeadm's config").map(drop)
}

pub fn ignored_checks(settings: &Settings, is_resumed: bool) -> Option<String> {
    let kubeadm = &settings.kubeadm;
    let mut checks = kubeadm.ignore_preflight.to_vec();
    if is_resumed {
        checks.extend(LEFTOVER_CHECKS.map(|check| check.replace("6443", &kubeadm.api_port.to_string())));
    }
    // kubeadm refuses names beside `all`.
    if checks.iter().any(|check| check.eq_ignore_ascii_case("all")) {
        checks = vec!["all".into()];
    }
    (!checks.is_empty()).then(|| format!("--ignore-preflight-errors={}", checks.join(",")))
}

/// The site's own program. `{{NAME}}` and its like are filled in from `values`; `{{CONFIG}}`,
/// `{{TOKEN_FILE}}` and `{{CERTIFICATE_KEY_FILE}}` are 0600 files. Each is a variable too.
pub fn wrapper(
    node: &Node,
    words: &[String],
    values: &[(&str, String)],
    files: Vec<(&str, Value)>,
) -> Command {
    let fill = |word: &String| {
        let each = values.iter();
        each.fold(word.clone(), |word, (name, value)| word.replace(&placeholder(name), value))
    };
    let secret_of = |word: &String| SECRET.into_iter().find(|name| *word == placeholder(name));
    let command = if words.iter().any(|word| secret_of(word).is_some()) {
        // The node's shell puts them in, so that they reach no plan or journal.
        let expansions = words.iter().enumerate().map(|(index, word)| match secret_of(word) {
            Some(name) => format!(r#" "$(cat "${name}_FILE")""#),
            None => format!(r#" "${{{}}}""#, index + 1),
        });
        node.change_sh(&format!("exec{}", expansions.collect::<String>()))
    } else {
        node.change([""; 0])
    };
    let command = values.iter().fold(command, |command, (name, value)| command.env(*name, value));
    let command =
        files.into_iter().fold(command, |command, (name, content)| command.scratch_file(name, content));
    command.args(words.iter().map(fill)).sudo()
}

fn placeholder(name: &str) -> String {
    format!("{{{{{name}}}}}")
}

pub fn check(kubeadm: &Kubeadm, problems: &mut Problems) {
    let commands = [
        ("init_command", &kubeadm.init_command),
        ("join_command", &kubeadm.join_command),
        ("control_plane_join_command", &kubeadm.control_plane_join_command),
    ];

    for (key, words) in commands.into_iter().filter_map(|(key, words)| Some((key, words.as_ref()?))) {
        let mut add = |text: String| problems.add(&format!("/kubeadm/{key}"), text);
        if words.is_empty() {
            add(format!("`{key}` needs a program"));
        }
        let (plain, whole): (&[&str], &[&str]) = match key {
            "init_command" => (&["NAME", "ADDRESS", "ENDPOINT"], &["CONFIG"]),
            "join_command" => (&PLAIN, &["CONFIG", "TOKEN_FILE", "TOKEN"]),
            _ => (&PLAIN, &["CONFIG", "TOKEN_FILE", "TOKEN", "CERTIFICATE_KEY_FILE", "CERTIFICATE_KEY"]),
        };
        for word in words {
            let rest = plain.iter().fold(word.clone(), |word, name| word.replace(&placeholder(name), ""));
            match whole.iter().find(|name| *word == placeholder(name)) {
                Some(name) if SECRET.contains(name) && !kubeadm.secrets_in_arguments => add(format!(
                    "`{word}` would show a secret to the node's users; use `{}`, or set `secrets_in_arguments`",
                    placeholder(&format!("{name}_FILE"))
                )),
                None if rest.contains("{{") => add(format!(
                    "`{key}` can't fill in `{word}`: it knows {} and, as whole arguments, {}",
                    plain.join(", "),
                    whole.join(", ")
                )),
                _ => {}
            }
        }
    }
}
