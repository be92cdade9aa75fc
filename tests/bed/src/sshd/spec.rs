//! How one node differs from a plain one.

use std::net::{IpAddr, Ipv4Addr};

use super::Server;
use super::account::Account;

/// A plain node logs in as the user who runs the tests, by the bed's key, to `/bin/sh`.
#[derive(Debug, Clone)]
pub struct Spec {
    pub(super) name: String,
    pub(super) server: Server,
    pub(super) ip: IpAddr,
    pub(super) config: Vec<String>,
    pub(super) env: Vec<(String, String)>,
    pub(super) shell: Option<String>,
    pub(super) rc: Vec<String>,
    pub(super) banner: Option<String>,
    pub(super) host_keys: Vec<String>,
    pub(super) account: Option<Account>,
}

impl Spec {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            server: Server::Stock,
            ip: Ipv4Addr::LOCALHOST.into(),
            config: Vec::new(),
            env: Vec::new(),
            shell: None,
            rc: Vec::new(),
            banner: None,
            host_keys: vec!["ed25519".into()],
            account: None,
        }
    }

    pub fn server(mut self, server: Server) -> Self {
        self.server = server;
        self
    }

    /// Another loopback address than 127.0.0.1, such as `::1`.
    pub fn listen(mut self, ip: IpAddr) -> Self {
        self.ip = ip;
        self
    }

    /// An sshd_config line, which wins over the bed's own. Give `Match` blocks last.
    pub fn config(mut self, line: &str) -> Self {
        self.config.push(line.into());
        self
    }

    /// A variable of every session.
    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// The sessions' whole PATH.
    pub fn path(self, path: &str) -> Self {
        self.env("PATH", path)
    }

    /// The program that gets each command after `-c`, as a login shell does. Needs no root.
    pub fn shell(mut self, program: &str) -> Self {
        self.shell = Some(program.into());
        self
    }

    /// POSIX shell that runs before each session's command, like an rc file that prints.
    pub fn rc(mut self, script: &str) -> Self {
        self.rc.push(script.into());
        self
    }

    /// Text that sshd sends before authentication.
    pub fn banner(mut self, text: &str) -> Self {
        self.banner = Some(text.into());
        self
    }

    /// The kinds of host key, as [`keygen`](super::keygen) names them.
    pub fn host_keys(mut self, kinds: &[&str]) -> Self {
        self.host_keys = kinds.iter().map(ToString::to_string).collect();
        self
    }

    /// Logs in to an account that exists only in this node's mount namespace. Beside root's own
    /// rule, `sudoers` is all that the real sudo reads there. Needs root: put `needs_root` in the
    /// test's name.
    pub fn account(mut self, user: &str, shell: &str, password: Option<&str>, sudoers: &[&str]) -> Self {
        self.account = Some(Account {
            user: user.into(),
            shell: shell.into(),
            password: password.map(Into::into),
            sudoers: sudoers.join("\n"),
        });
        self
    }
}
