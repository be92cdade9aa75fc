//! The stages that apply Terraform's plan. A provider restarts a VM to update it, and does so for all at once.
//! So `terraform` leaves a plan that updates a live cluster's VMs to `vm-updates`, which takes them node by
//! node, and to `terraform-rest`.

use garboard_sdk::prelude::*;

use crate::{
    Settings, bundle, configs, drain, health, is_rebuild,
    terraform::{self, Change},
};

pub const UPDATES_STAGE: &str = "vm-updates";

/// Keys of this run: the nodes for `vm-updates`, the plan that was put off, and what has consent.
pub const TO_UPDATE: &str = "vms-to-update";
const DEFERRED: &str = "deferred-plan";
const AGREED: &str = "agreed-changes";

/// The Proxmox providers' types, for a module whose VMs are not in `terraform.vm_resource`.
const VM_TYPES: [&str; 4] =
    ["proxmox_virtual_environment_vm", "proxmox_virtual_environment_vm2", "proxmox_vm", "proxmox_vm_qemu"];

/// The stage `terraform`.
pub fn apply(settings: &Settings) -> Result<()> {
    let (nodes, mut deferred) = (inventory::nodes("all")?, Vec::new());
    // With no secrets there is no cluster. The plan of a rebuild still sees the VMs that it would destroy.
    let is_live = !(bundle::existing(settings)?.is_empty() || is_rebuild() && run::is_plan());
    terraform::converge(settings, &[], |changes| {
        ask_consent(settings, changes, &nodes)?;
        let updated = names(settings, changes, &nodes, &["update"]);
        if is_live && !updated.is_empty() {
            report::note(format!(
                "an update may restart a VM, so the stage `{UPDATES_STAGE}` takes these one at a time: {}",
                updated.join(", ")
            ));
            // Without a talosconfig, each node is looked at in its turn.
            if settings.file(configs::TALOSCONFIG).exists()? {
                let due = nodes.iter().filter(|node| updated.contains(&node.name) && is_chosen(node));
                all_problems(due.map(|node| drain::check(settings, node)))?;
            }
            deferred = changes.to_vec();
        }
        Ok(deferred.is_empty())
    })?;
    // One that an earlier run updated goes first, so that the rollout goes on only if it is healthy.
    let (mut due, made_anew) = (Vec::new(), names(settings, &deferred, &nodes, &["create", "replace"]));
    for node in nodes.iter().filter(|node| !made_anew.contains(&node.name)) {
        due.extend(health::is_unsettled(UPDATES_STAGE, node)?.then(|| node.name.clone()));
    }
    for name in names(settings, &deferred, &nodes, &["update"]) {
        due.extend((!due.contains(&name)).then_some(name));
    }
    state::this_run().set_json(TO_UPDATE, &due)?;
    state::this_run().set_json(DEFERRED, &deferred)
}

/// The stage `vm-updates`.
pub fn update(node: &Node, settings: &Settings) -> Result<()> {
    // A fresh checkout has no certificate with which to ask how the nodes are.
    if !settings.file(configs::TALOSCONFIG).exists()? {
        configs::run(settings)?;
        configs::require_current(settings)?;
    }
    let (nodes, deferred) = (inventory::nodes("all")?, deferred()?);
    let own = deferred.iter().filter(|change| change.action == "update" && is_vm_of(settings, change, node));
    let targets: Vec<_> = own.map(Change::target).collect();
    if !targets.is_empty() {
        terraform::converge(settings, &targets, |changes| {
            refuse_updates(settings, changes, nodes.iter().filter(|other| other.name != node.name))?;
            ask_consent(settings, changes, &nodes)?;
            health::before_change(settings, node, &names(settings, &deferred, &nodes, &["create"]))?;
            drain::run(settings, node).map(|()| true)
        })?;
    }
    if run::is_plan() { Ok(()) } else { health::after_change(settings, node, None) }
}

