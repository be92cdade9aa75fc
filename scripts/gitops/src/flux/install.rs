//! Installs Flux where it is missing or can't work. A bootstrap commits straight to the branch, so it runs only
//! while Git lacks Flux's files.

use garboard_sdk::prelude::*;

use super::{
    cluster::{self, Sync},
    delivery, files,
    flags::{self, Flags},
    stored_versions,
};
use crate::{forgejo::Api, remote::Remote, settings::Settings};

/// The controllers by which Flux applies its own files.
const ESSENTIAL: [&str; 2] = ["source-controller", "kustomize-controller"];

enum Step {
    Nothing,
    /// With the flags of what is installed already.
    Bootstrap(Flags),
    /// The objects of Flux's folder in Git.
    Apply(Vec<Json>),
}

pub struct Install {
    step: Step,
    pub source_in_git: Option<Json>,
}

/// The objects of gotk-components.yaml and of gotk-sync.yaml. In a plan, the repository may be missing.
fn read_files(settings: &Settings) -> Result<[Vec<Json>; 2]> {
    let repository = &settings.repositories.flux;
    let paths = files::paths(&settings.flux, &settings.root()?);
    let branch = Remote::new(settings, repository).read_if_made(repository, &paths.clone().into())?;
    let [components, sync] =
        paths.map(|path| files::objects(&path, branch.contents.get(&path).map(Vec::as_slice)));
    Ok([components?, sync?])
}

/// Flux's folder with the operator's patches. Its Secrets are left to Flux, which can decrypt them.
fn build_folder(settings: &Settings) -> Result<Vec<Json>> {
    let Settings { flux, repositories, .. } = settings;
    let folder = format!("{}/{}", settings.root()?, flux.namespace);
    let remote = Remote::new(settings, &repositories.flux);
    let mut objects =
        json::all_from_yaml(remote.build(&repositories.flux.branch, &folder, &flux.namespace)?)?;
    objects.retain(|object| object["kind"] != "Secret");
    if let Some((theirs, ours)) = Sync::among(flux, &objects).other_source(settings)? {
        bail!(
            "{folder} in Git makes Flux follow `{theirs}`, not `{ours}`; correct it there, or the settings"
        );
    }
    Ok(objects)
}

fn refuse_another_manager(settings: &Settings, components: &[Json]) -> Result<()> {
    let labels = flags::source_controller(components).map_or(&Json::Null, |it| &it["metadata"]["labels"]);
    let manager = labels["app.kubernetes.io/managed-by"].as_str().unwrap_or("flux");
    ensure!(
        manager == "flux" || flags::value_of(&settings.flux, "force").is_some_and(|value| value == "true"),
        "{manager} manages this cluster's Flux; to take it over, set `flux: {{ args: [--force] }}`"
    );
    Ok(())
}

/// A Flux that has never applied anything, or whose controllers are down, would never apply its own fix.
fn can_update_itself(live: &Sync, components: &[Json]) -> bool {
    let is_available = |name: &&str| {
        let mut named = components.iter().filter(|it| it["metadata"]["name"] == *name);
        named.any(|it| it["status"]["availableReplicas"].as_u64().is_some_and(|count| count > 0))
    };
    live.has_applied() && ESSENTIAL.iter().all(is_available)
}

fn bootstrap(settings: &Settings, carried: &Flags) -> Result<()> {
    let Settings { flux, forgejo, repositories, .. } = settings;
    let ours = [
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
    let mut all: Flags = ours.into_iter().filter_map(|(name, value)| Some((name.into(), value?))).collect();
    all.extend(carried.clone());
    process::change(["flux", "bootstrap", "git", "--token-auth", "--silent"])
        .args(flags::words(&all))
        .args(flags::other_words(flux, carried))
        .env("GIT_PASSWORD", &forgejo.token)
        .with_kubeconfig()
        .run()
        .map(drop)
}

impl Install {
    /// Only looks, so that a refusal comes before any change.
    pub fn decide(settings: &Settings, live: &Sync) -> Result<Self> {
        let flux = &settings.flux;
        let components = cluster::components(flux)?;
        let has = |name| flags::controllers(&components).any(|found| found == name);
        let exists = live.source.is_some() && live.root.is_some() && ESSENTIAL.into_iter().all(has);
        let [components_in_git, sync_in_git] = read_files(settings)?;
        let (in_git, in_cluster) =
            (flags::of_components(&components_in_git), flags::of_components(&components));
        let source_in_git = Sync::among(flux, &sync_in_git).source;

        if !in_git.is_empty() && source_in_git.is_some() {
            if flags::raises_minor(&in_cluster, &in_git) {
                stored_versions::check(&components_in_git)?;
            }
            // Applying the branch ourselves would get round a person's hold.
            let is_held = live.source.iter().chain(&live.root).any(delivery::is_held);
            if exists && (is_held || can_update_itself(live, &components)) {
                return Ok(Self { step: Step::Nothing, source_in_git });
            }
            refuse_another_manager(settings, &components)?;
            flags::refuse_downgrade(&in_cluster, &in_git)?;
            let objects = build_folder(settings)?;
            return Ok(Self {
                source_in_git: Sync::among(flux, &objects).source,
                step: Step::Apply(objects),
            });
        }
        let mut installed = if in_git.is_empty() { in_cluster.clone() } else { in_git };
        installed.extend(source_in_git.iter().chain(&live.source).take(1).flat_map(flags::of_source));
        let wanted = flags::wanted(flux, &installed, &[]);
        if exists && wanted == installed {
            return Ok(Self { step: Step::Nothing, source_in_git });
        }
        refuse_another_manager(settings, &components)?;
        flags::refuse_downgrade(&in_cluster, &wanted)?;
        flags::check_program(&wanted)?;
        if !in_cluster.is_empty() && flags::raises_minor(&in_cluster, &wanted) {
            stored_versions::check(&json::all_from_yaml(files::export(flux, &wanted)?)?)?;
        }
        Ok(Self { step: Step::Bootstrap(wanted), source_in_git })
    }

    pub fn carry_out(&self, settings: &Settings) -> Result<()> {
        match &self.step {
            Step::Nothing => return Ok(()),
            Step::Bootstrap(carried) => bootstrap(settings, carried)?,
            Step::Apply(objects) => {
                kubectl::apply(&json!({ "apiVersion": "v1", "kind": "List", "items": objects }))?;
            }
        }
        ensure!(!run::is_plan(), Code::Withheld, "what Flux delivers is known once it is installed");
        Ok(())
    }
}
