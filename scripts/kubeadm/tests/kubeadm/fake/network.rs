//! Our networks' commands, Helm, and the controllers that give nodes their ranges and make them Ready.
//!
//! | a node's fact | holds |
//! |---|---|
//! | `routes` | the table that its kernel has |
//! | `link` | lines that go before those about its link, and so win |
//! | `link of ADDRESS` | the same, for the link that has this address |
//! | `reply from ADDRESS` | what a probe prints in place of success |

use garboard_sdk::{
    Json, json,
    testing::{Bed, Call, Reply, World},
};
use sha2::{Digest, Sha256};

const FOLDER: &str = "/etc/cni/net.d";

pub fn install(bed: &mut Bed) {
    bed.on_label("list the CNI configs", |call| Reply::out(call.node().entries(FOLDER).join("\n")));
    bed.on_label("check the pods' routes and rules", |call| {
        let table = call.stdin.clone();
        Reply::out(if *call.node().fact("routes") == *table { "" } else { "replace_chain nat\n" })
    });
    bed.on_label("set the pods' routes and rules", |call| {
        let (script, table) = (call.argv[1].clone(), call.argv[3].clone());
        let node = call.node();
        assert!(node.exists(&script));
        node.set("routes", node.text(&table).unwrap());
        Reply::ok()
    });
    bed.on_label("update the routes to other nodes' pods", |call| {
        let (table, argv) = (call.stdin.clone(), call.argv);
        assert!(call.node().exists(&argv[4]));
        call.node().write(&argv[5], table.as_str());
        call.node().set("routes", table);
        Reply::ok()
    });
    bed.on_label("look at the node's link", link);
    bed.on_label("send packets through the pods' network", packets);
    bed.on_label("look at the bridge's unit", |call| match call.node().fact("bridge unit").as_bool() {
        Some(_) => Reply::out("ActiveState=active\nUnitFileState=enabled\n"),
        None => Reply::out("ActiveState=inactive\nUnitFileState=\n"),
    });
    bed.on_label("start the bridge's unit", |call| {
        let unit = format!("/etc/systemd/system/{}", call.argv[4]);
        assert!(call.node().exists(&unit));
        call.node().set("bridge unit", true);
        Reply::ok()
    });
    bed.on_label("look up an account", |call| match call.argv[4].as_str() {
        "root" => Reply::out("root\n/root\n"),
        "ops" => Reply::out("staff\n/home/ops\n"),
        user => Reply::fail(1, format!("id: '{user}': no such user\n")),
    });
    bed.on(["helm"], helm);
    bed.on_program(["helm"], helm);
    bed.controller(register);
}

fn link(call: &mut Call) -> Reply {
    let argv = call.argv;
    let node = call.node();
    let planted = node.fact(&format!("link of {}", argv[4])).as_str();
    let planted = planted.or(node.fact("link").as_str()).unwrap_or_default();
    let mut lines = format!("{planted}\nmtu 1500\naddress {}\nfamily inet\n", argv[4]);
    if let Some(table) = node.text(&argv[5]) {
        lines += &format!("table {}\n", hex::encode(Sha256::digest(&table)));
        let tunnel = table.lines().filter(|line| line.starts_with("tunnel "));
        lines.extend(tunnel.map(|line| format!("tunnel-mtu {}\n", line.rsplit(' ').next().unwrap())));
    }
    if let Some(config) = node.text(&argv[6]) {
        lines += &format!("config-mtu {}\n", config.parse::<Json>().unwrap()["plugins"][0]["mtu"]);
    }
    Reply::out(lines)
}

fn packets(call: &mut Call) -> Reply {
    let argv = call.argv;
    let node = call.node();
    let mut lines = String::from(if argv[4].is_empty() { "" } else { "from-pod\n" });
    for (number, probe) in argv[5..].iter().enumerate() {
        let words: Vec<_> = probe.split(' ').collect();
        let usual = match words[..] {
            ["connect", _, "443"] => "connected",
            ["connect", ..] => "bash: connect: Connection refused",
            _ => "connected status=0",
        };
        let said = node.fact(&format!("reply from {}", words[1])).as_str().unwrap_or(usual);
        lines += &format!("probe {number} {said}\n");
    }
    for line in node.fact("routes").as_str().unwrap_or_default().lines() {
        if let ["route", _, range, _] | ["4" | "6", range, _] = line.split(' ').collect::<Vec<_>>()[..] {
            lines += &format!("route {range}\n");
        }
    }
    Reply::out(lines)
}

