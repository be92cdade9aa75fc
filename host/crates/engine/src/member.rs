//! One of the environment's workflows: its id, its module and its checked settings.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use garboard_effect::{Action, Admission, Code, Gate, Module, Node, Result};
use garboard_environment::{Environment, Location, ModuleSource, Placement, Relation, Workflow};
use serde_json::Value as Json;

use crate::{
    doubts::Doubts,
    explain::{escape, unescape},
    schema::Schema,
};

const MAX_PROBLEMS: usize = 50;

pub(crate) struct Member {
    pub id: String,
    pub entry: Workflow,
    pub module: Arc<dyn Module>,
    /// With handles for secrets, by the overrides that are merged in. Nodes with the same ones share them.
    variants: HashMap<Vec<usize>, Json>,
}

type Variants = BTreeMap<Vec<usize>, Json>;
type Problems = BTreeSet<(Location, String)>;

impl Member {
    /// The action with this very name, among those that its module declares.
    pub fn declares(&self, action: &str) -> Option<&Action> {
        self.module.description().actions.iter().find(|offer| offer.name == action)
    }

    /// The full name of what one of its placements moves.
    pub fn part(&self, placement: &Placement) -> String {
        placement.part.as_ref().map_or(self.id.clone(), |part| format!("{}/{part}", self.id))
    }

    pub fn locate(&self, Placement { part, relation, .. }: &Placement) -> Location {
        let key = match relation {
            Relation::Replaces => "/replaces",
            Relation::Before => "/before",
            Relation::After => "/after",
        };
        self.entry.locate(&part.as_ref().map_or(key.into(), |part| format!("{key}/{}", escape(part))))
    }

    /// For each override, the JSON pointers of the values in which it differs from `with`.
    pub fn overridden(&self) -> BTreeMap<&str, Vec<String>> {
        let Workflow { overrides, settings, .. } = &self.entry;
        overrides.iter().map(|(selector, own)| (selector.as_str(), differences(own, settings))).collect()
    }

    /// For a node, or for the workflow as a whole.
    pub fn settings(&self, node: Option<&Node>) -> Result<&Json> {
        let overrides = node.map(|node| self.entry.overrides_for(node)).unwrap_or_default();
        self.variants.get(&overrides).ok_or_else(|| {
            Code::Invalid
                .with(format!("the `overrides` of {} were not checked for this node; run again", self.id))
        })
    }
}

fn differences(own: &Json, base: &Json) -> Vec<String> {
    match own {
        _ if own == base => Vec::new(),
        Json::Object(fields) if !fields.is_empty() || base.is_object() => {
            let below = |(key, value): (&String, &Json)| {
                let step = escape(key);
                differences(value, &base[key]).into_iter().map(move |rest| format!("/{step}{rest}"))
            };
            fields.iter().flat_map(below).collect()
        }
        _ => vec![String::new()],
    }
}

/// Checks every workflow's settings, and only then tells the gate of any.
pub(crate) fn admit_all(
    environment: &Environment,
    modules: &[Arc<dyn Module>],
    gate: &dyn Gate,
) -> Result<Vec<Arc<Member>>> {
    if modules.len() != environment.workflows.len() {
        return Err(Code::Invalid.with("each workflow needs exactly one module"));
    }
    let (mut problems, mut first_use, mut checked) = (Problems::new(), HashMap::new(), Vec::new());
    for (entry, module) in environment.workflows.iter().zip(modules) {
        let id = entry.id.as_ref().unwrap_or(&module.description().name);
        if let Some(first) = first_use.insert(id, entry.locate("")) {
            let message = format!("`{id}` is also the workflow at {first}; give each its own `id`");
            problems.insert((entry.locate(""), message));
        }
        let mut variants = variants(entry, &environment.nodes);
        if let Err(error) = check(environment, id, entry, module.as_ref(), &mut variants, &mut problems) {
            problems.insert((entry.locate("/use"), format!("{id}: {error}")));
        }
        checked.push((id, entry, module, variants));
    }
    if !problems.is_empty() {
        let shown = problems.iter().take(MAX_PROBLEMS).map(|(at, message)| format!("{at}: {message}"));
        let more = problems.len().checked_sub(MAX_PROBLEMS + 1).map(|more| format!("and {} more", more + 1));
        return Err(Code::Invalid.with(shown.chain(more).collect::<Vec<_>>().join("\n")));
    }
    checked
        .into_iter()
        .map(|(id, entry, module, variants)| admit(id, entry, module, variants, gate))
        .collect()
}

