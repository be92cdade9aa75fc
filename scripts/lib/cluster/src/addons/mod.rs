//! The stage `addons`: manifests, charts, patches and scripts, in the environment's order.

pub mod helm;
pub mod manifest;

use std::collections::BTreeMap;

use garboard_operations::cluster::{self as operations, later, set};
use garboard_sdk::{helm::Release, script as shell};

use self::helm::Helm;

use crate::prelude::*;

/// Has one of `manifest`, `objects`, `helm`, `patch` and `script`.
#[derive(Deserialize, JsonSchema)]
pub struct Addon {
    /// What messages call it, and a chart's release.
    name: String,
    /// For objects that name none, a release, or the object to patch.
    #[serde(default = "namespace")]
    namespace: String,
    /// For a chart, a script, or the wait for an object to patch.
    #[serde(default = "timeout")]
    timeout: TimeSpan,
    /// A file, a folder or a URL to apply.
    manifest: Option<String>,
    /// Objects to apply. A secret may stand wherever a string does.
    objects: Option<Vec<serde_json::Map<String, Json>>>,
    /// Fields of `manifest` or `objects` that are set once, then left as the cluster has them: `[KIND[/NAME]:]/json/pointer`.
    #[serde(default)]
    ignore_fields: Vec<String>,
    /// Deletes the objects that have left `manifest` or `objects`.
    #[serde(default)]
    prune: bool,
    /// A chart to install or upgrade.
    helm: Option<Chart>,
    /// A change to an object that something else makes.
    patch: Option<Patch>,
    /// Shell, run as root on a control plane, with KUBECONFIG set.
    script: Option<Script>,
}

#[derive(Deserialize, JsonSchema)]
struct Chart {
    /// A name in `repository`, an `oci://` URL, or a path on the machine where Helm runs.
    chart: String,
    /// The repository's URL.
    repository: Option<String>,
    /// The chart's version [the newest, whenever anything else differs].
    version: Option<String>,
    /// Files of values, merged in order.
    #[serde(default)]
    values_files: Vec<String>,
    /// Values, merged over those. A secret may stand wherever a string does.
    #[serde(default)]
    values: serde_json::Map<String, Json>,
    /// Whether the next add-on waits until this one's workloads are ready [unless `cni` is `none`].
    wait: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "AddonPatch")]
struct Patch {
    /// Such as `apps/v1`.
    #[serde(default = "api_version")]
    api_version: String,
    /// Such as `Service`.
    kind: String,
    /// The object's name.
    name: String,
    /// The fields to set; `null` removes one.
    with: serde_json::Map<String, Json>,
    /// Whether lists, such as containers, merge by their keys. Only for built-in kinds.
    #[serde(default)]
    strategic: bool,
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "AddonScript")]
struct Script {
    /// What to do. It stops at its first failing command.
    run: String,
    /// Succeeds if that is done already. It runs in a plan too, so it must only look.
    unless: String,
    /// Variables for both.
    #[serde(default)]
    env: BTreeMap<String, Value>,
}

fn namespace() -> String {
    "default".into()
}

fn timeout() -> TimeSpan {
    mins(10).into()
}

fn api_version() -> String {
    "v1".into()
}

pub fn check(addons: &[Addon], problems: &mut Problems) {
    for (index, addon) in addons.iter().enumerate() {
        let Addon { name, namespace, manifest, objects, helm, patch, script, .. } = addon;
        let mut add =
            |text: &str| problems.add(&format!("/addons/{index}"), format!("the add-on `{name}` {text}"));
        let kinds =
            [manifest.is_some(), objects.is_some(), helm.is_some(), patch.is_some(), script.is_some()];
        if kinds.iter().filter(|given| **given).count() != 1 {
            add("needs exactly one of manifest, objects, helm, patch and script");
        }
        if addons.iter().take(index).any(|other| other.name == *name && other.namespace == *namespace) {
            add("is listed twice");
        }
        for (key, is_set) in [("ignore_fields", !addon.ignore_fields.is_empty()), ("prune", addon.prune)] {
            if is_set && manifest.is_none() && objects.is_none() {
                add(&format!("has `{key}`, which goes with `manifest` or `objects`"));
            }
        }
        if helm.is_some() && !operations::helm::is_release_name(name) {
            add("names a Helm release, which takes at most 53 lower-case letters, digits, `-` and `.`");
        }
        if script.as_ref().is_some_and(|script| shell::is_empty(&script.unless)) {
            add("has an empty `unless`, so it would never run");
        }
    }
}

