//! Bad input comes in one report, before any change.

use garboard_sdk::{prelude::*, testing::Bed};

use crate::prepare::{add_bundle, bed, join};

#[track_caller]
fn assert_refused(bed: &mut Bed, parts: &[&str]) {
    for outcome in [bed.plan("apply"), bed.apply()] {
        let report = &outcome.failure().message;
        for part in parts {
            assert!(report.contains(part), "`{part}` is not in:\n{report}");
        }
        assert_eq!(outcome.changed(), [""; 0]);
    }
}

#[test]
fn bad_settings_and_a_bad_inventory_are_refused_before_anything_connects() {
    let mut bed = bed(json!({
        "version": "1.19.0",
        "pod_cidr": "192.0.0.0/16",
        "service_cidr": "192.0.128.0/20",
        "first_control_plane": "wk-1",
        "apt": { "extra_packages": ["--purge", "sudo-"] },
        "system": { "sysctls": { "ip_nonlocal_bind": 1 }, "volume_folders": ["/"] },
        "proxy": { "http": "http://me:hunter2@proxy:3128" },
    }));
    bed.world.nodes.remove("cp-1");
    bed.add_node("WK-1", ["worker"]);
    bed.add_node("wk_3", ["worker"]);
    let parts = [
        "1.19.0 is not supported",
        "pod_cidr 192.0.0.0/16 and service_cidr 192.0.128.0/20 overlap",
        "holds wk-1's address 192.0.2.2",
        "no node is a control plane",
        "first_control_plane `wk-1`",
        "would share the name `wk-1`",
        "share the address 192.0.2.2",
        "`wk_3` can't name a node",
        "`--purge` is not",
        "`sudo-` is not",
        "`ip_nonlocal_bind` is not a whole name",
        "`/` is not a plain",
        "holds a user or password",
    ];
    assert_refused(&mut bed, &parts);
    let outcome = bed.apply();
    assert!(outcome.calls.is_empty() && !outcome.failure().message.contains("hunter2"));
}

#[test]
fn all_nodes_problems_come_in_one_report() {
    let mut bed = bed(json!({ "version": "1.35.0", "bundle": "bundle" }));
    add_bundle(&mut bed, "1.35.0");
    bed.world.operator.write("bundle/amd64/bin/kubelet", "damaged");
    bed.world.operator.write("bundle/amd64/images/stray.tar", "");
    bed.node("cp-1").set("cgroup-v1", true);
    bed.node("wk-1").unreachable = true;
    bed.add_node("wk-2", [])
        .set("survey", "machine-id id-of-cp-1\naddress eth1 10.244.3.1\naddress cni0 10.244.9.1");
    bed.add_node("wk-3", []).set("survey", "os fedora\nrelease 43\nmachine riscv64");
    bed.add_node("wk-4", []).set("clock", -3600);
    bed.add_node("wk-5", []).set("survey", "machine aarch64");
    let parts = [
        "10 problems",
        "cp-1: it uses cgroup v1",
        "wk-1: it doesn't answer as root: wk-1 is unreachable",
        "cp-1 and wk-2 share the machine id",
        "wk-2: pod_cidr 10.244.0.0/16 holds its address 10.244.3.1 on eth1",
        "wk-3: it runs fedora 43",
        "wk-3: its architecture is riscv64",
        "wk-4: its clock is 3",
        "bundle/amd64/bin/kubelet has the SHA-256",
        "doesn't list images/stray.tar",
        "bundle/arm64/SHA256SUMS does not exist",
    ];
    assert_refused(&mut bed, &parts);
}

#[test]
fn preflight_alone_looks_for_itself() {
    let mut bed = bed(json!({}));
    bed.only = vec!["preflight"];
    bed.node("wk-1").unreachable = true;
    assert_refused(&mut bed, &["wk-1 is unreachable"]);
}

#[test]
fn another_system_passes_when_preparation_is_replaced() {
    let mut bed = bed(json!({ "preflight": { "any_os": true } }));
    bed.skip = vec!["prepare"];
    bed.node("wk-1").set("survey", "os nixos");
    bed.apply().assert_unchanged();
}

#[test]
fn having_no_workers_must_be_meant() {
    let mut bed = bed(json!({}));
    bed.world.nodes.remove("wk-1");
    assert_refused(&mut bed, &["allow_no_workers"]);
    bed.settings["allow_no_workers"] = true.into();
    bed.apply().ok();
}

#[test]
fn a_node_with_neither_role_goes_by_its_name_unless_it_has_another_group() {
    let mut bed = bed(json!({ "endpoint": "api.example.com" }));
    bed.add_node("prod-CP-2", []);
    bed.add_node("cp-like", ["worker"]);
    bed.add_node("scp-1", []);
    let mut warnings = bed.plan("apply").ok().reports;
    warnings.retain(|line| line.starts_with("warn"));
    assert!(matches!(&warnings[..], [only] if only.contains("scp-1 is in no group")), "{warnings:?}");

    bed.add_node("store-1", ["etcd"]);
    assert_refused(&mut bed, &["store-1 is in etcd", "nodes: [control-plane, worker]"]);
}

#[test]
fn preparation_leaves_a_members_programs_to_the_upgrade() {
    let mut bed = bed(json!({}));
    bed.apply().ok();
    join(&mut bed);
    bed.settings["version"] = "1.34.3".into();
    bed.apply().ok();
    assert_eq!(bed.node("wk-1").text("/usr/bin/kubelet").unwrap(), "v1.33.4");
}
