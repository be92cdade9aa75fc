//! The arguments that make OpenSSH reach a target as we do.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use garboard_environment::Ssh;
use tempfile::TempDir;
use tokio::process::Command;

use crate::config::{SYSTEM_CONFIG, expand_home};
use crate::failure::{Failure, Kind};
use crate::known_hosts::KnownHosts;
use crate::shared::Attempt;
use crate::sign_in;
use crate::target::{DIRECT, Proxy, Target};

/// Gives the password only to the node's own prompt, never to a jump host's.
const ASKPASS: &str = r#"#!/bin/sh
case $1 in
"Enter passphrase for key"*) printf '%s\n' "${GARBOARD_SSH_PASSPHRASE?}" ;;
"$GARBOARD_SSH_ACCOUNT's password"* | "($GARBOARD_SSH_ACCOUNT) "*assword*) printf '%s\n' "${GARBOARD_SSH_PASSWORD?}" ;;
*) exit 1 ;;
esac
"#;

/// The files that `args` name last as long as any clone of this.
#[derive(Clone)]
pub struct Invocation {
    pub args: Vec<String>,
    pub alias: String,
    dir: Arc<TempDir>,
}

/// A path as an ssh_config value in which tokens are expanded.
pub fn quoted(path: &Path) -> String {
    quote(&path.to_string_lossy().replace('%', "%%"))
}

fn quote(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

/// To `ssh`, the time that a person takes to sign in to a proxy is time spent connecting.
fn connect_timeout(host: &Target) -> Duration {
    let may_ask = host.proxy != Proxy::None && !host.login.batch;
    if may_ask { host.timeout.max(sign_in::PATIENCE) } else { host.timeout }
}

impl Invocation {
    /// What jump hosts need too goes into an ssh_config that includes the operator's, since `-F` is
    /// the only option that `ssh` passes on to them. It also keeps spaces out of the arguments.
    pub fn new(
        ssh: &Ssh,
        target: &Target,
        route: Option<&str>,
        known_hosts: &KnownHosts,
    ) -> Result<Self, Failure> {
        let mut lines: Vec<_> = ssh.key.iter().map(|key| format!("IdentityFile {}", quoted(key))).collect();
        lines.extend(ssh.known_hosts.iter().map(|file| format!("UserKnownHostsFile {}", quoted(file))));
        for host in target.chain() {
            let policy = if known_hosts.may_be_new(&host.trust)? { "accept-new" } else { "yes" };
            lines.extend([
                format!("Host {}", host.alias),
                format!("StrictHostKeyChecking {policy}"),
                format!("ConnectTimeout {}", connect_timeout(host).as_secs().clamp(1, 86_400)),
                format!("ServerAliveInterval {}", host.keepalive.as_secs()),
            ]);
            // This also keeps `ssh` from leaving a master of our route where the operator's would be.
            lines.extend(host.control_path.is_none().then(|| "ControlPath none".into()));
            if host.is_jump {
                lines.extend(host.user_is_given.then(|| format!("User {}", quote(&host.user))));
                continue;
            }
            // `ProxyJump none` alone would leave room for a ProxyCommand.
            lines.extend((route == Some(DIRECT)).then(|| "ProxyCommand none".into()));
            lines.extend(ssh.options.iter().map(|(keyword, value)| format!("{keyword} {value}")));
        }
        let written = Self::write(lines, ssh, target, route);
        written.map_err(|cause| Kind::Route.because(format!("write options for ssh: {cause}")))
    }

    fn write(mut lines: Vec<String>, ssh: &Ssh, target: &Target, route: Option<&str>) -> io::Result<Self> {
        // A socket's whole path must fit in about 100 bytes.
        let base =
            Some(std::env::temp_dir()).filter(|dir| dir.as_os_str().len() <= 50).unwrap_or("/tmp".into());
        let dir = tempfile::Builder::new()
            .prefix("garboard-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(base)?;

        lines.push("Host *".into());
        let includes = match &ssh.config {
            Some(config) => vec![std::path::absolute(config)?],
            None => vec![expand_home("~/.ssh/config"), SYSTEM_CONFIG.into()],
        };
        for path in includes.iter().map(|path| path.to_string_lossy()) {
            let literal =
                path.replace('\\', "\\\\").replace('[', "\\[").replace('*', "\\*").replace('?', "\\?");
            lines.push(format!("Include {}", quote(&literal)));
        }
        if lines.iter().any(|line| line.contains(['\n', '\r'])) {
            return Err(io::Error::other("ssh can't take a path with a line break in it"));
        }
        let config = dir.path().join("config");
        fs::write(&config, lines.join("\n") + "\n")?;

        let mut args = vec!["-F".into(), config.to_string_lossy().into_owned()];
        // What came from ssh_config is left to it: `ssh` may read there what we can't.
        if target.user_is_given {
            args.push(format!("-oUser={}", target.user));
        }
        if target.port_is_given {
            args.push(format!("-oPort={}", target.port));
        }
        let chain = route.map(|route| if route == DIRECT { "none".into() } else { route.replace(' ', "") });
        args.extend(chain.map(|chain| format!("-oProxyJump={chain}")));
        Ok(Self { args, alias: target.alias.clone(), dir: dir.into() })
    }

    /// A path in the private folder that nothing has used.
    pub fn new_path(&self, name: &str) -> PathBuf {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        self.dir.path().join(format!("{name}{}", NEXT.fetch_add(1, Ordering::Relaxed)))
    }

    /// Lets `ssh` ask a program of ours for the password and passphrase, if the node has either.
    pub async fn answer_with_secrets(
        &self,
        attempt: &Attempt,
        command: &mut Command,
    ) -> Result<bool, Failure> {
        let Attempt { shared, target, .. } = attempt;
        let secrets = [
            ("GARBOARD_SSH_PASSWORD", &target.login.password),
            ("GARBOARD_SSH_PASSPHRASE", &target.login.passphrase),
        ];
        if secrets.iter().all(|(_, name)| name.is_none()) {
            return Ok(false);
        }
        if shared.passwords.is_wrong(target) {
            command.args(["-oPasswordAuthentication=no", "-oKbdInteractiveAuthentication=no"]);
        }
        for (variable, name) in secrets {
            if let Some(name) = name {
                command.env(variable, shared.secret(name).await?);
            }
        }
        let program = self.new_path("askpass");
        let file = OpenOptions::new().write(true).create_new(true).mode(0o700).open(&program);
        let written = file.and_then(|mut file| file.write_all(ASKPASS.as_bytes()));
        written.map_err(|cause| Kind::Route.because(format!("write {}: {cause}", program.display())))?;
        command.env("SSH_ASKPASS", program).env("SSH_ASKPASS_REQUIRE", "force");
        command.env("GARBOARD_SSH_ACCOUNT", format!("{}@{}", target.user, target.trust.principal));
        command.arg("-oNumberOfPasswordPrompts=1");
        Ok(true)
    }
}
