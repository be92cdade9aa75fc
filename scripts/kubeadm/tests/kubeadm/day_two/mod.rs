//! Upgrades and the other day-2 actions, on a whole cluster that `apply` made.

mod backups;
mod encryption;
mod external_etcd;
mod released;
mod removal;
mod reset;
mod rollback;
mod rounds;
mod upgrade;
mod versions;

use garboard_sdk::{
    Json, json,
    testing::{Bed, Outcome},
};

use crate::fake;

/// At 1.33.4. Addresses count from 192.0.2.1.
fn cluster(names: &[&str]) -> Bed {
    let settings = json!({
        "version": "1.33.4",
        "allow_no_workers": true,
        "ready_timeout": "10s",
        "drain": { "timeout": "10s" },
        "kubeadm": { "timeouts": { "wait": "10s" }, "etcd_upgrade": "direct" },
    });
    let mut bed = Bed::new(garboard_kubeadm::workflow, settings);
    for name in names {
        bed.add_node(name, [if name.starts_with("cp-") { "control-plane" } else { "worker" }]);
    }
    bed.world.cluster.unreachable = true;
    fake::machine::install(&mut bed);
    fake::kubeadm::install(&mut bed);
    fake::network::install(&mut bed);
    fake::day_two::install(&mut bed);
    bring_up(&mut bed);
    bed
}

/// Like a cluster that has grown from one control plane, it has the first one's address as its endpoint.
fn bring_up(bed: &mut Bed) -> Outcome {
    bed.skip = vec!["preflight"];
    let outcome = bed.apply().ok();
    bed.skip.clear();
    outcome
}

fn choose(bed: &mut Bed, names: &[&str]) {
    bed.chosen = Some(names.iter().map(|name| name.to_string()).collect());
}

/// A pod of a ReplicaSet.
fn add_pod(bed: &mut Bed, name: &str, node: &str) {
    let owners = json!([{ "kind": "ReplicaSet", "name": "web", "controller": true }]);
    let metadata =
        json!({ "namespace": "shop", "name": name, "labels": { "app": "web" }, "ownerReferences": owners });
    bed.world.cluster.insert(
        json!({ "apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": { "nodeName": node } }),
    );
}

fn node_object<'a>(bed: &'a mut Bed, name: &str) -> &'a mut Json {
    bed.world.cluster.get_mut("Node", "", name).unwrap()
}

/// The changes that hold one of these texts, each as `NODE: TEXT`, or as the text if it was on no node.
fn milestones(outcome: &Outcome, texts: &[&str]) -> Vec<String> {
    let found = outcome.changes.iter().filter_map(|change| {
        let text = texts.iter().find(|text| change.what.contains(**text))?;
        Some(change.node.as_ref().map_or(text.to_string(), |node| format!("{node}: {text}")))
    });
    found.collect()
}

#[track_caller]
fn assert_refused(bed: &mut Bed, action: &str, part: &str) {
    for outcome in [bed.plan(action), bed.run(action)] {
        assert!(outcome.failure().message.contains(part), "{}", outcome.failure());
        assert_eq!(outcome.changed(), [""; 0]);
    }
}
