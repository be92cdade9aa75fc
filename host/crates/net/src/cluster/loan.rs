//! Lending the connection to a program on this machine, such as helm.

use std::io::Write;
use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::Arc;

use garboard_effect::{Code, Dialer, OrCode, Result};
use tempfile::{NamedTempFile, TempPath};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use super::Cluster;
use crate::dial::Address;

/// A temporary kubeconfig. Dropping it removes the file, and ends the tunnel and its connections.
pub struct Loan {
    file: TempPath,
    _relay: JoinSet<()>,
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
        const ATTEMPT: &str = "can't lend the cluster's connection";
        let mut cluster = self.selection.cluster.clone();
        let mut relays = JoinSet::new();
        if let Some(dialer) = &self.tunnel {
            let listener =
                TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.or_code(Code::Failed, ATTEMPT)?;
            let near = listener.local_addr().or_code(Code::Failed, ATTEMPT)?;
            let server = &self.selection.server;
            let (scheme, path) = (server.scheme(), server.path().trim_end_matches('/'));
            cluster.server = Some(format!("{scheme}://{near}{path}"));
            cluster.tls_server_name = Some(self.selection.tls_name().to_owned());
            cluster.proxy_url = None;
            relays.spawn(relay(listener, dialer.clone(), self.address().clone()));
        }
        // A temporary file is created with mode 0600.
        let mut file = NamedTempFile::with_prefix("garboard-kubeconfig-").or_code(Code::Failed, ATTEMPT)?;
        let text = self.selection.kubeconfig(&cluster).to_string();
        file.write_all(text.as_bytes()).or_code(Code::Failed, ATTEMPT)?;
        Ok(Loan { file: file.into_temp_path(), _relay: relays })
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
                tokio::time::sleep(std::time::Duration::from_millis(100)).await;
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
