//! The way back from an upgrade.

use garboard_sdk::{json, testing::Bed};

use super::{assert_refused, backups::use_key, choose, cluster};
use crate::fake::{kubeadm as fake, network};

const SNAPSHOT: &str = "/var/lib/garboard-backups/before-upgrade.tar";
const SAVED: &str = "backups/test.before-upgrade_2026-01-01T000000Z.tar.age";

fn upgraded(names: &[&str]) -> Bed {
    let mut bed = cluster(names);
    bed.world
        .cluster
        .insert(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "precious" } }));
    bed.settings["version"] = "1.34.3".into();
    bed.apply().ok();
    bed
}

#[test]
fn the_snapshot_outlasts_a_reset_and_is_restored_from_where_it_lies() {
    let mut bed = upgraded(&["cp-1", "cp-2"]);
    bed.run("reset").ok();
    use_key(&mut bed);
    bed.settings["version"] = "1.33.4".into();
    bed.settings["backup"]["file"] = "before-upgrade".into();
    assert!(!bed.plan("restore").ok().changes.is_empty());
    bed.run("restore").ok();
    assert!(bed.world.cluster.get("ConfigMap", "default", "precious").is_some());
    assert!(fake::api_image(bed.node("cp-2")).unwrap().ends_with("v1.33.4"));

    bed.run("uninstall").ok();
    assert!(!bed.node("cp-1").exists(SNAPSHOT));
    assert_refused(&mut bed, "restore", "no control plane keeps a snapshot");
}

#[test]
fn a_node_that_leaves_hands_the_snapshot_over_and_one_that_rejoins_keeps_it() {
    let mut bed = upgraded(&["cp-1", "cp-2"]);
    let snapshot = bed.node("cp-1").files.remove(SNAPSHOT).unwrap();
    bed.node("cp-2").files.insert(SNAPSHOT.into(), snapshot);
    choose(&mut bed, &["cp-2"]);
    bed.run("rejoin").ok();
    assert_refused(&mut bed, "remove-node", "cp-2 keeps the only way back");
    use_key(&mut bed);
    bed.run("remove-node").ok();
    assert!(!bed.node("cp-2").exists(SNAPSHOT));
    assert!(bed.world.operator.text(SAVED).unwrap().contains("precious"));
}

#[test]
fn a_node_that_was_removed_while_dead_hands_the_snapshot_over_when_it_is_reset() {
    let mut bed = upgraded(&["cp-1", "cp-2", "cp-3"]);
    bed.node("cp-1").unreachable = true;
    network::register(&mut bed.world);
    choose(&mut bed, &["cp-1"]);
    bed.run("remove-node").ok();
    bed.node("cp-1").unreachable = false;
    assert_refused(&mut bed, "reset", "cp-1 keeps the only way back");
    use_key(&mut bed);
    bed.run("reset").ok();
    assert!(!bed.node("cp-1").exists(SNAPSHOT) && bed.world.operator.exists(SAVED));
}

#[test]
fn a_second_try_of_an_upgrade_keeps_the_snapshot_from_before_the_first() {
    let mut bed = cluster(&["cp-1"]);
    bed.settings["version"] = "1.34.3".into();
    bed.node("cp-1").set("fails at", "upgrade");
    bed.apply().failure();
    bed.node("cp-1").write(SNAPSHOT, "of the old etcd");
    bed.node("cp-1").set("fails at", "nothing");
    bed.apply().ok();
    assert_eq!(bed.node("cp-1").text(SNAPSHOT).unwrap(), "of the old etcd");
}
