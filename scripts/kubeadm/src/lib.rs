//! `builtin:kubeadm`: from bare Debian or Ubuntu machines to a Ready cluster.
//!
//! Stage names and the group `prepare` are public, since environments replace them.

mod addresses;
mod bootstrap;
mod facts;
mod finish;
mod node_object;
mod preflight;
mod prepare;
mod roles;
mod settings;
mod version;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;
use crate::{
    bootstrap::{
        cluster_config, configure_control_planes, configure_nodes, connect, discover, init,
        join_control_planes, join_workers, rbac, tokens,
    },
    finish::{addons, cni, kubeconfig, nodes, verify},
};

fn apply(settings: &Settings) -> Result<Vec<Stage>> {
    let names = |nodes: Vec<Node>| nodes.into_iter().map(|node| node.name).collect::<Vec<_>>();
    let (control_planes, workers) = (names(roles::control_planes()?), names(roles::workers()?));
    let kubeadm = &settings.bootstrap.kubeadm;
    let (limit, parallel) = (kubeadm.timeouts.stage, kubeadm.parallel_joins.get());
    // Unlike a limit on concurrency, a rolling group stops at the first failure.
    let in_turn = |group, stage: Stage| stage.nodes(&control_planes).group(group).rolling(1).timeout(limit);
    let in_batches = |stage: Stage| stage.nodes(&workers).concurrency(parallel).keep_going().timeout(limit);
    Ok(vec![
        Stage::each("survey", preflight::survey),
        Stage::once("preflight", preflight::preflight),
        Stage::each("host", prepare::host).group("prepare"),
        Stage::each("packages", prepare::packages).group("prepare"),
        Stage::each("kernel", prepare::kernel).group("prepare"),
        Stage::each("kubernetes", prepare::kubernetes).group("prepare"),
        Stage::each("containerd", prepare::containerd).group("prepare"),
        Stage::each("cni-plugins", prepare::cni_plugins).group("prepare"),
        Stage::each("images", prepare::images).group("prepare"),
        Stage::once("discover", discover::run).timeout(limit),
        Stage::each("init", init::run).nodes(&control_planes).concurrency(1).timeout(limit),
        Stage::once("connect", connect::run),
        Stage::once("rbac", rbac::run).timeout(limit),
        in_turn("grow", Stage::each("join-control-planes", join_control_planes::run)),
        in_batches(Stage::each("join-workers", join_workers::run)),
        Stage::once("tokens", tokens::delete_leftovers),
        in_turn("reconfigure", Stage::each("configure-control-planes", configure_control_planes::run)),
        Stage::once("configure-cluster", cluster_config::upload),
        Stage::each("configure-nodes", configure_nodes::run).timeout(limit),
        Stage::each("registered", cni::registered).group("cni"),
        Stage::once("network", cni::network).group("cni"),
        Stage::each("bridge", cni::bridge::run).group("cni"),
        Stage::each("nodes", nodes::run),
        Stage::once("addons", addons::run),
        Stage::once("local-kubeconfig", kubeconfig::local).group("kubeconfig"),
        Stage::each("user-kubeconfigs", kubeconfig::for_users).group("kubeconfig"),
        Stage::once("roll-call", verify::roll_call).group("verify"),
        Stage::each("ready", verify::ready).group("verify"),
        Stage::once("summary", verify::summary).group("verify"),
    ])
}

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("kubeadm", env!("CARGO_PKG_VERSION"))
        .summary("A kubeadm cluster on Debian or Ubuntu machines")
        .wants(Permission::Exec, ["all"])
        .wants(Permission::Sudo, ["all"])
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, [ANY])
        .wants(Permission::Process, ["helm"])
        .wants_setting(Permission::Process, "/helm/program")
        // Manifests' URLs often redirect to another host.
        .wants(Permission::Http, [ANY])
        .wants_setting(Permission::Read, "/cni/manifest/source")
        .wants_setting(Permission::Read, "/cni/cilium/chart")
        .wants_setting(Permission::Read, "/cni/cilium/values_files")
        .wants_setting(Permission::Read, "/addons/*/manifest")
        .wants_setting(Permission::Read, "/addons/*/helm/chart")
        .wants_setting(Permission::Read, "/addons/*/helm/values_files")
        .wants(Permission::Write, ["kubeconfig"])
        .wants_setting(Permission::Write, "/kubeconfig/path")
        .wants_setting(Permission::Read, "/bundle")
        .wants_setting(Permission::Read, "/apt/*/key_file")
        .wants_setting(Permission::Read, "/containerd/registries/*/ca")
        .wants_setting(Permission::Read, "/containerd/registries/*/mirrors/*/ca")
        .wants_setting(Permission::Read, "/kubeadm/config_file")
        .check(settings::check)
        .action(
            Action::new("apply", "Bring the cluster up, or to what the environment says").stages_from(apply),
        )
}

garboard_sdk::export!(workflow);
