//! Flux's objects in the cluster, and whether they are ours to work with.

use garboard_sdk::{kubectl::Objects, prelude::*};

use super::{credentials::AGE_KEY, flags};
use crate::settings::{Flux, Settings};

const HAS_RUN: &str = "flux-has-run";

/// The object, or `None` if the server says that it or its whole kind is missing.
pub fn find(object: &Objects) -> Result<Option<Json>> {
    Ok(unless_missing(object.get())?.flatten())
}

/// Whether a request failed because there is no cluster to ask yet. One that doesn't answer has the same
/// code, but not this reason. In a plan, a withheld change may be what makes it.
pub fn is_not_made_yet(error: &Error) -> bool {
    error.code == Code::Withheld || error.details.as_ref().is_some_and(|it| it["reason"] == "NoConnection")
}

/// Remembers that this environment's Flux has applied its root, for a run that has no cluster to ask.
pub fn note_running() -> Result<()> {
    if run::is_plan() || has_run()? { Ok(()) } else { state::durable().set(HAS_RUN, "true") }
}

pub fn has_run() -> Result<bool> {
    Ok(state::durable().get(HAS_RUN)?.is_some())
}

/// Whether two URLs, branches or paths differ only in spelling.
pub fn is_same(one: &str, other: &str) -> bool {
    let bare = |text: &str| {
        text.trim_start_matches("./").trim_end_matches('/').trim_end_matches(".git").to_lowercase()
    };
    bare(one) == bare(other)
}

/// The text under a key of a Secret.
pub fn secret_key(secret: &Json, key: &str) -> Result<Option<Secret>> {
    secret["data"].get(key).map(|handle| Secret::deserialize(handle)?.decode_base64()).transpose()
}

pub fn secret(flux: &Flux, name: &str) -> Objects {
    kubectl::objects("v1", "Secret").namespace(&flux.namespace).name(name)
}

pub fn sources() -> Objects {
    kubectl::objects("source.toolkit.fluxcd.io/v1", "GitRepository")
}

fn source(flux: &Flux) -> Objects {
    sources().namespace(&flux.namespace).name(&flux.namespace)
}

pub fn kustomizations() -> Objects {
    kubectl::objects("kustomize.toolkit.fluxcd.io/v1", "Kustomization")
}

pub fn root(flux: &Flux) -> Objects {
    kustomizations().namespace(&flux.namespace).name(&flux.namespace)
}

fn deployments(flux: &Flux) -> Objects {
    kubectl::objects("apps/v1", "Deployment").namespace(&flux.namespace)
}

/// The objects that [`flags::of_components`] reads.
pub fn components(flux: &Flux) -> Result<Vec<Json>> {
    let policies = kubectl::objects("networking.k8s.io/v1", "NetworkPolicy").namespace(&flux.namespace);
    Ok([deployments(flux).items()?, policies.items()?].concat())
}

pub fn wait_for_controllers(flux: &Flux) -> Result<()> {
    let all = deployments(flux).items()?;
    flags::controllers(&all).try_for_each(|name| deployments(flux).name(name).wait("rollout", flux.timeout))
}

/// Our patch would take the place of another way to decrypt, and Flux would lose those keys.
pub fn refuse_other_decryption(flux: &Flux, root: &Json) -> Result<()> {
    let decryption = &root["spec"]["decryption"];
    match decryption["secretRef"]["name"].as_str() {
        Some(theirs) if theirs != flux.age_secret => bail!(
            "Flux's root decrypts with the Secret {theirs}; set `flux.age_secret` to that name, and the age \
             key is added beside the keys there"
        ),
        None if decryption.is_object() => bail!(
            "Flux's root decrypts without a Secret; put any age keys that it needs in the Secret {}, and \
             name that in its `decryption.secretRef` in Git",
            flux.age_secret
        ),
        _ => Ok(()),
    }
}

/// The GitRepository and the root Kustomization.
pub struct Sync {
    pub source: Option<Json>,
    pub root: Option<Json>,
}

impl Sync {
    pub fn in_cluster(flux: &Flux) -> Result<Self> {
        Ok(Self { source: find(&source(flux))?, root: find(&root(flux))? })
    }

    pub fn among(flux: &Flux, objects: &[Json]) -> Self {
        let of_kind = |kind: &str| {
            objects.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == flux.namespace).cloned()
        };
        Self { source: of_kind("GitRepository"), root: of_kind("Kustomization") }
    }

    pub fn has_applied(&self) -> bool {
        self.root.iter().any(|root| !json::text(&root["status"]["lastAppliedRevision"]).is_empty())
    }

    /// What it follows, and what the settings name in its place.
    pub fn other_source(&self, settings: &Settings) -> Result<Option<(&str, String)>> {
        let repository = &settings.repositories.flux;
        let compared = [
            (&self.source, "/spec/url", settings.clone_url(repository)),
            (&self.source, "/spec/ref/branch", repository.branch.clone()),
            (&self.root, "/spec/path", settings.root()?),
        ];
        Ok(compared.into_iter().find_map(|(object, pointer, ours)| {
            let theirs = object.as_ref()?.pointer(pointer).and_then(Json::as_str).unwrap_or_default();
            (!is_same(theirs, &ours)).then_some((theirs, ours))
        }))
    }

    /// Refuses a running Flux that would lose something. With another source, it would prune all that it
    /// has from this one.
    pub fn check(&self, settings: &Settings) -> Result<()> {
        if let Some((theirs, ours)) = self.other_source(settings)? {
            bail!("this cluster's Flux follows `{theirs}`, not `{ours}`; check the cluster and the settings");
        }
        let Some(root) = &self.root else { return Ok(()) };
        // A Secret with no key but ours is from an earlier `flux.age_secret`.
        if let Some(name) = root["spec"]["decryption"]["secretRef"]["name"].as_str()
            && let Some(keys) = secret(&settings.flux, name).get()?
            && keys["data"].as_object().is_some_and(|data| data.keys().eq([AGE_KEY]))
        {
            return Ok(());
        }
        refuse_other_decryption(&settings.flux, root)
    }
}
