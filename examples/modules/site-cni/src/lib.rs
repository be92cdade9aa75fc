//! Takes the place of `builtin:kubeadm`'s network: the ptp plugin on each node, and routes between
//! the nodes, which must share an IPv4 subnet.
//!
//! ```yaml
//! - use: site_cni.wasm
//!   replaces: kubeadm/cni
//!   allow: { sudo: [all], cluster_kinds: [Node] }
//! ```

use garboard_sdk::prelude::*;

const SCRIPT: &str = "/etc/site-cni.sh";
const RESTART: &str = "restart";
const UNIT: &str = "\
[Unit]
Description=Routes and masquerade for the site's pods
Wants=network-online.target
After=network-online.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/sh -eu /etc/site-cni.sh
Restart=on-failure
RestartSec=5

[Install]
WantedBy=multi-user.target
";

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// All pods' addresses, as the cluster was made with.
    pod_cidr: String,
    /// How long a node may take to be given its part of them.
    timeout: TimeSpan,
}

impl Default for Settings {
    fn default() -> Self {
        Self { pod_cidr: "10.244.0.0/16".into(), timeout: mins(10).into() }
    }
}

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("site-cni", env!("CARGO_PKG_VERSION"))
        .summary("A site's own pod network")
        .wants(Permission::Sudo, ["all"])
        .wants(Permission::ClusterKinds, ["Node"])
        .action(Action::new("apply", "Give the pods a network").stages([
            Stage::once("announce", announce),
            Stage::each("range", wait_for_range).group("network"),
            Stage::each("connect", connect).group("network"),
        ]))
}

garboard_sdk::export!(workflow);

/// For `cni: { module: site-cni }`. A network that has a DaemonSet names it here.
fn announce(_: &Settings) -> Result<()> {
    state::outputs().set_json("cni", &json!({ "daemon_set": null, "replaces_kube_proxy": false }))
}

/// A stage of its own, so that every range is known before any node gets its routes.
fn wait_for_range(node: &Node, settings: &Settings) -> Result<()> {
    let object = kubectl::objects("v1", "Node").name(node.name.to_lowercase());
    Wait::new("the node's pod range", settings.timeout)
        .through_errors()
        .until(|| Ok(object.get()?.is_some_and(|object| object["spec"]["podCIDR"].is_string())))
}

/// A Node's range and address. Both go into a script, so they are held to digits, dots and a slash.
fn route(object: &Json) -> Option<(&str, &str)> {
    let addresses = object["status"]["addresses"].as_array()?;
    let address = addresses.iter().find(|address| address["type"] == "InternalIP")?["address"].as_str()?;
    let range = object["spec"]["podCIDR"].as_str()?;
    (is_ipv4(range) && is_ipv4(address)).then_some((range, address))
}

fn is_ipv4(text: &str) -> bool {
    text.chars().all(|letter| matches!(letter, '0'..='9' | '.' | '/'))
}

fn connect(node: &Node, settings: &Settings) -> Result<()> {
    ensure!(is_ipv4(&settings.pod_cidr), Code::Invalid, "`pod_cidr` must be one IPv4 range");
    let objects = kubectl::objects("v1", "Node").items()?;
    let (own, others): (Vec<_>, Vec<_>) =
        objects.iter().partition(|object| object["metadata"]["name"] == *node.name.to_lowercase());
    let (range, _) = own.into_iter().find_map(route).context("the node has no IPv4 pod range and address")?;

    let rule = format!("POSTROUTING -s {range} ! -d {} -j MASQUERADE", settings.pod_cidr);
    let mut script = format!("iptables -w -t nat -C {rule} 2>/dev/null || iptables -w -t nat -A {rule}\n");
    for (range, address) in others.into_iter().filter_map(route) {
        script += &format!("ip route replace {range} via {address}\n");
    }
    write_all([
        (node.file(SCRIPT).sudo().owes(RESTART), script.as_str()),
        (node.file("/etc/systemd/system/site-cni.service").sudo().owes(RESTART), UNIT),
    ])?;
    node.if_owed(RESTART, || {
        let start = "systemctl daemon-reload && systemctl enable site-cni && systemctl restart site-cni";
        node.change_sh(start).sudo().label("set the routes").run()
    })?;

    let ipam = json!({ "type": "host-local", "subnet": range, "routes": [{ "dst": "0.0.0.0/0" }] });
    let config =
        json!({ "cniVersion": "0.4.0", "name": "site", "plugins": [{ "type": "ptp", "ipam": ipam }] });
    node.file("/etc/cni/net.d/05-site.conflist").sudo().write(format!("{config:#}\n")).map(drop)
}

#[test]
fn each_node_gets_its_own_range_and_a_route_to_the_other() {
    use garboard_sdk::testing::{Bed, Reply};

    let mut bed = Bed::new(workflow, json!({}));
    for (number, name) in [(1, "cp-1"), (2, "wk-1")] {
        let address = bed.add_node(name, []).info.address.clone();
        bed.world.cluster.insert(json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": { "name": name },
            "spec": { "podCIDR": format!("10.244.{number}.0/24") },
            "status": { "addresses": [{ "type": "InternalIP", "address": address }] },
        }));
    }
    bed.on_label("set the routes", |call| {
        let script = call.node().text(SCRIPT);
        call.node().set("ran", script);
        Reply::ok()
    });
    bed.sweep("apply");

    let node = bed.node("wk-1");
    assert!(node.fact("ran").as_str().unwrap().ends_with("\nip route replace 10.244.1.0/24 via 192.0.2.1\n"));
    assert!(node.text("/etc/cni/net.d/05-site.conflist").unwrap().contains("10.244.2.0/24"));
    assert!(bed.world.outputs.contains_key("cni"));
}
