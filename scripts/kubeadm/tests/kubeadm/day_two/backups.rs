use garboard_sdk::{json, testing::Bed};

use super::{assert_refused, choose, cluster, milestones};

const BACKUP: &str = "backups/test_2026-01-01T000000Z.tar.age";

pub fn backed_up(names: &[&str]) -> Bed {
    let mut bed = cluster(names);
    back_up(&mut bed);
    bed
}

pub fn use_key(bed: &mut Bed) {
    bed.secret("key", "secret-operator");
    bed.settings["backup"] = json!({ "recipients": ["age1operator"], "identity": { "secret": "key" } });
}

/// The ConfigMap `precious` is then only in the backup.
pub fn back_up(bed: &mut Bed) {
    use_key(bed);
    bed.world
        .cluster
        .insert(json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "precious" } }));
    bed.run("backup").ok();
    bed.world.cluster.remove("ConfigMap", "default", "precious");
    let files = &mut bed.world.operator.files;
    let (_, made) = files.extract_if(.., |path, _| path.starts_with("backups/test_20")).next().unwrap();
    assert_eq!(made.mode, 0o600);
    files.insert(BACKUP.into(), made);
}

/// All members must come from one snapshot, so a restore that was cut off takes these steps again.
fn restarts_from_the_backup(bed: &mut Bed) {
    bed.recurring();
    for step in [
        "write /var/lib/garboard-restore/",
        "make etcd's data from the snapshot",
        "stop the control plane",
        "put the restored data in place",
        "systemctl start kubelet",
        "remove /var/lib/garboard-restore",
    ] {
        bed.repeatable(step);
    }
}

#[test]
fn a_backup_needs_a_recipient_and_leaves_nothing_on_the_node_wherever_it_is_cut() {
    let mut bed = cluster(&["cp-1"]);
    assert_refused(&mut bed, "backup", "set `backup.recipients`");
    bed.settings["backup"] = json!({ "recipients": ["AGE-SECRET-KEY-1QQQ"] });
    assert!(!bed.run("backup").failure().message.contains("1QQQ"));

    let mut bed = backed_up(&["cp-1"]);
    assert_eq!(milestones(&bed.plan("backup").ok(), &["snapshot save"]), ["cp-1: snapshot save"]);
    // Each run makes another file, named by the time.
    ["save etcd", "write backups/", "remove /var/lib/garboard-backups/"]
        .iter()
        .for_each(|it| bed.every_run(it));
    bed.optional("write backups/");
    bed.controller(|world| world.operator.remove("backups"));
    bed.sweep("backup");
    assert!(!bed.node("cp-1").exists("/var/lib/garboard-backups"));
}

#[test]
fn a_restore_stops_no_member_until_all_have_their_data_and_may_be_cut_anywhere() {
    let mut bed = backed_up(&["cp-1", "cp-2", "wk-1"]);
    bed.world.operator.write("backups/test_2025-01-01T000000Z.tar.age", "older");
    bed.world.operator.write("backups/test-2_2027-01-01T000000Z.tar.age", "another cluster's");
    let steps = ["snapshot restore", "systemctl stop kubelet", "systemctl start kubelet"];
    assert_eq!(milestones(&bed.plan("restore").ok(), &steps).len(), 4);
    restarts_from_the_backup(&mut bed);
    bed.skip = vec!["survey", "preflight", "prepare", "cni", "nodes", "kubeconfig", "verify"];
    let order = steps.map(|step| [format!("cp-1: {step}"), format!("cp-2: {step}")]).concat();
    assert_eq!(milestones(&bed.sweep("restore"), &steps), order);
    assert!(bed.world.cluster.get("ConfigMap", "default", "precious").is_some());
}

#[test]
fn a_backup_brings_wiped_nodes_back_without_a_new_cluster_wherever_the_run_is_cut() {
    let mut bed = backed_up(&["cp-1", "wk-1"]);
    bed.run("reset").ok();
    bed.plan("restore").ok();
    let mut swept = bed.clone();
    let runs = milestones(&bed.run("restore").ok(), &["kubeadm init --", "phase certs", "kubeadm join"]);
    assert_eq!(runs, ["cp-1: phase certs", "wk-1: kubeadm join"]);
    assert!(bed.world.cluster.get("ConfigMap", "default", "precious").is_some());
    bed.apply().assert_unchanged();

    restarts_from_the_backup(&mut swept);
    ["kubeadm config images pull", "place the cluster's keys"].iter().for_each(|it| swept.repeatable(it));
    swept.only = vec!["open-backup", "rebuild-etcd", "replace-etcd", "start-control-planes", "restored"];
    swept.sweep("restore");
}

#[test]
fn a_backup_that_is_damaged_locked_or_another_clusters_stops_nothing() {
    let start = backed_up(&["cp-1", "cp-2"]);
    let mut bed = start.clone();
    bed.secret("key", "secret-stranger");
    assert_refused(&mut bed, "restore", "is damaged, or `backup.identity` is not its key");
    bed = start.clone();
    bed.world.operator.files.get_mut(BACKUP).unwrap().content.pop();
    assert_refused(&mut bed, "restore", BACKUP);
    bed = start.clone();
    choose(&mut bed, &["cp-1"]);
    assert_refused(&mut bed, "restore", "leave `--nodes` out");

    type Trouble = fn(&mut Bed);
    let cases: [(Trouble, &str); 3] = [
        (|bed| bed.settings["version"] = "1.34.3".into(), "set `version: 1.33.4`"),
        (
            |bed| bed.node("cp-2").write("/etc/kubernetes/pki/ca.crt", "another").mode = 0o644,
            "another cluster than cp-2",
        ),
        (|bed| bed.node("cp-2").unreachable = true, "cp-2 is unreachable"),
    ];
    for (trouble, reason) in cases {
        bed = start.clone();
        trouble(&mut bed);
        let outcome = bed.run("restore");
        assert!(outcome.failure().message.contains(reason), "{}", outcome.failure());
        assert!(outcome.changes.iter().all(|change| change.stage == "open-backup"));
    }
}

#[test]
fn apply_leaves_a_cut_off_restore_to_restore() {
    let mut bed = backed_up(&["cp-1"]);
    bed.only = vec!["open-backup", "rebuild-etcd", "replace-etcd"];
    bed.run("restore").ok();
    bed.only.clear();
    assert_refused(&mut bed, "apply", "a restore was cut off on cp-1; run `restore` again");
}

#[test]
fn each_image_of_etcd_is_restored_by_one_that_has_the_tool() {
    let backup = garboard_cluster::control_plane::backups::Backup::default();
    for (tag, its, program) in [
        ("3.5.24-0", "3.5.24-0", "etcdctl"),
        ("3.6.4-0", "3.6.5-0", "etcdutl"),
        ("3.6.8-0", "3.6.8-0", "etcdutl"),
        ("v3.6.4", "v3.6.4", "etcdutl"),
    ] {
        let tool = backup.restoring_tool(&format!("mirror:5000/etcd:{tag}"));
        assert_eq!(tool, [format!("mirror:5000/etcd:{its}"), program.into()]);
    }
}
