use garboard_sdk::{Json, json, testing::Bed};

use super::joined;
use crate::fake::network::daemon_set;

pub const POD: &str = "10.244.1.5";
pub const API: &str = "10.96.0.1";
pub const DNS: &str = "10.96.0.10";

/// A working cluster, with CoreDNS on cp-1.
pub fn working(cni: Json) -> Bed {
    let mut bed = joined(&["cni"], json!({ "cni": cni, "ready_timeout": "20s" }));
    bed.apply().ok();
    bed.only.clear();
    let labels = json!({ "k8s-app": "kube-dns" });
    let ports = json!([{ "port": 53, "targetPort": 53 }]);
    for object in [
        json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": { "namespace": "default", "name": "kubernetes" },
            "spec": { "clusterIP": API, "ports": [{ "port": 443 }] },
        }),
        json!({
            "apiVersion": "v1", "kind": "Service",
            "metadata": { "namespace": "kube-system", "name": "kube-dns", "labels": labels },
            "spec": { "clusterIP": DNS, "selector": labels, "ports": ports },
        }),
        json!({
            "apiVersion": "v1", "kind": "Pod",
            "metadata": { "namespace": "kube-system", "name": "coredns-a", "labels": labels },
            "spec": { "nodeName": "cp-1" },
            "status": { "podIPs": [{ "ip": POD }], "conditions": [{ "type": "Ready", "status": "True" }] },
        }),
    ] {
        bed.world.cluster.insert(object);
    }
    bed
}

