//! `builtin:gitops`: takes any cluster to delivery by Flux, SOPS, Forgejo and OpenBao.

mod check;
mod draft;
mod flux;
mod forgejo;
mod kustomization;
mod openbao;
mod operational;
mod preflight;
mod propose;
mod recovery;
mod remote;
mod sealed;
mod settings;
mod sops;
mod templates;
mod webhook;
mod yaml;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;

fn stages(settings: &Settings) -> Result<Vec<Stage>> {
    let mut stages = vec![
        Stage::once("preflight", preflight::run)
            .group("repositories")
            .summary("Check programs, keys and the cluster"),
        Stage::once("propose", propose::run)
            .group("repositories")
            .summary("Fill the repositories, or open pull requests"),
        Stage::once("flux", flux::run).summary("Install Flux and its keys, and wait for the branch's commit"),
    ];
    if settings.openbao.is_some() {
        let openbao = [
            Stage::once("initialise", recovery::run).summary("Initialise OpenBao once, and save its keys"),
            Stage::once("unseal", openbao::unseal).summary("Unseal each of OpenBao's pods"),
            Stage::once("load", openbao::load).summary("Load the operational secrets"),
        ];
        stages.extend(openbao.map(|stage| stage.group("openbao")));
    }
    if settings.webhook.is_some() {
        stages.push(Stage::once("webhook", webhook::run).summary("Point Forgejo at the listener"));
    }
    let delivered = Stage::once("delivered", flux::delivery::wait_for_the_rest);
    stages.push(delivered.summary("Wait until Flux has applied both repositories"));
    Ok(stages)
}

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("gitops", env!("CARGO_PKG_VERSION"))
        .summary("Takes a cluster to delivery by Flux, SOPS, Forgejo and OpenBao")
        .wants(Permission::Process, ["sh", "git", "sops", "age-keygen", "GIT_PASSWORD= flux"])
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, [ANY])
        .wants_setting(Permission::Http, "/forgejo/url")
        .wants_setting(Permission::Read, "/forgejo/ca_file")
        .wants_setting(Permission::Read, "/repositories/*/template")
        .wants_setting(Permission::Read, "/operational_from")
        .wants_setting(Permission::Read, "/plain_files")
        .wants_setting(Permission::Write, "/openbao/recovery_file")
        .check(check::settings)
        .action(Action::new("apply", "Fill the repositories, and set up delivery").stages_from(stages))
}

garboard_sdk::export!(workflow);
