//! Changing one object. The server's dry run says whether anything would differ.

use garboard_effect::{Code, Intent, Objects, Result};
use serde_json::{Value as Json, json};

use super::api::{self, JSON};
use super::locate::{Located, locate, locate_new};
use super::ownership::Manager;
use super::revision::{Comparison, check_unmoved, remember, retry_conflicts};
use super::{conceal, read};
use crate::instance::Guest;
use crate::world::KubeRequest;

/// Which object a document is.
pub fn identity(object: &Json) -> Result<Objects> {
    let text = |json: &Json| json.as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let required = |key| text(&object[key]).ok_or_else(|| Code::Invalid.with(format!("it has no `{key}`")));
    let (namespace, name) = (text(&object["metadata"]["namespace"]), text(&object["metadata"]["name"]));
    Ok(Objects {
        api_version: required("apiVersion")?,
        kind: required("kind")?,
        namespace,
        name,
        ..Objects::default()
    })
}

/// Each workflow owns the fields that it sets.
fn managed(guest: &Guest, path: &str) -> String {
    Manager { workflow: &guest.workflow.id, number: 1 }.writing(path)
}

/// The object now, and as `request` would leave it.
async fn compare(guest: &Guest, located: &Located, request: &KubeRequest) -> Result<(Option<Json>, Json)> {
    // The server's own conflict, such as over a version that the patch names, is not tried again.
    let attempt = |is_last| async move {
        let both =
            async { tokio::try_join!(api::get(guest, located.path()?), api::dry_run(guest, request)) }.await;
        both.iter().try_for_each(|(old, new)| check_unmoved(old.as_ref(), new, is_last)).map(|()| both)
    };
    retry_conflicts(attempt).await?
}

pub async fn patch(guest: &Guest, objects: &Objects, style: &str, mut patch: Json) -> Result<bool> {
    let content_type = match style {
        "merge" => "application/merge-patch+json",
        "strategic" => "application/strategic-merge-patch+json",
        "json" => "application/json-patch+json",
        _ => {
            return Err(
                Code::Invalid.with(format!("`{style}` is no style of patch; use merge, strategic or json"))
            );
        }
    };
    let is_secret = objects.kind == "Secret";
    // `copy` and `move` would put the data where a guest can read it, and `test` would confirm guesses.
    let reads = |step: &Json| !matches!(step["op"].as_str(), Some("add" | "replace" | "remove"));
    if is_secret && patch.as_array().is_some_and(|steps| steps.iter().any(reads)) {
        return Err(Code::Denied.with("a patch to a Secret may only add, replace and remove"));
    }
    let located = locate(guest, objects).await?;
    let holds_secrets = guest.run.vault().fill(&mut patch).await?;
    if is_secret {
        conceal::check_values(&patch)?;
        conceal::learn(guest, &patch);
    }
    let request = api::request("PATCH", managed(guest, &located.path()?), content_type, &patch);
    let planned = read::planned(guest, &located);
    // Steps and directives mean nothing apart from the object that the server has.
    let is_plain = style != "json" && !patch.to_string().contains("\"$");
    let compared = match &planned {
        Some(None) => return Err(Code::NotFound.with(format!("{} will have been deleted", located.shown))),
        Some(Some(_)) if !is_plain => None,
        _ => match compare(guest, &located, &request).await {
            Err(error) if error.code == Code::NotFound && planned.is_some() => Some((None, patch.clone())),
            other => guest.unless_withheld(other.map_err(|error| error.context(&located.shown)))?,
        },
    };
    let Some((old, new)) = compared else {
        let diff = (!is_secret).then(|| conceal::diff(guest, None, patch, holds_secrets)).flatten();
        api::send_change(guest, format!("patch {}", located.shown), diff, request).await?;
        if let Some(object) = planned {
            remember(guest, located.path()?, object, false);
        }
        return Ok(true);
    };
    let comparison = Comparison::of(guest, &located, old.as_ref(), new, patch, holds_secrets);
    if comparison.is_same() {
        return Ok(false);
    }
    api::send_change(guest, format!("update {}", located.shown), comparison.diff(guest), request).await?;
    remember(guest, located.path()?, Some(comparison.new), comparison.is_certain);
    Ok(true)
}

/// The object's uid, unless it is gone or going. It is null where a recording doesn't know.
async fn living(guest: &Guest, located: &Located) -> Result<Option<Json>> {
    located.named()?;
    let Some(object) = guest.unless_withheld(read::current(guest, located).await)? else {
        return Ok(Some(Json::Null));
    };
    Ok(object
        .filter(|object| !read::is_being_deleted(object))
        .map(|object| object["metadata"]["uid"].clone()))
}

pub async fn delete(guest: &Guest, objects: &Objects) -> Result<bool> {
    let located = locate(guest, &Objects { subresource: None, ..objects.clone() }).await?;
    let Some(uid) = living(guest, &located).await? else { return Ok(false) };
    let options = json!({ "propagationPolicy": "Background", "preconditions": { "uid": uid } });
    let request = api::request("DELETE", located.path()?, JSON, &options);
    api::unless_missing(api::send_change(guest, format!("delete {}", located.shown), None, request).await)?;
    remember(guest, located.path()?, None, true);
    Ok(true)
}

pub async fn evict(guest: &Guest, namespace: &str, pod: &str) -> Result<bool> {
    let target =
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "namespace": namespace, "name": pod } });
    let located = locate(guest, &identity(&target)?).await?;
    let Some(uid) = living(guest, &located).await? else { return Ok(false) };
    let eviction = json!({
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": target["metadata"],
        "deleteOptions": { "preconditions": { "uid": uid } },
    });
    let request = api::request("POST", format!("{}/eviction", located.path()?), JSON, &eviction);
    let evicting = async {
        // A drain asks again and again while a budget says no; that is no change to journal.
        if guest.run.plan.is_none() {
            api::dry_run(guest, &request).await?;
        }
        api::send_change(guest, format!("evict {}", located.shown), None, request).await
    };
    let is_evicted = api::unless_missing(evicting.await)?.is_some();
    remember(guest, located.path()?, None, true);
    Ok(is_evicted)
}

pub async fn create(guest: &Guest, mut object: Json, intent: Intent) -> Result<Json> {
    let objects = identity(&object).map_err(|error| error.context("the object to create"))?;
    let located = locate_new(guest, &objects).await?;
    let holds_secrets = guest.run.vault().fill(&mut object).await?;
    if conceal::is_secret(&object) {
        conceal::check_values(&object)?;
        conceal::learn(guest, &object);
    }
    let request = api::request("POST", managed(guest, &located.collection), JSON, &object);
    let is_review = ["authorization.k8s.io/", "authentication.k8s.io/"]
        .iter()
        .any(|group| objects.api_version.starts_with(group));
    let answer = match intent {
        Intent::Observe if is_review && objects.kind != "TokenReview" => {
            api::parse(&api::ask(guest, &request).await?)?
        }
        Intent::Observe => {
            return Err(
                Code::Invalid.with(format!("creating a {} is a change, not an observation", objects.kind))
            );
        }
        Intent::Change => {
            let diff = conceal::diff(guest, None, object.clone(), holds_secrets);
            match api::send_change(guest, format!("create {}", located.shown), diff, request.clone()).await? {
                Some(created) => created,
                None => {
                    let is_replaced = read::planned(guest, &located) == Some(None);
                    let created = if is_replaced { object } else { api::dry_run(guest, &request).await? };
                    if located.object.is_some() {
                        remember(guest, located.path()?, Some(created.clone()), true);
                    }
                    created
                }
            }
        }
    };
    conceal::for_guest(guest, answer)
}