/// The files and folders that they name on the operator's machine.
pub fn local_paths(addons: &[Addon]) -> impl Iterator<Item = &String> {
    addons.iter().flat_map(|addon| {
        let values = addon.helm.iter().flat_map(|chart| &chart.values_files);
        addon.manifest.iter().filter(|source| !source.contains("://")).chain(values)
    })
}

/// Without `has_network`, no chart's workloads are waited for unless it says so.
pub fn run(addons: &[Addon], helm: &Helm, access: &Access, has_network: bool) -> Result<()> {
    let about = |addon: &Addon| format!("the add-on `{}`", addon.name);
    // A missing file stops the stage before any add-on has changed.
    let load = |addon: &Addon| -> Result<_> {
        for path in addon.helm.iter().flat_map(|chart| &chart.values_files) {
            File::local(path).read_existing_text()?;
        }
        let manifests = match addon.objects.clone() {
            Some(items) => Some(operations::objects::manifests(&operations::objects::Objects {
                items,
                ..Default::default()
            })),
            None => addon.manifest.as_deref().map(manifest::load).transpose()?,
        };
        Ok(manifests.map(|manifests| set::placed(manifests, Some(&addon.namespace), &addon.ignore_fields)))
    };
    let loaded = addons.iter().map(|addon| load(addon).with_context(|| about(addon)));
    let loaded = std::rc::Rc::new(loaded.collect::<Result<Vec<_>>>()?);

    let converge = |index: usize, addon: &Addon| {
        if let Some(Some(manifests)) = loaded.get(index) {
            let (all, name) = (loaded.clone(), format!("addons/{}/{}", addon.namespace, addon.name));
            let those_after = move || Ok(all.iter().skip(index + 1).flatten().cloned().collect());
            later::sparing(those_after, || set::converge(manifests, &name, addon.prune))?;
        }
        if let Some(chart) = &addon.helm {
            install(helm.release(&addon.name, &chart.chart, access)?, addon, chart, has_network)?;
        }
        addon.patch.iter().try_for_each(|fields| patch(addon, fields))?;
        addon.script.iter().try_for_each(|script| run_script(access, addon, script))
    };
    let mut unknown = None;
    for (index, addon) in addons.iter().enumerate() {
        report::step(&addon.name);
        match converge(index, addon).with_context(|| about(addon)) {
            // A plan goes on, to show as much as it can. A chart may render only once the earlier add-ons are there.
            Err(error)
                if error.code == Code::Withheld
                    || error.code == Code::Exited && run::is_plan() && addon.helm.is_some() =>
            {
                unknown.get_or_insert(error);
            }
            result => result?,
        }
    }
    unknown.map_or(Ok(()), Err)
}

fn install(release: Release, addon: &Addon, chart: &Chart, has_network: bool) -> Result<()> {
    let arguments = operations::helm::Helm {
        namespace: Some(addon.namespace.clone()),
        repository: chart.repository.clone(),
        version: chart.version.clone(),
        values_files: chart.values_files.clone(),
        values: chart.values.clone(),
        wait: Some(chart.wait.unwrap_or(has_network)),
        timeout: Some(addon.timeout),
        ..Default::default()
    };
    operations::helm::converge(release, &arguments).map(drop)
}

fn patch(addon: &Addon, patch: &Patch) -> Result<()> {
    let object =
        kubectl::objects(&patch.api_version, &patch.kind).namespace(&addon.namespace).name(&patch.name);
    object.wait("exists", addon.timeout)?;
    let fields = patch.with.clone().into();
    if patch.strategic { object.strategic_patch(&fields) } else { object.merge_patch(&fields) }.map(drop)
}

fn run_script(access: &Access, addon: &Addon, script: &Script) -> Result<()> {
    let node = (access.control_plane)()?;
    let prepared = |command: Command| {
        let command = command.sudo().timeout(addon.timeout).env("KUBECONFIG", access.kubeconfig);
        let command =
            access.proxy_variables.iter().fold(command, |command, (name, value)| command.env(name, value));
        script.env.iter().fold(command, |command, (name, value)| command.env(name, value))
    };
    let is_done = || shell::guard("`unless`", prepared(node.observe_sh(&script.unless)));
    if is_done()? {
        return Ok(());
    }
    // kubectl gives one status for "not found" and for "no answer".
    kubectl::server_info("/livez").context("its check failed, but so does the API")?;
    if !prepared(shell::change(&node, &script.run).arg("sh")).run()?.is_withheld() && !is_done()? {
        let name = &addon.name;
        report::warn(format!("the check of `{name}` still fails, so the next apply may run it again"));
    }
    Ok(())
}
