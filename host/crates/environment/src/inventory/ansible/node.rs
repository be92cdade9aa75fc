//! Translates a host's variables, Ansible's own and Kubespray's, to a node.

use garboard_effect::{CONTROL_PLANE, WORKER};

use super::arguments::Arguments;
use crate::problems::{Problems, quoted};
use crate::{Location, Map, Tree};

// Of several spellings the first wins, as in Ansible.
const ADDRESS: [&str; 2] = ["ansible_ssh_host", "ansible_host"];
const PORT: [&str; 2] = ["ansible_ssh_port", "ansible_port"];
const USER: [&str; 2] = ["ansible_ssh_user", "ansible_user"];
const KEY: [&str; 2] = ["ansible_ssh_private_key_file", "ansible_private_key_file"];
const TIMEOUT: [&str; 2] = ["ansible_ssh_timeout", "ansible_timeout"];
/// The variables that stand for an option of ssh_config.
const OPTIONS: [(&str, &[&str]); 5] = [
    ("user", &USER),
    ("port", &PORT),
    ("identityfile", &KEY),
    ("connecttimeout", &TIMEOUT),
    ("pkcs11provider", &["ansible_ssh_pkcs11_provider"]),
];
const MAX_EXPANDED_BYTES: usize = 4096;

pub(super) fn picks_the_machine(key: &str) -> bool {
    ADDRESS.contains(&key) || PORT.contains(&key) || ["ansible_connection", "ip", "access_ip"].contains(&key)
}

/// The role that one of Kubespray's groups stands for, in today's spelling or an older one.
pub(super) fn role(group: &str) -> Option<&'static str> {
    match group.to_ascii_lowercase().replace('-', "_").as_str() {
        "kube_control_plane" | "kube_master" => Some(CONTROL_PLANE),
        "kube_node" => Some(WORKER),
        _ => None,
    }
}

/// No `ansible_` variable reaches the node's `vars`: every module can read those, and these may be passwords.
pub(super) fn translate(
    name: &str,
    at: &Location,
    groups: Tree,
    mut vars: Map,
    problems: &mut Problems,
) -> Tree {
    let get = |keys: &[&str]| {
        let value =
            keys.iter().find_map(|key| vars.get(*key).map(|it| &it.value).filter(|it| !it.is_null()))?;
        let expanded =
            value.as_str().filter(|text| text.contains("{{")).and_then(|it| expand(it, name, &vars, 0));
        Some(expanded.map_or_else(|| value.clone(), |text| Tree::text(&value.at, &text)))
    };
    // In the order of Ansible's command line, where the first value wins.
    let mut ssh = Arguments::default();
    if let Some(words) = get(&["ansible_ssh_args"]) {
        ssh.read(&words, problems);
    }
    for (option, spellings) in OPTIONS {
        if let Some(value) = get(spellings) {
            ssh.set(option, value, problems);
        }
    }
    let connection = get(&["ansible_connection"]);
    let plugin = connection.as_ref().and_then(|it| it.as_str()?.rsplit('.').next()).unwrap_or_default();
    // Each of these is read only by its own plugin.
    let proxy = match plugin {
        "paramiko" | "paramiko_ssh" => get(&["ansible_paramiko_proxy_command"]),
        "libssh" => get(&["ansible_libssh_proxy_command"]),
        _ => None,
    };
    if let Some(command) = proxy {
        ssh.set("proxycommand", command, problems);
    }
    for words in ["ansible_ssh_common_args", "ansible_ssh_extra_args"].iter().filter_map(|key| get(&[key])) {
        ssh.read(&words, problems);
    }
    if let Some(program) = get(&["ansible_ssh_executable"])
        && program.as_str().and_then(|path| path.rsplit('/').next()) != Some("ssh")
    {
        let message =
            "Garboard can't connect with another program than ssh; give its route as a ProxyCommand";
        problems.add(&program.at, message);
    }
    let mut ssh = ssh.into_tree(at);
    let mut local = None;
    if let Some(connection) = &connection {
        match plugin {
            "local" => local = Some(Tree::plain(&connection.at, "true")),
            "ssh" | "smart" | "paramiko" | "paramiko_ssh" | "libssh" => {}
            other => {
                let message =
                    format!("the connection {} is not SSH, so its hosts get `ssh: false`", quoted(other));
                problems.warn(&connection.at, message);
                ssh = Some(Tree::plain(&connection.at, "false"));
            }
        }
    }
    let fields = [
        ("address", get(&ADDRESS)),
        ("cluster_address", get(&["access_ip", "ip"])),
        ("groups", Some(groups)),
        ("labels", get(&["node_labels"])),
        ("taints", get(&["node_taints"])),
        ("ssh", ssh),
        ("local", local),
    ];
    vars.retain(|key, entry| !is_ansibles_own(key, &entry.key_at, problems));
    let fields = fields.into_iter().filter_map(|(key, value)| Some((key, value?)));
    Tree::map_of(at, fields.chain([("vars", Tree::map(at, vars))]))
}

/// Warns of a password, and of a slip that would leave the host with another address or user.
fn is_ansibles_own(key: &str, at: &Location, problems: &mut Problems) -> bool {
    if !key.get(.."ansible_".len()).is_some_and(|start| start.eq_ignore_ascii_case("ansible_")) {
        return false;
    }
    let known = [ADDRESS, PORT, USER, KEY, TIMEOUT];
    if known.as_flattened().contains(&key) {
        return true;
    }
    let lower = key.to_ascii_lowercase();
    let near = |name: &&&str| name.len().abs_diff(key.len()) <= 1 && strsim::osa_distance(name, &lower) <= 1;
    if lower.ends_with("_pass") || lower.ends_with("_password") {
        problems
            .warn(at, format!("{} is left out; set `password` or `sudo_password` under `ssh`", quoted(key)));
    } else if let Some(meant) = known.as_flattened().iter().find(near) {
        problems.warn(at, format!("{} means nothing to Ansible; did you mean `{meant}`?", quoted(key)));
    }
    true
}

/// Fills in `{{ NAME }}`. `None` for any other Jinja, which stays as it is and is refused if nothing overrides it.
fn expand(text: &str, host: &str, vars: &Map, depth: usize) -> Option<String> {
    if depth > 3 || text.len() > MAX_EXPANDED_BYTES || text.matches("{{").count() > 8 {
        return None;
    }
    let (mut done, mut rest) = (String::new(), text);
    while let Some((head, tail)) = rest.split_once("{{") {
        let (name, tail) = tail.split_once("}}")?;
        done.push_str(head);
        match name.trim() {
            "inventory_hostname" => done.push_str(host),
            "inventory_hostname_short" => done.push_str(host.split('.').next()?),
            "inventory_dir" if done.is_empty() => done.push('.'),
            name => done.push_str(&expand(vars.get(name)?.value.as_str()?, host, vars, depth + 1)?),
        }
        rest = tail;
    }
    Some(done + rest).filter(|text| text.len() <= MAX_EXPANDED_BYTES)
}
