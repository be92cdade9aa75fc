//! From a kind and a name to a URL, by the server's discovery, with the permission check.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use garboard_effect::{ANY, Code, Objects, Permission, Result};
use serde_json::Value as Json;

use super::api::{self, segment};
use crate::instance::Guest;
use crate::lock;

/// The others run commands in pods or reach into networks, and have calls of their own.
const SUBRESOURCES: [&str; 5] = ["status", "scale", "approval", "resize", "ephemeralcontainers"];

/// How often to look for the kind of a definition that this run has just applied.
const LOOKS_FOR_A_NEW_KIND: u32 = 150;
const LOOK_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone)]
pub struct Resource {
    pub plural: String,
    pub namespaced: bool,
}

/// By API version and kind.
type Resources = Mutex<HashMap<(String, String), Resource>>;

#[derive(Default)]
pub struct Discovery {
    served: Resources,
    /// What the definitions that this run has applied, or planned, will serve.
    defined: Resources,
    /// Set once the connection that an earlier run published has been looked for.
    pub(super) restored: tokio::sync::OnceCell<()>,
}

impl Discovery {
    pub(super) fn forget(&self) {
        lock(&self.served).clear();
    }

    pub(super) fn note_definition(&self, object: &Json) {
        if object["kind"] != "CustomResourceDefinition" {
            return;
        }
        let (spec, text) = (&object["spec"], |json: &Json| json.as_str().unwrap_or_default().to_owned());
        let resource =
            Resource { plural: text(&spec["names"]["plural"]), namespaced: spec["scope"] == "Namespaced" };
        for version in
            spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] == true)
        {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            lock(&self.defined).insert((api_version, text(&spec["names"]["kind"])), resource.clone());
        }
    }
}

/// Objects that a workflow may use.
pub struct Located {
    pub collection: String,
    /// The named object's path, without its subresource.
    pub object: Option<String>,
    pub namespace: Option<String>,
    /// Such as `Deployment web/app`.
    pub shown: String,
    /// False for a kind that only a plan has defined.
    pub is_served: bool,
    subresource: String,
}

impl Located {
    pub fn named(&self) -> Result<&str> {
        self.object
            .as_deref()
            .ok_or_else(|| Code::Invalid.with(format!("this needs the name of one {}", self.shown)))
    }

    /// The path of the named object, or of its subresource.
    pub fn path(&self) -> Result<String> {
        Ok(format!("{}{}", self.named()?, self.subresource))
    }
}

fn root(api_version: &str) -> Result<String> {
    Ok(match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group)?, segment(version)?),
        None => format!("/api/{}", segment(api_version)?),
    })
}

/// The resource, and whether the server has it.
async fn discover(guest: &Guest, objects: &Objects) -> Result<(Resource, bool)> {
    let (discovery, key) = (&guest.gate.discovery, (objects.api_version.clone(), objects.kind.clone()));
    for _ in 0..LOOKS_FOR_A_NEW_KIND {
        if !lock(&discovery.served).contains_key(&key) {
            let listed = api::get(guest, root(&objects.api_version)?).await?.unwrap_or_default();
            for entry in listed["resources"].as_array().into_iter().flatten() {
                if let (Some(plural), Some(kind)) =
                    (entry["name"].as_str().filter(|name| !name.contains('/')), entry["kind"].as_str())
                {
                    let resource =
                        Resource { plural: plural.to_owned(), namespaced: entry["namespaced"] == true };
                    lock(&discovery.served).insert((objects.api_version.clone(), kind.to_owned()), resource);
                }
            }
        }
        if let Some(resource) = lock(&discovery.served).get(&key) {
            return Ok((resource.clone(), true));
        }
        let defined = lock(&discovery.defined).get(&key).cloned();
        match defined {
            Some(resource) if guest.gate.plan.is_some() => return Ok((resource, false)),
            Some(_) => tokio::time::sleep(LOOK_INTERVAL).await,
            None => break,
        }
    }
    let (api_version, kind) = key;
    Err(Code::NotFound.with(format!(
        "the cluster has no kind {kind} in {api_version}; check the spelling, or apply its definition first"
    )))
}

pub async fn locate(guest: &Guest, objects: &Objects) -> Result<Located> {
    let (resource, is_served) = discover(guest, objects).await?;
    permit(guest, objects, &resource, is_served)
}

/// For a plan that has no server to ask. Namespaces that aren't in the object are judged by the apply.
pub fn guess(guest: &Guest, objects: &Objects) -> Result<Located> {
    let resource = Resource { plural: objects.kind.clone(), namespaced: objects.namespace.is_some() };
    permit(guest, objects, &resource, false).or_else(|denial| match resource.namespaced {
        true => Err(denial),
        false => permit(guest, objects, &Resource { namespaced: true, ..resource }, false).or(Err(denial)),
    })
}

fn permit(guest: &Guest, objects: &Objects, resource: &Resource, is_served: bool) -> Result<Located> {
    let Objects { kind, name, .. } = objects;
    let namespace = objects
        .namespace
        .clone()
        .or_else(|| name.as_ref().map(|_| "default".into()))
        .filter(|_| resource.namespaced);
    let grants = &guest.workflow.grants;
    match &namespace {
        Some(namespace) => super::check_namespace(guest, namespace)?,
        None if resource.namespaced => {
            grants.check_named(Permission::Kubectl, &format!("list {kind} in every namespace"), ANY)?
        }
        None => grants.check_named(
            Permission::ClusterKinds,
            &format!("use the kind {kind}, which has no namespace"),
            kind,
        )?,
    }
    let subresource = match objects.subresource.as_deref() {
        None => String::new(),
        Some(name) if SUBRESOURCES.contains(&name) => format!("/{name}"),
        Some(name) => {
            return Err(Code::Invalid
                .with(format!("the subresource `{name}` is not one of {}", SUBRESOURCES.join(", "))));
        }
    };
    let scope = namespace
        .as_deref()
        .map(segment)
        .transpose()?
        .map(|namespace| format!("/namespaces/{namespace}"))
        .unwrap_or_default();
    let collection = format!("{}{scope}/{}", root(&objects.api_version)?, segment(&resource.plural)?);
    let shown = match (&namespace, name) {
        (Some(namespace), Some(name)) => format!("{kind} {namespace}/{name}"),
        (None, Some(name)) => format!("{kind} {name}"),
        (Some(namespace), None) => format!("{kind} in {namespace}"),
        (None, None) => kind.clone(),
    };
    let object = name.as_deref().map(segment).transpose()?.map(|name| format!("{collection}/{name}"));
    Ok(Located { collection, object, namespace, shown, is_served, subresource })
}
