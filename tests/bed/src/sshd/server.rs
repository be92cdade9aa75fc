//! The SSH servers that a node can run.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use super::{Sshd, output_of};
use crate::tools;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Server {
    /// The machine's own OpenSSH.
    Stock,
    OpenSsh10,
    /// It reads no sshd_config, and takes keys only from the home in the user database, so the
    /// node needs an account.
    Dropbear,
}

fn installed(path: PathBuf) -> Result<PathBuf> {
    ensure!(path.exists(), "{} is missing: run `make setup`", path.display());
    Ok(path)
}

/// The folder of OpenSSH 10's programs, to put first on a PATH.
pub fn openssh_10() -> Result<PathBuf> {
    installed(tools::cache().join("tools/openssh-10/bin"))
}

impl Server {
    /// The words that run it in the foreground, with the node's files in `dir`.
    pub(super) fn command(self, node: &Sshd, dir: &Path) -> Result<Vec<OsString>> {
        let sshd = match self {
            Self::Stock => installed("/usr/sbin/sshd".into())?,
            Self::OpenSsh10 => openssh_10()?.join("sshd"),
            Self::Dropbear => return dropbear(node, dir),
        };
        let (log, config) = (dir.join("log"), dir.join("sshd_config"));
        Ok(vec![sshd.into(), "-D".into(), "-E".into(), log.into(), "-f".into(), config.into()])
    }
}

fn dropbear(node: &Sshd, dir: &Path) -> Result<Vec<OsString>> {
    let (root, key) = (installed(tools::cache().join("tools/dropbear"))?, dir.join("dropbear_key"));
    let libraries = format!("LD_LIBRARY_PATH={}", root.join("lib").display());
    let mut convert = Command::new("env");
    convert.arg(&libraries).arg(root.join("dropbearconvert")).args(["openssh", "dropbear"]);
    output_of(convert.arg(node.host_key("ed25519")).arg(&key))?;
    fs::create_dir_all(node.home().join(".ssh"))?;
    fs::copy(node.authorized_keys(), node.home().join(".ssh/authorized_keys"))?;

    // It can't set variables, and the node's processes are known by this one.
    let notes = node.notes();
    let login = format!(r#"GARBOARD_NOTES='{}' exec "$SHELL" -c "$SSH_ORIGINAL_COMMAND""#, notes.display());
    let mut words = vec!["env".into(), libraries.into(), root.join("dropbear").into(), "-FE".into()];
    let options = [
        ("-r", key.into()),
        ("-P", dir.join("pid").into()),
        ("-p", node.socket_addr().to_string().into()),
        ("-c", login.into()),
    ];
    words.extend(options.into_iter().flat_map(|(flag, value)| [flag.into(), value]));
    Ok(words)
}
