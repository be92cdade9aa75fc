//! The stages from `discover` to `configure-nodes`, on prepared nodes.

mod configure;
mod discover;
mod joins;
pub mod real_kubeadm;
mod topologies;

use garboard_sdk::{
    Json,
    testing::{Bed, Outcome},
};

const STAGES: [&str; 10] = [
    "discover",
    "init",
    "connect",
    "rbac",
    "join-control-planes",
    "join-workers",
    "tokens",
    "configure-control-planes",
    "configure-cluster",
    "configure-nodes",
];

/// Roles go by name, and addresses count from 192.0.2.1.
fn blank(names: &[&str], mut settings: Json) -> Bed {
    if settings["version"].is_null() {
        settings["version"] = "1.34.3".into();
    }
    settings["kubeadm"]["timeouts"]["wait"] = "10s".into();
    let mut bed = Bed::new(garboard_kubeadm::workflow, settings);
    crate::fake::kubeadm::install(&mut bed);
    bed.only = STAGES.to_vec();
    bed.world.cluster.unreachable = true;
    for name in names {
        bed.add_node(name, []);
    }
    bed
}

fn live(names: &[&str], settings: Json) -> Bed {
    let mut bed = blank(names, settings);
    bed.apply().ok();
    bed
}

/// The changes that kubeadm made, as `NODE: kubeadm WORD WORD`.
fn kubeadm_runs(outcome: &Outcome) -> Vec<String> {
    let runs = outcome.changed().into_iter().filter(|change| change.contains(": kubeadm "));
    runs.map(|run| run.split(" --").next().unwrap().to_owned()).collect()
}

#[track_caller]
fn assert_fails(outcome: &Outcome, parts: &[&str]) {
    let message = &outcome.failure().message;
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

#[track_caller]
fn assert_refused(bed: &mut Bed, parts: &[&str]) {
    let outcome = bed.apply();
    assert_fails(&outcome, parts);
    assert_eq!(outcome.changed(), [""; 0]);
}
