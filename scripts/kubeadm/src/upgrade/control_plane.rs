//! The stages `upgrade-snapshot` and `upgrade-control-planes`. No kubelet changes in them.

use garboard_cluster::{prelude::*, rollout::skew};

use super::command;
use crate::{
    Settings,
    bootstrap::{
        cluster_config, connect, kubelet, loopback,
        records::{self, CONTROL_PLANE, ControlPlane},
        stacked_etcd,
        traces::Traces,
        upgrading::{APPLY, NODE},
    },
    maintain::{backup, rollback},
    prepare::programs,
};

/// Once kubeadm has begun, which it does with etcd, the snapshot from before is kept.
pub fn snapshot(settings: &Settings) -> Result<()> {
    if super::control_planes()?.is_empty() {
        return Ok(());
    }
    let cluster = connect::cluster(settings)?;
    let mut has_begun = skew::api_servers()?.iter().any(|(_, version)| *version == settings.version);
    for name in super::control_planes()? {
        has_begun |= discovery::named(&name)?.is_owed(APPLY)?;
    }
    if has_begun || !settings.backup.before_upgrade {
        return Ok(());
    }
    let archive = backup::archive(&cluster, rollback::ARCHIVE, settings)?;
    report::note(format!("{} keeps the snapshot as {}", cluster.live.node, archive.path()));
    if !settings.backup.recipients.is_empty() {
        settings.backup.download(&archive, &settings.cluster_name())?;
    }
    Ok(())
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    let is_first =
        super::control_planes()?.first() == Some(&node.name) && cluster.version() != Some(settings.version);
    let (verb, follow_up) = if is_first || node.is_owed(APPLY)? { ("apply", APPLY) } else { ("node", NODE) };
    stacked_etcd::quorum(&cluster, settings)?.refuse_outage(node)?;
    if is_first {
        super::check::refuse_old_containerd(settings)?;
    }
    programs::install(node, settings, &["kubeadm"])?;
    if !cluster_config::retired_gates(&cluster.config, settings.version).is_empty() {
        let config = cluster_config::without_retired_gates(cluster.config.clone(), settings.version);
        let text = documents::pretty(&cluster_config::for_kubeadm(&config));
        connect::config_map("kubeadm-config")
            .merge_patch(&json!({ "data": { cluster_config::KIND: text } }))?;
    }

    // `configure-control-planes` notes the new manifests' digests.
    if let Some(record) = records::read::<ControlPlane>(&Traces::of(node)?, CONTROL_PLANE)? {
        records::write(node, CONTROL_PLANE, &ControlPlane { manifests: None, ..record })?;
    }
    report::step(format!("kubeadm upgrade {verb}"));
    let advice = "kubeadm puts back a manifest whose pod doesn't start, and the next apply carries on";
    let explain = |error| kubelet::explain(node, advice, error);
    let command = command::upgrade(node, verb, settings)?.owes(follow_up).settles(follow_up);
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
    if settings.loopback {
        loopback::converge(node, &traces, settings)?;
    }
    stacked_etcd::wait_for_control_plane(node, &traces, &cluster, settings).map_err(explain)
}
