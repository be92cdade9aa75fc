use garboard_sdk::{
    Code, Json, json,
    testing::{Bed, HttpReply, Reply},
};

use super::joined;
use crate::fake::network::{helm, latest, record};

fn with_chart(values: Json) -> Bed {
    let chart = json!({ "chart": "web", "repository": "https://charts.example.com", "version": "1.0.0", "values": values });
    joined(&["addons"], json!({ "addons": [{ "name": "web", "helm": chart }] }))
}

fn release(revision: u32, status: &str, values: Json) -> Json {
    let release = json!({ "revision": revision, "status": status, "chart": "web-1.0.0", "description": "", "values": values });
    record("default", "web", release)
}

#[test]
fn every_kind_is_converged_in_order() {
    let addons = json!([
        { "name": "runtimes", "manifest": "manifests" },
        { "name": "remote", "manifest": "https://example.com/remote.yaml" },
        { "name": "web", "namespace": "site", "objects": [{ "apiVersion": "v1", "kind": "Service", "metadata": { "name": "web" } }] },
        { "name": "ips", "namespace": "site", "patch": { "kind": "Service", "name": "web", "with": { "spec": { "externalIPs": ["192.0.2.9"] } } } },
        { "name": "enrol", "script": { "run": "enrol", "unless": "enrolled", "env": { "TOKEN": { "secret": "token" } } } },
    ]);
    let mut bed = joined(&["addons"], json!({ "addons": addons }));
    bed.secret("token", "correct-horse");
    let class = |name: &str| {
        format!(
            "\u{feff}apiVersion: node.k8s.io/v1\r\nkind: RuntimeClass\r\nmetadata: {{ name: {name} }}\r\n"
        )
    };
    bed.world.operator.write("manifests/b.YML", class("b"));
    bed.world.operator.write("manifests/a.yaml", class("a"));
    bed.world.operator.write("manifests/README.md", "# Not a manifest");
    bed.on_http("GET", "https://example.com/", move |_| HttpReply::new(200, class("c")));
    bed.on(["sh", "-c", "enrolled"], |call| Reply::ok_if(call.world.facts.contains_key("enrolled")));
    bed.on(["sh", "-c", "-e", "enrol"], |call| {
        call.world
            .facts
            .insert("enrolled".into(), json!([call.env["TOKEN"], call.env["KUBECONFIG"], call.sudo]));
        Reply::ok()
    });
    let planned = bed.plan("apply").ok().changed();
    assert_eq!(planned, bed.sweep("apply").changed());
    let classes = ["a", "b", "c"].map(|name| format!("apply RuntimeClass {name}"));
    assert_eq!(planned[..3], classes);
    assert_eq!(planned[3..], ["apply Service site/web", "patch Service site/web", "cp-1: sh -c -e enrol sh"]);
    assert_eq!(bed.world.facts["enrolled"], json!(["correct-horse", "/etc/kubernetes/admin.conf", true]));
    bed.plan("apply").assert_unchanged();
}

#[test]
fn an_add_on_prunes_what_has_left_it_but_not_what_a_later_one_takes() {
    let map = |name: &str| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name } });
    let addons = |first: &[&str], second: &[&str]| {
        let objects = |names: &[&str]| Json::from_iter(names.iter().map(|name| map(name)));
        json!([{ "name": "a", "objects": objects(first), "prune": true }, { "name": "b", "objects": objects(second) }])
    };
    let mut bed = joined(&["addons"], json!({ "addons": addons(&["stays", "moves", "goes"], &[]) }));
    bed.apply().ok();
    bed.settings["addons"] = addons(&["stays"], &["moves"]);
    assert_eq!(bed.sweep("apply").changed(), ["delete ConfigMap default/goes"]);
}

