//! A real etcd and kube-apiserver on loopback.
//!
//! There are no controllers and no kubelet: objects are stored, validated and defaulted, but a pod never
//! runs, and a deleted namespace never finishes terminating.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use serde_json::{Value, json};

use crate::certificates::{Authority, crypto};
use crate::daemons::Daemons;
use crate::tools;

/// It stops when dropped, and when this process dies.
pub struct ApiServer {
    daemons: Daemons,
    authority: Authority,
    port: u16,
    token: String,
    kubeconfig: String,
}

impl ApiServer {
    /// One server for a whole test binary. Tests keep apart by using their own namespaces.
    pub fn shared() -> &'static Self {
        static SHARED: LazyLock<Result<ApiServer>> = LazyLock::new(ApiServer::start);
        SHARED.as_ref().unwrap_or_else(|error| panic!("the API server didn't start: {error:#}"))
    }

    /// Returns once the server is ready and the namespace `default` exists.
    pub fn start() -> Result<Self> {
        Self::start_with(&[])
    }

    /// With more flags for kube-apiserver.
    pub fn start_with(flags: &[&str]) -> Result<Self> {
        // Another process may take a free port before the server binds it.
        for _ in 0..4 {
            match Self::attempt(flags) {
                Err(error) if error.to_string().contains("address already in use") => {}
                outcome => return outcome,
            }
        }
        Self::attempt(flags)
    }

    fn attempt(flags: &[&str]) -> Result<Self> {
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.1:0"));
        let [port, etcd, peer] = listeners.map(|listener| anyhow::Ok(listener?.local_addr()?.port()));
        let (port, etcd, peer) = (port?, etcd?, peer?);
        let token = hex::encode(rcgen::KeyPair::generate()?.public_key_raw());
        let (daemons, authority) = (Daemons::new()?, Authority::new()?);
        let mut server = Self { daemons, authority, port, token, kubeconfig: String::new() };
        server.kubeconfig = server.kubeconfig_for("admin", "system:masters")?;
        server.write_files()?;

        let (etcd_url, peer_url) = (format!("http://127.0.0.1:{etcd}"), format!("http://127.0.0.1:{peer}"));
        let etcd_flags = format!(
            "--name=bed --data-dir=etcd --unsafe-no-fsync --heartbeat-interval=10 --election-timeout=100
             --listen-client-urls={etcd_url} --advertise-client-urls={etcd_url} --listen-peer-urls={peer_url}
             --initial-advertise-peer-urls={peer_url} --initial-cluster=bed={peer_url}"
        );
        server.daemons.start("etcd", etcd_flags.split_whitespace())?;
        server.daemons.wait_until("etcd", |_| TcpStream::connect(("127.0.0.1", etcd)).is_ok())?;

        // Without controllers, nothing would make the service accounts or lift the taints that these plugins bring.
        let wants_accounts = flags.contains(&"--enable-admission-plugins=ServiceAccount");
        let disabled =
            if wants_accounts { "TaintNodesByCondition" } else { "ServiceAccount,TaintNodesByCondition" };
        let server_flags = format!(
            "--etcd-servers={etcd_url} --bind-address=127.0.0.1 --secure-port={port}
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-cluster-ip-range=10.96.0.0/16
             --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
             --token-auth-file=tokens.csv --authorization-mode=RBAC --allow-privileged
             --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=server.crt
             --service-account-signing-key-file=server.key
             --disable-admission-plugins={disabled}
             --enable-priority-and-fairness=false --profiling=false"
        );
        server
            .daemons
            .start("kube-apiserver", server_flags.split_whitespace().chain(flags.iter().copied()))?;
        for path in ["/readyz", "/api/v1/namespaces/default"] {
            let is_ready =
                |_: &Daemons| answers_ok(&server.authority, port, &server.token, path).unwrap_or(false);
            server.daemons.wait_until("kube-apiserver", is_ready)?;
        }
        Ok(server)
    }

    fn write_files(&self) -> Result<()> {
        let identity = self.authority.server()?;
        let files = [
            ("ca.crt", self.authority.pem()),
            ("server.crt", identity.certificate),
            ("server.key", identity.key),
            ("tokens.csv", format!("{},token-admin,token-admin,system:masters\n", self.token)),
            ("kubeconfig", self.kubeconfig.clone()),
        ];
        files.into_iter().try_for_each(|(name, text)| Ok(fs::write(self.daemons.folder().join(name), text)?))
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("https://127.0.0.1:{}", self.port)
    }

    /// It signed the server's certificate, and the server trusts the clients that it signs.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// An administrator's bearer token.
    pub fn token(&self) -> &str {
        &self.token
    }

    /// An administrator's kubeconfig, with its credentials inline.
    pub fn kubeconfig(&self) -> &str {
        &self.kubeconfig
    }

    pub fn kubeconfig_path(&self) -> PathBuf {
        self.daemons.folder().join("kubeconfig")
    }

    /// The kubeconfig of a user who may do only what RBAC grants.
    pub fn kubeconfig_for(&self, user: &str, group: &str) -> Result<String> {
        let identity = self.authority.client(user, group)?;
        let [authority, certificate, key] =
            [self.authority.pem(), identity.certificate, identity.key].map(|pem| BASE64_STANDARD.encode(pem));
        Ok(format!(
            "apiVersion: v1
kind: Config
current-context: bed
contexts:
- name: bed
  context:
    cluster: bed
    user: bed
clusters:
- name: bed
  cluster:
    server: {}
    certificate-authority-data: {authority}
users:
- name: bed
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
",
            self.url()
        ))
    }

    /// Runs the real kubectl as the administrator, and returns its output.
    pub fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.kubectl_with_input(args, "")
    }

    /// For `-f -`.
    pub fn kubectl_with_input(&self, args: &[&str], input: &str) -> Result<String> {
        let mut stdin = tempfile::NamedTempFile::new()?;
        stdin.write_all(input.as_bytes())?;
        let mut kubectl = Command::new(tools::find("kubectl")?);
        kubectl.env_clear().env("HOME", self.daemons.folder()).env("KUBECONFIG", self.kubeconfig_path());
        let output = kubectl.args(args).stdin(Stdio::from(stdin.reopen()?)).output()?;
        ensure!(output.status.success(), "kubectl {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    /// `kubectl get ARGS -o json`.
    pub fn get(&self, args: &[&str]) -> Result<Value> {
        let text = self.kubectl(&[&["get", "-o", "json"], args].concat())?;
        serde_json::from_str(&text).context("kubectl's output is not JSON")
    }

    /// Registers a node whose kubelet is a stand-in that listens on this loopback port, with TLS.
    pub fn add_node(&self, name: &str, kubelet_port: u16) -> Result<()> {
        let status = json!({
            "addresses": [{ "type": "InternalIP", "address": "127.0.0.1" }],
            "daemonEndpoints": { "kubeletEndpoint": { "Port": kubelet_port } },
        });
        let node =
            json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": name }, "status": status });
        self.kubectl_with_input(&["create", "--validate=false", "-f", "-"], &node.to_string()).map(drop)
    }
}

fn answers_ok(authority: &Authority, port: u16, token: &str, path: &str) -> Result<bool> {
    let config = ClientConfig::builder_with_provider(crypto()).with_safe_default_protocol_versions()?;
    let config = config.with_root_certificates(authority.roots()?).with_no_client_auth();
    let socket = TcpStream::connect(("127.0.0.1", port))?;
    socket.set_read_timeout(Some(Duration::from_secs(10)))?;
    let mut stream =
        StreamOwned::new(ClientConnection::new(Arc::new(config), "localhost".try_into()?)?, socket);
    stream.write_all(format!("GET {path} HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n").as_bytes())?;
    let mut status = [0; 12];
    stream.read_exact(&mut status)?;
    Ok(status.ends_with(b" 200"))
}
