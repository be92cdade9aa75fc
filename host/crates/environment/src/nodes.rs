//! The `nodes` section, into which every inventory is translated too.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::{Ipv4Addr, Ipv6Addr};

use garboard_effect::{ALL, CONTROL_PLANE, Node, Reach, WORKER};

use crate::names::SecretNames;
use crate::problems::{Problems, quoted};
use crate::reader::{boolean, each};
use crate::{Entry, Kind, Map, Ssh, Tree};

pub(crate) const MAX_NODES: usize = 100_000;

pub(crate) const KEYS: [&str; 8] =
    ["address", "cluster_address", "groups", "labels", "taints", "vars", "ssh", "local"];

/// Brings the short forms to a map of maps: `NAME: ADDRESS`, and a list of names or of maps with a `name`.
pub(crate) fn by_name(tree: &Tree, problems: &mut Problems) -> Tree {
    let mut nodes = Map::new();
    let Some(items) = tree.as_list() else {
        for (name, Entry { key_at, value }) in problems.entries(tree, "`nodes`") {
            let value = match value.as_str() {
                Some(_) => Tree::map_of(&value.at, [("address", value.clone())]),
                None => value.clone(),
            };
            nodes.insert(name.clone(), Entry { key_at: key_at.clone(), value });
        }
        return Tree::map(&tree.at, nodes);
    };
    for item in items {
        let mut fields = item.as_map().cloned().unwrap_or_default();
        let named = fields.shift_remove("name").map_or_else(|| item.clone(), |entry| entry.value);
        let Some(name) = named.as_str() else {
            problems.add(&item.at, "a node in a list needs a `name`; or write `nodes` as a map, with no `-`");
            continue;
        };
        let entry = Entry { key_at: named.at.clone(), value: Tree::map(&item.at, fields) };
        if let Some(first) = nodes.insert(name.to_owned(), entry) {
            let (name, line) = (quoted(name), first.key_at.line);
            problems.add(&named.at, format!("duplicate node {name}, first on line {line}; keep one"));
        }
    }
    Tree::map(&tree.at, nodes)
}

/// The nodes in natural order, and the `ssh` of those that have their own.
pub(crate) fn read(
    tree: &Tree,
    secrets: &SecretNames,
    problems: &mut Problems,
) -> (Vec<Node>, HashMap<String, Ssh>) {
    let (mut nodes, mut own_ssh) = (Vec::new(), HashMap::new());
    if let Some((_, entry)) = tree.entries().nth(MAX_NODES) {
        problems.add(&entry.key_at, format!("there are over {MAX_NODES} nodes; split the environment"));
        return (nodes, own_ssh);
    }
    for (name, entry) in tree.entries() {
        nodes.push(node(name, entry, problems));
        if let Some(ssh) = entry.value.get("ssh").filter(|ssh| ssh.as_str().is_none()) {
            own_ssh.insert(name.clone(), Ssh::read(ssh, secrets, problems));
        }
    }
    nodes.sort_by(|a, b| natural_order(&a.name, &b.name));
    (nodes, own_ssh)
}

fn node(name: &str, Entry { key_at, value: tree }: &Entry, problems: &mut Problems) -> Node {
    if name == ALL {
        problems.add(key_at, "`all` selects every node, so no node can have that name; rename it");
    } else if !is_name(name) {
        let expected = "letters, digits, `-`, `_` and `.`, with a letter or digit first";
        problems.expected::<()>(&Tree::text(key_at, name), "a node's name", expected);
    } else if tree.get("address").is_none() && KEYS.contains(&name) && name != "local" {
        problems.add(key_at, format!("`{name}` is read as a node's name here; indent it under its node"));
    }
    problems.keys(tree, &format!("node {}", quoted(name)), &KEYS);

    let mut address_at = |key| address(tree.get(key)?, key, problems);
    let address = address_at("address").unwrap_or_else(|| name.to_owned());
    let cluster_address = address_at("cluster_address").unwrap_or_else(|| address.clone());
    let mut groups = each(tree, "groups", |name| group(name, problems));
    let mut seen = HashSet::new();
    groups.retain(|group| group != ALL && seen.insert(group.clone()));
    let vars = tree.get("vars").map(|vars| problems.entries(vars, "`vars`")).unwrap_or_default();
    Node {
        name: name.to_owned(),
        address,
        cluster_address,
        groups,
        labels: tree.get("labels").map(|tree| labels(tree, problems)).unwrap_or_default(),
        taints: each(tree, "taints", |tree| taint(tree, problems)),
        vars: vars.into_iter().map(|(key, entry)| (key.clone(), entry.value.to_json())).collect(),
        reach: reach(tree, problems),
    }
}

/// An inventory may call a node by its address, IPv6 too.
fn is_name(name: &str) -> bool {
    let plain = name.len() <= 253
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    plain || name.parse::<Ipv6Addr>().is_ok()
}

