use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_bed::api_server::ApiServer;
use garboard_bed::certificates::INNER_NAME;
use garboard_effect::{Answer, ByteStream, Code, Dialer, Error, Exchange, OrCode, Result};
use garboard_net::{Cluster, Kubeconfig, Source};
use serde_json::{Value, json};
use tokio::net::{TcpSocket, TcpStream};

pub const LIMIT: usize = 1 << 20;

/// Stands for a node: it finds every host on loopback, and records what it was asked for.
#[derive(Default)]
pub struct Tunnel(Mutex<Vec<String>>);

impl Tunnel {
    pub fn dials(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

#[async_trait]
impl Dialer for Tunnel {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn ByteStream>> {
        self.0.lock().unwrap().push(format!("{host} {port}"));
        Ok(Box::new(TcpStream::connect(("127.0.0.1", port)).await.or_code(Code::Unreachable, "the node")?))
    }
}

/// A port that refuses connections, and that nobody else can take while the socket lives.
pub fn closed_port() -> (TcpSocket, u16) {
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = socket.local_addr().unwrap().port();
    (socket, port)
}

pub fn get(url: &str) -> Exchange {
    Exchange {
        method: "GET".into(),
        url: url.parse().unwrap(),
        headers: Vec::new(),
        body: Vec::new(),
        dialer: None,
        timeout: Duration::from_secs(120),
        trust: None,
        insecure: false,
        client_certificate: None,
        body_limit: Some(LIMIT),
    }
}

pub fn inline(text: impl ToString) -> Source {
    let kubeconfig = Kubeconfig::Inline(text.to_string().into_bytes());
    Source {
        kubeconfig,
        context: None,
        server: None,
        dialer: None,
        on_secret: Arc::new(|_| {}),
        stop: Default::default(),
    }
}

/// Writes the kubeconfig into `folder`, as the operator's own.
pub fn trusted(folder: &tempfile::TempDir, text: impl ToString) -> Source {
    let path = folder.path().join("kubeconfig");
    std::fs::write(&path, text.to_string()).unwrap();
    Source { kubeconfig: Kubeconfig::Trusted(path), ..inline("") }
}

pub fn kubeconfig(cluster: Value, user: Value) -> Value {
    json!({
        "current-context": "only",
        "contexts": [{ "name": "only", "context": { "cluster": "c", "user": "u" } }],
        "clusters": [{ "name": "c", "cluster": cluster }],
        "users": [{ "name": "u", "user": user }],
    })
}

/// Also gives a way to ask whether a secret has been handed over to be hidden.
pub fn watched(source: Source) -> (Source, impl Fn(&str) -> bool) {
    let secrets = Arc::new(Mutex::new(Vec::new()));
    let seen = secrets.clone();
    let on_secret = Arc::new(move |secret: &[u8]| seen.lock().unwrap().push(secret.to_vec()));
    (Source { on_secret, ..source }, move |secret: &str| {
        secrets.lock().unwrap().contains(&secret.trim().into())
    })
}

pub fn plugin(script: &str) -> Value {
    let version = "client.authentication.k8s.io/v1";
    json!({ "exec": { "apiVersion": version, "command": "sh", "args": ["-c", script], "interactiveMode": "Never" } })
}

/// A kubeconfig for this user of that server.
pub fn kubeconfig_at(server: &ApiServer, user: Value) -> Value {
    let authority = BASE64_STANDARD.encode(server.authority().pem());
    kubeconfig(json!({ "server": server.url(), "certificate-authority-data": authority }), user)
}

/// The one API server of this binary. With that gate off it hands WebSockets to the kubelet as they are,
/// and not as SPDY, which the stand-in for a kubelet doesn't speak.
pub fn api_server() -> &'static ApiServer {
    static SERVER: std::sync::LazyLock<ApiServer> =
        std::sync::LazyLock::new(|| ApiServer::start_with(garboard_bed::kubelet::SERVER_FLAGS).unwrap());
    &SERVER
}

pub async fn direct() -> Cluster {
    Cluster::connect(inline(api_server().kubeconfig())).await.unwrap()
}

/// By a name that only the tunnel can find.
pub async fn tunnelled() -> (Cluster, Arc<Tunnel>) {
    let tunnel = Arc::new(Tunnel::default());
    let server = Some(format!("https://{INNER_NAME}:{}", api_server().port()));
    let source = Source { server, dialer: Some(tunnel.clone()), ..inline(api_server().kubeconfig()) };
    (Cluster::connect(source).await.unwrap(), tunnel)
}

pub async fn read(cluster: &Cluster, path: &str) -> Result<Answer> {
    cluster.request("GET", path, &[], Vec::new(), LIMIT).await
}

pub async fn create(cluster: &Cluster, path: &str, object: Value) -> Result<Answer> {
    cluster
        .request("POST", path, &[("content-type", "application/json")], object.to_string().into(), LIMIT)
        .await
}

pub async fn at(url: &str) -> Cluster {
    Cluster::connect(inline(kubeconfig(json!({ "server": url }), json!({ "token": "hunter2" }))))
        .await
        .unwrap()
}

/// The user that the server takes us for.
pub async fn whoami(cluster: &Cluster) -> String {
    let review = json!({ "apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview" });
    let path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
    let answer = create(cluster, path, review).await.unwrap();
    assert_eq!(answer.status, 201, "{}", String::from_utf8_lossy(&answer.body));
    let review: Value = serde_json::from_slice(&answer.body).unwrap();
    review["status"]["userInfo"]["username"].as_str().unwrap().into()
}

/// Every secret in these tests holds `hunter2`, and no message may.
#[track_caller]
pub fn assert_fails<T>(outcome: Result<T>, code: Code, words: &str) -> Error {
    let Err(error) = outcome else { panic!("it succeeded, and should have failed with {words:?}") };
    assert_eq!(error.code, code, "{error}");
    assert!(error.message.contains(words), "{words:?} is not in {:?}", error.message);
    assert!(!error.message.contains("hunter2"), "{error}");
    error
}
