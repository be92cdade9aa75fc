//! Translates a host's variables, Ansible's own and Kubespray's, to a node.

use garboard_effect::{CONTROL_PLANE, WORKER};

use crate::problems::{Problems, quoted};
use crate::{Location, Map, Tree};

// Of several spellings the first wins, as in Ansible.
const ADDRESS: [&str; 2] = ["ansible_ssh_host", "ansible_host"];
const PORT: [&str; 2] = ["ansible_ssh_port", "ansible_port"];
const USER: [&str; 2] = ["ansible_ssh_user", "ansible_user"];
const KEY: [&str; 2] = ["ansible_ssh_private_key_file", "ansible_private_key_file"];
const TIMEOUT: [&str; 2] = ["ansible_ssh_timeout", "ansible_timeout"];
const ARGUMENTS: [&str; 3] = ["ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args"];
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
    let mut ssh = Vec::new();
    for arguments in ARGUMENTS.iter().filter_map(|key| get(&[key])) {
        ssh.extend(jump(&arguments, problems).map(|route| ("jump", route)));
    }
    for (key, spellings) in [("user", USER), ("port", PORT), ("key", KEY), ("connect_timeout", TIMEOUT)] {
        ssh.extend(get(&spellings).map(|value| (key, value)));
    }
    let mut ssh = (!ssh.is_empty()).then(|| Tree::map_of(at, ssh));
    let mut local = None;
    if let Some(connection) = get(&["ansible_connection"]) {
        match connection.as_str().and_then(|plugin| plugin.rsplit('.').next()).unwrap_or_default() {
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

/// The route in `-J HOPS`, `-o ProxyJump=HOPS` or `-o ProxyCommand="ssh -W %h:%p HOST"`.
fn jump(arguments: &Tree, problems: &mut Problems) -> Option<Tree> {
    let words = arguments.as_str().and_then(shlex::split).unwrap_or_default();
    let mut words = words.iter().map(String::as_str);
    let mut route = None;
    while let Some(word) = words.next() {
        let (flag, attached) = word.split_at_checked(2).unwrap_or((word, ""));
        let operand = match (flag, attached) {
            ("-J" | "-o" | "-F" | "-i" | "-p" | "-l", "") => words.next().unwrap_or_default(),
            _ => attached,
        };
        let (option, value) = operand.split_once(['=', ' ']).unwrap_or((operand, ""));
        let hops = match (flag, option.to_ascii_lowercase().as_str()) {
            ("-J", _) => Some(operand.to_owned()),
            ("-o", "proxyjump") => Some(value.trim_matches(['"', ' ']).to_owned()),
            ("-o", "proxycommand") => proxy_host(value),
            _ => None,
        };
        if hops.is_none() {
            let name = quoted(if flag == "-o" { option } else { flag });
            problems.warn(&arguments.at, format!("the SSH option {name} is left out; set it in ssh_config"));
        }
        route = route.or(hops);
    }
    route.map(|hops| Tree::text(&arguments.at, &hops))
}

/// Only for a command that does no more than a jump would.
fn proxy_host(command: &str) -> Option<String> {
    let words = shlex::split(command)?;
    let mut words = words.iter().map(String::as_str);
    words.next().filter(|program| *program == "ssh")?;
    let (mut host, mut port, mut forwards) = (None, String::new(), false);
    while let Some(word) = words.next() {
        match word {
            "-q" => {}
            "-W" => forwards = ["%h:%p", "[%h]:%p"].contains(&words.next()?),
            "-p" => port = format!(":{}", words.next()?),
            _ if word.starts_with('-') || host.is_some() => return None,
            _ => host = Some(word),
        }
    }
    Some(format!("{}{port}", host.filter(|_| forwards)?))
}
