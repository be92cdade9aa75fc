//! A real Vault on loopback, not yet initialised. OpenBao was forked from it.

use std::fs;
use std::net::TcpListener;

use anyhow::Result;
use serde_json::json;

use crate::daemons::Daemons;

/// It stops when dropped, and when this process dies.
pub struct Vault {
    _daemons: Daemons,
    port: u16,
}

impl Vault {
    pub fn start() -> Result<Self> {
        // Another program may take the port before Vault does.
        Self::attempt().or_else(|_| Self::attempt())
    }

    fn attempt() -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut daemons = Daemons::new()?;
        let config = json!({
            "listener": { "tcp": { "address": format!("127.0.0.1:{port}"), "tls_disable": true } },
            "storage": { "inmem": {} },
            "disable_mlock": true,
            "disable_clustering": true,
        });
        fs::write(daemons.folder().join("config.json"), config.to_string())?;
        daemons.start("vault", ["server", "-config=config.json"])?;
        daemons.wait_until("vault", |daemons| daemons.log_tail("vault").contains("server started"))?;
        Ok(Self { _daemons: daemons, port })
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}
