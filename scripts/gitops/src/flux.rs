//! Installs the age key, and bootstraps Flux.

use garboard_sdk::{kubectl::Objects, prelude::*};

use crate::{
    forgejo::Api,
    settings::{Flux, Settings},
};

const SOURCE: [&str; 2] = ["source.toolkit.fluxcd.io/v1", "GitRepository"];
const ROOT: [&str; 2] = ["kustomize.toolkit.fluxcd.io/v1", "Kustomization"];

/// The object, or `None` if the server says that it or its whole kind is missing.
pub fn find(object: &Objects) -> Result<Option<Json>> {
    Ok(unless_missing(object.get())?.flatten())
}

/// The text under a key of a Secret.
pub fn secret_key(secret: &Json, key: &str) -> Result<Option<Secret>> {
    secret["data"].get(key).map(|handle| Secret::deserialize(handle)?.decode_base64()).transpose()
}

fn named(flux: &Flux, [version, kind]: [&str; 2], name: &str) -> Result<Option<Json>> {
    find(&kubectl::objects(version, kind).namespace(&flux.namespace).name(name))
}

/// The GitRepository and the root Kustomization of an earlier bootstrap.
pub fn installed(flux: &Flux) -> Result<[Option<Json>; 2]> {
    Ok([named(flux, SOURCE, &flux.namespace)?, named(flux, ROOT, &flux.namespace)?])
}

/// Bootstrapping over another source would prune all that the cluster has from it.
pub fn refuse_another_source(settings: &Settings, [source, root]: &[Option<Json>; 2]) -> Result<()> {
    let repository = &settings.repositories.flux;
    let bare = |text: &str| {
        text.trim_start_matches("./").trim_end_matches('/').trim_end_matches(".git").to_lowercase()
    };
    for (object, pointer, ours) in [
        (source, "/spec/url", settings.clone_url(repository)),
        (source, "/spec/ref/branch", repository.branch.clone()),
        (root, "/spec/path", settings.root()?),
    ] {
        let Some(object) = object else { continue };
        let theirs = object.pointer(pointer).and_then(Json::as_str).unwrap_or_default();
        ensure!(
            bare(theirs) == bare(&ours),
            "this cluster's Flux follows `{theirs}`, not `{ours}`; check the cluster and the settings"
        );
    }
    Ok(())
}

fn install_key(settings: &Settings) -> Result<()> {
    let Settings { flux, age, .. } = settings;
    if kubectl::objects("v1", "Namespace").name(&flux.namespace).get()?.is_none() {
        kubectl::apply(
            &json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": flux.namespace } }),
        )?;
    }
    // Flux reads every `.agekey`, so a key that somebody else put there can stay. An apply would remove
    // one that `kubectl apply` put there.
    let data = json!({ "garboard.agekey": age.key.base64()? });
    let secret = kubectl::objects("v1", "Secret").namespace(&flux.namespace).name(&flux.age_secret);
    if secret.get()?.is_some() {
        return secret.merge_patch(&json!({ "data": data })).map(drop);
    }
    kubectl::apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": flux.age_secret, "namespace": flux.namespace },
        "data": data,
    }))
    .map(drop)
}

/// Whether the controllers are there, at the wanted version and with today's token.
fn is_current(settings: &Settings, source: &Json) -> Result<bool> {
    let flux = &settings.flux;
    for name in ["source-controller", "kustomize-controller"] {
        let Some(controller) = named(flux, ["apps/v1", "Deployment"], name)? else { return Ok(false) };
        let version = &controller["metadata"]["labels"]["app.kubernetes.io/version"];
        if flux.version.as_ref().is_some_and(|wanted| version != wanted) {
            return Ok(false);
        }
    }
    let name = source["spec"]["secretRef"]["name"].as_str().unwrap_or(&flux.namespace);
    let login = named(flux, ["v1", "Secret"], name)?.unwrap_or_default();
    secret_key(&login, "password")?.map_or(Ok(false), |password| password.equals(&settings.forgejo.token))
}

fn bootstrap(settings: &Settings) -> Result<()> {
    let Settings { flux, forgejo, repositories, .. } = settings;
    let flags = [
        ("url", Some(settings.clone_url(&repositories.flux))),
        ("branch", Some(repositories.flux.branch.clone())),
        ("path", Some(settings.root()?)),
        ("namespace", Some(flux.namespace.clone())),
        ("username", Some(Api::new(forgejo)?.login()?)),
        ("author-name", Some(forgejo.author.clone())),
        ("author-email", Some(forgejo.email.clone())),
        ("timeout", Some(format!("{}s", flux.timeout.0.as_secs()))),
        ("version", flux.version.clone()),
        ("ca-file", forgejo.ca_file.clone()),
        ("allow-insecure-http", forgejo.url.starts_with("http:").then(|| "true".into())),
    ];
    process::change(["flux", "bootstrap", "git", "--token-auth", "--silent"])
        .args(flags.into_iter().filter_map(|(name, value)| Some(format!("--{name}={}", value?))))
        .args(&flux.args)
        .env("GIT_PASSWORD", &forgejo.token)
        .with_kubeconfig()
        .run()
        .map(drop)
}

fn readiness(flux: &Flux) -> Result<Look> {
    let Some(root) = named(flux, ROOT, &flux.namespace)? else {
        return Ok(Look::NotYet("it is missing".into()));
    };
    let ready = json::condition(&root, "Ready");
    let said = ready["message"].as_str().unwrap_or("it has no status");
    if root["spec"]["decryption"]["secretRef"]["name"] != flux.age_secret {
        return Ok(Look::NotYet(format!("it doesn't decrypt with {}; {said}", flux.age_secret)));
    }
    Ok(Look::when(ready["status"] == "True", said))
}

pub fn run(settings: &Settings) -> Result<()> {
    let flux = &settings.flux;
    let found = installed(flux)?;
    refuse_another_source(settings, &found)?;
    let [source, root] = found;
    // First, since a bootstrap waits for the root, which has encrypted files.
    install_key(settings)?;
    if !source.zip(root).map_or(Ok(false), |(source, _)| is_current(settings, &source))? {
        bootstrap(settings)?;
    }
    Wait::new("Flux's root Kustomization", flux.timeout)
        .every(secs(2))
        .through_errors()
        .until(|| readiness(flux))
}
