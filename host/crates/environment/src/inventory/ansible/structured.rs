//! Ansible's YAML format, and the JSON of `ansible-inventory --list` and of inventory scripts.

use super::{ALL, Hosts};
use crate::problems::Problem;
use crate::{Entry, Location, Map, Tree};

pub(super) fn read(tree: &Tree, hosts: &mut Hosts) -> Result<(), Problem> {
    if let Some(plugin) = tree.get("plugin").filter(|plugin| plugin.as_str().is_some()) {
        let message =
            "Ansible's plugins aren't run here; use `inventory: { command: [ansible-inventory, --list, …] }`";
        return Err(plugin.at.problem(message));
    }
    for (name, entry) in hosts.problems.entries(tree, "an inventory") {
        if name != "_meta" {
            let index = hosts.group(name, &entry.key_at);
            group(index, &entry.value, hosts)?;
        }
    }
    let own_vars = tree.get("_meta").and_then(|meta| meta.get("hostvars"));
    for (name, entry) in own_vars.into_iter().flat_map(Tree::entries) {
        if let Some(host) = hosts.hosts.get_mut(name) {
            for (key, Entry { key_at, value }) in entry.value.entries() {
                let value = value.get("__ansible_unsafe").unwrap_or(value).clone();
                host.vars.insert(key.clone(), Entry { key_at: key_at.clone(), value });
            }
        }
    }
    Ok(())
}

fn group(index: usize, tree: &Tree, hosts: &mut Hosts) -> Result<(), Problem> {
    let listed = match tree.as_list() {
        Some(_) => Some(tree),
        None => {
            hosts.problems.keys(tree, "a group", &["hosts", "vars", "children"]);
            tree.get("hosts")
        }
    };
    for (pattern, at, vars) in members(listed, "a host", hosts) {
        let vars = vars.map(|vars| hosts.problems.entries(vars, "a host's variables")).unwrap_or_default();
        let vars: Map = vars.into_iter().map(|(key, entry)| (key.clone(), entry.clone())).collect();
        hosts.add_hosts(index, pattern, at, &vars)?;
    }
    for (key, entry) in
        tree.get("vars").map(|vars| hosts.problems.entries(vars, "`vars`")).unwrap_or_default()
    {
        hosts.set_group_var(index, key, entry);
    }
    for (name, at, body) in members(tree.get("children"), "a child group", hosts) {
        let child = if index == ALL { hosts.group(name, at) } else { hosts.add_child(index, name, at) };
        if let Some(body) = body {
            group(child, body, hosts)?;
        }
    }
    Ok(())
}

/// The keys of a map with their values, or the names in a list.
fn members<'t>(
    tree: Option<&'t Tree>,
    what: &str,
    hosts: &mut Hosts,
) -> Vec<(&'t str, &'t Location, Option<&'t Tree>)> {
    let Some(tree) = tree else { return Vec::new() };
    if let Some(map) = tree.as_map() {
        return map.iter().map(|(name, entry)| (name.as_str(), &entry.key_at, Some(&entry.value))).collect();
    }
    tree.items().iter().filter_map(|item| Some((hosts.problems.text(item, what)?, &item.at, None))).collect()
}
