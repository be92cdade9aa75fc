//! What is refused, or prepared, before a cluster is made.

use garboard_sdk::{
    Json, json,
    testing::{Bed, Reply},
};

use crate::{fake::kubeadm::KUBELET_FLAGS, whole::bare};

const DUAL: &str = "10.244.0.0/16,fd00:1::/56";

#[track_caller]
fn assert_refused(bed: &mut Bed, words: &str) {
    for outcome in [bed.apply(), bed.plan("apply")] {
        let message = &outcome.failure().message;
        assert!(message.contains(words), "{message}");
        assert!(!outcome.changed().iter().any(|change| change.contains(": kubeadm ")));
    }
}

#[test]
fn a_network_that_cannot_work_is_refused_before_init() {
    for (settings, link, words) in [
        (json!({ "cni": "bridge" }), "router 192.0.2.254", "wk-1: it reaches cp-1 through the router"),
        (json!({ "cni": "bridge" }), "forward-ends-in REJECT", "has a REJECT rule"),
        (json!({ "cni": "bridge", "pod_cidr": DUAL }), "", "has no IPv6 address"),
        (json!({ "cni": "cilium", "pod_cidr": DUAL }), "", "has no IPv6 address"),
        (json!({}), "lacks-vxlan", "no module vxlan"),
        (json!({}), "address 2001:db8::2", "addresses of one family"),
        (json!({ "pod_cidr": DUAL }), "mtu 1280", "IPv6 needs 1280"),
    ] {
        let mut bed = bare(settings);
        bed.node("wk-1").set("link", link);
        assert_refused(&mut bed, words);
    }
    let mut bed = bare(json!({}));
    bed.node("wk-1").set("link", "router 192.0.2.254\nforward-ends-in REJECT");
    bed.apply().ok();
}

#[test]
fn a_node_behind_a_router_does_not_join_an_existing_bridge() {
    let mut bed = bare(json!({ "cni": "bridge" }));
    bed.apply().ok();
    bed.settings["cni"] = Json::Null;
    bed.add_node("wk-2", ["worker"]).set("link", "router 192.0.2.254");
    assert_refused(&mut bed, "wk-2: it reaches cp-1 through the router");
}

#[test]
fn cilium_needs_helm_before_init() {
    let mut bed = bare(json!({ "cni": "cilium" }));
    bed.plan("apply").ok();
    bed.on_program(["helm", "version"], |_| Reply::fail(127, "helm: not found"));
    assert_refused(&mut bed, "`helm` doesn't run on this machine");
}

#[test]
fn a_dual_stack_node_registers_both_addresses_and_keeps_its_advertised_route() {
    let mut bed = bare(json!({ "pod_cidr": DUAL }));
    bed.on_label("list the node's addresses", |call| {
        Reply::out(format!(
            "2: eth0    inet6 2001:db8:9::1/64 scope global\n3: eth1    inet {}/24 scope global eth1\n\
             3: eth1    inet6 2001:db8::77/64 scope global temporary dynamic\n\
             3: eth1    inet6 2001:db8::2/64 scope global dynamic mngtmpaddr\n",
            call.node().info.cluster_address
        ))
    });
    bed.node("wk-1").set("advertised eth1.7", "");
    bed.on_label("look at the kernel", |call| {
        let facts = call.node().facts.iter().filter(|(key, _)| {
            ["module ", "sysctl ", "advertised "].iter().any(|start| key.starts_with(start))
        });
        Reply::out(
            facts.map(|(key, value)| format!("{key} {}\n", value.as_str().unwrap())).collect::<String>(),
        )
    });
    let changes = bed.apply().ok().changed();
    assert!(bed.node("wk-1").text(KUBELET_FLAGS).unwrap().contains("--node-ip=192.0.2.2,2001:db8::2"));
    let first = "wk-1: sysctl -w net.ipv6.conf.eth1/7.accept_ra=2 ";
    assert!(changes.iter().any(|change| change.replace('\'', "").starts_with(first)), "{changes:#?}");
    assert!(
        bed.node("wk-1").text("/etc/sysctl.d/99-zz-garboard.conf").unwrap().contains("eth1/7.accept_ra = 2")
    );
}
