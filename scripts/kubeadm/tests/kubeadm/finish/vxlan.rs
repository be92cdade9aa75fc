use garboard_sdk::{Json, json, testing::Bed};

use super::{joined, register};

const CONFIG: &str = "/etc/cni/net.d/10-garboard-vxlan.conflist";

fn table(bed: &mut Bed, name: &str) -> String {
    bed.node(name).fact("routes").as_str().unwrap().into()
}

fn mtu(bed: &mut Bed, name: &str) -> Json {
    bed.node(name).text(CONFIG).unwrap().parse::<Json>().unwrap()["plugins"][0]["mtu"].take()
}

fn running() -> Bed {
    let mut bed = joined(&["cni", "verify"], json!({}));
    bed.apply().ok();
    bed
}

#[test]
fn a_new_cluster_gets_a_tunnel_that_fits_its_smallest_link() {
    let mut bed = joined(&["cni", "verify"], json!({}));
    bed.node("cp-1").set("link", "mtu 1400");
    bed.sweep("apply");
    assert_eq!(
        table(&mut bed, "wk-1"),
        "peer 02:cd:59:0d:ae:0f 192.0.2.1\nneighbour 4 10.244.1.1 02:cd:59:0d:ae:0f\nroute 4 10.244.1.0/24 10.244.1.1\n\
         tunnel 192.0.2.2 02:f4:3a:dd:54:ff 8472 1350\nrange 4 10.244.2.0/24\naddress 4 10.244.2.1/32\n"
    );
    assert_eq!(mtu(&mut bed, "wk-1"), 1350);
    bed.plan("apply").assert_unchanged();
    bed.chosen = Some(vec!["wk-1".into()]);
    bed.apply().assert_unchanged();

    bed.chosen = None;
    bed.settings["cni"] = json!({ "vxlan": { "mtu": 1300, "port": 4789 } });
    bed.apply().ok();
    assert!(table(&mut bed, "cp-1").contains(" 4789 1300\n") && mtu(&mut bed, "cp-1") == 1300);
}

#[test]
fn nodes_that_the_run_leaves_out_learn_of_a_new_one_before_it_can_take_pods() {
    let mut bed = running();
    bed.add_node("wk-2", ["worker"]);
    register(&mut bed, "wk-2");
    bed.chosen = Some(vec!["wk-2".into()]);
    let changes = bed.sweep("apply").changes;
    let nodes: Vec<_> = changes.iter().filter_map(|change| change.node.as_deref()).collect();
    assert!(nodes[..2] == ["cp-1", "wk-1"] && nodes[2..].iter().all(|node| *node == "wk-2"), "{nodes:?}");
    assert!(table(&mut bed, "wk-1").contains("route 4 10.244.3.0/24 "));
    bed.chosen = None;
    bed.apply().assert_unchanged();
}

#[test]
fn a_node_that_comes_back_with_another_range_takes_the_old_ones_place() {
    let mut bed = running();
    bed.node("wk-1").remove("/etc/cni/net.d");
    bed.world.cluster.get_mut("Node", "", "wk-1").unwrap()["spec"]["podCIDRs"] = json!(["10.244.9.0/24"]);
    bed.chosen = Some(vec!["wk-1".into()]);
    bed.apply().ok();
    let table = table(&mut bed, "cp-1");
    assert!(table.contains("route 4 10.244.9.0/24 ") && !table.contains("10.244.2."), "{table}");
}

#[test]
fn a_new_node_gets_no_network_while_a_live_one_cannot_be_told() {
    let mut bed = running();
    bed.add_node("wk-2", ["worker"]);
    register(&mut bed, "wk-2");
    bed.chosen = Some(vec!["wk-2".into()]);
    bed.on_label("look at the node's link", |call| match call.node_name {
        Some("wk-1") => garboard_sdk::testing::Reply::error(garboard_sdk::Code::Unreachable),
        _ => garboard_sdk::testing::Reply::ok(),
    });
    let outcome = bed.apply();
    assert!(outcome.failure().message.contains("wk-1 runs pods") && outcome.changes.is_empty());
}

#[test]
fn both_families_go_through_one_tunnel_between_ipv4_addresses() {
    let mut bed = joined(&["cni", "verify"], json!({}));
    for (number, name) in [(1, "cp-1"), (2, "wk-1")] {
        bed.world.cluster.get_mut("Node", "", name).unwrap()["spec"]["podCIDRs"] =
            json!([format!("10.244.{number}.0/24"), format!("fd00:{number}::/64")]);
    }
    bed.node("wk-1").set("link", "mtu 1280");
    assert!(bed.apply().failure().message.contains("IPv6 needs 1280"));
    bed.node("wk-1").set("link", Json::Null);
    bed.apply().ok();
    let table = table(&mut bed, "wk-1");
    assert_eq!(table.matches("peer ").count(), 1);
    assert!(
        table.contains("route 6 fd00:1::/64 fe80::2") && table.contains("address 6 fd00:2::1/128"),
        "{table}"
    );
    assert!(bed.node("wk-1").text(CONFIG).unwrap().contains("::/0"));
}

#[test]
fn the_mtu_is_that_of_the_link_that_the_tunnel_uses() {
    let mut bed = joined(&["cni"], json!({}));
    bed.world.cluster.get_mut("Node", "", "wk-1").unwrap()["status"]["addresses"] =
        json!([{ "type": "InternalIP", "address": "10.0.0.2" }]);
    bed.node("wk-1").set("link of 10.0.0.2", "mtu 1450");
    bed.apply().ok();
    assert!(table(&mut bed, "wk-1").contains("tunnel 10.0.0.2 "));
    assert_eq!(mtu(&mut bed, "cp-1"), 1400);
}
