//! Works out each host's groups and variables, in Ansible's order of precedence.

use std::collections::{BTreeMap, HashMap, hash_map};
use std::path::Path;

use super::folders::VarsFolder;
use super::{ALL, Hosts, UNGROUPED, node};
use crate::inventory::Inventory;
use crate::problems::{Problem, quoted};
use crate::{Entry, Location, Map, Tree};

const PRIORITY: &str = "ansible_group_priority";

/// What all hosts that are listed in the same groups have in common.
struct Inherited {
    groups: Tree,
    vars: Map,
}

pub(super) fn resolve(mut hosts: Hosts, folder: Option<&Path>) -> Result<Inventory, Problem> {
    let depths = depths(&hosts)?;
    let group_vars = VarsFolder::open(folder, "group_vars", &hosts.at)?;
    let host_vars = VarsFolder::open(folder, "host_vars", &hosts.at)?;
    let from_files: Vec<_> =
        hosts.groups.keys().map(|name| group_vars.vars(name, hosts.problems)).collect::<Result<_, _>>()?;

    let mut shared = HashMap::new();
    let mut nodes = Map::new();
    for (name, mut host) in std::mem::take(&mut hosts.hosts) {
        host.parents.retain(|group, _| ![ALL, UNGROUPED].contains(group));
        if host.parents.is_empty() {
            host.parents.insert(UNGROUPED, host.at.clone());
        }
        let inherited = match shared.entry(host.parents.keys().copied().collect::<Vec<_>>()) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(new) => {
                new.insert(inherit(&host.parents, &depths, &from_files, &mut hosts)?)
            }
        };
        let mut vars = inherited.vars.clone();
        vars.extend(host.vars);
        vars.extend(host_vars.vars(&name, hosts.problems)?);
        let node = node::translate(&name, &host.at, inherited.groups.clone(), vars, hosts.problems);
        hosts.budget.copy(&node, 0, &host.at)?;
        nodes.insert(name, Entry { key_at: host.at, value: node });
    }
    Ok(Inventory { nodes: Tree::map(&hosts.at, nodes), groups: hosts.groups.into_keys().collect() })
}

/// Parents come before children; then priority and name decide. Every file comes after the inventory's own.
fn inherit(
    listed_in: &BTreeMap<usize, Location>,
    depths: &[usize],
    from_files: &[Map],
    hosts: &mut Hosts,
) -> Result<Inherited, Problem> {
    let mut found = BTreeMap::new();
    let mut pending: Vec<_> = listed_in.keys().copied().chain([ALL]).collect();
    while let Some(index) = pending.pop() {
        if let Some((name, group)) = hosts.groups.get_index(index)
            && found.insert(index, (name, group)).is_none()
        {
            pending.extend(group.parents.keys());
            hosts
                .budget
                .spend(1 + group.parents.len() + group.vars.len() + from_files[index].len(), &group.at)?;
        }
    }
    let mut order: Vec<_> = found.into_iter().collect();
    order.sort_by_cached_key(|(index, (name, group))| {
        let priority = group.vars.get(PRIORITY).and_then(|it| it.value.as_str()?.parse::<i64>().ok());
        (depths[*index], priority.unwrap_or(1), *name)
    });
    let own = order.iter().flat_map(|(_, (_, group))| &group.vars);
    let files = order.iter().flat_map(|(index, _)| &from_files[*index]);
    let vars = own.chain(files).map(|(key, entry)| (key.clone(), entry.clone())).collect();

    let mut names = BTreeMap::new();
    for (_, (name, group)) in order.iter().filter(|(index, _)| ![ALL, UNGROUPED].contains(index)) {
        names.extend([name.as_str()].into_iter().chain(node::role(name)).map(|name| (name, &group.at)));
    }
    let groups = names.into_iter().map(|(name, at)| Tree::text(at, name)).collect();
    Ok(Inherited { groups: Tree::list(&hosts.at, groups), vars })
}

/// The longest way from `all` to each group.
fn depths(hosts: &Hosts) -> Result<Vec<usize>, Problem> {
    let groups = &hosts.groups;
    let mut children = vec![Vec::new(); groups.len()];
    let mut waiting: Vec<_> = groups.values().map(|group| group.parents.len()).collect();
    for (child, group) in groups.values().enumerate() {
        group.parents.keys().for_each(|parent| children[*parent].push(child));
    }
    let mut depths: Vec<_> = (0..groups.len()).map(|index| usize::from(index != ALL)).collect();
    let mut ready: Vec<_> = (0..groups.len()).filter(|index| waiting[*index] == 0).collect();
    while let Some(parent) = ready.pop() {
        for &child in &children[parent] {
            depths[child] = depths[child].max(depths[parent] + 1);
            waiting[child] -= 1;
            if waiting[child] == 0 {
                ready.push(child);
            }
        }
    }
    if let Some(at) = groups[ALL].parents.values().next() {
        return Err(at.problem("`all` holds every group, so it can't be a child; remove this line"));
    }
    // Each group that is left has a parent that is left, so going up from one ends in a cycle.
    let mut next = waiting.iter().position(|count| *count > 0);
    let mut visited = vec![false; groups.len()];
    while let Some((index, (name, group))) = next.and_then(|index| Some((index, groups.get_index(index)?))) {
        let up = group.parents.iter().find(|(parent, _)| waiting[**parent] > 0);
        if let Some((_, at)) = up.filter(|_| std::mem::replace(&mut visited[index], true)) {
            return Err(at.problem(format!("group {} is its own descendant; remove one link", quoted(name))));
        }
        next = up.map(|(parent, _)| *parent);
    }
    Ok(depths)
}
