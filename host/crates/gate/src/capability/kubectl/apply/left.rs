//! Which of a set's earlier objects are still its own.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, stream};
use garboard_effect::{Code, Objects, Result};
use serde_json::{Value as Json, json};

use super::bundle::Manifest;
use super::claims;
use super::object::uid_of;
use super::order::group;
use super::set::{Member, Set};
use super::survey::AT_ONCE;
use crate::capability::kubectl::locate::{locate, title};
use crate::capability::kubectl::ownership::{Manager, entries};
use crate::capability::kubectl::{api, preview, read};
use crate::instance::Guest;

/// The field managers of programs that deploy whole objects, where a controller only sets a few fields.
const DEPLOYERS: [&str; 4] = ["helm", "helm-controller", "kustomize-controller", "argocd-controller"];

/// Gives those as the WIT describes them, and strikes the rest out.
pub async fn find(
    guest: &Guest,
    set: &Set,
    manifests: &[Manifest],
    earlier: Vec<Member>,
) -> Result<Vec<Json>> {
    if earlier.is_empty() {
        return Ok(Vec::new());
    }
    let others = set.others(guest).await?;
    let held: Vec<&Member> = others.iter().flat_map(|it| &it.members).filter(|it| !it.is_taken).collect();
    let held_objects: HashSet<&str> = held.iter().map(|member| member.object.as_str()).collect();
    // One object can have two names, as when its kind moves to another group.
    let uids = manifests.iter().filter_map(|manifest| manifest.uid.lock().clone());
    let uids: HashSet<String> = uids.chain(held.iter().filter_map(|member| member.uid.clone())).collect();
    let with_sets: Vec<&str> = others.iter().map(|record| record.workflow.as_str()).collect();

    let mut forgotten: BTreeSet<String> = earlier.iter().map(|member| member.object.clone()).collect();
    let is_elsewhere = |it: &Member| {
        it.is_taken || held_objects.contains(it.object.as_str()) || claims::is_claimed(guest, &it.object)
    };
    let candidates: Vec<Member> = earlier.into_iter().filter(|member| !is_elsewhere(member)).collect();
    let looks: Vec<_> = candidates.iter().map(|member| look(guest, member.objects())).collect();
    let seen: Vec<_> = stream::iter(looks).buffered(AT_ONCE).collect().await;

    let mut left = Vec::new();
    for (member, seen) in candidates.iter().zip(seen) {
        let (objects, key, value) = match seen {
            Err(error) => (
                member.objects(),
                "error",
                json!({ "code": error.code.to_string(), "message": error.message }),
            ),
            Ok(Some((objects, live)))
                if !uid_of(&live).is_some_and(|uid| uids.contains(&uid))
                    && is_ours_alone(guest, member, &live, &with_sets) =>
            {
                (objects, "needed_by", json!(needed_by(guest, &live, manifests, &held).await))
            }
            Ok(_) => continue,
        };
        let mut entry = preview::to_json(&objects);
        entry[key] = value;
        left.push(entry);
        forgotten.remove(&member.object);
    }
    set.forget(guest, &forgotten).await?;
    Ok(left)
}

/// The object in a version that the server still has, unless it is gone or going.
async fn look(guest: &Guest, mut objects: Objects) -> Result<Option<(Objects, Json)>> {
    let mut located = api::unless_missing(locate(guest, &objects).await)?;
    let group = group(&objects.api_version).to_owned();
    if located.is_none() && !group.is_empty() {
        let listed = api::get(guest, format!("/apis/{}", api::segment(&group)?)).await?.unwrap_or_default();
        let versions = listed["versions"].as_array().cloned().unwrap_or_default();
        for version in versions {
            if located.is_none() {
                objects.api_version = version["groupVersion"].as_str().unwrap_or_default().into();
                located = api::unless_missing(locate(guest, &objects).await)?;
            }
        }
    }
    let Some(located) = located else { return Ok(None) };
    let live = read::current(guest, &located).await?;
    Ok(live.filter(|live| !read::is_being_deleted(live)).map(|live| (objects, live)))
}

/// A workflow's fields stay when it stops applying an object. So for those `with_sets`, the sets decide.
fn is_ours_alone(guest: &Guest, member: &Member, live: &Json, with_sets: &[&str]) -> bool {
    let id = guest.workflow.id.as_str();
    let whole = entries(live).iter().filter(|entry| entry["subresource"].is_null());
    let managers: Vec<(&str, bool)> =
        whole.map(|it| (it["manager"].as_str().unwrap_or_default(), it["operation"] == "Apply")).collect();
    let appliers = managers.iter().filter(|(_, applies)| *applies);
    let workflows: Vec<&str> =
        appliers.filter_map(|(name, _)| Some(Manager::parse(name)?.workflow)).collect();
    let is_same = match &member.uid {
        Some(uid) => live["metadata"]["uid"] == uid.as_str(),
        // The apply was cut off, before or after this object. One with only a name has no manager.
        None => workflows.contains(&id) || managers.is_empty(),
    };
    is_same
        && workflows.iter().all(|workflow| *workflow == id || with_sets.contains(workflow))
        && !managers.iter().any(|(name, _)| DEPLOYERS.contains(name))
        && live["metadata"]["annotations"]["meta.helm.sh/release-name"].is_null()
}

/// An object of any set that would go with this namespace or definition.
async fn needed_by(guest: &Guest, live: &Json, manifests: &[Manifest], held: &[&Member]) -> Option<String> {
    let is_inside = |objects: &Objects| match live["kind"].as_str() {
        Some("Namespace") => objects.namespace.as_deref() == live["metadata"]["name"].as_str(),
        _ => {
            live["spec"]["group"] == group(&objects.api_version)
                && live["spec"]["names"]["kind"] == objects.kind
        }
    };
    if !matches!(live["kind"].as_str(), Some("Namespace" | "CustomResourceDefinition")) {
        return None;
    }
    for Manifest { objects, located, .. } in manifests {
        let namespace = located.as_ref().map_or(&objects.namespace, |located| &located.namespace);
        if is_inside(&Objects { namespace: namespace.clone(), ..objects.clone() }) {
            return Some(title(objects, namespace.as_deref()));
        }
    }
    for member in held {
        let objects = member.objects();
        if is_inside(&objects) {
            match look(guest, objects.clone()).await {
                Ok(None) => {}
                Err(error) if error.code == Code::Denied => {
                    return Some("an object of another workflow".into());
                }
                _ => return Some(title(&objects, objects.namespace.as_deref())),
            }
        }
    }
    None
}
