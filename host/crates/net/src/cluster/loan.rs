//! Lending the connection to a program on this machine, such as helm.

use std::io::Write;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use garboard_effect::{Code, Dialer, OrCode, Result};
use serde_json::{Value as Json, json};
use tempfile::{NamedTempFile, TempPath};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::credential::Credential;
use super::session::{Session, Sessions};
use super::{Cluster, kubeconfig};
use crate::dial::Address;

const PLUGIN_VERSION: &str = "client.authentication.k8s.io/v1beta1";
const ATTEMPT: &str = "can't lend the cluster's connection";

/// A temporary kubeconfig. Dropping it removes the file, and ends the tunnel and its connections.
pub struct Loan {
    /// Dropped first, since one of them writes the token's file.
    _tasks: JoinSet<()>,
    file: TempPath,
    _token: Option<TempPath>,
}

impl Loan {
    pub fn path(&self) -> &Path {
        &self.file
    }
}

impl Cluster {
    /// If the server is behind a dialer, the kubeconfig names a loopback port that leads there. TLS runs
    /// from the program to the server, so another local user who finds the port still needs credentials.
    pub async fn lend(&self) -> Result<Loan> {
        let mut cluster = self.selection.cluster.clone();
        let mut tasks = JoinSet::new();
        if let Some(dialer) = &self.source.dialer {
            let listener =
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.or_code(Code::Failed, ATTEMPT)?;
            let near = listener.local_addr().or_code(Code::Failed, ATTEMPT)?;
            let server = &self.selection.server;
            let (scheme, path) = (server.scheme(), server.path().trim_end_matches('/'));
            cluster.server = Some(format!("{scheme}://{near}{path}"));
            cluster.tls_server_name = Some(self.selection.tls_name().to_owned());
            cluster.proxy_url = None;
            tasks.spawn(relay(listener, dialer.clone(), self.selection.address.clone()));
        }
        let (mut user, mut token) = (kubeconfig::fields(&self.selection.user), None);
        // A program that refreshed an ID token would save the next refresh token here, where it is lost.
        // So we refresh it, and the program reads it as from a plugin.
        if user.as_object_mut().and_then(|user| user.remove("auth-provider")).is_some() {
            let session = self.sessions.current(None).await?;
            let file = token.insert(private_file(&as_plugin_output(&session))?);
            user["exec"] = json!({
                "apiVersion": PLUGIN_VERSION,
                "command": "/bin/sh",
                "args": ["-c", r#"read -r line < "$0"; printf %s "$line""#, file.to_string_lossy()],
                "interactiveMode": "Never",
            });
            tasks.spawn(keep_fresh(self.sessions.clone(), session, file.to_path_buf()));
        }
        let file = private_file(&self.selection.kubeconfig(&cluster, &user))?;
        Ok(Loan { file, _token: token, _tasks: tasks })
    }
}

/// A temporary file is created with mode 0600.
fn private_file(content: &Json) -> Result<TempPath> {
    let mut file = NamedTempFile::with_prefix("garboard-kubeconfig-").or_code(Code::Failed, ATTEMPT)?;
    file.write_all(content.to_string().as_bytes()).or_code(Code::Failed, ATTEMPT)?;
    Ok(file.into_temp_path())
}

fn as_plugin_output(session: &Session) -> Json {
    let Credential { token, expires, .. } = &session.credential;
    let status = json!({ "token": token, "expirationTimestamp": expires });
    json!({ "apiVersion": PLUGIN_VERSION, "kind": "ExecCredential", "status": status })
}

async fn keep_fresh(sessions: Arc<Sessions>, mut lent: Arc<Session>, path: PathBuf) {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        // If this fails, the program is refused by the server, and reports that.
        if let Ok(session) = sessions.current(None).await
            && !Arc::ptr_eq(&session, &lent)
            && private_file(&as_plugin_output(&session)).is_ok_and(|file| file.persist(&path).is_ok())
        {
            lent = session;
        }
    }
}

async fn relay(listener: TcpListener, dialer: Arc<dyn Dialer>, address: Address) {
    let mut connections = JoinSet::new();
    loop {
        let mut near = match listener.accept().await {
            Ok((near, _)) => near,
            Err(error) => {
                // Such as having no file descriptors left, which passes.
                tracing::warn!(%error, "can't accept a connection to the API server");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        while connections.try_join_next().is_some() {}
        let (dialer, address) = (dialer.clone(), address.clone());
        connections.spawn(async move {
            // The program sees any failure as a closed connection, and reports it.
            let _ = near.set_nodelay(true);
            match dialer.dial(&address.host, address.port).await {
                Ok(mut far) => drop(tokio::io::copy_bidirectional(&mut near, &mut far).await),
                Err(error) => tracing::warn!(%error, %address, "can't reach the API server"),
            }
        });
    }
}
