//! Remembers, from one run to the next, which of a node's users worked.
//!
//! OpenSSH since 9.8, like fail2ban, shuts out an address whose logins keep failing, so runs in quick
//! succession must not each try the wrong users again. It is soon forgotten, so that the order still counts.

use std::fs::{self, DirBuilder};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use garboard_environment::Ssh;
use ring::digest::{SHA256, digest};

const KEPT: Duration = Duration::from_secs(600);

/// It only changes the order of the tries, so a file that can't be read or written is no error.
pub struct LastUser(PathBuf);

impl LastUser {
    /// Any change to the node's settings makes it another node.
    pub fn of(cache: &Path, address: &str, ssh: &Ssh) -> Self {
        let name = hex::encode(digest(&SHA256, format!("{address} {ssh:?}").as_bytes()));
        Self(cache.join("logins").join(name))
    }

    pub fn get(&self) -> Option<String> {
        let age = fs::metadata(&self.0).ok()?.modified().ok()?.elapsed().ok()?;
        if age > KEPT {
            let _ = fs::remove_file(&self.0);
        }
        fs::read_to_string(&self.0).ok()
    }

    pub fn set(&self, user: &str) {
        let _ = self.0.parent().map(|folder| DirBuilder::new().recursive(true).mode(0o700).create(folder));
        let _ = fs::write(&self.0, user);
    }
}