#[test]
fn a_missing_file_stops_all_and_a_silent_api_runs_no_script() {
    let script = json!({ "name": "enrol", "script": { "run": "enrol", "unless": "enrolled" } });
    let mut bed =
        joined(&["addons"], json!({ "addons": [script, { "name": "late", "manifest": "typo.yaml" }] }));
    assert!(bed.apply().failure().message.contains("typo.yaml does not exist"));
    bed.settings["addons"] = json!([script]);
    bed.on(["sh", "-c", "enrolled"], |_| Reply::ok_if(false));
    bed.world.cluster.unreachable = true;
    let outcome = bed.apply();
    assert!(outcome.error.is_some() && outcome.changes.is_empty());
}

#[test]
fn bad_settings_come_in_one_report() {
    let addons = json!([{ "name": "empty" }, { "name": "Web", "helm": { "chart": "web" } }]);
    let settings =
        json!({ "addons": addons, "nodes": { "taints": ["a=b"] }, "kubeconfig": { "server": "http://x" } });
    let outcome = joined(&["addons"], settings).apply();
    for part in ["exactly one of", "names a Helm release", "the taint `a=b`", "server `http://x`"] {
        assert!(outcome.failure().message.contains(part), "{part}");
    }
}

#[test]
fn a_chart_is_upgraded_only_for_its_version_its_values_or_a_secret() {
    let mut bed = with_chart(json!({ "size": 1, "a/b": [{ "secret": "token" }] }));
    bed.secret("token", "correct-horse");
    bed.sweep("apply");
    assert_eq!(latest(&bed.world, "default", "web").unwrap()["values"]["a/b"][0], "correct-horse");
    bed.plan("apply").assert_unchanged();
    bed.secret("token", "battery-staple");
    bed.sweep("apply");
    bed.settings["addons"][0]["helm"]["values"]["size"] = 2.into();
    bed.sweep("apply");
    bed.settings["addons"][0]["helm"]["version"] = "1.1.0".into();
    bed.sweep("apply");
    assert_eq!(latest(&bed.world, "default", "web").unwrap()["revision"], 4);
}

#[test]
fn helm_can_run_on_a_control_plane() {
    let mut bed = with_chart(json!({}));
    bed.settings["helm"] = json!({ "runs_on": "control-plane" });
    assert!(bed.sweep("apply").changed()[0].starts_with("cp-1: helm upgrade --install"));
}

#[test]
fn a_release_made_by_hand_is_left_alone_if_it_says_the_same() {
    let mut bed = with_chart(json!({ "image": { "tag": "2" } }));
    bed.settings["addons"][0]["helm"]["values_files"] = json!(["values.yaml"]);
    bed.world.operator.write("values.yaml", "# Ours\r\nimage:\r\n  name: web\r\n  tag: '1'\r\n");
    bed.world.cluster.insert(release(1, "deployed", json!({ "image": { "name": "web", "tag": "2" } })));
    bed.apply().assert_unchanged();
    bed.world.cluster.insert(release(2, "deployed", json!({ "image": { "name": "web", "tag": "3" } })));
    assert_eq!(bed.sweep("apply").changes.len(), 1);
}

#[test]
fn only_our_own_pending_revision_is_dropped() {
    let mut theirs = with_chart(json!({}));
    theirs.world.cluster.insert(release(1, "pending-install", json!({})));
    let outcome = theirs.apply();
    assert!(outcome.failure().code == Code::Waiting && outcome.changes.is_empty());

    let mut ours = with_chart(json!({}));
    ours.on_program(["helm", "upgrade"], |call| {
        call.world.cluster.insert(release(1, "pending-install", json!({})));
        Reply::error(Code::Unknown)
    });
    ours.apply().failure();
    ours.on_program(["helm", "upgrade"], helm);
    assert_eq!(ours.sweep("apply").changed()[0], "delete Secret default/sh.helm.release.v1.web.v1");
    assert_eq!(latest(&ours.world, "default", "web").unwrap()["status"], "deployed");
}

#[test]
fn a_history_that_cannot_be_read_installs_nothing() {
    let mut bed = with_chart(json!({}));
    bed.on_program(["helm", "history"], |_| Reply::fail(1, "Error: Kubernetes cluster unreachable"));
    let outcome = bed.apply();
    assert!(outcome.failure().code == Code::Exited && outcome.changes.is_empty());
}
