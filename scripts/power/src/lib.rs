//! `builtin:power`: takes a cluster down for an outage, and brings it back.
//!
//! All that one action must remember for the other, or for itself after a kill, stands on the cluster's objects
//! or on the nodes, so either can be run from any machine.

mod api;
mod drain;
mod flux;
mod machines;
mod nodes;
mod probes;
mod settings;
mod snapshot;
mod survey;
mod volumes;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;

fn shutdown(settings: &Settings) -> Result<Vec<Stage>> {
    let managed = settings.managed()?;
    let names =
        |wanted: fn(&Node) -> bool| managed.iter().filter(move |node| wanted(node)).map(|node| &node.name);
    let each = |name, run: fn(&Node, &Settings) -> Result<()>| Stage::each(name, run).nodes(names(|_| true));
    Ok(vec![
        each("look", survey::look).summary("See which nodes answer"),
        Stage::once("check", survey::check).summary("Find the API, and whatever would stop the shutdown"),
        Stage::once("suspend-flux", flux::suspend).summary("Suspend Kustomizations and HelmReleases"),
        Stage::once("snapshot", snapshot::run).summary("Save etcd on a control plane"),
        each("cordon", nodes::cordon).summary("Keep pods from moving to a node that is going too"),
        Stage::once("drain", drain::run)
            .timeout(drain::longest(settings))
            .summary("End the pods that use volumes, and then the others"),
        each("mark", machines::mark).summary("Note on each node that the API is needed no more"),
        Stage::each("stop-workers", machines::stop)
            .nodes(names(|node| !node.is_control_plane()))
            .summary("Stop or power off the workers"),
        Stage::each("stop-control-planes", machines::stop)
            .nodes(names(Node::is_control_plane))
            .summary("Then the control planes"),
    ])
}

fn startup(settings: &Settings) -> Result<Vec<Stage>> {
    let managed = settings.managed()?;
    let limit = settings.timeout.0 + mins(10);
    let each = |name, run: fn(&Node, &Settings) -> Result<()>| {
        Stage::each(name, run).nodes(managed.iter().map(|node| &node.name)).timeout(limit)
    };
    Ok(vec![
        each("wake", machines::wake).summary("Wait for SSH, and start what was stopped"),
        Stage::once("api", api::wait).timeout(limit).summary("Wait for the API"),
        each("nodes-ready", nodes::wait_until_ready).summary("Wait until each node is Ready"),
        each("uncordon", nodes::uncordon).summary("Undo the shutdown's cordons"),
        Stage::once("resume-flux", flux::resume).summary("Resume what the shutdown suspended"),
        Stage::once("probes", probes::run)
            .timeout(settings.probes.timeout.0 + mins(10))
            .summary("Wait for the URLs"),
    ])
}

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("power", env!("CARGO_PKG_VERSION"))
        .summary("Takes a cluster down for an outage, and brings it back")
        .wants(Permission::Exec, ["all"])
        .wants(Permission::Sudo, ["all"])
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, ["Node", "PersistentVolume", "CustomResourceDefinition"])
        // A probe follows redirects, which often lead to another host's login page.
        .wants(Permission::Http, [ANY])
        .wants_setting(Permission::Read, "/probes/ca")
        .check(settings::check)
        .action(
            Action::new("shutdown", "Drain the cluster, and stop or power off its nodes")
                .stages_from(shutdown),
        )
        .action(Action::new("startup", "Wait for the cluster, and undo the shutdown").stages_from(startup))
}

garboard_sdk::export!(workflow);
