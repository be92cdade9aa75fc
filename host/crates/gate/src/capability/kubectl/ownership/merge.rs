//! What server-side apply makes of a live object, before the server's defaults and admission.
//!
//! The server merges by the kind's schema. Here the sets of fields stand in for it: they show which maps
//! and lists are merged by key. What no set looks into is replaced whole, so any doubt shows as a difference.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value as Json};

use super::fields::{Fields, ListKeys, field};

/// Who owns what is at one place of an object.
#[derive(Clone, Copy)]
pub struct Owners<'a> {
    pub ours: Fields<'a>,
    pub others: Fields<'a>,
}

impl Owners<'_> {
    pub fn at(self, step: &str) -> Self {
        Self { ours: self.ours.at(step), others: self.others.at(step) }
    }

    pub fn list_keys(self) -> Option<ListKeys> {
        ListKeys::of(self.ours).or_else(|| ListKeys::of(self.others))
    }

    /// Nobody owns what the server filled in.
    pub fn is_default(self, path: &[String]) -> bool {
        self.ours.at_path(path).is_empty() && self.others.at_path(path).is_empty()
    }

    fn has_children(self) -> bool {
        self.ours.children().chain(self.others.children()).next().is_some()
    }
}

pub fn merged(live: &Json, wanted: &Json, owners: Owners) -> Json {
    let mut fields = Map::new();
    for (name, value) in live.as_object().into_iter().flatten() {
        if wanted.get(name).is_none() {
            fields.extend(pruned_field(name, value, owners));
        }
    }
    for (name, value) in wanted.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
        let (live, owners) = (&live[name], owners.at(&field(name)));
        let value = match (live, value) {
            (Json::Object(_), Json::Object(_)) if owners.has_children() || name == "metadata" => {
                merged(live, value, owners)
            }
            (Json::Array(live), Json::Array(items)) => match owners.list_keys() {
                Some(keys) => by_key(live, items, &keys, owners),
                None => value.clone(),
            },
            _ => value.clone(),
        };
        fields.insert(name.clone(), value);
    }
    fields.into()
}

/// The wanted items keep their order, and those of other managers their places among them.
fn by_key(live: &[Json], wanted: &[Json], keys: &ListKeys, owners: Owners) -> Json {
    let with_steps = |items| Vec::from_iter(<[Json]>::iter(items).map(|item| (keys.step(item), item)));
    let (live, wanted) = (with_steps(live), with_steps(wanted));
    let live_by_step: HashMap<_, _> = live.iter().map(|(step, item)| (step, *item)).collect();
    let wanted_steps: HashSet<_> = wanted.iter().map(|(step, _)| step).collect();
    let merge = |(step, item): &(String, &Json)| match live_by_step.get(step) {
        Some(live) if matches!(keys, ListKeys::Fields(_)) => merged(live, item, owners.at(step)),
        _ => Json::clone(item),
    };

    let mut shared = wanted.iter().enumerate().filter(|(_, it)| live_by_step.contains_key(&it.0)).peekable();
    let (mut items, mut done) = (Vec::new(), 0);
    for (step, item) in &live {
        if !wanted_steps.contains(step) {
            items.extend(pruned_item(item, owners.at(step)));
        } else if let Some((index, _)) = shared.next_if(|(_, next)| next.0 == *step) {
            items.extend(wanted[done..=index].iter().map(merge));
            done = index + 1;
        }
    }
    items.into_iter().chain(wanted[done..].iter().map(merge)).collect()
}

/// A field that the manifest leaves out stays if another manager owns anything in it.
fn pruned_field(name: &str, value: &Json, parent: Owners) -> Option<(String, Json)> {
    let owners = parent.at(&field(name));
    (owners.ours.is_empty() || !owners.others.is_empty()).then(|| (name.to_owned(), pruned(value, owners)))
}

/// An item stays only if another manager owns the item itself.
fn pruned_item(item: &Json, owners: Owners) -> Option<Json> {
    (!owners.ours.is_member() || owners.others.is_member()).then(|| pruned(item, owners))
}

/// Without what only we own.
pub fn pruned(value: &Json, owners: Owners) -> Json {
    match (value, ListKeys::of(owners.ours)) {
        _ if owners.ours.is_empty() => value.clone(),
        (Json::Object(fields), _) => {
            fields.iter().filter_map(|(name, value)| pruned_field(name, value, owners)).collect()
        }
        (Json::Array(items), Some(keys)) => {
            items.iter().filter_map(|item| pruned_item(item, owners.at(&keys.step(item)))).collect()
        }
        _ => value.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn merge(live: Json, wanted: Json, ours: Json, others: Json) -> Json {
        merged(&live, &wanted, Owners { ours: Fields(&ours), others: Fields(&others) })
    }

    #[test]
    fn only_what_we_alone_own_goes_and_a_map_owned_whole_is_replaced() {
        let live = json!({ "data": { "ours": 1, "both": 1, "theirs": 1, "default": 1 }, "selector": { "a": 1, "b": 1 } });
        let ours = json!({ "f:data": { "f:ours": {}, "f:both": {} }, "f:selector": {} });
        let others = json!({ "f:data": { "f:theirs": {}, "f:both": {} } });
        assert_eq!(
            merge(live, json!({ "data": { "new": 2 }, "selector": { "a": 1 } }), ours, others),
            json!({ "data": { "new": 2, "both": 1, "theirs": 1, "default": 1 }, "selector": { "a": 1 } })
        );
    }

    #[test]
    fn items_are_found_by_their_keys_and_take_the_manifests_order() {
        let port = |port: u16, protocol: &str| json!({ "port": port, "protocol": protocol });
        let step = |number, protocol| format!("k:{}", port(number, protocol));
        let live = json!({ "ports": [port(53, "UDP"), port(9, "TCP"), port(53, "TCP"), port(80, "TCP")] });
        let ours = json!({ "f:ports": { step(53, "UDP"): {}, step(53, "TCP"): {}, step(80, "TCP"): {} } });
        let others = json!({ "f:ports": { step(9, "TCP"): {}, step(80, "TCP"): { "f:name": {} } } });
        assert_eq!(
            merge(live, json!({ "ports": [{ "port": 53 }, port(53, "UDP")] }), ours, others),
            json!({ "ports": [port(9, "TCP"), port(53, "TCP"), port(53, "UDP")] })
        );
    }
}
