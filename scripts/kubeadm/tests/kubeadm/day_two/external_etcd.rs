//! An etcd of the operator's own, which may share the control planes' machines.

use garboard_sdk::{
    json,
    testing::{Bed, HttpReply, Reply},
};

use super::{assert_refused, bring_up, choose, cluster, milestones};
use crate::fake::kubeadm::{API_SERVER, CA};

const DATA: &str = "/var/lib/etcd/member/wal";

/// Each control plane runs a member as a service of the machine.
fn beside_etcd(names: &[&str]) -> Bed {
    let mut bed = cluster(names);
    bed.run("reset").ok();
    bed.secret("key", "the key of etcd's client");
    let endpoints: Vec<_> =
        (1..=names.len()).map(|number| format!("https://192.0.2.{number}:2379")).collect();
    bed.settings["external_etcd"] =
        json!({ "endpoints": endpoints, "ca": "", "certificate": "", "key": { "secret": "key" } });
    bed.on_http("POST", "https://192.0.2.1:2379/v3/kv/", |call| {
        if call.url.ends_with("deleterange") {
            // From /test/ up to /test0.
            assert_eq!(call.body, r#"{"key":"L3Rlc3Qv","range_end":"L3Rlc3Qw"}"#);
            call.world.facts.remove("keys");
        }
        HttpReply::new(200, json!({ "header": {}, "count": call.world.facts.get("keys") }).to_string())
    });
    for name in names {
        bed.node(name).write(DATA, "every cluster's keys");
    }
    bring_up(&mut bed);
    bed.world.facts.insert("keys".into(), "7".into());
    bed
}

#[test]
fn only_a_reset_of_every_control_plane_deletes_the_clusters_prefix() {
    let mut bed = beside_etcd(&["cp-1", "cp-2"]);
    let mut other = bed.clone();
    other.settings["external_etcd"]["prefix"] = "another".into();
    assert_refused(&mut other, "reset", "keeps its keys under /test, but the settings say /another");
    let mut partial = bed.clone();
    choose(&mut partial, &["cp-2"]);
    partial.run("remove-node").ok();
    assert!(milestones(&partial.run("reset").ok(), &["deleterange"]).is_empty());

    assert_eq!(milestones(&bed.sweep("reset"), &["deleterange"]), ["deleterange"]);
}

#[test]
fn no_action_takes_its_data_whether_or_not_the_settings_name_it() {
    let named = beside_etcd(&["cp-1", "cp-2"]);
    let mut adopted = named.clone();
    adopted.settings.as_object_mut().unwrap().remove("external_etcd");
    for start in [named, adopted] {
        for action in ["reset", "uninstall", "remove-node"] {
            let mut bed = start.clone();
            if action == "remove-node" {
                choose(&mut bed, &["cp-2"]);
            }
            bed.run(action).ok();
            assert!(!bed.node("cp-2").exists("/etc/kubernetes/admin.conf"), "{action}");
            assert_eq!(bed.node("cp-2").text(DATA).unwrap(), "every cluster's keys", "{action}");
        }
    }
}

#[test]
fn a_member_that_a_wipe_would_end_stops_it_on_every_node() {
    let mut bed = beside_etcd(&["cp-1", "cp-2"]);
    bed.node("cp-2").write("/etc/kubernetes/manifests/etcd.yaml", "{}");
    assert_refused(&mut bed, "reset", "cp-2 runs an etcd as a static pod");
    bed.settings.as_object_mut().unwrap().remove("external_etcd");
    let manifest = bed.node("cp-2").text(API_SERVER).unwrap();
    let servers = "--etcd-servers=https://192.0.2.1:2379,https://192.0.2.2:2379";
    bed.node("cp-2").write(API_SERVER, manifest.replace("--secure-port=6443", servers));
    assert_refused(&mut bed, "reset", "cp-2 runs an etcd as a static pod");
    bed.node("cp-2").write(API_SERVER, manifest);
    choose(&mut bed, &["cp-2"]);
    assert_refused(&mut bed, "remove-node", "cp-2 runs an etcd as a static pod");

    let mut bed = cluster(&["cp-1", "cp-2"]);
    bed.node("cp-2").set("holds etcd's data", "etcd (process 812)");
    assert_refused(&mut bed, "reset", "on cp-2, etcd (process 812) runs outside Kubernetes");
    choose(&mut bed, &["cp-2"]);
    assert_refused(&mut bed, "remove-node", "etcd (process 812) runs outside Kubernetes");
}

#[test]
fn no_machine_with_a_member_is_rebooted_while_another_member_is_unhealthy() {
    let mut bed = beside_etcd(&["cp-1", "cp-2", "cp-3"]);
    let mut pod: garboard_sdk::Json = bed.node("cp-1").text(API_SERVER).unwrap().parse().unwrap();
    let flags = [
        "cafile=P/etcd/ca.crt",
        "certfile=P/apiserver-etcd-client.crt",
        "keyfile=P/apiserver-etcd-client.key",
    ];
    let command = pod["spec"]["containers"][0]["command"].as_array_mut().unwrap();
    command.extend(flags.map(|flag| format!("--etcd-{}", flag.replace('P', "/etc/kubernetes/pki")).into()));
    bed.node("cp-1").write(API_SERVER, pod.to_string());
    choose(&mut bed, &["cp-1"]);
    bed.clone().run("reboot").ok();
    bed.node("cp-3").set("etcd alarm", true);
    let outcome = bed.run("reboot");
    assert!(outcome.failure().message.contains("with cp-1 down, etcd would lose its quorum"));
    assert!(milestones(&outcome, &["reboot"]).is_empty());
}

#[test]
fn status_sends_nobody_to_kubeadm_for_a_certificate_of_that_etcd() {
    let mut bed = beside_etcd(&["cp-1"]);
    let body: String = CA.lines().filter(|line| !line.starts_with('-')).collect();
    bed.on_label("read the certificates", move |_| {
        Reply::out(format!("file /etc/kubernetes/pki/apiserver-etcd-client.crt {body}\n"))
    });
    bed.settings["certificate_warning"] = "50000days".into();
    let said = bed.run("status").ok().reports.join("\n");
    assert!(said.contains("put it in `external_etcd`") && !said.contains("renew-certs"), "{said}");
}
