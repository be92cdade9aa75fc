//! Waits until Flux has applied the branch's commit. `Ready` alone says nothing of that: a Kustomization stays
//! ready on an old revision while its source can't fetch.

use std::collections::{BTreeMap, btree_map::Entry};

use garboard_sdk::prelude::*;

use super::cluster::{self, Sync};
use crate::{
    remote::Remote,
    settings::{Repository, Settings},
};

/// Flux reconciles an object whenever this annotation changes, and repeats its value in the status.
const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";

/// A wait looks once a second. Flux itself tries again only after an interval, which may outlast the wait.
const LOOKS_BETWEEN_REQUESTS: u32 = 30;

/// The branch's commit. It may move during a wait.
struct Head<'a> {
    remote: Remote<'a>,
    branch: &'a str,
    commit: String,
    /// The revisions that have made us ask the server again.
    unexpected: Vec<Json>,
}

impl<'a> Head<'a> {
    fn read(settings: &'a Settings, repository: &'a Repository) -> Result<Self> {
        let (remote, branch) = (Remote::new(settings, repository), repository.branch.as_str());
        Ok(Self { commit: remote.head(branch)?, remote, branch, unexpected: Vec::new() })
    }

    /// Asks the server again when Flux has fetched a commit that we don't expect.
    fn follow(&mut self, source: &Json) -> Result<()> {
        let fetched = &source["status"]["artifact"]["revision"];
        if !self.is(fetched) && !self.unexpected.contains(fetched) {
            self.commit = self.remote.head(self.branch)?;
            self.unexpected.push(fetched.clone());
        }
        Ok(())
    }

    /// A revision reads `main@sha1:COMMIT`.
    fn is(&self, revision: &Json) -> bool {
        json::text(revision).rsplit(':').next() == Some(&self.commit)
    }

    /// Why a GitRepository or a Kustomization has not delivered this commit, unless it has.
    fn lag(&self, object: &Json) -> Option<String> {
        let (status, ready) = (&object["status"], json::condition(object, "Ready"));
        let revision = status.get("artifact").map_or(&status["lastAppliedRevision"], |it| &it["revision"]);
        // `Unknown` comes with every routine reconciliation, and the revision changes only on success.
        let why = if !matches!(json::text(&ready["status"]), "True" | "Unknown") {
            format!("is not ready: {}", ready["message"].as_str().unwrap_or("it has no status"))
        } else if !self.is(revision) {
            format!("is at {}, not at {}", json::text(revision), self.commit)
        } else if has_open_request(object) || status["observedGeneration"] != object["metadata"]["generation"]
        {
            "has not been reconciled since it changed".into()
        } else {
            return None;
        };
        Some(format!("{} {why}", title(object)))
    }

    /// Why a source and its Kustomizations have not delivered this commit. With `retry`, it asks the source to
    /// fetch if it lags, and otherwise the Kustomizations that failed to try again.
    fn pursue(&mut self, source: &Json, kustomizations: &[&Json], retry: bool) -> Result<Vec<String>> {
        self.follow(source)?;
        if let Some(why) = self.lag(source) {
            if retry {
                ask_to_reconcile(source)?;
            }
            return Ok(vec![why]);
        }
        if retry {
            let mut failed =
                kustomizations.iter().filter(|it| json::condition(it, "Ready")["status"] == "False");
            failed.try_for_each(|it| ask_to_reconcile(it))?;
        }
        Ok(kustomizations.iter().filter_map(|it| self.lag(it)).collect())
    }
}

fn title(object: &Json) -> String {
    let [namespace, name] = ["namespace", "name"].map(|key| json::text(&object["metadata"][key]));
    format!("the {} {namespace}/{name}", json::text(&object["kind"]))
}

fn has_open_request(object: &Json) -> bool {
    let request = &object["metadata"]["annotations"][REQUESTED_AT];
    request.is_string() && *request != object["status"]["lastHandledReconcileAt"]
}

/// No wait would help an object that a person holds back.
fn refuse_held(object: &Json) -> Result<()> {
    let (spec, title) = (&object["spec"], title(object));
    ensure!(
        spec["suspend"] != true,
        "{title} is suspended, so the branch is not delivered; run `flux resume`"
    );
    if let Some(pin) = ["commit", "tag", "semver"].into_iter().find(|key| spec["ref"][key].is_string()) {
        bail!("{title} is held at a {pin}, so the branch is not delivered; remove its `ref.{pin}`");
    }
    Ok(())
}

pub fn is_held(object: &Json) -> bool {
    refuse_held(object).is_err()
}

