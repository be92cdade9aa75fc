//! The API server is real. The kubelet behind it is a stand-in that speaks its WebSocket protocols.

use std::sync::{LazyLock, Mutex};

use garboard_bed::http_server::HttpServer;
use garboard_bed::kubelet::{self, Channels, Session};
use garboard_effect::{Code, Exchange, Result};
use garboard_net::http::send;

use crate::support::{api_server, assert_fails, direct, get, read, tunnelled};

fn run(channels: &mut Channels, argv: &[String]) {
    match argv[0].as_str() {
        "echo" => channels.send(1, argv[1..].join("|")),
        "cat" => {
            let input = channels.input();
            channels.send(1, input);
        }
        "fail" => {
            channels.send(2, "oh no");
            return channels.exit(7);
        }
        _ => return,
    }
    channels.exit(0);
}

fn forward(channels: &mut Channels, port: u16) {
    channels.send(0, port.to_le_bytes());
    channels.send(1, port.to_le_bytes());
    let request = channels.receive();
    match port {
        8080 => channels.send(0, [b"HTTP/1.0 200 OK\r\n\r\n", &request[1..]].concat()),
        _ => channels.send(1, format!("dial tcp4 127.0.0.1:{port}: connect: connection refused")),
    }
}

static KUBELET: LazyLock<HttpServer> = LazyLock::new(|| {
    let server = api_server();
    let kubelet = kubelet::start(server, "stand-in", |channels, session| match session {
        Session::Exec { argv, .. } => run(channels, &argv),
        Session::Forward(port) => forward(channels, port),
    })
    .unwrap();
    server
        .kubectl(&["run", "web", "--image=none", r#"--overrides={"spec":{"nodeName":"stand-in"}}"#])
        .unwrap();
    kubelet
});

async fn exec(pod: &str, argv: &[&str], stdin: Option<Vec<u8>>) -> Result<(i32, Vec<u8>, Vec<u8>)> {
    LazyLock::force(&KUBELET);
    let (cluster, output) = (tunnelled().await.0, Mutex::new([Vec::new(), Vec::new()]));
    let argv: Vec<_> = argv.iter().map(|word| word.to_string()).collect();
    let keep =
        |is_stderr, bytes: &[u8]| output.lock().unwrap()[usize::from(is_stderr)].extend_from_slice(bytes);
    let status = cluster.exec("default", pod, Some("web"), &argv, stdin, &keep).await?;
    let [stdout, stderr] = output.into_inner().unwrap();
    Ok((status, stdout, stderr))
}

#[tokio::test]
async fn a_command_gets_its_words_and_input_and_gives_its_output_and_status() {
    assert_eq!(exec("web", &["echo", "a b", "&c=é"], None).await, Ok((0, "a b|&c=é".into(), vec![])));
    assert_eq!(exec("web", &["fail"], None).await, Ok((7, vec![], "oh no".into())));
    let input: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    assert!(exec("web", &["cat"], Some(input.clone())).await == Ok((0, input, vec![])));
}

#[tokio::test]
async fn a_command_without_a_status_is_unknown_and_one_that_cant_start_says_why() {
    assert_fails(exec("web", &["vanish"], None).await, Code::Unknown, "before the command's status");
    assert_fails(exec("absent", &["echo"], None).await, Code::NotFound, "\"absent\" not found");
    assert_fails(exec("../web", &["echo"], None).await, Code::Invalid, "not a Kubernetes name");
    assert_fails(exec("web", &[], None).await, Code::Invalid, "empty");
    assert_fails(exec("web", &[&"%".repeat(30_000)], None).await, Code::Limit, "stdin");
}

#[tokio::test]
async fn http_reaches_a_pods_port() {
    LazyLock::force(&KUBELET);
    let cluster = tunnelled().await.0;
    let probe = |pod, url| send(Exchange { dialer: Some(cluster.pod_dialer("default", pod)), ..get(url) });
    assert!(probe("web", "http://app.test:8080/up").await.unwrap().body.starts_with(b"GET /up HTTP/1.1"));
    assert_fails(probe("web", "http://app.test:81/").await, Code::Unreachable, "connection refused");
    assert_fails(probe("absent", "http://app.test/").await, Code::Unreachable, "not found");
}

#[tokio::test]
async fn logs_are_a_plain_request() {
    LazyLock::force(&KUBELET);
    let answer = read(&direct().await, "/api/v1/namespaces/default/pods/web/log?tailLines=1").await.unwrap();
    assert_eq!(answer.body, b"a line\n");
}
