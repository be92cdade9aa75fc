//! The `ssh` section, at the top level and on each node.

use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;

/// What is `None` or empty here comes from ssh_config. Paths are absolute.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Ssh {
    pub config: Option<PathBuf>,
    /// Candidates, in order.
    pub user: Vec<String>,
    pub port: Option<u16>,
    pub key: Vec<PathBuf>,
    /// Routes to try in order: each is `direct`, or hops as ProxyJump writes them.
    pub jump: Vec<String>,
    /// How long to keep trying a node that is still booting.
    pub wait: Option<Duration>,
    pub connect_timeout: Option<Duration>,
    pub known_hosts: Option<PathBuf>,
    pub host_keys: Option<HostKeys>,
    pub transport: Option<Transport>,
    /// A secret's name.
    pub password: Option<String>,
    /// A secret's name.
    pub passphrase: Option<String>,
    /// A secret's name.
    pub sudo_password: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostKeys {
    AcceptNew,
    Strict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Builtin,
    /// The `ssh` program of the operator's machine.
    System,
}