/// The stage `terraform-rest`.
pub fn apply_rest(settings: &Settings) -> Result<()> {
    if deferred()?.is_empty() {
        return Ok(());
    }
    ensure!(!run::is_plan(), Code::Withheld, "the rest of the plan follows the VMs' updates");
    let (nodes, mut left) = (inventory::nodes("all")?, Vec::new());
    terraform::converge(settings, &[], |changes| {
        ask_consent(settings, changes, &nodes)?;
        if !names(settings, changes, &nodes, &["update"]).is_empty() {
            left = changes.to_vec();
        }
        Ok(left.is_empty())
    })?;
    // The VMs that `--nodes` left out keep their updates for a later run.
    refuse_updates(settings, &left, nodes.iter().filter(|node| is_chosen(node)))?;
    left.retain(|change| {
        change.action != "update" || !nodes.iter().any(|node| is_vm_of(settings, change, node))
    });
    if !left.is_empty() {
        let targets: Vec<_> = left.iter().map(Change::target).collect();
        terraform::converge(settings, &targets, |changes| {
            refuse_updates(settings, changes, nodes.iter())?;
            ask_consent(settings, changes, &nodes).map(|()| true)
        })?;
    }
    Ok(())
}

fn is_chosen(node: &Node) -> bool {
    run::chosen().is_none_or(|names| names.contains(&node.name))
}

fn deferred() -> Result<Vec<Change>> {
    Ok(state::this_run().get_json(DEFERRED)?.unwrap_or_default())
}

fn refuse_updates<'a>(
    settings: &Settings,
    changes: &[Change],
    nodes: impl Iterator<Item = &'a Node>,
) -> Result<()> {
    let updated = names(settings, changes, &nodes.cloned().collect::<Vec<_>>(), &["update"]);
    ensure!(
        updated.is_empty(),
        Code::Invalid,
        "{} would update the VMs of {} out of their turn, which may restart them together. Apply with no --nodes \
         or --skip. If a VM still differs after its update, put that attribute in the module's `ignore_changes`",
        settings.terraform.program,
        updated.join(", ")
    );
    Ok(())
}

/// For each delete and replace, and each update of a VM that can't be told to be a node's. It asks once in a run.
fn ask_consent(settings: &Settings, changes: &[Change], nodes: &[Node]) -> Result<()> {
    let mut agreed: Vec<String> = state::this_run().get_json(AGREED)?.unwrap_or_default();
    let describe = |change: &Change| match change.action.as_str() {
        "delete" | "replace" => Some(format!("{} {}", change.action, change.address)),
        "update" if is_vm(settings, change) && !nodes.iter().any(|node| is_vm_of(settings, change, node)) => {
            Some(format!("update and perhaps restart {}", change.address))
        }
        _ => None,
    };
    let doomed: Vec<_> = changes.iter().filter_map(describe).filter(|one| !agreed.contains(one)).collect();
    if doomed.is_empty() {
        return Ok(());
    }
    report::warn(format!("this is destructive: {}", doomed.join(", ")));
    care::destroy(format!("{} will {}", settings.terraform.program, doomed.join(", ")))?;
    agreed.extend(doomed);
    state::this_run().set_json(AGREED, &agreed)
}

/// The nodes whose VMs get one of these actions.
fn names(settings: &Settings, changes: &[Change], nodes: &[Node], actions: &[&str]) -> Vec<String> {
    let is_affected = |node: &&Node| {
        changes
            .iter()
            .any(|change| actions.contains(&change.action.as_str()) && is_vm_of(settings, change, node))
    };
    nodes.iter().filter(is_affected).map(|node| node.name.clone()).collect()
}

fn is_vm(settings: &Settings, change: &Change) -> bool {
    change.address.starts_with(&format!("{}[", settings.terraform.vm_resource))
        || VM_TYPES.contains(&change.kind.as_str())
}

fn is_vm_of(settings: &Settings, change: &Change, node: &Node) -> bool {
    is_vm(settings, change) && change.address.contains(&format!("[{}]", json!(node.name)))
}