fn add_policy(bed: &mut Bed, namespace: &str) {
    let metadata = json!({ "namespace": namespace, "name": "deny" });
    bed.world.cluster.insert(
        json!({ "apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata }),
    );
}

#[track_caller]
pub fn assert_fails(bed: &mut Bed, action: &str, words: &str) {
    let outcome = bed.run(action);
    let message = &outcome.failure().message;
    assert!(message.contains(words) && outcome.changes.is_empty(), "{message}");
}

#[test]
fn each_node_reaches_a_range_a_pod_a_service_and_dns_and_nothing_changes() {
    let mut bed = working(Json::Null);
    let calls = bed.run("check").assert_unchanged().calls;
    for sent in [
        format!("connect 10.244.1.1 8472' 'long-query {POD} 53' 'connect {API} 443' 'query {DNS} 53"),
        format!("{POD} 'connect 10.244.2.1 8472' 'connect {API} 443' 'query {DNS} 53"),
    ] {
        assert!(
            calls.iter().any(|call| call.replace('\'', "").contains(&sent.replace('\'', ""))),
            "{sent}: {calls:#?}"
        );
    }
    bed.node("wk-1").set(&format!("reply from {POD}"), "");
    bed.only = vec!["cni", "verify"];
    bed.plan("apply").assert_unchanged();
    assert_fails(&mut bed, "apply", "wk-1 gets no answer from the pod coredns-a on cp-1 (10.244.1.5:53)");
}

#[test]
fn a_failure_names_its_likely_cause() {
    for (cni, address, said, cause) in [
        ("vxlan", "10.244.1.1", "", "UDP port 8472 is probably blocked"),
        ("vxlan", "10.244.1.1", "", "`cni.vxlan.port`"),
        ("bridge", POD, "connected", "set `cni.bridge.mtu`"),
        ("bridge", POD, "", "filters pods' addresses"),
        ("vxlan", POD, "connected", "lower `cni.vxlan.mtu`"),
        ("bridge", POD, "bash: connect: No route to host", "REJECT"),
        ("vxlan", API, "", "kube-proxy, or what replaces it"),
        ("vxlan", DNS, "connected", "CoreDNS isn't answering"),
        ("vxlan", DNS, "connected status=3", "CoreDNS doesn't know"),
    ] {
        let mut bed = working(cni.into());
        bed.node("wk-1").set(&format!("reply from {address}"), said);
        assert_fails(&mut bed, "check", cause);
    }
}

#[test]
fn a_lost_route_and_a_dns_with_no_ready_pod_fail() {
    let mut bed = working(Json::Null);
    bed.node("wk-1").set("routes", Json::Null);
    assert_fails(&mut bed, "check", "wk-1 has no route to 10.244.1.0/24");
    bed.world.cluster.get_mut("Pod", "kube-system", "coredns-a").unwrap()["status"] =
        json!({ "phase": "Pending" });
    assert_fails(&mut bed, "check", "pod kube-system/coredns-a is Pending");
}

#[test]
fn policies_need_an_enforcer() {
    let mut bed = working(Json::Null);
    add_policy(&mut bed, "shop");
    assert_fails(&mut bed, "check", "the VXLAN network ignores them: shop/deny");
    bed.world.cluster.insert(daemon_set("kube-network-policies", 1));
    bed.run("check").assert_unchanged();

    let mut bed = working("cilium".into());
    add_policy(&mut bed, "shop");
    bed.run("check").assert_unchanged();
    bed.world.cluster.insert(json!({
        "apiVersion": "v1", "kind": "ConfigMap",
        "metadata": { "namespace": "kube-system", "name": "cilium-config" },
        "data": { "enable-policy": "never" },
    }));
    assert_fails(&mut bed, "check", "enable-policy: never");
}

#[test]
fn dns_is_not_waited_for_while_the_clouds_controller_is_missing() {
    let mut bed = working(Json::Null);
    bed.world.cluster.remove("Pod", "kube-system", "coredns-a");
    let taint = json!({ "key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule" });
    bed.world.cluster.all_mut("Node").for_each(|node| node["spec"]["taints"] = json!([taint]));
    let started = bed.world.now;
    assert_fails(&mut bed, "check", "Add it to `addons`");
    assert!(bed.world.now - started < garboard_sdk::secs(2));

    bed.world.cluster.insert(daemon_set("aws-cloud-controller-manager", 0));
    assert_fails(&mut bed, "check", "controller manager removes; read its log");
    assert!(bed.world.now - started > garboard_sdk::secs(15));
}

#[test]
fn a_cluster_with_no_network_gets_no_packets() {
    let mut bed = working("none".into());
    bed.node("wk-1").set(&format!("reply from {API}"), "");
    add_policy(&mut bed, "shop");
    bed.run("check").assert_unchanged();
}

/// The length of what a server on loopback received, once its own reading of it has found it whole.
fn length_of(query: &[u8]) -> usize {
    let question = b"\x0akubernetes\x07default\x03svc\x07cluster\x05local\0\0\x01\0\x01";
    let rest = query[12..].strip_prefix(question).unwrap();
    match rest {
        [] => assert_eq!(query[11], 0),
        [0, 0, 41, _, _, 0, 0, 0, 0, high, low, options @ ..] => {
            assert_eq!(usize::from(u16::from_be_bytes([*high, *low])), options.len());
        }
        _ => panic!("{rest:?}"),
    }
    query.len()
}

/// The workflow's own command runs here, with the addresses of servers on loopback in place of the cluster's.
#[test]
fn the_real_script_sends_whole_queries_and_tells_the_replies_apart() {
    use std::{
        io::{Read, Write},
        net::{TcpListener, UdpSocket},
        thread,
    };

    let check = |status: u8, passes_full_size: bool| {
        let (udp, tcp) = (UdpSocket::bind("127.0.0.1:0").unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let api = TcpListener::bind("127.0.0.1:0").unwrap();
        let ports = [udp.local_addr(), tcp.local_addr(), api.local_addr()].map(|at| at.unwrap().port());
        let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let by_udp = thread::spawn(move || {
            let mut query = [0; 512];
            let (length, from) = udp.recv_from(&mut query).unwrap();
            udp.send_to(&[query[0], query[1], 0x85, 0x80 | status, 0, 0], from).unwrap();
            length_of(&query[..length])
        });
        let by_tcp = thread::spawn(move || {
            let (mut stream, mut length) = (tcp.accept().unwrap().0, [0; 2]);
            stream.read_exact(&mut length).unwrap();
            let mut query = vec![0; u16::from_be_bytes(length).into()];
            stream.read_exact(&mut query).unwrap();
            if passes_full_size {
                stream.write_all(&[0, 4, query[0], query[1], 0x85, 0x80]).unwrap();
            }
            length_of(&query)
        });

        let mut bed = working(Json::Null);
        bed.settings["ready_timeout"] = "1s".into();
        bed.chosen = Some(vec!["wk-1".into()]);
        let printed = std::cell::OnceCell::new();
        bed.on_label("send packets through the pods' network", move |call| {
            let here = |probe: &String| match probe.split(' ').collect::<Vec<_>>()[..] {
                ["query", ..] => format!("query 127.0.0.1 {}", ports[0]),
                ["long-query", ..] => format!("long-query 127.0.0.1 {}", ports[1]),
                [_, API, _] => format!("connect 127.0.0.1 {}", ports[2]),
                _ => format!("connect 127.0.0.1 {closed}"),
            };
            let run = || {
                let mut command = std::process::Command::new("sh");
                command.args(&call.argv[1..4]).arg("").args(call.argv[5..].iter().map(here)).envs(&call.env);
                String::from_utf8(command.output().unwrap().stdout).unwrap()
            };
            garboard_sdk::testing::Reply::out(format!("{}route 10.244.1.0/24\n", printed.get_or_init(run)))
        });
        let error = bed.run("check").error.map(|error| error.message).unwrap_or_default();
        assert!(by_udp.join().unwrap() < 100 && by_tcp.join().unwrap() > 9001);
        error
    };
    assert_eq!(check(0, true), "");
    assert!(check(2, true).contains("gets the DNS status 2"));
    assert!(check(0, false).contains("no full-size ones"));
}
