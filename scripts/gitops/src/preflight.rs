//! Names every missing program and unfit key, and another source's cluster, before any change.

use garboard_sdk::prelude::*;

use crate::{flux::cluster::Sync, forgejo::Api, operational, remote::Remote, settings::Settings, sops};

const PROGRAMS: [[&str; 2]; 4] =
    [["git", "--version"], ["sops", "--help"], ["age-keygen", "--version"], ["flux", "--version"]];

/// A secret is read only when it is first used, and a missing one should be found now.
fn read_secrets(settings: &Settings) -> Vec<Result<()>> {
    let maps = settings.secrets.iter().map(|secret| &secret.data).chain(settings.operational.values());
    let token = settings.openbao.iter().flat_map(|bao| &bao.token).map(Value::from);
    let values = maps.flat_map(|map| map.values().cloned()).chain(token);
    values.filter_map(|value| value.into_secret().ok()).map(|secret| secret.check()).collect()
}

/// Filled from the templates alone, it would make Flux prune everything else, and itself.
fn refuse_lost_repository(settings: &Settings, live: &Sync) -> Result<()> {
    let repository = &settings.repositories.flux;
    if live.root.iter().any(|root| root["status"]["lastAppliedRevision"].is_string()) {
        ensure!(
            Remote::new(settings, repository).read_if_made(repository, &[].into())?.has_content,
            "this cluster's Flux has applied {}, which is now missing or empty; push a copy of it there first",
            repository.name
        );
    }
    Ok(())
}

/// A later stage may be what makes the cluster or renews its kubeconfig, and `flux` looks again.
fn check_cluster(settings: &Settings) -> Result<()> {
    match Sync::in_cluster(&settings.flux) {
        Ok(found) => found.check(settings).and_then(|()| refuse_lost_repository(settings, &found)),
        Err(error) if matches!(error.code, Code::Unreachable | Code::Withheld) => Ok(()),
        Err(error) if error.may_pass() => {
            report::warn(format!("can't tell yet what this cluster's Flux follows: {error}"));
            Ok(())
        }
        Err(error) => Err(error),
    }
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
