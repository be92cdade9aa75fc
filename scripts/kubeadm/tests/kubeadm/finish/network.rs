use garboard_sdk::{
    Code, Json, json,
    testing::{Bed, Stored},
};

use super::{joined, register};
use crate::fake::network::{daemon_set, latest};

const CONFIG: &str = "/etc/cni/net.d/10-garboard-bridge.conflist";
const STAGES: [&str; 2] = ["cni", "verify"];

fn bridged() -> Bed {
    joined(&STAGES, json!({ "cni": "bridge" }))
}

#[test]
fn the_bridge_gives_each_node_routes_to_the_others_and_stays_when_cni_is_unset() {
    let mut bed = bridged();
    assert!(bed.plan("apply").ok().changed().contains(&format!("wk-1: write {CONFIG} (diff shown)")));
    let outcome = bed.sweep("apply");
    assert!(outcome.reports.last().unwrap().starts_with("table: "));

    let worker = bed.node("wk-1");
    assert_eq!(worker.fact("routes"), "4 10.244.1.0/24 192.0.2.1\n4 10.244.2.0/24 here\n");
    let config: Json = serde_json::from_str(&worker.text(CONFIG).unwrap()).unwrap();
    assert_eq!(config["plugins"][0]["ipam"]["ranges"], json!([[{ "subnet": "10.244.2.0/24" }]]));
    assert_eq!(config["plugins"][0].get("mtu"), None);
    bed.settings["cni"] = Json::Null;
    bed.node("wk-1").set("link", "mtu 1400");
    bed.plan("apply").assert_unchanged();
    assert!(bed.apply().assert_unchanged().round_trips["wk-1"] <= 5);

    bed.settings["cni"] = "bridge".into();
    bed.apply().assert_unchanged();
    bed.settings["cni"] = json!({ "bridge": { "mtu": 100 } });
    assert!(bed.apply().failure().message.contains("choose from 576"));
    bed.settings["cni"] = json!({ "bridge": { "mtu": 1380 } });
    bed.apply().ok();
    bed.settings["cni"] = Json::Null;
    bed.apply().assert_unchanged();
    assert!(bed.node("wk-1").text(CONFIG).unwrap().contains(r#""mtu": 1380"#));
    bed.settings["cni"] = "vxlan".into();
    assert!(bed.apply().failure().message.contains("a second network beside the bridge"));
}

#[test]
fn a_new_bridge_fits_a_narrow_link_and_then_keeps_its_mtu() {
    let mut bed = bridged();
    bed.node("wk-1").set("link", "mtu 1450");
    bed.apply().ok();
    assert!(bed.node("wk-1").text(CONFIG).unwrap().contains(r#""mtu": 1450"#));
    bed.node("wk-1").set("link", Json::Null);
    bed.apply().assert_unchanged();
}

#[test]
fn a_wiped_control_plane_gets_the_network_that_the_workers_have() {
    let mut bed = bridged();
    bed.apply().ok();
    bed.node("cp-1").remove("/etc/cni/net.d");
    bed.settings["cni"] = Json::Null;
    assert_eq!(bed.apply().ok().changed(), [format!("cp-1: write {CONFIG} (diff shown)")]);
}

#[test]
fn a_new_node_costs_the_others_one_route_and_no_restart() {
    let mut bed = bridged();
    bed.apply().ok();
    bed.add_node("wk-2", ["worker"]);
    assert!(bed.plan("apply").ok().known_after_apply().contains(&"bridge on wk-1".into()));
    register(&mut bed, "wk-2");
    let changed = bed.sweep("apply").changed();
    let on_old: Vec<_> = changed.iter().filter_map(|line| line.strip_prefix("wk-1: ")).collect();
    assert!(matches!(on_old[..], [only] if only.ends_with("/etc/garboard/bridge.table")), "{on_old:?}");
    assert!(bed.node("wk-1").fact("routes").as_str().unwrap().ends_with("4 10.244.3.0/24 192.0.2.3\n"));
}

#[test]
fn the_bridge_stage_alone_restores_lost_routes() {
    let mut bed = joined(&STAGES, json!({}));
    bed.apply().ok();
    bed.node("wk-1").set("routes", Json::Null);
    bed.only = vec!["bridge"];
    assert_eq!(bed.apply().ok().changed().len(), 1);
}

#[test]
fn routes_go_by_the_stated_address_in_each_family_and_a_shared_one_is_refused() {
    let mut bed = bridged();
    for (number, name) in [(1, "cp-1"), (2, "wk-1")] {
        let object = bed.world.cluster.get_mut("Node", "", name).unwrap();
        object["spec"]["podCIDRs"] = json!([format!("10.244.{number}.0/24"), format!("fd00:{number}::/64")]);
        let addresses = ["10.0.2.15".into(), format!("2001:db8::{number}")];
        object["status"]["addresses"] =
            addresses.iter().map(|ip| json!({ "type": "InternalIP", "address": ip })).collect();
    }
    assert!(bed.apply().failure().message.contains("both have the address 10.0.2.15"));
    bed.node("cp-1").info.cluster_address = "192.168.77.1".into();
    bed.apply().ok();
    let routes = bed.node("wk-1").fact("routes").as_str().unwrap();
    assert!(routes.starts_with("4 10.244.1.0/24 192.168.77.1\n6 fd00:1::/64 2001:db8::1\n"), "{routes}");
    bed.settings["cni"] = json!({ "bridge": { "mtu": 1200 } });
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("at least 1280") && outcome.changes.is_empty());
}

#[test]
fn an_adopted_cluster_keeps_its_network_and_never_gets_a_second() {
    let mut by_daemon_set = joined(&["cni"], json!({}));
    by_daemon_set.world.cluster.insert(daemon_set("calico-node", 0));
    let mut by_file = joined(&["cni"], json!({}));
    by_file.node("cp-1").write("/etc/cni/net.d/20-mine.conf", "{}");
    for mut bed in [by_daemon_set, by_file] {
        bed.apply().assert_unchanged();
        for cni in ["vxlan", "bridge", "cilium"] {
            bed.settings["cni"] = cni.into();
            let outcome = bed.apply();
            assert!(outcome.failure().message.contains("a second network") && outcome.changes.is_empty());
        }
    }
}

#[test]
fn podmans_config_is_no_cluster_network() {
    let mut bed = joined(&["cni"], json!({}));
    bed.node("cp-1").write("/etc/cni/net.d/87-podman-bridge.conflist", "{}");
    bed.apply().ok();
    assert!(bed.node("cp-1").exists("/etc/cni/net.d/10-garboard-vxlan.conflist"));
}

#[test]
fn cilium_is_installed_once_and_an_unpinned_one_keeps_its_version() {
    let mut bed =
        joined(&STAGES, json!({ "cni": { "cilium": { "version": "1.19.0", "values": { "debug": true } } } }));
    bed.sweep("apply");
    let release = latest(&bed.world, "kube-system", "cilium").unwrap();
    let base: Json = serde_json::from_str(release["files"][0].as_str().unwrap()).unwrap();
    assert_eq!((&base["kubeProxyReplacement"], &base["k8sServiceHost"]), (&json!(true), &json!("192.0.2.1")));
    assert_eq!(release["values"], json!({ "debug": true }));
    assert!(!bed.node("wk-1").exists(CONFIG));

    bed.settings["cni"] = "cilium".into();
    bed.apply().ok();
    assert_eq!(latest(&bed.world, "kube-system", "cilium").unwrap()["chart"], "cilium-1.19.0");
}

#[test]
fn a_manifests_daemon_set_must_roll_out_and_its_pods_say_why_not() {
    let cni = json!({ "manifest": { "source": "net.yaml", "daemon_set": "net" } });
    let mut bed = joined(&["cni", "summary"], json!({ "cni": cni, "ready_timeout": "5s" }));
    bed.world.operator.write("net.yaml", daemon_set("net", 0).to_string());
    bed.world.cluster.insert(json!({
        "kind": "Pod",
        "metadata": { "namespace": "kube-system", "name": "net-x", "ownerReferences": [{ "name": "net" }] },
        "status": { "phase": "Pending", "containerStatuses": [{ "state": { "waiting": { "reason": "ErrImagePull" } } }] },
    }));
    bed.world.cluster.insert(json!({
        "kind": "Event",
        "metadata": { "namespace": "kube-system", "name": "net-x.1" },
        "involvedObject": { "name": "net-x" },
        "type": "Warning", "reason": "Failed", "message": "no such host",
    }));
    let message = bed.apply().failure().message.clone();
    assert!(
        message.ends_with("pod kube-system/net-x is Pending: ErrImagePull\n  Failed: no such host"),
        "{message}"
    );
    bed.world.cluster.remove("DaemonSet", "kube-system", "net");
    bed.controller(|world| {
        world
            .cluster
            .all_mut("DaemonSet")
            .for_each(|it| it["status"] = daemon_set("net", 1)["status"].take());
    });
    bed.sweep("apply");
}

#[test]
fn a_module_names_its_daemon_set_and_its_silence_is_no_answer() {
    let mut bed = joined(&["summary"], json!({ "cni": { "module": "site" }, "ready_timeout": "5s" }));
    assert!(bed.apply().failure().message.contains("has not set its output"));
    let output = Stored { content: br#"{"daemon_set": "kube-system/site"}"#.into(), is_secret: false };
    bed.world.outputs_of.insert("site".into(), [("cni".into(), output)].into());
    assert_eq!(bed.apply().failure().code, Code::Timeout);
    bed.world.cluster.insert(daemon_set("site", 1));
    bed.apply().assert_unchanged();
}

#[test]
fn a_node_must_be_ready_unless_there_is_no_network() {
    let mut bed = joined(&STAGES, json!({ "cni": "existing", "ready_timeout": "5s" }));
    let message = bed.apply().failure().message.clone();
    assert!(
        message.contains("cni plugin not initialized") && message.contains("failed to run Kubelet"),
        "{message}"
    );
    bed.settings["cni"] = "none".into();
    bed.apply().assert_unchanged();
    bed.world.cluster.remove("Node", "", "wk-1");
    bed.only = vec!["verify"];
    assert!(bed.apply().failure().message.contains("the cluster has no Node wk-1"));
}

/// The real script, in the mode that only prints, with shell functions for the two programs.
#[test]
fn the_script_finds_missing_and_stale_routes_and_rules() {
    let check = |routes: &str, nat: &str| {
        let programs = r#"
            ip() { printf '%s' "$ROUTES"; }
            iptables() {
                case "$3 $4" in
                    "nat -S") printf '%s\n' '-N GARBOARD-BRIDGE' "$NAT" ;;
                    "filter -S") printf -- '-A GARBOARD-BRIDGE %s 10.244.1.0/24 -j ACCEPT\n' -s -d ;;
                    *) test -n "$NAT" ;;
                esac
            }
        "#;
        let script = format!("{programs}{}", include_str!("../../../../lib/cluster/src/cni/bridge.sh"));
        let output = std::process::Command::new("sh")
            .args([
                "-c",
                r#"printf '4 10.244.1.0/24 here\n4 10.244.2.0/24 192.0.2.2\n' | sh -c "$0" sh check"#,
                &script,
            ])
            .envs([("ROUTES", routes), ("NAT", nat)])
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let nat = "-A GARBOARD-BRIDGE -d 10.244.1.0/24 -j RETURN\n-A GARBOARD-BRIDGE -d 10.244.2.0/24 -j RETURN\n\
               -A GARBOARD-BRIDGE -s 10.244.1.0/24 -j MASQUERADE";
    assert_eq!(check("10.244.2.0/24 via 192.0.2.2 dev eth1 \n", nat), "");
    assert_eq!(
        check("10.244.2.0/24 via 192.0.2.21 dev eth1 \n", nat),
        "ip -4 route del 10.244.2.0/24 proto 171\nip -4 route replace 10.244.2.0/24 via 192.0.2.2 proto 171\n"
    );
    assert!(
        check("", "")
            .starts_with("replace_chain nat\niptables -w -t nat -A POSTROUTING -j GARBOARD-BRIDGE\n")
    );
}
