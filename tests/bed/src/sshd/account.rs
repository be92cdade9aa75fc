//! An account that only one sshd sees. The machine's own user database is never written.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, chown};
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use super::output_of;

/// The account's user and group id: above the range that `useradd` gives out.
const ID: u32 = 60_321;

/// Runs in a private mount namespace, with the folder of the copies and then a command as arguments.
pub(super) const ENTER: &str = r#"set -e
for file in passwd shadow group sudoers; do
    if [ -e "/etc/$file" ]; then mount -n --bind "$1/$file" "/etc/$file"; fi
done
mkdir -p /run/sudo
for dir in /run/sudo /var/lib/sudo; do
    if [ -d "$dir" ]; then mount -n -t tmpfs -o mode=0711 tmpfs "$dir"; fi
done
shift
exec "$@""#;

#[derive(Debug, Clone)]
pub(super) struct Account {
    pub user: String,
    pub shell: String,
    pub password: Option<String>,
    pub sudoers: String,
}

impl Account {
    /// Writes the files that [`ENTER`] mounts, and gives `home` and `notes` to the account.
    pub fn create(&self, etc: &Path, home: &Path, notes: &Path) -> Result<()> {
        let Self { user, shell, password, sudoers } = self;
        ensure!(
            rustix::process::geteuid().is_root(),
            "the account `{user}` needs a mount namespace: run as root, or add `--skip needs_root`"
        );
        let id = if user == "root" { 0 } else { ID };
        let others = |file: &str| -> Result<String> {
            let text = fs::read_to_string(file)?;
            let lines = text.lines().filter(|line| line.split(':').next() != Some(user));
            Ok(lines.map(|line| format!("{line}\n")).collect())
        };
        let hash = match password {
            Some(password) => output_of(Command::new("openssl").args(["passwd", "-6", "--", password]))?,
            None => "*".into(),
        };
        let root_shadow = if id == 0 { "" } else { "root:*:19000::::::\n" };
        let passwd = format!("{user}:x:{id}:{id}::{}:{shell}\n", home.display());
        let files = [
            ("passwd", 0o644, others("/etc/passwd")? + &passwd),
            ("group", 0o644, others("/etc/group")? + &format!("{user}:x:{id}:\n")),
            ("shadow", 0o600, format!("{root_shadow}{user}:{hash}:19000::::::\n")),
            ("sudoers", 0o440, format!("Defaults !fqdn\nroot ALL=(ALL:ALL) ALL\n{sudoers}\n")),
        ];
        fs::create_dir(etc)?;
        for (name, mode, text) in files {
            let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(etc.join(name))?;
            file.write_all(text.as_bytes())?;
        }
        for dir in [home, notes] {
            chown(dir, Some(id), Some(id))?;
        }
        Ok(())
    }
}