/// A node's range follows from its address, so that it doesn't depend on the order of joining.
pub fn register(world: &mut World) {
    let has_cilium = world.cluster.get("DaemonSet", "kube-system", "cilium").is_some();
    for node in world.nodes.values() {
        let Some(object) = world.cluster.get_mut("Node", "", &node.info.name.to_lowercase()) else {
            continue;
        };
        if object["spec"]["podCIDRs"].is_null() {
            let number = node.info.cluster_address.rsplit(['.', ':']).next().unwrap();
            object["spec"]["podCIDRs"] = json!([format!("10.244.{number}.0/24")]);
        }
        if object["status"]["addresses"].is_null() {
            object["status"]["addresses"] =
                json!([{ "type": "InternalIP", "address": node.info.cluster_address }]);
        }
        for (field, fact) in [("kubeletVersion", "kubelet runs"), ("bootID", "boots")] {
            if !node.fact(fact).is_null() {
                object["status"]["nodeInfo"][field] = node.fact(fact).clone();
            }
        }
        object["status"]["conditions"] = if node.unreachable {
            json!([{ "type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown" }])
        } else if has_cilium || !node.entries(FOLDER).is_empty() {
            json!([{ "type": "Ready", "status": "True", "reason": "KubeletReady", "lastHeartbeatTime": node.fact("lives") }])
        } else {
            let message = "container runtime network not ready: cni plugin not initialized";
            json!([{ "type": "Ready", "status": "False", "reason": "KubeletNotReady", "message": message }])
        };
    }
}

/// As Helm does, it keeps each revision in a Secret.
pub fn record(namespace: &str, name: &str, release: Json) -> Json {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "namespace": namespace,
            "name": format!("sh.helm.release.v1.{name}.v{}", release["revision"]),
            "labels": { "name": name },
        },
        "release": release,
    })
}

pub fn latest(world: &World, namespace: &str, name: &str) -> Option<Json> {
    revisions(world, namespace, name).into_iter().max_by_key(|release| release["revision"].as_u64())
}

fn revisions(world: &World, namespace: &str, name: &str) -> Vec<Json> {
    let is_its = |secret: &&Json| {
        secret["metadata"]["namespace"] == namespace && secret["metadata"]["labels"]["name"] == name
    };
    world.cluster.all("Secret").filter(is_its).map(|secret| secret["release"].clone()).collect()
}

pub fn helm(call: &mut Call) -> Reply {
    if call.argv[1] == "version" {
        return Reply::ok();
    }
    let namespace = call.option("--namespace").unwrap();
    let words: Vec<_> = call.argv.iter().skip_while(|word| *word != "--").skip(1).collect();
    let latest = latest(call.world, &namespace, words[0]);
    match (call.argv[1].as_str(), latest) {
        ("history" | "get", None) => Reply::fail(1, "Error: release: not found\n"),
        ("history", Some(_)) => {
            let keys = ["revision", "status", "chart", "description"];
            let shown = |release: Json| Json::from_iter(keys.map(|key| (key, release[key].clone())));
            Reply::out(
                revisions(call.world, &namespace, words[0])
                    .into_iter()
                    .map(shown)
                    .collect::<Json>()
                    .to_string(),
            )
        }
        ("get", Some(latest)) => Reply::out(latest["values"].to_string()),
        ("upgrade", Some(latest)) if latest["status"].as_str().unwrap().starts_with("pending") => {
            Reply::fail(
                1,
                "Error: UPGRADE FAILED: another operation (install/upgrade/rollback) is in progress\n",
            )
        }
        ("upgrade", latest) => {
            let release = json!({
                "revision": latest.map_or(1, |latest| latest["revision"].as_u64().unwrap() + 1),
                "status": "deployed",
                "chart": format!("{}-{}", words[1], call.option("--version").unwrap_or("0.1.0".into())),
                "description": call.option("--description"),
                "values": serde_json::from_str::<Json>(&call.stdin).unwrap(),
                "files": call.scratch_files.values().collect::<Vec<_>>(),
            });
            call.world.cluster.insert(record(&namespace, words[0], release));
            if words[1] == "cilium" {
                let mut agents = daemon_set("cilium", 1);
                if call.scratch_files.values().any(|file| file.contains("rollOutCiliumPods")) {
                    agents["spec"]["template"]["metadata"]["annotations"]["cilium.io/cilium-configmap-checksum"] =
                        "1".into();
                }
                call.world.cluster.insert(agents);
            }
            Reply::ok()
        }
        (other, _) => panic!("the fake Helm has no `{other}`"),
    }
}

/// A network's DaemonSet in kube-system, which wants one pod.
pub fn daemon_set(name: &str, available: u32) -> Json {
    json!({
        "apiVersion": "apps/v1",
        "kind": "DaemonSet",
        "metadata": { "namespace": "kube-system", "name": name },
        "spec": { "template": { "spec": { "volumes": [{ "hostPath": { "path": FOLDER } }] } } },
        "status": { "desiredNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": available },
    })
}
