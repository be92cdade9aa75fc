//! Which fields of a live object are ours to remove.
//!
//! The server removes a field that a manifest drops only if our field manager alone owns it. So the fields
//! of earlier appliers are first handed to that manager, as kubectl does when it moves to server-side apply.

mod client_side;
pub mod fields;
pub mod merge;
mod outdated;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use self::fields::{Fields, field, text, unite};
use self::merge::Owners;

const PREFIX: &str = "garboard:";
/// The server's own name for whoever set a field that has no known owner.
const NOBODY: &str = "before-first-apply";

/// A workflow's field manager. Where several of its stages or files apply one object, each has its own.
#[derive(Clone, Copy)]
pub struct Manager<'a> {
    pub workflow: &'a str,
    /// From 1.
    pub number: usize,
}

impl<'a> Manager<'a> {
    pub fn name(self) -> String {
        match self.number {
            1 => format!("{PREFIX}{}", self.workflow),
            number => format!("{PREFIX}{}:{number}", self.workflow),
        }
    }

    /// A path for a request by this manager, in which an unknown field is an error.
    pub fn writing(self, path: &str) -> String {
        super::api::with_query(path, [("fieldManager", self.name().as_str()), ("fieldValidation", "Strict")])
    }

    pub fn parse(name: &'a str) -> Option<Self> {
        let rest = name.strip_prefix(PREFIX)?;
        let (workflow, number) = rest.split_once(':').unwrap_or((rest, "1"));
        Some(Self { workflow, number: number.parse().ok()? })
    }
}

pub struct Ownership {
    ours: Json,
    others: Json,
    /// The entries of `managedFields` that stay with their managers.
    other_entries: Vec<Json>,
    /// The API versions in which our fields are spelt.
    versions: BTreeSet<String>,
    /// The managers whose fields become ours.
    pub adopted: BTreeSet<String>,
    /// Whether the server must be told of a change of owner before the apply.
    pub needs_handover: bool,
    /// Maps and lists that the handover empties, by JSON pointer.
    pub emptied: Vec<(String, Json)>,
}

pub fn entries(object: &Json) -> &[Json] {
    object["metadata"]["managedFields"].as_array().map_or(&[], Vec::as_slice)
}

impl Ownership {
    /// `is_in_use` says whether the environment has a workflow with an id.
    pub fn of(live: &Json, wanted: &Json, manager: Manager, is_in_use: impl Fn(&str) -> bool) -> Self {
        let (name, (mut ours, mut other_entries)) = (manager.name(), (Json::Null, Vec::new()));
        let (mut versions, mut adopted) = (BTreeSet::new(), BTreeSet::new());
        let last_applied = client_side::last_applied(live);
        for mut entry in entries(live).iter().cloned() {
            let is_own = entry["manager"] == name && entry["operation"] == "Apply";
            let taken = match text(&entry["operation"]) {
                _ if !text(&entry["subresource"]).is_empty() => Json::Null,
                "Apply" if is_own || is_earlier(&entry, live, wanted, manager, &is_in_use) => {
                    entry["fieldsV1"].take()
                }
                "Apply" => Json::Null,
                _ => client_side::take(&mut entry, live, &last_applied),
            };
            if !taken.is_null() {
                unite(&mut ours, &taken);
                versions.insert(text(&entry["apiVersion"]).to_owned());
                adopted.extend((!is_own).then(|| text(&entry["manager"]).to_owned()));
            }
            if Fields(&entry["fieldsV1"]).children().next().is_some() {
                other_entries.push(entry);
            }
        }
        let (others, needs_handover) = (union_of(&other_entries), !adopted.is_empty());
        let mut ownership =
            Self { ours, others, other_entries, versions, adopted, needs_handover, emptied: Vec::new() };
        if needs_handover {
            ownership.keep_unowned_metadata(live);
        }
        ownership.own_string_data(live);
        ownership.find_emptied(live, wanted);
        if !entries(live).is_empty() {
            outdated::fields(live, wanted, ownership.owners()).iter().for_each(|path| ownership.seize(path));
        }
        ownership
    }

