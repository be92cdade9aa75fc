//! `kubeadm upgrade`, with the node's patches and the operator's timeouts.

use garboard_cluster::prelude::*;

use crate::{
    Settings,
    bootstrap::{arguments::V1BETA4, init, node_config, patches, program},
};

/// `verb` is `apply` or `node`.
pub fn upgrade(node: &Node, verb: &str, settings: &Settings) -> Result<Command> {
    let is_apply = verb == "apply";
    let has_patches = node.file(patches::FOLDER).sudo().exists()?;
    let version = format!("v{}", settings.version);
    let release = releases::of(settings.version);
    let command = if !release.config_apis.contains(&V1BETA4) {
        let command = node.change(["kubeadm", "upgrade", verb]).args(is_apply.then_some(&version)).sudo();
        command.args(has_patches.then(|| format!("--patches={}", patches::FOLDER)))
    } else {
        let mut config = json!({ "apiVersion": V1BETA4, "kind": "UpgradeConfiguration", verb: {} });
        let mut set = |pointer: &str, value: Json| put(&mut config, &pointer.replace("VERB", verb), value);
        set("/VERB/kubernetesVersion", is_apply.then_some(version).into());
        set("/VERB/patches", has_patches.then(|| json!({ "directory": patches::FOLDER })).into());
        let mut skipped = init::skipped_phases(settings)?;
        skipped.retain(|phase| phase.starts_with("addon") && release.upgrade_has_addon_phases());
        set("/VERB/skipPhases", (!skipped.is_empty()).then_some(skipped).into());
        let times = &settings.kubeadm.timeouts;
        for (key, time) in [
            ("upgradeManifests", times.control_plane),
            ("kubernetesAPICall", times.api_call),
            ("etcdAPICall", times.etcd_call),
        ] {
            set(&format!("/timeouts/{key}"), time.map(node_config::duration).into());
        }
        program::kubeadm(node, &["upgrade", verb], &documents::stream(&[config])?)
    };
    // The node's containerd is replaced after this command and before its kubelet, in its drained turn.
    let ignores_all = settings.kubeadm.ignore_preflight.iter().any(|check| check.eq_ignore_ascii_case("all"));
    let runtime_check = (release.refuses_containerd_1() && !ignores_all)
        .then_some("--ignore-preflight-errors=ContainerRuntimeVersion");
    Ok(command
        .args(is_apply.then_some("--yes"))
        .args(program::ignored_checks(settings, false))
        .args(runtime_check))
}
