//! The API server is real. The kubelet behind it is a stand-in that speaks its WebSocket protocols.

use std::sync::{LazyLock, Mutex};

use garboard_bed::http_server::{HttpServer, Reply, Request, Stream};
use garboard_effect::{Code, Result};
use garboard_net::http::{Exchange, send};
use serde_json::json;
use tungstenite::handshake::derive_accept_key;
use tungstenite::protocol::Role;
use tungstenite::{Message, WebSocket};

use crate::support::{api_server, assert_fails, direct, get, read, tunnelled};

/// Each message starts with the number of its channel.
struct Channels<'a>(WebSocket<&'a mut dyn Stream>);

impl Channels<'_> {
    fn send(&mut self, channel: u8, bytes: impl AsRef<[u8]>) {
        self.0.send(Message::binary([&[channel], bytes.as_ref()].concat())).unwrap();
    }

    fn receive(&mut self) -> Vec<u8> {
        self.0.read().unwrap().into_data().into()
    }

    fn exec(&mut self, argv: &[String]) {
        match argv[0].as_str() {
            "echo" => self.send(1, argv[1..].join("|")),
            "cat" => {
                let mut input = Vec::new();
                while let [0, bytes @ ..] = &self.receive()[..] {
                    input.extend_from_slice(bytes);
                }
                self.send(1, input);
            }
            "fail" => {
                self.send(2, "oh no");
                let details = json!({ "causes": [{ "reason": "ExitCode", "message": "7" }] });
                return self.send(3, json!({ "status": "Failure", "details": details }).to_string());
            }
            _ => return,
        }
        self.send(3, r#"{"status":"Success"}"#);
    }

    fn forward(&mut self, port: u16) {
        self.send(0, port.to_le_bytes());
        self.send(1, port.to_le_bytes());
        let request = self.receive();
        match port {
            8080 => self.send(0, [b"HTTP/1.0 200 OK\r\n\r\n", &request[1..]].concat()),
            _ => self.send(1, format!("dial tcp4 127.0.0.1:{port}: connect: connection refused")),
        }
    }
}

fn kubelet(request: &Request) -> Reply {
    let Some(key) = request.header("sec-websocket-key") else { return Reply::ok("a line\n") };
    let head = format!(
        "HTTP/1.1 101 Switching Protocols\r\nconnection: Upgrade\r\nupgrade: websocket\r\n\
         sec-websocket-protocol: v5.channel.k8s.io\r\nsec-websocket-accept: {}\r\n\r\n",
        derive_accept_key(key.as_bytes())
    );
    let (path, query) = request.target.split_once('?').unwrap();
    let is_exec = path.starts_with("/exec/");
    let pairs = url::form_urlencoded::parse(query.as_bytes()).into_owned();
    let values: Vec<_> =
        pairs.filter(|(name, _)| name == "command" || name == "port").map(|pair| pair.1).collect();
    Reply::raw(move |stream| {
        stream.write_all(head.as_bytes())?;
        let mut channels = Channels(WebSocket::from_raw_socket(stream, Role::Server, None));
        match is_exec {
            true => channels.exec(&values),
            false => channels.forward(values[0].parse().unwrap()),
        }
        channels.0.close(None).map_err(std::io::Error::other)
    })
}

static KUBELET: LazyLock<HttpServer> = LazyLock::new(|| {
    let server = api_server();
    let kubelet = HttpServer::start_tls(&server.authority().server().unwrap(), None, kubelet).unwrap();
    server.add_node("stand-in", kubelet.port()).unwrap();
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
