use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use futures::future::join_all;
use garboard_bed::api_server::ApiServer;
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_bed::relay::Relay;
use garboard_effect::Code;
use garboard_net::{Cluster, Source};
use serde_json::json;

use crate::support::*;

const MAPS: &str = "/api/v1/namespaces/default/configmaps";

/// Each write makes an object of its own, so one that was sent twice shows.
async fn each_is_created_once(server: &ApiServer, cluster: &Cluster, count: usize) {
    let object = json!({ "metadata": { "generateName": "once-", "labels": { "once": "" } } });
    for answer in join_all((0..count).map(|_| create(cluster, MAPS, object.clone()))).await {
        assert_eq!(answer.unwrap().status, 201);
    }
    assert_eq!(server.get(&["configmaps", "-l", "once"]).unwrap()["items"].as_array().unwrap().len(), count);
}

#[tokio::test]
async fn a_burst_gets_through_a_server_that_takes_one_request_at_a_time() {
    let server = ApiServer::start_with(&["--enable-priority-and-fairness=true"]).unwrap();
    let narrow = "
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: { name: narrow }
spec:
  type: Limited
  limited: { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: Reject } }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: { name: narrow }
spec:
  priorityLevelConfiguration: { name: narrow }
  matchingPrecedence: 500
  rules:
    - subjects: [{ kind: User, user: { name: crowded } }]
      resourceRules: [{ verbs: ['*'], apiGroups: ['*'], resources: ['*'], namespaces: ['*'] }]