    pub fn owners(&self) -> Owners<'_> {
        Owners { ours: Fields(&self.ours), others: Fields(&self.others) }
    }

    pub fn forgo_handover(&mut self) {
        self.adopted.clear();
        self.emptied.clear();
        self.needs_handover = false;
    }

    /// Whether our fields can be read as those of this version.
    pub fn is_spelt_in(&self, api_version: &str) -> bool {
        self.versions.iter().all(|version| version == api_version)
    }

    /// The object's `managedFields` after the handover.
    pub fn handed_over(&self, manager: Manager, api_version: &str) -> Json {
        // The server converts a set from one version, but a union of several has none of its own.
        let only = self.versions.first().filter(|_| self.versions.len() == 1);
        let ours = entry(&manager.name(), "Apply", only.map_or(api_version, String::as_str), &self.ours);
        self.other_entries.iter().cloned().chain([ours]).collect()
    }

    /// The fields that a change takes from others, as JSON pointers, by manager.
    pub fn taken(&self, before: &Json, after: &Json) -> BTreeMap<&str, BTreeSet<String>> {
        let mut taken = BTreeMap::<_, BTreeSet<_>>::new();
        for entry in self.other_entries.iter().filter(|entry| entry["subresource"] != "status") {
            Fields(&entry["fieldsV1"]).walk([before, after], &mut |path, set, [old, new]| {
                if set.is_leaf() && old != new && !old.is_null() {
                    taken.entry(text(&entry["manager"])).or_default().insert(fields::pointer(path));
                }
            });
        }
        taken
    }

    /// Whoever applies a Secret's `stringData` owns those keys there, while the values go to `data` and have
    /// no owner. So a key of `data` that nobody else claims came from it, now or before.
    fn own_string_data(&mut self, live: &Json) {
        if !super::conceal::is_secret(live) || self.owners().ours.at("f:stringData").is_empty() {
            return;
        }
        for (key, _) in live["data"].as_object().into_iter().flatten() {
            let has = |set: Fields, map: &str| !set.at(map).at(&field(key)).is_empty();
            let Owners { ours, others } = self.owners();
            if has(ours, "f:stringData") || !has(others, "f:data") && !has(others, "f:stringData") {
                unite(&mut self.ours, &fields::only(&["data", key].map(field)));
            }
        }
        self.needs_handover = true;
    }

    /// The server removes all labels or annotations along with the last owned one, also those that admission added.
    fn keep_unowned_metadata(&mut self, live: &Json) {
        let mut unowned = Json::Null;
        for map in ["labels", "annotations"] {
            let keys = live["metadata"][map].as_object().into_iter().flatten();
            let paths = keys.map(|(key, _)| ["metadata", map, key].map(field));
            paths
                .filter(|path| self.owners().is_default(path))
                .for_each(|path| unite(&mut unowned, &fields::only(&path)));
        }
        if unowned.is_null() {
            return;
        }
        unite(&mut self.others, &unowned);
        match self.other_entries.iter_mut().find(|entry| entry["manager"] == NOBODY) {
            Some(entry) => unite(&mut entry["fieldsV1"], &unowned),
            None => self.other_entries.push(entry(NOBODY, "Update", text(&live["apiVersion"]), &unowned)),
        }
    }

    /// The server makes a null of a map or list that loses its last item, and a custom kind's schema refuses that.
    fn find_emptied(&mut self, live: &Json, wanted: &Json) {
        if !text(&live["apiVersion"]).contains('.') {
            return;
        }
        let mut paths = Vec::new();
        Fields(&self.ours).walk([live, wanted], &mut |path, set, [is, asked]| {
            let is_emptied = (*asked == json!({}) || *asked == json!([])) && !is.is_null() && is != asked;
            let is_shared = Fields(&self.others).at_path(path).children().next().is_some();
            if is_emptied
                && !set.is_leaf()
                && !is_shared
                && path[0] != "f:metadata"
                && path[path.len() - 1].starts_with("f:")
            {
                paths.push((path.to_vec(), asked.clone()));
            }
        });
        for (path, empty) in paths {
            self.emptied.push((Fields(&self.ours).pointer_in(live, &path), empty));
            fields::remove(&mut self.ours, &path);
            unite(&mut self.ours, &fields::only(&path));
            self.needs_handover = true;
        }
    }

    /// For where the server can no longer convert from an entry's version, and so can't apply at all.
    pub fn respell(&mut self, api_version: &str) {
        self.versions = [api_version.to_owned()].into();
        let mut united = BTreeMap::<_, Json>::new();
        for mut entry in std::mem::take(&mut self.other_entries) {
            entry["apiVersion"] = api_version.into();
            let identity = ["manager", "operation", "subresource"].map(|key| text(&entry[key]).to_owned());
            unite(
                &mut united.entry(identity).or_insert_with(|| entry.clone())["fieldsV1"],
                &entry["fieldsV1"],
            );
        }
        self.other_entries = united.into_values().collect();
        self.needs_handover = true;
    }

    /// `applied` is the server's answer to the apply with no handover. The handover lets these fields go too.
    pub fn pruned(&self, applied: &Json, manager: Manager) -> Json {
        let mut kept = fields::only(&["metadata", "name"].map(field));
        unite(&mut kept, &self.others);
        let is_ours = |entry: &&Json| entry["manager"] == manager.name() && entry["operation"] == "Apply";
        entries(applied).iter().filter(is_ours).for_each(|entry| unite(&mut kept, &entry["fieldsV1"]));
        merge::pruned(applied, Owners { ours: Fields(&self.ours), others: Fields(&kept) })
    }

    fn seize(&mut self, path: &[String]) {
        unite(&mut self.ours, &fields::only(path));
        self.other_entries.iter_mut().for_each(|entry| fields::remove(&mut entry["fieldsV1"], path));
        self.others = union_of(&self.other_entries);
        self.needs_handover = true;
    }
}