fn address(tree: &Tree, key: &str, problems: &mut Problems) -> Option<String> {
    // YAML reads an IPv6 address in brackets as a list of one.
    let tree = match tree.as_list() {
        Some([only]) if only.as_str().is_some_and(|text| text.contains(':')) => only,
        _ => tree,
    };
    let text = problems.argument(tree, &format!("`{key}`"))?;
    let bare = text.trim();
    let bare = bare.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(bare);
    let (ip, zone) = bare.split_once('%').unwrap_or((bare, "0"));
    let numeric = bare.chars().all(|c| c.is_ascii_digit() || c == '.');
    let fault = match () {
        () if ip.parse::<Ipv6Addr>().is_ok() && is_name(zone) => return Some(bare.to_owned()),
        () if numeric && bare.parse::<Ipv4Addr>().is_err() => {
            "an IPv4 address is four numbers up to 255, with no leading zeros"
        }
        () if is_name(bare) => return Some(bare.to_owned()),
        () if bare.contains('@') => "the user goes in `ssh: { user: … }`",
        () if bare.contains('/') => "leave out any scheme, path or prefix length",
        () if bare.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok()) => {
            "the port goes in `ssh: { port: … }`"
        }
        () => "give one host name or IP address",
    };
    problems.refuse(&tree.at, format!("{} is not an address; {fault}", quoted(&text)))
}

pub(crate) fn group(tree: &Tree, problems: &mut Problems) -> Option<String> {
    let expected = "one name of letters, digits, `-`, `_` and `.`; write several as [a, b]";
    problems.parsed(tree, "a group", expected, |name| {
        let valid = name.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        valid.then(|| name.to_owned())
    })
}

/// Warns of a group such as `workers`, when no node is in the group that workflows look for.
pub(crate) fn warn_of_near_roles(nodes: &[Node], tree: &Tree, problems: &mut Problems) {
    for role in [CONTROL_PLANE, WORKER] {
        if nodes.iter().any(|node| node.groups.iter().any(|group| group == role)) {
            continue;
        }
        let letters = |name: &str| name.to_lowercase().replace(['-', '_'], "");
        let mut groups =
            tree.entries().filter_map(|(_, node)| node.value.get("groups")).flat_map(Tree::items);
        let wanted = letters(role);
        let near = |name: &str| letters(name).trim_end_matches('s') == wanted;
        if let Some(group) = groups.find(|group| group.as_str().is_some_and(near)) {
            problems.warn(&group.at, format!("no node is in `{role}`; is this group meant to be it?"));
        }
    }
}

/// Kubernetes' rule for a label's value, and for the last part of its key.
fn is_label_value(text: &str) -> bool {
    let edge = |c: char| c.is_ascii_alphanumeric();
    text.is_empty()
        || (text.len() <= 63
            && text.starts_with(edge)
            && text.ends_with(edge)
            && text.chars().all(|c| edge(c) || "-_.".contains(c)))
}

fn is_label_key(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("x", text));
    is_name(prefix) && !name.is_empty() && is_label_value(name)
}

fn labels(tree: &Tree, problems: &mut Problems) -> BTreeMap<String, String> {
    const RULE: &str = "up to 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
    let mut labels = BTreeMap::new();
    for (key, Entry { key_at, value }) in problems.entries(tree, "`labels`") {
        if !is_label_key(key) {
            problems.add(
                key_at,
                format!("{} is not a label's key; after any `prefix/`, use {RULE}", quoted(key)),
            );
        }
        let text = match value.kind {
            Kind::Null => Some(""),
            _ => problems.parsed(value, "a label's value", RULE, |text| is_label_value(text).then_some(text)),
        };
        labels.insert(key.clone(), text.unwrap_or_default().to_owned());
    }
    labels
}

fn taint(tree: &Tree, problems: &mut Problems) -> Option<String> {
    let expected =
        "key=value:Effect or key:Effect, where Effect is NoSchedule, PreferNoSchedule or NoExecute";
    problems.parsed(tree, "a taint", expected, |text| {
        let (pair, effect) = text.rsplit_once(':')?;
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        let known = ["NoSchedule", "PreferNoSchedule", "NoExecute"].contains(&effect);
        (known && is_label_key(key) && is_label_value(value)).then(|| text.to_owned())
    })
}

fn reach(tree: &Tree, problems: &mut Problems) -> Reach {
    let local = tree.get("local").and_then(|local| problems.boolean(local, "`local`"));
    let switch = tree.get("ssh").filter(|ssh| ssh.as_str().is_some());
    let ssh = switch.and_then(|ssh| problems.parsed(ssh, "`ssh`", "a map of settings, or false", boolean));
    match (local, ssh) {
        (Some(true), _) => Reach::Local,
        (_, Some(false)) => Reach::None,
        _ => Reach::Ssh,
    }
}

/// Compares runs of digits as numbers, so that wk-2 comes before wk-10. Only equal names are equal.
pub fn natural_order(a: &str, b: &str) -> Ordering {
    fn runs(text: &str) -> impl Iterator<Item = (u8, usize, &[u8])> {
        text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(|run| match run {
            [first, ..] if !first.is_ascii_digit() => (*first, 0, run),
            _ => {
                let digits = &run[run.iter().take_while(|digit| **digit == b'0').count()..];
                (b'0', digits.len(), digits)
            }
        })
    }
    runs(a).cmp(runs(b)).then_with(|| a.cmp(b))
}
