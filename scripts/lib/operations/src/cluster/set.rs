//! Applying objects as a set that the host remembers, and deleting those that have left it.

use garboard_sdk::kubectl::{Identity, Manifests};

use super::later;
use crate::prelude::*;

/// Data goes with these, so deleting one needs consent.
const HOLD_DATA: [&str; 4] =
    ["PersistentVolumeClaim", "PersistentVolume", "CustomResourceDefinition", "Namespace"];

/// The server asks these about other objects, and fails once the pods behind them have gone.
const CALL_PODS: [&str; 3] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", "APIService"];

const MOST_NAMED: usize = 20;

#[derive(Serialize, JsonSchema)]
pub struct Applied {
    /// Whether anything differed.
    pub changed: bool,
    /// The objects that `prune` deleted, such as `ConfigMap shop/old`.
    pub pruned: Vec<String>,
}

/// Gives manifests the options that all three operations have.
pub fn placed(manifests: Manifests, namespace: Option<&str>, ignored: &[String]) -> Manifests {
    namespace.into_iter().fold(manifests.ignore_fields(ignored), Manifests::namespace)
}

/// `set`, or else the stage's name. Each node and each item of a loop has a set of its own.
pub fn name(call: &Call, set: Option<&str>) -> String {
    if let Some(set) = set {
        return set.into();
    }
    let item = call.vars.get("item").and_then(|item| {
        [item, &item["name"], &item["key"]].into_iter().find_map(|part| match part {
            Json::String(text) => Some(text.clone()),
            Json::Number(number) => Some(number.to_string()),
            _ => None,
        })
    });
    let node = call.node.as_ref().map(|node| node.name.clone());
    Vec::from_iter([run::stage()].into_iter().chain(node).chain(item)).join("/")
}

pub fn converge(manifests: &Manifests, set: &str, prunes: bool) -> Result<Applied> {
    let kubectl::AppliedSet { changed, count, repeated, left, .. } = manifests.apply_as(set)?;
    if !prunes {
        if run::is_plan() && !repeated {
            note_what_stays(left);
        }
        return Ok(Applied { changed, pruned: Vec::new() });
    }
    ensure!(
        !repeated,
        Code::Invalid,
        "this run has applied other objects as the set `{set}`, so `prune` can't tell whose are whose; give each a \
         `set` of its own"
    );
    let pruned = prune(left, count == 0)?;
    Ok(Applied { changed: changed || !pruned.is_empty(), pruned })
}

fn note_what_stays(mut left: Vec<Identity>) {
    left.retain(|one| one.object().is_ok());
    let left = later::without_theirs(left).unwrap_or_default();
    if !left.is_empty() {
        report::note(format!("no longer in the manifests, and kept without `prune: true`: {}", named(&left)));
    }
}

/// Gives what it has deleted. `is_emptied` says that the manifests hold no object at all.
fn prune(left: Vec<Identity>, is_emptied: bool) -> Result<Vec<String>> {
    let mut doomed = match later::without_theirs(left) {
        Ok(left) => left,
        // A step in between may be yet to make its files.
        Err(error) if error.code != Code::Withheld => {
            report::warn(format!("nothing is pruned, since a later step may need it: {error}"));
            return Ok(Vec::new());
        }
        Err(error) => return Err(error),
    };
    doomed.retain(|one| {
        let needed_by = one.needed_by.as_ref();
        needed_by
            .inspect(|other| report::note(format!("{one} is not pruned, since {other} would go with it")))
            .is_none()
    });
    doomed.sort_by_key(|one| {
        (!CALL_PODS.contains(&one.kind.as_str()), HOLD_DATA.iter().position(|kind| *kind == one.kind))
    });
    let objects =
        doomed.iter().map(Identity::object).collect::<Result<Vec<_>>>().context("nothing is pruned")?;

    let mut precious = doomed.clone();
    precious.retain(|one| is_emptied || HOLD_DATA.contains(&one.kind.as_str()));
    if !precious.is_empty() {
        let why = if is_emptied { ", since the manifests hold no object" } else { "" };
        ask_consent(&format!("delete {}{why}", named(&precious)), &objects)?;
    }
    let mut pruned = Vec::new();
    for (one, object) in doomed.iter().zip(&objects) {
        if object.delete()? {
            pruned.push(one.to_string());
        }
    }
    Ok(pruned)
}

/// A person may take long to answer, and somebody may replace an object meanwhile.
fn ask_consent(what: &str, objects: &[kubectl::Objects]) -> Result<()> {
    if run::is_plan() {
        report::note(format!("the apply asks for consent to {what}"));
        return Ok(());
    }
    let uid = |object: &kubectl::Objects| Ok(object.get()?.map(|live| live["metadata"]["uid"].clone()));
    let before = objects.iter().map(uid).collect::<Result<Vec<_>>>()?;
    care::destroy(what)?;
    for (object, before) in objects.iter().zip(before) {
        let now = uid(object)?;
        ensure!(
            now.is_none() || now == before,
            Code::Conflict,
            "nothing is pruned, since an object was replaced meanwhile; run this again"
        );
    }
    Ok(())
}

fn named(all: &[Identity]) -> String {
    let names = Vec::from_iter(all.iter().take(MOST_NAMED).map(Identity::to_string)).join(", ");
    if all.len() > MOST_NAMED { format!("{names} and {} more", all.len() - MOST_NAMED) } else { names }
}
