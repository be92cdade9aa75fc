//! Bad input comes in one report, before any change.

use std::net::TcpListener;

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Call, Reply},
};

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

#[test]
fn a_firewall_between_a_new_node_and_a_control_plane_is_refused() {
    let mut bed = bed(json!({ "endpoint": "api.example.com" }));
    bed.add_node("cp-2", ["control-plane"]);
    bed.node("wk-1").set("port 192.0.2.1/6443", "");
    bed.node("cp-1").set("port 192.0.2.2/10250", "bash: connect: No route to host");
    bed.node("cp-2").set("port 192.0.2.1/2380", "");
    let parts = [
        "3 problems",
        "wk-1: it can't reach cp-1 (192.0.2.1:6443) by TCP",
        "cp-1: it can't reach wk-1 (192.0.2.2:10250) by TCP",
        "cp-2: it can't reach cp-1 (192.0.2.1:2380) by TCP",
    ];
    assert_refused(&mut bed, &parts);

    bed.only = vec!["survey", "preflight"];
    let mut members = bed.clone();
    join(&mut members);
    assert!(!members.apply().ok().calls.concat().contains("/10250"));
    bed.settings["preflight"] = json!({ "ports": false });
    bed.apply().ok();
}

/// What the call's own script prints here, for other arguments.
fn run_here(call: &Call, arguments: &[String]) -> String {
    let mut command = std::process::Command::new("sh");
    let output = command.args(&call.argv[1..4]).args(arguments).envs(&call.env).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_real_script_finds_a_port_open_whether_or_not_something_listens() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    for (port, said) in [(listener.local_addr().unwrap().port(), "connected"), (closed.port(), "refused")] {
        let mut bed = bed(json!({}));
        bed.only = vec!["survey", "preflight"];
        bed.on_label("try the other nodes' ports", move |call| {
            let here = format!("127.0.0.1/{port}");
            let printed = run_here(call, std::slice::from_ref(&here));
            assert!(printed.starts_with(&here) && printed.contains(said), "{printed}");
            Reply::out(printed.replace(&here, &call.argv[4]))
        });
        bed.apply().ok();
    }
}

/// The real script and apt's own downloader read a repository in a folder. Only the signatures' first bytes count.
#[test]
fn a_signature_that_the_nodes_apt_would_refuse_stops_the_run_before_any_change() {
    let folder = tempfile::tempdir().unwrap();
    let url = format!("file://{}", folder.path().display());
    let sign = |start: &str| {
        let signature = format!("-----BEGIN PGP SIGNATURE-----\n{start}\n=AAAA\n");
        let text = format!("-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\nLabel: test\n{signature}");
        std::fs::write(folder.path().join("InRelease"), text).unwrap();
    };
    let mut bed = bed(json!({ "apt": { "kubernetes": { "url": url } } }));
    bed.only = vec!["survey", "preflight"];
    bed.on_label("read the repository's signature", |call| Reply::out(run_here(call, &call.argv[4..])));
    bed.node("wk-1").set("survey", "refuses-old-signatures");
    // What can't be fetched is left to apt's update, which takes the source back.
    bed.apply().ok();
    for version_4 in ["\niQEzBAEBCAAd", "\nwsBzBAEBCAAd", "\niHUEARYKAB0W"] {
        sign(version_4);
        bed.apply().ok();
    }
    for version_3 in ["\niQEVAwUBAAAA", "\r\nwsBVAwUBAAAA", "Version: GnuPG v1\n\niD8DBQEAAAAA"] {
        sign(version_3);
        assert_refused(&mut bed, &["wk-1: its apt refuses file://", "`packages: bundle`"]);
    }
    bed.node("wk-1").write("/usr/bin/kubelet", "v1.33.4");
    bed.apply().ok();
}
