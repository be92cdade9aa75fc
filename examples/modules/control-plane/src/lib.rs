//! A Kubernetes control plane as plain processes, with no root: etcd on every node, and
//! kube-apiserver on those of the group `control-plane`.
//!
//! It is an example for Linux nodes on loopback addresses: its etcd has no authentication. All of it
//! lives in `control-plane/` in each node's home.

mod api_server;
mod credentials;
mod daemon;
mod etcd;
mod settings;
mod stop;
mod workloads;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;

const FOLDER: &str = "control-plane";
const API_NODES: &str = "control-plane";

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("control-plane", env!("CARGO_PKG_VERSION"))
        .summary("etcd and kube-apiserver as plain processes")
        .wants(Permission::Exec, ["all"])
        .wants(Permission::Http, [ANY])
        // Publishing the connection takes every namespace.
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, ["Namespace"])
        .check(settings::check)
        .action(Action::new("apply", "Bring the control plane up").stages([
            Stage::once("members", etcd::remember_members),
            Stage::once("credentials", credentials::gather),
            Stage::each("etcd", etcd::converge),
            Stage::each("quorum", etcd::wait_for_quorum),
            Stage::each("api-server", api_server::converge).nodes([API_NODES]),
            Stage::once("connect", api_server::publish),
            Stage::once("workloads", workloads::apply),
        ]))
        .action(Action::new("stop", "End the processes and delete their data").stages([
            Stage::each("stop-api-server", stop::api_server).destructive(),
            Stage::each("wipe", stop::wipe).destructive(),
            Stage::once("forget", stop::forget),
        ]))
}

garboard_sdk::export!(workflow);

fn file(node: &Node, name: &str) -> File {
    node.file(format!("{FOLDER}/{name}"))
}
