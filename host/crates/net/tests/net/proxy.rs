use std::process::Command;

use garboard_bed::certificates::INNER_NAME;
use garboard_bed::http_server::{HttpServer, Reply};
use garboard_effect::{Code, Exchange};
use garboard_net::Cluster;
use garboard_net::http::send;
use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{api_server, assert_fails, get, kubeconfig, trusted, whoami};

/// The variables can be set safely only for another process, so the test runs itself as one.
#[tokio::test]
async fn the_proxy_variables_are_honoured_except_for_loopback() {
    if std::env::var_os("GARBOARD_TEST_BEHIND_PROXY").is_some() {
        assert_eq!(send(get("http://inner.test/a?b")).await.unwrap().status, 403);
        let secure = Exchange { insecure: true, ..get("https://inner.test/") };
        assert_fails(send(secure).await, Code::Unreachable, "by the proxy http://127.0.0.1");
        let near = HttpServer::start(|_| Reply::ok("")).unwrap();
        assert_eq!(send(get(&near.url("/"))).await.unwrap().status, 200);
        return;
    }
    let proxy = HttpServer::start(|_| Reply::status(403, "")).unwrap();
    let url = proxy.url("").replace("//", "//me:hunter2@");
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "proxy::the_proxy_variables_are_honoured_except_for_loopback"]).env_clear();
    child.envs([("GARBOARD_TEST_BEHIND_PROXY", "1"), ("http_proxy", &url), ("HTTPS_PROXY", &url)]);
    let output = child.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));

    let requests = proxy.requests();
    let lines: Vec<_> =
        requests.iter().map(|request| format!("{} {}", request.method, request.target)).collect();
    assert_eq!(lines, ["GET http://inner.test/a?b", "CONNECT inner.test:443"]);
    assert!(
        requests
            .iter()
            .all(|request| request.header("proxy-authorization") == Some("Basic bWU6aHVudGVyMg=="))
    );
}

#[tokio::test]
async fn the_operators_kubeconfig_may_name_a_proxy() {
    let (server, listener) = (api_server(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let proxy = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        let mut near = BufReader::new(listener.accept().await.unwrap().0);
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            assert_ne!(near.read_line(&mut head).await.unwrap(), 0);
        }
        assert!(head.starts_with(&format!("CONNECT {INNER_NAME}:6443 ")), "{head}");
        let mut far = TcpStream::connect(("127.0.0.1", server.port())).await.unwrap();
        near.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
        tokio::io::copy_bidirectional(&mut near, &mut far).await
    });
    let cluster = json!({
        "server": format!("https://{INNER_NAME}:6443"), "proxy-url": proxy, "insecure-skip-tls-verify": true,
    });
    let folder = tempfile::tempdir().unwrap();
    let source = trusted(&folder, kubeconfig(cluster, json!({ "token": server.token() })));
    assert_eq!(whoami(&Cluster::connect(source).await.unwrap()).await, "token-admin");
}