fn admit(
    id: &str,
    entry: &Workflow,
    module: &Arc<dyn Module>,
    variants: Variants,
    gate: &dyn Gate,
) -> Result<Arc<Member>> {
    let (keys, settings): (Vec<_>, Vec<_>) = variants.into_iter().unzip();
    let admitted = gate.admit(Admission {
        id: id.to_owned(),
        bundled: matches!(entry.source, ModuleSource::Builtin(_)),
        wanted: module.description().permissions.clone(),
        allow: entry.allow.clone(),
        nodes: entry.nodes.clone(),
        settings,
        limits: entry.limits,
    });
    let admitted = admitted.map_err(|error| Code::Invalid.with(format!("{}: {error}", entry.locate(""))))?;
    let variants = keys.into_iter().zip(admitted).collect();
    Ok(Arc::new(Member { id: id.to_owned(), entry: entry.clone(), module: module.clone(), variants }))
}

/// `with` itself comes first.
fn variants(entry: &Workflow, nodes: &[Node]) -> Variants {
    let mut variants = Variants::from([(Vec::new(), entry.settings.clone())]);
    let mut used = HashSet::new();
    for node in nodes.iter().filter(|node| node.matches_any(&entry.nodes)) {
        let overrides = entry.overrides_for(node);
        used.extend(overrides.iter().copied());
        variants.entry(overrides).or_insert_with(|| entry.settings_for(node));
    }
    // An override for a group that is empty today is checked all the same.
    for (_, (selector, _)) in entry.overrides.iter().enumerate().filter(|(index, _)| !used.contains(index)) {
        let node = Node { name: selector.clone(), ..Node::default() };
        variants.entry(entry.overrides_for(&node)).or_insert_with(|| entry.settings_for(&node));
    }
    variants
}

fn check(
    environment: &Environment,
    id: &str,
    entry: &Workflow,
    module: &dyn Module,
    variants: &mut Variants,
    found: &mut Problems,
) -> Result<()> {
    let schema = Schema::new(module.description().settings.as_ref())?;
    let mut in_with = HashSet::new();
    for (overrides, settings) in variants {
        // The override that has the last word on a value.
        let overridden_by = |pointer: &str| {
            let mut applied = overrides.iter().rev().filter_map(|index| entry.overrides.get(*index));
            applied.find(|(_, settings)| settings.pointer(pointer).is_some()).map(|(selector, _)| selector)
        };
        let written = |pointer: &str| match overridden_by(pointer) {
            Some(selector) => format!("/overrides/{}{pointer}", escape(selector)),
            None => format!("/with{pointer}"),
        };
        let mut doubts = Doubts::default();
        let mut problems = schema.check(settings, &mut doubts)?;
        problems.extend(doubts.problems(environment, entry, |pointer| entry.is_blank(&written(pointer))));
        for (pointer, problem) in problems {
            let path = unescape(&pointer.trim_start_matches('/').replace('/', "."));
            let subject = if path.is_empty() { "settings".to_owned() } else { format!("setting `{path}`") };
            let message = format!("{id}: {subject}: {problem}");
            if overridden_by(&pointer).is_some() && in_with.contains(&message) {
                continue;
            }
            if overrides.is_empty() {
                in_with.insert(message.clone());
            }
            found.insert((entry.locate(&written(&pointer)), message));
        }
    }
    Ok(())
}
