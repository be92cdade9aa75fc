//! From a kind and a name to a URL, by the server's discovery, with the permission check.

use garboard_effect::{ANY, Code, Objects, Permission, Result};

use super::api::segment;
use super::discovery::{self, discover, root};
use crate::cluster_cache::{Kinds, Resource, key};
use crate::instance::Guest;

/// The others run commands in pods or reach into networks, and have calls of their own.
const SUBRESOURCES: [&str; 5] = ["status", "scale", "approval", "resize", "ephemeralcontainers"];

/// Objects that a workflow may use.
#[derive(Clone)]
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

    pub fn is_status(&self) -> bool {
        self.subresource == "/status"
    }

    pub fn plural(&self) -> &str {
        self.collection.rsplit('/').next().unwrap_or_default()
    }

    /// The same kind's collection in another namespace.
    pub fn collection_in(&self, namespace: &str) -> String {
        let root = self.collection.rsplitn(4, '/').last().unwrap_or_default();
        format!("{root}/namespaces/{namespace}/{}", self.plural())
    }
}

pub async fn locate(guest: &Guest, objects: &Objects) -> Result<Located> {
    let (resource, is_served) = discover(guest, objects).await?;
    check_default_namespace(guest, objects, &resource).await?;
    permit(guest, objects, &resource, is_served)
}

/// For an object to create. One whose name the server will generate gets its namespace like any other.
pub async fn locate_new(guest: &Guest, objects: &Objects) -> Result<Located> {
    let (resource, is_served) = discover(guest, objects).await?;
    let name = objects.name.clone().or_else(|| Some("(unnamed)".into()));
    check_default_namespace(guest, &Objects { name, ..objects.clone() }, &resource).await?;
    let namespace = objects.namespace.clone().or_else(|| Some("default".into()));
    permit(guest, &Objects { namespace, ..objects.clone() }, &resource, is_served)
}

/// Sends no request: the kind is one that the server has listed, or that this run or `defined` defines.
pub async fn among(guest: &Guest, objects: &Objects, defined: &Kinds) -> Result<Located> {
    let known = &guest.run.kube.discovery;
    let coming = || defined.get(&key(objects)).cloned().or_else(|| known.defined(objects));
    let found = known.served(objects).map(|it| (it, true)).or_else(|| Some((coming()?, false)));
    let (resource, is_served) = found.ok_or_else(|| discovery::no_such_kind(objects))?;
    check_default_namespace(guest, objects, &resource).await?;
    permit(guest, objects, &resource, is_served)
}

/// kubectl would use the context's namespace, which differs from one operator to the next.
async fn check_default_namespace(guest: &Guest, objects: &Objects, resource: &Resource) -> Result<()> {
    let is_unplaced = resource.namespaced && objects.namespace.is_none();
    let Some(name) = objects.name.as_ref().filter(|_| is_unplaced) else { return Ok(()) };
    // A cluster that can't be reached says so at the first request.
    match guest.run.world.context_namespace().await.unwrap_or_default() {
        Some((context, namespace)) if namespace != "default" => Err(Code::Invalid.with(format!(
            "{} {name} names no namespace, which here means `default`, but the kubeconfig's context {context} \
             says `{namespace}`; give the object or its step the `namespace` that is meant",
            objects.kind
        ))),
        _ => Ok(()),
    }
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
        Some(namespace) => grants.check_namespace(namespace)?,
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
    let shown = title(objects, namespace.as_deref());
    let object = name.as_deref().map(segment).transpose()?.map(|name| format!("{collection}/{name}"));
    Ok(Located { collection, object, namespace, shown, is_served, subresource })
}

/// Such as `Deployment web/app`.
pub fn title(Objects { kind, name, .. }: &Objects, namespace: Option<&str>) -> String {
    match (namespace, name) {
        (Some(namespace), Some(name)) => format!("{kind} {namespace}/{name}"),
        (None, Some(name)) => format!("{kind} {name}"),
        (Some(namespace), None) => format!("{kind} in {namespace}"),
        (None, None) => kind.clone(),
    }
}

/// `GROUP/KIND/NAMESPACE/NAME`, which is the same in every version of the API.
pub fn identity(Objects { api_version, kind, name, .. }: &Objects, namespace: Option<&str>) -> String {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    format!("{group}/{kind}/{}/{}", namespace.unwrap_or_default(), name.as_deref().unwrap_or_default())
}
