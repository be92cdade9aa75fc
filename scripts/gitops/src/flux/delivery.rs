//! Waits until Flux has applied the branch's commit. `Ready` alone says nothing of that: a Kustomization stays
//! ready on an old revision while its source can't fetch.

use garboard_sdk::prelude::*;

use super::cluster::{self, Sync};
use crate::{remote::Remote, settings::Settings};

/// Flux reconciles an object whenever this annotation changes, and repeats its value in the status.
const REQUESTED_AT: &str = "reconcile.fluxcd.io/requestedAt";

/// The branch's commit. It may move during a wait.
struct Head<'a> {
    settings: &'a Settings,
    commit: String,
    last_fetched: Json,
}

impl<'a> Head<'a> {
    fn read(settings: &'a Settings) -> Result<Self> {
        let repository = &settings.repositories.flux;
        let commit = Remote::new(settings, repository).head(&repository.branch)?;
        Ok(Self { settings, commit, last_fetched: Json::Null })
    }

    /// Asks the server again when Flux has fetched a commit that we don't expect.
    fn follow(&mut self, source: &Json) -> Result<()> {
        let fetched = &source["status"]["artifact"]["revision"];
        if !self.is(fetched) && *fetched != self.last_fetched {
            *self = Self { last_fetched: fetched.clone(), ..Self::read(self.settings)? };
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

/// Flux's own next try may be further off than our timeout.
fn ask_to_reconcile(place: &kubectl::Objects, object: &Json) -> Result<()> {
    if !has_open_request(object) {
        let last = json::text(&object["status"]["lastHandledReconcileAt"]).strip_prefix("garboard-");
        let count: u32 = last.and_then(|count| count.parse().ok()).unwrap_or_default();
        let request = format!("garboard-{}", count.wrapping_add(1));
        place.merge_patch(&json!({ "metadata": { "annotations": { REQUESTED_AT: request } } }))?;
    }
    Ok(())
}

/// With `has_new_login`, the source must fetch again even if it has the commit.
pub fn wait_for_root(settings: &Settings, has_new_login: bool) -> Result<()> {
    let (flux, mut head) = (&settings.flux, Head::read(settings)?);
    let Sync { source, root } = Sync::in_cluster(flux)?;
    source.iter().chain(&root).filter(|object| head.lag(object).is_some()).try_for_each(refuse_held)?;
    // A new revision wakes the root by itself.
    let is_fetched = source.iter().any(|source| head.is(&source["status"]["artifact"]["revision"]));
    let must_fetch =
        |source: &Json| head.lag(source).is_some() || has_new_login && source["spec"]["suspend"] != true;
    if let Some(source) = source.filter(must_fetch) {
        ask_to_reconcile(&cluster::source(flux), &source)?;
    }
    if let Some(root) = root.filter(|root| is_fetched && head.lag(root).is_some()) {
        ask_to_reconcile(&cluster::root(flux), &root)?;
    }
    Wait::new("Flux's root Kustomization", flux.timeout).through_errors().until(|| {
        let Sync { source: Some(source), root: Some(root) } = Sync::in_cluster(flux)? else {
            return Ok(Look::NotYet("it or its GitRepository is missing".into()));
        };
        head.follow(&source)?;
        let decrypts = root["spec"]["decryption"]["secretRef"]["name"] == flux.age_secret;
        Ok(match head.lag(&source).or_else(|| head.lag(&root)) {
            Some(why) => Look::NotYet(why),
            None => Look::when(decrypts, format!("it doesn't decrypt with {}", flux.age_secret)),
        })
    })
}

/// The other Kustomizations of the Flux repository. They come last, since one may wait for OpenBao.
pub fn wait_for_the_rest(settings: &Settings) -> Result<()> {
    let flux = &settings.flux;
    let is_ours = |kustomization: &&Json| {
        let (spec, own) = (&kustomization["spec"], &kustomization["metadata"]["namespace"]);
        let source = &spec["sourceRef"];
        (source["kind"] == "GitRepository" && source["name"] == flux.namespace && spec["suspend"] != true)
            && *source.get("namespace").unwrap_or(own) == flux.namespace
    };
    let mut known_head = None;
    Wait::new("the Flux repository's Kustomizations", flux.timeout).through_errors().until(|| {
        let Some(source) = cluster::find(&cluster::source(flux))? else {
            return Ok(Look::NotYet("Flux has no GitRepository".into()));
        };
        let head = match &mut known_head {
            Some(head) => head,
            None => known_head.insert(Head::read(settings)?),
        };
        head.follow(&source)?;
        let all = cluster::kustomizations().items()?;
        let lags: Vec<_> = all.iter().filter(is_ours).filter_map(|it| head.lag(it)).collect();
        Ok(Look::when(lags.is_empty(), lags.join("; ")))
    })
}
