//! Real sshd processes on loopback: one for each node, with its own port, home and host keys.
//!
//! ```no_run
//! use garboard_bed::sshd::{SshNodes, Spec};
//!
//! let bed = SshNodes::start([Spec::new("cp-1"), Spec::new("wk-1").config("MaxSessions 1")])?;
//! // A node's name is its address in `bed.ssh_config()`.
//! let output = bed.ssh("cp-1").arg("pwd").output()?;
//! bed.node("wk-1").cut()?;
//! # anyhow::Ok(())
//! ```

mod account;
mod node;
mod processes;
mod server;
mod spec;
#[cfg(test)]
mod tests;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

pub use node::Sshd;
use processes::Watchdog;
pub use server::{Server, openssh_10};
pub use spec::Spec;

/// A set of nodes, and the client files that reach them. Everything stops and is removed when this
/// is dropped, or when this process dies.
pub struct SshNodes {
    nodes: Vec<Sshd>,
    _janitor: Watchdog,
    dir: TempDir,
}

impl SshNodes {
    /// Plain nodes with these names.
    pub fn with_nodes(names: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        Self::start(names.into_iter().map(|name| Spec::new(name.as_ref())))
    }

    /// Returns once every node listens.
    pub fn start(specs: impl IntoIterator<Item = Spec>) -> Result<Self> {
        let dir = tempfile::Builder::new().prefix("garboard-bed-").tempdir()?;
        // A node's own account must be able to reach its home.
        fs::set_permissions(dir.path(), Permissions::from_mode(0o755))?;
        let janitor = Watchdog::spawn(
            Command::new("/bin/sh").args(["-c", r#"read -r _; rm -rf -- "$1""#, "janitor"]).arg(dir.path()),
        )?;
        let mut bed = Self { nodes: Vec::new(), _janitor: janitor, dir };

        keygen(&bed.client_key(), "ed25519", "")?;
        let client_key = fs::read_to_string(bed.client_key().with_extension("pub"))?;
        for spec in specs {
            let node = Sshd::create(spec, &bed.dir().join("nodes"), &client_key)?;
            node.launch()?;
            bed.nodes.push(node);
        }
        bed.nodes.iter().try_for_each(Sshd::await_listening)?;

        let known_hosts = bed.nodes.iter().map(Sshd::known_hosts_lines).collect::<Result<String>>()?;
        fs::write(bed.known_hosts(), known_hosts)?;
        fs::write(bed.ssh_config(), bed.ssh_config_text())?;
        Ok(bed)
    }

    fn ssh_config_text(&self) -> String {
        let host = |node: &Sshd| {
            let (name, address) = (node.name(), node.socket_addr());
            let (ip, port, user) = (address.ip(), address.port(), node.user());
            format!("Host {name}\n  HostName {ip}\n  Port {port}\n  User {user}\n")
        };
        format!(
            "{}Host *\n  IdentityFile \"{}\"\n  IdentitiesOnly yes\n  IdentityAgent none\n  \
             UserKnownHostsFile \"{}\"\n  GlobalKnownHostsFile /dev/null\n",
            self.nodes.iter().map(host).collect::<String>(),
            self.client_key().display(),
            self.known_hosts().display(),
        )
    }

    /// The bed's temporary folder. Tests may keep their own files here.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Has a `Host` block for each node's name, and names the client key and known_hosts.
    pub fn ssh_config(&self) -> PathBuf {
        self.dir().join("ssh_config")
    }

    /// Holds the keys that the nodes had when the bed started.
    pub fn known_hosts(&self) -> PathBuf {
        self.dir().join("known_hosts")
    }

    /// The private key that every node accepts.
    pub fn client_key(&self) -> PathBuf {
        self.dir().join("id_ed25519")
    }

    pub fn nodes(&self) -> &[Sshd] {
        &self.nodes
    }

    /// # Panics
    /// If the bed has no such node.
    pub fn node(&self, name: &str) -> &Sshd {
        let node = self.nodes.iter().find(|node| node.name() == name);
        node.unwrap_or_else(|| panic!("the bed has no node `{name}`"))
    }

    /// The system's `ssh`, aimed at a node. Add the remote command as arguments.
    pub fn ssh(&self, name: &str) -> Command {
        let mut ssh = Command::new("ssh");
        ssh.arg("-F").arg(self.ssh_config()).args(["-o", "BatchMode=yes", "--", name]);
        ssh
    }
}

/// Makes a key pair at `path` and `path`.pub, in place of any that is there. `kind` is ssh-keygen's
/// type with an optional size: `ed25519`, `ecdsa`, `ecdsa-384`, `rsa` (2048 bits, to be quick).
pub fn keygen(path: &Path, kind: &str, passphrase: &str) -> Result<()> {
    if path.exists() {
        fs::remove_file(path)?;
    }
    let (kind, bits) = kind.split_once('-').unwrap_or((kind, if kind == "rsa" { "2048" } else { "256" }));
    let mut keygen = Command::new("ssh-keygen");
    keygen.args(["-q", "-t", kind, "-b", bits, "-a", "1", "-C", "bed", "-N", passphrase, "-f"]).arg(path);
    output_of(&mut keygen).map(drop)
}

/// A program's trimmed output. It must succeed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