fn entry(manager: &str, operation: &str, api_version: &str, set: &Json) -> Json {
    json!({ "manager": manager, "operation": operation, "apiVersion": api_version, "fieldsType": "FieldsV1", "fieldsV1": set })
}

fn union_of(entries: &[Json]) -> Json {
    let mut union = Json::Null;
    entries.iter().for_each(|entry| unite(&mut union, &entry["fieldsV1"]));
    union
}

/// Whether a server-side applier's entry is that of an earlier apply of the same manifest.
fn is_earlier(
    entry: &Json,
    live: &Json,
    wanted: &Json,
    manager: Manager,
    is_in_use: impl Fn(&str) -> bool,
) -> bool {
    let name = text(&entry["manager"]);
    let Some(other) = Manager::parse(name) else { return matches!(name, "kubectl" | "kubectl-last-applied") };
    let (mut has_any_in_common, mut has_all_the_same) = (false, true);
    Fields(&entry["fieldsV1"]).walk([live, wanted], &mut |path, set, [is, asked]| {
        let in_data = |key: &str| &wanted["data"][key.trim_start_matches("f:")];
        let asked = if let [map, key] = path
            && map == "f:stringData"
        {
            in_data(key)
        } else {
            asked
        };
        has_any_in_common |= set.is_leaf() && !asked.is_null();
        has_all_the_same &= !set.is_leaf() || is == asked;
    });
    if other.workflow == manager.workflow {
        // A later stage's or file's, which has nothing of its own left.
        other.number > manager.number && has_all_the_same
    } else {
        // This workflow under an earlier id. With no field in common, it is another environment's.
        !is_in_use(other.workflow) && has_any_in_common
    }
}
