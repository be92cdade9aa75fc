//! A real OCI registry on loopback.

use std::fs;
use std::net::TcpListener;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;

use crate::certificates::Identity;
use crate::daemons::Daemons;

pub const USER: &str = "publisher";
pub const PASSWORD: &str = "open-sesame";
/// Of the password, by bcrypt.
const HASH: &str = "$2b$04$AaC6F/lS8Qihb8zbyJ6sB.f8Jeyltn7Nc9tC8do4ce0nUZ72WyVW2";
const PROGRAM: &str = "docker-registry";

/// It stops when dropped, and when this process dies.
pub struct Registry {
    daemons: Daemons,
    port: u16,
}

impl Registry {
    /// With `needs_login`, it answers only to [`USER`] and [`PASSWORD`].
    pub fn start(needs_login: bool) -> Result<Self> {
        Self::start_with(needs_login, None)
    }

    pub fn start_with(needs_login: bool, tls: Option<&Identity>) -> Result<Self> {
        // Another program may take the port before the registry does.
        Self::attempt(needs_login, tls).or_else(|_| Self::attempt(needs_login, tls))
    }

    fn attempt(needs_login: bool, tls: Option<&Identity>) -> Result<Self> {
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let mut daemons = Daemons::new()?;
        let folder = daemons.folder();
        let mut config = json!({
            "version": "0.1",
            "http": { "addr": format!("127.0.0.1:{port}") },
            "storage": { "filesystem": { "rootdirectory": folder.join("data") } },
        });
        if needs_login {
            fs::write(folder.join("htpasswd"), format!("{USER}:{HASH}\n"))?;
            config["auth"] = json!({ "htpasswd": { "realm": "bed", "path": folder.join("htpasswd") } });
        }
        if let Some(Identity { certificate, key }) = tls {
            fs::write(folder.join("server.crt"), certificate)?;
            fs::write(folder.join("server.key"), key)?;
            config["http"]["tls"] = json!({ "certificate": "server.crt", "key": "server.key" });
        }
        fs::write(folder.join("config.yml"), config.to_string())?;
        daemons.start(PROGRAM, ["serve", "config.yml"])?;
        daemons.wait_until(PROGRAM, |daemons| daemons.log_tail(PROGRAM).contains("listening on"))?;
        Ok(Self { daemons, port })
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// The file in which it keeps the blob or manifest with this digest, with or without `sha256:`.
    pub fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.daemons.folder().join(format!("data/docker/registry/v2/blobs/sha256/{hex:.2}/{hex}/data"))
    }
}
