//! Looking at manifests without applying them. The server is asked only which kinds have namespaces.

use std::collections::HashMap;

use garboard_effect::{Change, ChangeKind, Manifests, Objects, Result, Value};
use indexmap::IndexMap;
use serde_json::{Value as Json, json};

use super::{api, conceal, discovery, locate, write};
use crate::cluster_cache::{Kinds, defined_by, key};
use crate::instance::Guest;

/// Each object that has a name, with its JSON. Whoever applies the files refuses the rest.
async fn read(guest: &Guest, call: &Manifests) -> Result<Vec<(Objects, String)>> {
    let (mut all, mut defined) = (Vec::new(), Kinds::new());
    for file in &call.files {
        let Value::Plain(text) = &file.text else { continue };
        garboard_manifest::read(text, false, |garboard_manifest::Document { object, .. }| {
            garboard_manifest::check_count(all.len() + 1)?;
            defined.extend(defined_by(&object));
            let objects = write::identity(&object).ok().filter(|objects| objects.name.is_some());
            all.extend(objects.map(|objects| (objects, object.to_string())));
            Ok(())
        })
        .map_err(|error| error.context(file.name.as_deref().unwrap_or("the manifests")))?;
    }
    discovery::ask_about(guest, all.iter().map(|(objects, _)| objects)).await;
    let known = &guest.run.kube.discovery;
    for (objects, _) in &mut all {
        let resource = known.served(objects).or_else(|| defined.get(&key(objects)).cloned());
        let namespace = objects.namespace.take().or_else(|| call.namespace.clone());
        if resource.is_none_or(|resource| resource.namespaced) {
            objects.namespace = Some(namespace.unwrap_or_else(|| "default".into()));
        }
    }
    Ok(all)
}

pub fn to_json(Objects { api_version, kind, namespace, name, .. }: &Objects) -> Json {
    json!({ "api_version": api_version, "kind": kind, "namespace": namespace, "name": name })
}

pub async fn identities(guest: &Guest, call: &Manifests) -> Result<Json> {
    Ok(read(guest, call).await?.iter().map(|(objects, _)| to_json(objects)).collect())
}

/// Both sides are as they were written, so the server's defaults are in neither.
pub async fn show(guest: &Guest, before: &Manifests, after: &Manifests) -> Result<()> {
    let (before, after) = (read(guest, before).await?, read(guest, after).await?);
    // Another object may repeat a Secret's data.
    for (_, text) in before.iter().chain(&after).filter(|(objects, _)| objects.kind == "Secret") {
        conceal::learn(guest, &api::parse(text.as_bytes())?);
    }
    let identity = |objects: &Objects| locate::identity(objects, objects.namespace.as_deref());
    let mut earlier: IndexMap<_, _> = before.iter().map(|it| (identity(&it.0), it)).collect();
    let latest: HashMap<_, _> = after.iter().map(|(objects, text)| (identity(objects), text)).collect();
    let withhold = |verb: &str, objects: &Objects, diff| {
        let summary = format!("{verb} {}", locate::title(objects, objects.namespace.as_deref()));
        guest.withhold(Change { kind: ChangeKind::Kubernetes, on: None, summary, diff })
    };

    for (objects, text) in after.iter().filter(|(objects, text)| latest[&identity(objects)] == text) {
        let old = earlier.get(&identity(objects)).map(|(_, text)| comparable(text)).transpose()?;
        let (new, verb) = (comparable(text)?, if old.is_some() { "update" } else { "create" });
        if old.as_ref() != Some(&new) {
            let holds_secrets = !guest.run.vault().redactor().secrets.find(text.as_bytes()).is_empty();
            withhold(verb, objects, conceal::diff(guest, old, new, holds_secrets))?;
        }
    }
    earlier.retain(|identity, _| !latest.contains_key(identity));
    for (objects, text) in earlier.into_values() {
        if comparable(text)?["metadata"]["annotations"]["helm.sh/resource-policy"] != "keep" {
            withhold("delete", objects, None)?;
        }
    }
    Ok(())
}

fn comparable(text: &str) -> Result<Json> {
    let mut object = api::parse(text.as_bytes())?;
    conceal::encode_string_data(&mut object);
    // The server would refuse data that is no map, and a diff hides only a map's values.
    for key in ["data", "stringData"] {
        if conceal::is_secret(&object) && !object[key].is_object() {
            conceal::remove(&mut object, "", &[key]);
        }
    }
    conceal::remove(&mut object, "/metadata", &["namespace"]);
    object.sort_all_objects();
    Ok(object)
}