/// Asking twice does no harm, so a wait may go on after an error here.
fn ask_to_reconcile(object: &Json) -> Result<()> {
    if has_open_request(object) || object["spec"]["suspend"] == true {
        return Ok(());
    }
    let last = json::text(&object["status"]["lastHandledReconcileAt"]).strip_prefix("garboard-");
    let count: u32 = last.and_then(|count| count.parse().ok()).unwrap_or_default();
    let request = format!("garboard-{}", count.wrapping_add(1));
    kubectl::objects(json::text(&object["apiVersion"]), json::text(&object["kind"]))
        .namespace(json::text(&object["metadata"]["namespace"]))
        .name(json::text(&object["metadata"]["name"]))
        .merge_patch(&json!({ "metadata": { "annotations": { REQUESTED_AT: request } } }))
        .map(drop)
}

/// With `has_new_login`, the source must fetch again even if it has the commit.
pub fn wait_for_root(settings: &Settings, has_new_login: bool) -> Result<()> {
    let (flux, mut head) = (&settings.flux, Head::read(settings, &settings.repositories.flux)?);
    let Sync { source, root } = Sync::in_cluster(flux)?;
    source.iter().chain(&root).filter(|object| head.lag(object).is_some()).try_for_each(refuse_held)?;
    // A new revision wakes the root by itself.
    let is_fetched = source.iter().any(|source| head.is(&source["status"]["artifact"]["revision"]));
    if let Some(source) = source.filter(|source| has_new_login || head.lag(source).is_some()) {
        ask_to_reconcile(&source)?;
    }
    if let Some(root) = root.filter(|root| is_fetched && head.lag(root).is_some()) {
        ask_to_reconcile(&root)?;
    }
    let mut looks = 0;
    Wait::new("Flux's root Kustomization", flux.timeout).through_errors().until(|| {
        let Sync { source: Some(source), root: Some(root) } = Sync::in_cluster(flux)? else {
            return Ok(Look::NotYet("it or its GitRepository is missing".into()));
        };
        looks = (looks + 1) % LOOKS_BETWEEN_REQUESTS;
        let decrypts = root["spec"]["decryption"]["secretRef"]["name"] == flux.age_secret;
        Ok(match head.pursue(&source, &[&root], looks == 0)?.pop() {
            Some(why) => Look::NotYet(why),
            None => Look::when(decrypts, format!("it doesn't decrypt with {}", flux.age_secret)),
        })
    })
}

fn is_roots_source(settings: &Settings, source: &Json) -> bool {
    ["namespace", "name"].iter().all(|key| source["metadata"][key] == settings.flux.namespace)
}

/// Which of our repositories a GitRepository follows the branch of.
fn repository_of<'a>(settings: &'a Settings, source: &Json) -> Option<&'a Repository> {
    let repositories = &settings.repositories;
    if is_roots_source(settings, source) {
        return Some(&repositories.flux);
    }
    let reference = &source["spec"]["ref"];
    // A full name goes before `branch`, and Flux's default is `master`.
    let branch = match reference["name"].as_str() {
        Some(name) => name.strip_prefix("refs/heads/")?,
        None => reference["branch"].as_str().unwrap_or("master"),
    };
    let url = json::text(&source["spec"]["url"]);
    let mut ours = repositories.manifests.iter().chain([&repositories.flux]);
    ours.find(|it| it.branch == branch && cluster::is_same(url, &settings.clone_url(it)) && !is_held(source))
}

fn applies(kustomization: &Json, source: &Json) -> bool {
    let reference = &kustomization["spec"]["sourceRef"];
    let namespace = reference.get("namespace").unwrap_or(&kustomization["metadata"]["namespace"]);
    reference["kind"] == "GitRepository"
        && reference["name"] == source["metadata"]["name"]
        && *namespace == source["metadata"]["namespace"]
        && !is_held(kustomization)
}

/// The other Kustomizations of both repositories. They come last, since one may wait for OpenBao.
///
/// One without health checks is ready once its objects are applied, so an image that is not built yet holds
/// nothing up.
pub fn wait_for_the_rest(settings: &Settings) -> Result<()> {
    let (mut heads, mut looks) = (BTreeMap::new(), 0);
    Wait::new("the repositories' Kustomizations", settings.flux.timeout).through_errors().until(|| {
        // In this order, the source of a Kustomization that has just been made is listed too.
        let (kustomizations, sources) = (cluster::kustomizations().items()?, cluster::sources().items()?);
        if !sources.iter().any(|source| is_roots_source(settings, source)) {
            return Ok(Look::NotYet("Flux has no GitRepository".into()));
        }
        let retry = looks == 0;
        looks = (looks + 1) % LOOKS_BETWEEN_REQUESTS;
        let mut lags = Vec::new();
        for source in &sources {
            let its: Vec<_> = kustomizations.iter().filter(|it| applies(it, source)).collect();
            let Some(repository) = repository_of(settings, source).filter(|_| !its.is_empty()) else {
                continue;
            };
            let head = match heads.entry(&repository.name) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(unknown) => unknown.insert(Head::read(settings, repository)?),
            };
            lags.extend(head.pursue(source, &its, retry)?);
        }
        Ok(Look::when(lags.is_empty(), lags.join("; ")))
    })
}
