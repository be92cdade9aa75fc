use std::sync::Arc;

use futures::future::join_all;
use garboard_bed::certificates::INNER_NAME;
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_effect::Code;
use garboard_net::{Cluster, Source};
use serde_json::json;

use crate::support::*;

async fn at(url: &str) -> Cluster {
    Cluster::connect(inline(kubeconfig(json!({ "server": url }), json!({ "token": "hunter2" }))))
        .await
        .unwrap()
}

#[tokio::test]
async fn an_object_is_applied_directly_and_through_a_tunnel() {
    for (name, cluster) in [("direct", direct().await), ("tunnelled", tunnelled().await.0)] {
        let path = format!("/api/v1/namespaces/default/configmaps/{name}");
        assert_eq!(read(&cluster, &path).await.unwrap().status, 404);
        let object = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": { "by": name } }).to_string();
        let (path, headers) =
            (path + "?fieldManager=test", [("content-type", "application/apply-patch+yaml")]);
        assert_eq!(
            cluster.request("PATCH", &path, &headers, object.into(), LIMIT).await.unwrap().status,
            201
        );
        assert_eq!(api_server().get(&["configmap", name]).unwrap()["data"]["by"], name);
    }
}

#[tokio::test]
async fn many_requests_share_a_few_connections_through_a_tunnel() {
    let (cluster, tunnel) = tunnelled().await;
    for answer in join_all((0..100).map(|_| read(&cluster, "/version"))).await {
        assert_eq!(answer.unwrap().status, 200);
    }
    // There is no exact count: the pool may start a connection, and then be handed one that came free.
    let dials = tunnel.dials();
    assert!(dials.len() <= 25, "{} connections", dials.len());
    assert_eq!(dials[0], format!("{INNER_NAME} {}", api_server().port()));
}

#[tokio::test]
async fn the_servers_refusal_is_an_answer() {
    let kubeconfig = api_server().kubeconfig_for("visitor", "visitors").unwrap();
    let cluster = Cluster::connect(inline(kubeconfig)).await.unwrap();
    assert_eq!(whoami(&cluster).await, "visitor");
    assert_eq!(read(&cluster, "/api/v1/secrets").await.unwrap().status, 403);
}

#[tokio::test]
async fn limits_and_bad_paths_are_refused_and_the_cluster_stays_usable() {
    let cluster = direct().await;
    assert_fails(cluster.request("GET", "/version", &[], Vec::new(), 10).await, Code::Limit, "10 bytes");
    assert_fails(read(&cluster, &"/a".repeat(40_000)).await, Code::Limit, "longer than");
    for path in ["", "version", "https://inner.test/", "/a b", "/a#b", "/a\r\nb"] {
        assert_fails(read(&cluster, path).await, Code::Invalid, "path");
    }
    assert_eq!(whoami(&cluster).await, "admin");
}

#[tokio::test]
async fn a_server_that_is_down_or_has_another_name_is_unreachable() {
    let (_held, port) = closed_port();
    let outcome = read(&at(&format!("http://127.0.0.1:{port}")).await, "/version").await;
    assert_fails(
        outcome,
        Code::Unreachable,
        &format!("at 127.0.0.1:{port}: can't connect: Connection refused"),
    );

    let server = Some(format!("https://other.test:{}", api_server().port()));
    let source =
        Source { server, dialer: Some(Arc::new(Tunnel::default())), ..inline(api_server().kubeconfig()) };
    let outcome = read(&Cluster::connect(source).await.unwrap(), "/version").await;
    assert_fails(outcome, Code::Unreachable, "not valid for name \"other.test\"");
}

#[tokio::test]
async fn nothing_is_retried_and_a_lost_connection_is_replaced() {
    let server = HttpServer::start(|request| match &*request.target {
        "/k8s/lost" => Reply::hang_up(),
        _ => Reply::status(429, "").header("retry-after", "0"),
    });
    let server = server.unwrap();
    let cluster = at(&server.url("/k8s/")).await;
    assert_eq!(read(&cluster, "/busy").await.unwrap().status, 429);
    assert_fails(
        cluster.request("DELETE", "/lost", &[], Vec::new(), LIMIT).await,
        Code::Unknown,
        "may have arrived",
    );
    assert_eq!(read(&cluster, "/busy").await.unwrap().status, 429);
    let targets: Vec<_> = server.requests().into_iter().map(|request| request.target).collect();
    assert_eq!(targets, ["/k8s/busy", "/k8s/lost", "/k8s/busy"]);
}
