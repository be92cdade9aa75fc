use std::sync::{Arc, Barrier};

use futures::future::join_all;
use garboard_bed::certificates::{Authority, INNER_NAME};
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_effect::Code;
use garboard_net::{Cluster, Source};
use serde_json::json;

use crate::support::*;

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
async fn thousands_of_requests_share_one_connection_through_a_tunnel() {
    let (cluster, tunnel) = tunnelled().await;
    for burst in [2000, 50] {
        for answer in join_all((0..burst).map(|_| read(&cluster, "/version"))).await {
            assert_eq!(answer.unwrap().status, 200);
        }
    }
    assert_eq!(tunnel.dials(), [format!("{INNER_NAME} {}", api_server().port())]);
}

#[tokio::test]
async fn without_http2_thirty_two_requests_go_at_once_on_connections_that_are_kept() {
    let (identity, together) = (Authority::new().unwrap().server().unwrap(), Barrier::new(32));
    let server = HttpServer::start_tls(&identity, None, move |_| {
        together.wait();
        Reply::ok("")
    });
    let (server, tunnel) = (server.unwrap(), Arc::new(Tunnel::default()));
    let text = kubeconfig(json!({ "server": server.url(""), "insecure-skip-tls-verify": true }), json!({}));
    let cluster = Cluster::connect(Source { dialer: Some(tunnel.clone()), ..inline(text) }).await.unwrap();
    for _ in 0..3 {
        assert!(join_all((0..64).map(|_| read(&cluster, "/version"))).await.iter().all(Result::is_ok));
    }
    assert_eq!(tunnel.dials().len(), 32);
    assert_eq!(server.requests()[0].header("host"), Some(&*format!("127.0.0.1:{}", server.port())));
}

#[tokio::test]
async fn every_warning_is_among_the_headers() {
    let mut object = json!({ "metadata": { "name": "warned" } });
    (0..60).for_each(|number| object[format!("stray{number}")] = true.into());
    let answer =
        create(&direct().await, "/api/v1/namespaces/default/configmaps?dryRun=All", object).await.unwrap();
    assert_eq!(answer.headers.iter().filter(|(name, _)| name == "warning").count(), 60);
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
