//! The stages `upgrade-snapshot` and `upgrade-control-planes`. No kubelet changes in them.

use garboard_sdk::prelude::*;

use super::{APPLY, NODE, control_planes, program};
use crate::{
    Settings,
    bootstrap::{
        api_servers, connect, health, loopback,
        quorum::{self, Quorum},
        records::{self, CONTROL_PLANE, ControlPlane},
        traces::Traces,
    },
    maintain::backup,
    prepare,
};

/// Once an API server is at the new version, the snapshot from before it is kept.
pub fn snapshot(settings: &Settings) -> Result<()> {
    if control_planes()?.is_empty() {
        return Ok(());
    }
    let cluster = connect::cluster(settings)?;
    let has_begun = api_servers::versions()?.iter().any(|(_, version)| *version == settings.version);
    if has_begun || !settings.maintain.backup.before_upgrade {
        return Ok(());
    }
    let archive = backup::archive(&cluster, "before-upgrade.tar", settings)?;
    report::note(format!("{} keeps the snapshot as {}", cluster.live.node, archive.path()));
    if !settings.maintain.backup.recipients.is_empty() {
        backup::bring_home(&archive, settings)?;
    }
    Ok(())
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    let is_first =
        control_planes()?.first() == Some(&node.name) && cluster.version() != Some(settings.version);
    let (verb, follow_up) = if is_first || node.is_owed(APPLY)? { ("apply", APPLY) } else { ("node", NODE) };
    Quorum::of(&cluster, settings)?.refuse_outage(node)?;
    prepare::install_programs(node, settings, &["kubeadm"])?;

    // `configure-control-planes` notes the new manifests' digests.
    if let Some(record) = records::read::<ControlPlane>(&Traces::of(node)?, CONTROL_PLANE)? {
        records::write(node, CONTROL_PLANE, &ControlPlane { manifests: None, ..record })?;
    }
    report::step(format!("kubeadm upgrade {verb}"));
    let advice = "kubeadm puts back a manifest whose pod doesn't start, and the next apply carries on";
    let explain = |error| health::explain(node, advice, error);
    let command = program::upgrade(node, verb, settings)?.owes(follow_up).settles(follow_up);
    if command.run().map_err(explain)?.is_withheld() {
        return Ok(());
    }
    connect::forget()?;
    let traces = Traces::of(node)?;
    ensure!(
        traces.versions()?.iter().all(|version| *version == settings.version),
        "kubeadm ended well, but the manifests of {} are not at {}",
        node.name,
        settings.version
    );
    if settings.bootstrap.loopback {
        loopback::converge(node, &traces, settings)?;
    }
    health::wait_for_api(node, &traces.api_url()?, settings).map_err(explain)?;
    quorum::wait_for_member(node, &cluster, settings).map_err(explain)
}
