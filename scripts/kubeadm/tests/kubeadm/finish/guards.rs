//! Which packets `check` sends where policies select pods of kube-system.

use garboard_sdk::{Json, json, testing::Bed};

use super::check::{API, DNS, POD, assert_fails, working};

const OTHER_POD: &str = "10.244.2.7";

const KUBERNETES: (&str, &str) = ("networking.k8s.io/v1", "NetworkPolicy");
const CILIUM: (&str, &str) = ("cilium.io/v2", "CiliumNetworkPolicy");
const CILIUM_WIDE: (&str, &str) = ("cilium.io/v2", "CiliumClusterwideNetworkPolicy");
const CALICO: (&str, &str) = ("crd.projectcalico.org/v1", "NetworkPolicy");
const CALICO_WIDE: (&str, &str) = ("crd.projectcalico.org/v1", "GlobalNetworkPolicy");

fn with_policy((version, kind): (&str, &str), spec: &Json) -> Bed {
    let mut bed = working("cilium".into());
    bed.world.cluster.cluster_kinds.extend([CILIUM_WIDE.1.into(), CALICO_WIDE.1.into()]);
    let metadata = json!({ "namespace": "kube-system", "name": "limit" });
    let key = if spec.is_array() { "specs" } else { "spec" };
    bed.world.cluster.insert(json!({ "apiVersion": version, "kind": kind, "metadata": metadata, key: spec }));
    bed
}

fn add_pod_on_worker(bed: &mut Bed) {
    bed.world.cluster.insert(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": { "namespace": "kube-system", "name": "metrics" },
        "spec": { "nodeName": "wk-1" },
        "status": { "podIPs": [{ "ip": OTHER_POD }], "conditions": [{ "type": "Ready", "status": "True" }] },
    }));
}

fn keep_worker_from_dns(bed: &mut Bed) {
    for address in [POD, DNS] {
        bed.node("wk-1").set(&format!("reply from {address}"), "");
    }
}

fn ingress(selector: Json) -> Json {
    json!({ "podSelector": selector, "policyTypes": ["Ingress"] })
}

#[test]
fn a_policy_that_leaves_dns_open_hides_no_blocked_tunnel() {
    let not_dns = json!([{ "key": "k8s-app", "operator": "NotIn", "values": ["kube-dns"] }]);
    let in_shop = json!({ "matchLabels": { "k8s:io.kubernetes.pod.namespace": "shop" } });
    let not_system = r#"has(projectcalico.org/name) && projectcalico.org/name not in {"a", "kube-system"}"#;
    for (kind, spec) in [
        (KUBERNETES, ingress(json!({ "matchLabels": { "app": "metrics" } }))),
        (KUBERNETES, ingress(json!({ "matchExpressions": not_dns }))),
        (KUBERNETES, json!({ "podSelector": {}, "policyTypes": ["Egress"] })),
        (CILIUM, json!({ "endpointSelector": {}, "egress": [{}] })),
        (CILIUM_WIDE, json!({ "endpointSelector": in_shop, "ingress": [{}] })),
        (CILIUM_WIDE, json!({ "nodeSelector": {}, "ingress": [{}] })),
        (CALICO, json!({ "selector": "all() && k8s-app == 'metrics'", "types": ["Ingress"] })),
        (CALICO, json!({ "selector": "!has(k8s-app)" })),
        (CALICO_WIDE, json!({ "namespaceSelector": not_system, "types": ["Ingress", "Egress"] })),
    ] {
        let mut bed = with_policy(kind, &spec);
        bed.run("check").assert_unchanged();
        keep_worker_from_dns(&mut bed);
        assert_fails(&mut bed, "check", "tunnel port is probably blocked");
    }
}

#[test]
fn a_policy_that_leaves_no_packet_to_send_fails_unless_the_gap_is_accepted() {
    let dns = json!({ "matchLabels": { "k8s:k8s-app": "kube-dns" } });
    for (kind, spec) in [
        (KUBERNETES, ingress(json!({}))),
        (CILIUM, json!([{ "endpointSelector": dns, "ingressDeny": [{}] }])),
        (CILIUM_WIDE, json!({ "endpointSelector": {}, "ingress": [{}] })),
        (CALICO, json!({ "selector": "k8s-app in {'kube-dns'}", "types": ["Ingress"] })),
        (CALICO_WIDE, json!({ "selector": "app == 'web' || has(k8s-app)" })),
    ] {
        let mut bed = with_policy(kind, &spec);
        keep_worker_from_dns(&mut bed);
        assert_fails(&mut bed, "check", "the network between nodes can't be checked");
        bed.only = vec!["verify"];
        assert_fails(&mut bed, "apply", "`--skip targets`");
        (bed.only, bed.skip) = (Vec::new(), vec!["targets"]);
        bed.run("check").assert_unchanged();
    }
}

#[test]
fn a_labelled_pod_of_any_namespace_stands_in_where_policies_guard_all_others() {
    let mut bed = with_policy(KUBERNETES, &ingress(json!({})));
    bed.world.cluster.insert(json!({
        "apiVersion": "v1", "kind": "Pod",
        "metadata": { "namespace": "shop", "name": "web", "labels": { "garboard/check-target": "" } },
        "spec": { "nodeName": "wk-1" },
        "status": { "podIPs": [{ "ip": OTHER_POD }], "conditions": [{ "type": "Ready", "status": "True" }] },
    }));
    bed.run("check").assert_unchanged();
    bed.node("cp-1").set(&format!("reply from {OTHER_POD}"), "");
    assert_fails(&mut bed, "check", "gets no answer from the pod web on wk-1");
}

#[test]
fn another_pod_stands_in_for_a_guarded_dns() {
    let mut bed = with_policy(KUBERNETES, &ingress(json!({ "matchLabels": { "k8s-app": "kube-dns" } })));
    add_pod_on_worker(&mut bed);
    bed.world.cluster.missing_kinds.extend([CILIUM.1, CILIUM_WIDE.1, CALICO_WIDE.1].map(String::from));
    bed.run("check").assert_unchanged();
    bed.node("cp-1").set(&format!("reply from {OTHER_POD}"), "");
    assert_fails(&mut bed, "check", "gets no answer from the pod metrics on wk-1");
}

#[test]
fn a_pod_whose_egress_is_limited_sends_nothing() {
    for (kind, spec) in [
        (KUBERNETES, json!({ "podSelector": {}, "policyTypes": ["Egress"] })),
        (CILIUM, json!({ "endpointSelector": {}, "egress": [{}] })),
        (CILIUM_WIDE, json!({ "endpointSelector": {}, "egressDeny": [{}] })),
        (CALICO, json!({ "types": ["Egress"] })),
        (CALICO_WIDE, json!({ "selector": "all()", "types": ["Egress"] })),
    ] {
        let mut bed = with_policy(kind, &spec);
        add_pod_on_worker(&mut bed);
        let calls = bed.run("check").assert_unchanged().calls;
        // The pod to send from is the argument before the first probe.
        let sent: Vec<_> =
            calls.iter().filter(|it| it.contains(API)).map(|it| it.replace('\'', "")).collect();
        let is_from = |pod, call: &str| {
            ["connect", "long-query"].iter().any(|how| call.contains(&format!("{pod} {how} ")))
        };
        assert_eq!(sent.len(), 2);
        assert!(!sent.iter().any(|call| is_from(POD, call) || is_from(OTHER_POD, call)), "{spec}");
    }
}