";
    server.kubectl_with_input(&["create", "-f", "-"], narrow).unwrap();
    server
        .kubectl(&[
            "create",
            "clusterrolebinding",
            "crowded",
            "--clusterrole=cluster-admin",
            "--user=crowded",
        ])
        .unwrap();
    server.kubectl(&["wait", "flowschema/narrow", "--for=condition=Dangling=false"]).unwrap();

    let cluster = Cluster::connect(inline(server.kubeconfig_for("crowded", "us").unwrap())).await.unwrap();
    each_is_created_once(&server, &cluster, 300).await;
    let metrics = server.kubectl(&["get", "--raw", "/metrics"]).unwrap();
    assert!(metrics.contains(r#"apiserver_flowcontrol_rejected_requests_total{flow_schema="narrow""#));
}

#[tokio::test]
async fn a_server_that_sends_its_clients_away_loses_and_repeats_nothing() {
    let (server, tunnel) =
        (ApiServer::start_with(&["--goaway-chance=0.02"]).unwrap(), Arc::new(Tunnel::default()));
    let source = Source { dialer: Some(tunnel.clone()), ..inline(server.kubeconfig()) };
    each_is_created_once(&server, &Cluster::connect(source).await.unwrap(), 1000).await;
    assert!(tunnel.dials().len() > 1);
}

#[tokio::test]
async fn when_the_link_breaks_a_read_is_repeated_and_a_write_is_unknown() {
    let relay = Relay::start(([127, 0, 0, 1], api_server().port()).into(), Duration::ZERO).unwrap();
    let server = Some(format!("https://{}", relay.socket_addr()));
    let cluster = Cluster::connect(Source { server, ..inline(api_server().kubeconfig()) }).await.unwrap();
    // First in the handshake, and then in the answer.
    for connections in [2, 3] {
        relay.cut_at_reply(1);
        assert_eq!(read(&cluster, "/version").await.unwrap().status, 200);
        assert_eq!(relay.accepted(), connections);
    }
    relay.cut_at_reply(1);
    let outcome = create(&cluster, MAPS, json!({ "metadata": { "name": "cut-off" } })).await;
    assert_fails(outcome, Code::Unknown, "may have arrived");
    assert_eq!(relay.accepted(), 3);
    assert_eq!(whoami(&cluster).await, "admin");
}

#[tokio::test]
async fn a_connection_that_falls_silent_is_given_up_by_its_ping() {
    let relay = Relay::start(([127, 0, 0, 1], api_server().port()).into(), Duration::ZERO).unwrap();
    let server = Some(format!("https://{}", relay.socket_addr()));
    let cluster = Cluster::connect(Source { server, ..inline(api_server().kubeconfig()) }).await.unwrap();
    whoami(&cluster).await;
    relay.set_silent(true);
    tokio::time::pause();
    assert_fails(create(&cluster, MAPS, json!({})).await, Code::Unknown, "no answer, and");
    tokio::time::resume();
    relay.set_silent(false);
    assert_eq!(whoami(&cluster).await, "admin");
}

#[tokio::test]
async fn a_disruption_budgets_refusal_comes_back_though_it_names_a_wait() {
    let objects = "
{ apiVersion: v1, kind: Pod, metadata: { name: guarded, labels: { app: guarded } }, spec: { containers: [{ name: a, image: a }] } }
---
{ apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: { name: guarded }, spec: { minAvailable: 1, selector: { matchLabels: { app: guarded } } } }
";
    let server = api_server();
    server.kubectl_with_input(&["create", "-f", "-"], &format!("# YAML{objects}")).unwrap();
    server
        .kubectl(&["patch", "pod/guarded", "--subresource=status", "-p", r#"{"status":{"phase":"Running"}}"#])
        .unwrap();
    // A stopped run would say so, if it came to a wait.
    let source = inline(server.kubeconfig());
    source.stop.cancel();
    let eviction =
        json!({ "apiVersion": "policy/v1", "kind": "Eviction", "metadata": { "name": "guarded" } });
    let path = "/api/v1/namespaces/default/pods/guarded/eviction";
    let answer = create(&Cluster::connect(source).await.unwrap(), path, eviction).await.unwrap();
    assert_eq!(answer.status, 429);
    assert!(answer.headers.iter().any(|(name, _)| name == "retry-after"));
}

#[tokio::test]
async fn only_a_request_to_retry_is_followed_and_ten_times_at_most() {
    let server = HttpServer::start(|request| {
        let (status, wait) = request.target["/k8s/".len()..].split_once('/').unwrap();
        let reply = Reply::status(status.parse().unwrap(), "");
        if wait.is_empty() { reply } else { reply.header("retry-after", wait) }
    });
    let server = server.unwrap();
    let cluster = at(&server.url("/k8s/")).await;
    for (status, wait, sent) in
        [(429, "0", 11), (503, "0", 11), (429, "", 1), (500, "", 1), (409, "0", 1), (429, "soon", 1)]
    {
        let before = server.requests().len();
        assert_eq!(create(&cluster, &format!("/{status}/{wait}"), json!({})).await.unwrap().status, status);
        assert_eq!(server.requests().len() - before, sent, "{status} {wait}");
    }
}

#[tokio::test]
async fn a_write_that_may_have_been_stored_is_not_reported_as_refused() {
    let count = AtomicUsize::new(0);
    let server = HttpServer::start(move |_| match count.fetch_add(1, SeqCst) {
        0 => Reply::status(504, "").header("retry-after", "0"),
        1 => Reply::status(409, ""),
        _ => Reply::hang_up(),
    });
    let server = server.unwrap();
    let cluster = at(&server.url("")).await;
    assert_eq!(create(&cluster, MAPS, json!({})).await.unwrap().status, 504);
    assert_fails(create(&cluster, MAPS, json!({})).await, Code::Unknown, "may have arrived");
    assert_eq!(server.requests().len(), 3);
}

#[tokio::test]
async fn a_proxys_503_leaves_a_write_in_doubt_and_plain_http_gets_no_token() {
    let count = AtomicUsize::new(0);
    let server = HttpServer::start(move |_| match count.fetch_add(1, SeqCst) {
        0 => Reply::status(503, "upstream reset").header("retry-after", "0"),
        _ => Reply::status(409, ""),
    });
    let server = server.unwrap();
    assert_eq!(create(&at(&server.url("")).await, MAPS, json!({})).await.unwrap().status, 503);
    assert!(server.requests().iter().all(|request| request.header("authorization").is_none()));
}
