//! The stage `preflight`: everything that would stop the run later, in one report.

use garboard_sdk::prelude::*;

use crate::{
    Settings, binding, bundle, configs, is_rebuild, machines, settings::Install, talconfig, variables,
    versions, workspace,
};

pub fn run(settings: &Settings) -> Result<()> {
    let mut results = programs(settings)?;
    results.extend(keys(settings));
    results.extend(files(settings)?);
    for template in settings.templates.values() {
        let missing = || format!("{} has no branch or tag `{}`", template.repository, template.reference);
        let commit = workspace::remote(template).commit(&template.reference);
        results.push(commit.and_then(|commit| commit.with_context(missing).map(drop)));
    }
    results.push(variables::refuse_rivals(settings));
    results.push(binding::check(settings));
    results.push(bundle::check_key(settings));
    if !is_rebuild() {
        results.push(bundle::check_not_lost(settings));
    }
    let is_new = bundle::existing(settings)?.is_empty();
    if is_new {
        results.push(bundle::check_talosctl());
    }
    if is_new || is_rebuild() {
        results.push(versions::check_supported(settings));
    }
    results.push(talconfig::check(settings));
    results.push(versions::check_cluster(settings));
    all_problems(results)?;

    // Other workflows need these before any machine is made.
    let outputs = state::outputs();
    outputs.set("api_host", machines::api_host(settings)?)?;
    outputs.set("interface", &settings.network.interface)?;
    outputs.set("cluster_name", &settings.cluster.name)
}

/// A missing program is an error, and any exit status shows that it is there.
fn programs(settings: &Settings) -> Result<Vec<Result<()>>> {
    let needs_sops = settings.sops.recipient.is_some() || bundle::is_encrypted(settings)?;
    let asked = [
        Some([settings.terraform.program.as_str(), "-help"]),
        Some(["talosctl", "--help"]),
        Some(["talhelper", "--help"]),
        (!settings.templates.is_empty()).then_some(["git", "--version"]),
        needs_sops.then_some(["sops", "--help"]),
        (settings.cilium.install != Install::Never).then_some(["helm", "--help"]),
    ];
    Ok(run_all(asked.into_iter().flatten().map(process::observe))
        .into_iter()
        .map(|one| one.map(drop))
        .collect())
}

fn keys(settings: &Settings) -> Vec<Result<()>> {
    let tokens = settings.templates.values().map(|template| &template.token);
    let named = [&settings.proxmox.token, &settings.sops.key].into_iter().chain(tokens).flatten().cloned();
    let variables =
        settings.terraform.environment.values().filter_map(|value| value.clone().into_secret().ok());
    named.chain(variables).map(|secret| secret.check()).collect()
}

/// Files that a template will bring can't be looked for yet.
fn files(settings: &Settings) -> Result<Vec<Result<()>>> {
    let mut paths = configs::operators_files(settings)?;
    paths.push(settings.terraform.folder.clone());
    paths.retain(|path| !settings.templates.keys().any(|name| std::path::Path::new(path).starts_with(name)));
    let mut files: Vec<_> = paths.iter().map(|path| settings.file(path)).collect();
    let chart = &settings.cilium.chart;
    if settings.cilium.install != Install::Never && chart.starts_with(['.', '/']) {
        files.push(File::local(chart));
    }
    let require = |file: &File| {
        ensure!(file.exists()?, Code::NotFound, "{} does not exist", file.path());
        Ok(())
    };
    Ok(files.iter().map(require).collect())
}
