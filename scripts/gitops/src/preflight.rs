//! Names every missing program and unfit key, and another source's cluster, before any change.

use garboard_sdk::prelude::*;

use crate::{
    draft::is_below,
    flux::cluster::{self, Sync},
    forgejo::Api,
    operational,
    remote::Remote,
    settings::Settings,
    sops,
};

const PROGRAMS: [[&str; 2]; 4] =
    [["git", "--version"], ["sops", "--help"], ["age-keygen", "--version"], ["flux", "--version"]];

/// A secret is read only when it is first used, and a missing one should be found now.
fn read_secrets(settings: &Settings) -> Vec<Result<()>> {
    let maps = settings.secrets.iter().map(|secret| &secret.data).chain(settings.operational.values());
    let token = settings.openbao.iter().flat_map(|bao| &bao.token).map(Value::from);
    let values = maps.flat_map(|map| map.values().cloned()).chain(token);
    values.filter_map(|value| value.into_secret().ok()).map(|secret| secret.check()).collect()
}

fn has_root_in_git(settings: &Settings) -> Result<bool> {
    let (repository, root) = (&settings.repositories.flux, settings.root()?);
    let branch = Remote::new(settings, repository).read_if_made(repository, &[].into())?;
    Ok(branch.paths.iter().any(|path| is_below(path, &root)))
}

/// With no kubeconfig, a site is new only if nothing else remains of a cluster. OpenBao's keys outlive the state.
fn has_had_cluster(settings: &Settings) -> Result<bool> {
    let keys = settings.openbao.as_ref().map(|bao| File::local(&bao.recovery_file).exists()).transpose()?;
    Ok(keys == Some(true) || cluster::has_run()?)
}

/// A lost root that is filled from the templates alone would make a running Flux prune all else, and itself.
///
/// A later stage may be what makes the cluster or renews its kubeconfig, and `flux` looks again.
fn check_cluster(settings: &Settings) -> Result<()> {
    let name = &settings.repositories.flux.name;
    match Sync::in_cluster(&settings.flux) {
        Ok(live) => {
            live.check(settings)?;
            ensure!(
                !live.has_applied() || has_root_in_git(settings)?,
                "this cluster's Flux has applied {} of the repository {name}, and Git no longer has that \
                 folder; push a copy of it there first",
                settings.root()?
            );
        }
        Err(error) if cluster::is_not_made_yet(&error) && !has_had_cluster(settings)? => {}
        Err(error) if error.may_pass() || error.code == Code::Withheld => {
            ensure!(
                has_root_in_git(settings)?,
                "the repository {name} has nothing in {}, and the cluster can't be asked whether its Flux \
                 follows that folder and would prune what the templates lack ({error}); apply once the cluster \
                 answers, or with `--skip preflight` if it is gone or has no Flux",
                settings.root()?
            );
            report::warn(format!("can't tell yet what this cluster's Flux follows: {error}"));
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

pub fn run(settings: &Settings) -> Result<()> {
    all_problems(run_all(PROGRAMS.map(process::observe)))?;

    let mut checks = read_secrets(settings);
    checks.push(sops::check_key(&settings.age).context("age"));
    checks.push(operational::entries(settings).map(drop));
    if let Some(bao) = &settings.openbao {
        checks.push(sops::check_key(&bao.recovery).context("openbao.recovery"));
    }
    checks.push(Api::new(&settings.forgejo).and_then(|api| api.login()).map(drop));
    checks.push(check_cluster(settings));
    all_problems(checks)?;

    for path in &settings.plain_files {
        if File::local(path).exists()? {
            report::warn(format!("{path} is left from before, and holds secrets in the clear; delete it"));
        }
    }
    Ok(())
}
