//! `builtin:talos`: makes machines on Proxmox with OpenTofu or Terraform, and a Talos cluster of them.

mod add_ons;
mod binding;
mod bundle;
mod check;
mod cilium;
mod cilium_values;
mod configs;
mod configure;
mod diff;
mod drain;
mod etcd;
mod health;
mod kubeconfig;
mod machines;
mod preflight;
mod settings;
mod skew;
mod talconfig;
mod talosctl;
mod terraform;
mod variables;
mod versions;
mod vms;
mod workspace;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;

fn stages(settings: &Settings) -> Result<Vec<Stage>> {
    let nodes = inventory::nodes("all")?;
    // A node's wait for its turn counts towards its timeout.
    let turns = u32::try_from(nodes.len()).unwrap_or(u32::MAX);
    let turn = health::longest_wait(settings).saturating_mul(2).saturating_add(settings.drain.timeout.0);
    let rollout = turn.saturating_mul(turns).saturating_add(mins(60));
    let configure = |name, control_planes: bool, run: fn(&Node, &Settings) -> Result<()>| {
        let chosen = nodes.iter().filter(|node| node.is_control_plane() == control_planes);
        Stage::each(name, run).nodes(chosen.map(|node| &node.name)).timeout(rollout)
    };
    let destroy = Stage::once("destroy", terraform::destroy).destructive().summary("Destroy the VMs");
    let updates = Stage::each(vms::UPDATES_STAGE, vms::update).nodes_from(vms::TO_UPDATE).concurrency(1);
    let machines = [
        Some(Stage::once("workspace", workspace::run).summary("Fetch the templates, and save the settings")),
        Some(Stage::once("variables", variables::run).summary("Bind the checkout, and write its variables")),
        is_rebuild().then_some(destroy),
        Some(Stage::once("terraform", vms::apply).summary("Make the VMs")),
        Some(updates.timeout(rollout).summary("Update a live cluster's VMs, one at a time")),
        Some(Stage::once("terraform-rest", vms::apply_rest).summary("Apply what had to wait for those")),
        Some(Stage::once("secrets", bundle::run).summary("Make the cluster's secrets, once")),
        Some(Stage::once("configs", configs::run).summary("Generate each node's config")),
        Some(
            configure(configure::API_STAGE, true, configure::api_server_first)
                .summary("Take a live cluster's API servers to a new minor first"),
        ),
        Some(
            configure(configure::CONTROL_PLANES_STAGE, true, configure::run)
                .summary("Give the control planes their configs"),
        ),
        Some(Stage::once("etcd", etcd::run).summary("Bootstrap etcd, if it is known not to be")),
        // A worker's API gets its certificate through the cluster's address, which needs etcd.
        Some(configure("workers", false, configure::run).summary("Give the workers their configs")),
        Some(Stage::once("kubeconfig", kubeconfig::run).summary("Fetch and publish the kubeconfig")),
        Some(Stage::once("cilium", cilium::run).summary("Install Cilium, and wait for Ready nodes")),
        Some(Stage::once("add-ons", add_ons::run).summary("Bring kube-proxy and CoreDNS up to date")),
    ];
    let preflight =
        Stage::once("preflight", preflight::run).summary("Check programs, keys, files and owners");
    Ok([preflight]
        .into_iter()
        .chain(machines.into_iter().flatten().map(|one| one.group("machines")))
        .collect())
}

fn is_rebuild() -> bool {
    run::action() == "rebuild"
}

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("talos", env!("CARGO_PKG_VERSION"))
        .summary("Makes machines on Proxmox, and a Talos cluster of them")
        .wants(Permission::Process, ["tofu", "terraform", "talosctl", "talhelper", "sops", "git", "helm"])
        .wants_setting(Permission::Write, "/directory")
        .wants_setting(Permission::Read, "/cilium/chart")
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, [ANY])
        .check(check::run)
        .action(Action::new("apply", "Make the machines and the cluster").stages_from(stages))
        .action(Action::new("rebuild", "Destroy the VMs, then apply").stages_from(stages))
}

garboard_sdk::export!(workflow);
