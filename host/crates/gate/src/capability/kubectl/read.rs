//! Reading objects, as a plan would leave them.

use garboard_effect::{Code, Objects, Permission, Pod, Result};
use serde_json::Value as Json;

use super::api::{self, segment, with_query};
use super::conceal;
use super::locate::{Located, locate};
use crate::instance::Guest;

const PAGE: &str = "500";

/// `None` if the plan has not touched the object.
pub fn planned(guest: &Guest, located: &Located) -> Option<Option<Json>> {
    guest.run.plan.as_ref()?.lock().objects.get(&located.path().ok()?).cloned()
}

pub fn is_uncertain(guest: &Guest, located: &Located) -> bool {
    let known = guest.run.plan.as_ref().zip(located.path().ok());
    known.is_some_and(|(plan, path)| plan.lock().uncertain_objects.contains(&path))
}

fn not_known(located: &Located) -> garboard_effect::Error {
    Code::Withheld
        .with(format!("only the server can tell what the planned changes make of {}", located.shown))
}

pub async fn current(guest: &Guest, located: &Located) -> Result<Option<Json>> {
    match planned(guest, located) {
        Some(Some(_)) if is_uncertain(guest, located) => Err(not_known(located)),
        Some(object) => Ok(object),
        None if located.is_served => api::get(guest, located.path()?).await,
        None => Ok(None),
    }
}

pub async fn get(guest: &Guest, objects: &Objects) -> Result<Option<Json>> {
    let located = locate(guest, objects).await?;
    current(guest, &located).await?.map(|object| conceal::for_guest(guest, object)).transpose()
}

pub async fn list(guest: &Guest, objects: &Objects) -> Result<Vec<Json>> {
    let located = locate(guest, objects).await?;
    matching(guest, objects, &located)
        .await?
        .into_iter()
        .map(|object| conceal::for_guest(guest, object))
        .collect()
}

pub async fn matching(guest: &Guest, objects: &Objects, located: &Located) -> Result<Vec<Json>> {
    if objects.name.is_some() {
        return Ok(current(guest, located).await?.into_iter().collect());
    }
    let selectors = [("labelSelector", &objects.label_selector), ("fieldSelector", &objects.field_selector)];
    let selectors = selectors.into_iter().filter_map(|(name, selector)| Some((name, selector.as_deref()?)));
    let first = with_query(&located.collection, selectors.chain([("limit", PAGE)]));
    let (mut items, mut next, mut bytes) = (Vec::new(), located.is_served.then(|| first.clone()), 0);
    while let Some(path) = next.take() {
        let body = api::get_bytes(guest, path).await?;
        bytes += body.len();
        if bytes > guest.workflow.limits.output_bytes {
            return Err(Code::Limit.with(format!(
                "the list of {} is larger than `limits: {{ output }}`; use a selector",
                located.shown
            )));
        }
        let mut page = api::parse(&body)?;
        let token = page["metadata"]["continue"].as_str().filter(|token| !token.is_empty());
        next = token.map(|token| with_query(&first, [("continue", token)]));
        items.extend(
            page.get_mut("items").and_then(Json::as_array_mut).map(std::mem::take).unwrap_or_default(),
        );
    }
    items.iter_mut().for_each(|item| add_kind(item, objects));
    with_planned(guest, objects, located, items)
}

/// The server leaves `apiVersion` and `kind` out of a list's items.
pub fn add_kind(item: &mut Json, objects: &Objects) {
    if let Some(fields) = item.as_object_mut() {
        fields.insert("apiVersion".into(), objects.api_version.clone().into());
        fields.insert("kind".into(), objects.kind.clone().into());
    }
}

pub fn is_being_deleted(object: &Json) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

fn with_planned(
    guest: &Guest,
    objects: &Objects,
    located: &Located,
    mut items: Vec<Json>,
) -> Result<Vec<Json>> {
    let Some(plan) = &guest.run.plan else { return Ok(items) };
    let (root, plural) = located.collection.rsplit_once('/').unwrap_or_default();
    let has_selector = objects.label_selector.is_some() || objects.field_selector.is_some();
    let plan = plan.lock();
    for (path, planned) in &plan.objects {
        let (namespace, name) =
            match path.strip_prefix(root).map(|rest| rest.split('/').collect::<Vec<_>>()).as_deref() {
                Some(&["", its_plural, name]) if its_plural == plural => (located.namespace.as_deref(), name),
                Some(&["", "namespaces", namespace, its_plural, name]) if its_plural == plural => {
                    (Some(namespace), name)
                }
                _ => continue,
            };
        if plan.uncertain_objects.contains(path) {
            return Err(not_known(located));
        }
        let is_it = |item: &Json| {
            item["metadata"]["namespace"].as_str() == namespace && item["metadata"]["name"] == name
        };
        match (items.iter().position(is_it), planned) {
            (Some(position), None) => drop(items.remove(position)),
            (Some(position), Some(new))
                if !has_selector || items[position]["metadata"]["labels"] == new["metadata"]["labels"] =>
            {
                items[position] = new.clone();
            }
            (None, None) => {}
            (None, Some(new)) if !has_selector => items.push(new.clone()),
            (_, Some(_)) => {
                return Err(
                    Code::Withheld.with(format!("which {} match depends on planned changes", located.shown))
                );
            }
        }
    }
    Ok(items)
}

pub async fn logs(
    guest: &Guest,
    Pod { namespace, name, container }: &Pod,
    last_lines: u32,
) -> Result<String> {
    guest.workflow.grants.check_namespace(namespace)?;
    let (path, lines) = (
        format!("/api/v1/namespaces/{}/pods/{}/log", segment(namespace)?, segment(name)?),
        last_lines.to_string(),
    );
    let query =
        container.iter().map(|name| ("container", name.as_str())).chain([("tailLines", lines.as_str())]);
    Ok(String::from_utf8_lossy(&api::get_bytes(guest, with_query(&path, query)).await?).into_owned())
}

pub async fn server_info(guest: &Guest, path: &str) -> Result<String> {
    let steps: Vec<_> = path.strip_prefix('/').unwrap_or(path).split('/').collect();
    if !matches!(steps.first(), Some(&("version" | "livez" | "readyz" | "healthz"))) {
        return Err(Code::Invalid
            .with(format!("{path} is not /version, /livez, /readyz, /healthz or below one of them")));
    }
    let grants = &guest.workflow.grants;
    if !grants.has_any(Permission::Kubectl) && !grants.has_any(Permission::ClusterKinds) {
        grants.check_named(Permission::Kubectl, "ask the API server anything", "default")?;
    }
    let path = steps.into_iter().map(|step| Ok(format!("/{}", segment(step)?))).collect::<Result<_>>()?;
    Ok(String::from_utf8_lossy(&api::get_bytes(guest, path).await?).into_owned())
}
