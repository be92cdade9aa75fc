//! The stages `pick-nodes` and `upgrade-node`: each kubelet, between its drain and its uncordon.

use garboard_cluster::{
    machine::containerd,
    prelude::*,
    rollout::{self, skew},
};
use garboard_sdk::{drain, systemd::systemctl};

use super::command;
use crate::{
    Settings,
    bootstrap::{
        connect, discover, kubelet, loopback,
        traces::{KUBE_VIP, Traces},
    },
    prepare::{self, programs},
    settings::PROGRAMS,
};

/// Those whose kubelet is behind, whose containerd is to be replaced, or whose turn was cut off.
pub fn pick(settings: &Settings) -> Result<()> {
    state::this_run().set_json(rollout::NODES, &[""; 0])?;
    if !matches!(discover::found(settings)?, Discovery::Live(_)) {
        return Ok(());
    }
    connect::cluster(settings)?;
    let objects = RollCall::BeforeJoins.whole()?.map_or_else(NodeObject::all, Ok)?;
    let mut nodes = Vec::new();
    for node in roles::chosen()? {
        let Some(object) = objects.iter().find(|object| object.is(&node)) else { continue };
        if object.has_annotation(&drain::mark(rollout::UPGRADE)) {
            nodes.insert(0, node);
        } else if object.kubelet_version().is_some_and(|version| version < settings.version)
            || containerd::awaits_drain(&node)?
        {
            nodes.push(node);
        }
    }
    // In a plan, the control planes were only planned.
    if !nodes.is_empty() && (!run::is_plan() || super::control_planes()?.is_empty()) {
        skew::refuse_kubelet_ahead(settings.version)?;
    }
    state::this_run().set_json(rollout::NODES, &roles::names(&nodes))
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let running = || NodeObject::once_registered(node, settings.ready_timeout).map(|it| it.kubelet_version());
    let converge_containerd = || prepare::converge_containerd(node, settings, true, running()?);
    if containerd::awaits_drain(node)? && running()? == Some(settings.version) {
        return converge_containerd();
    }
    // The kubelet's version doesn't tell whether kubeadm has run, since a step of the environment may have
    // changed it. So a turn that was cut off is taken whole again.
    if !node.is_control_plane() {
        programs::install(node, settings, &["kubeadm"])?;
        command::upgrade(node, "node", settings)?.run()?;
    }
    // A new minor may need a newer containerd, which only the old kubelet shows, and kubeadm may name another
    // pause image.
    if !settings.preflight.any_os {
        converge_containerd()?;
    }
    programs::install(node, settings, &PROGRAMS)?;
    let traces = Traces::of(node)?;
    if node.is_control_plane() && settings.loopback {
        loopback::converge(node, &traces, settings)?;
    }
    let explain = |error| kubelet::explain(node, "It stays cordoned, and the next apply carries on", error);
    systemctl(node, ["daemon-reload"]).run()?;
    if !systemctl(node, ["restart", "kubelet"]).run().map_err(explain)?.is_withheld() {
        kubelet::wait(node, &traces, settings).map_err(explain)?;
        let what = format!("the kubelet of {} to report {}", node.name, settings.version);
        settings.patiently(what).until(|| Ok(running()? == Some(settings.version))).map_err(explain)?;
    }
    if node.is_control_plane() && traces.has(KUBE_VIP) {
        restart_kube_vip(node, &traces, settings).map_err(explain)?;
    }
    Ok(())
}

/// It reads admin.conf only when it starts, and kubeadm has renewed the certificate in that. Only a kubelet
/// that works starts it again.
fn restart_kube_vip(node: &Node, traces: &Traces, settings: &Settings) -> Result<()> {
    let socket = settings.socket();
    if static_pod::change(node, "restart kube-vip", "end_containers kube-vip", socket).run()?.is_withheld() {
        return Ok(());
    }
    let what = format!("kube-vip to run again on {}", node.name);
    settings.patiently(what).until(|| static_pod::is_running(node, "kube-vip", socket))?;
    let Some(vip) = &settings.vip else { return Ok(()) };
    let (_, port) = traces.advertised()?;
    health::wait_for_api(node, &address::url(&vip.address, port), settings.patience())
}
