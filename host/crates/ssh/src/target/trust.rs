//! Where a target's host key is looked up, and whether a new one is accepted.

use std::path::PathBuf;

use garboard_environment::{HostKeys, Ssh};

use super::paths;
use crate::config::{Options, Tokens};
use crate::failure::Failure;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Trust {
    /// The host's name in known_hosts: `host`, or `[host]:port`.
    pub name: String,
    /// Without the port, as a certificate names it.
    pub principal: String,
    /// New keys go to the first.
    pub user_files: Vec<PathBuf>,
    pub global_files: Vec<PathBuf>,
    pub accept_new: bool,
    pub hash: bool,
}

impl Trust {
    /// What to do about a jump host's refused key. `garboard trust` is for nodes, and it need not be one.
    pub fn jump_cure(&self) -> String {
        let file = self.user_files.first().map_or("known_hosts".into(), |path| path.to_string_lossy());
        let remove = shlex::try_join(["ssh-keygen", "-f", &file, "-R", &self.name]).unwrap_or_default();
        format!("If that is the jump host's own key, run `{remove}`, then accept it with `ssh`")
    }

    pub(super) fn resolve(options: &Options, tokens: &Tokens, ssh: &Ssh) -> Result<Self, Failure> {
        let files = |keyword, defaults: [&str; 2]| match options.first(keyword) {
            Some(setting) => paths([setting], tokens),
            None => Ok(defaults.map(crate::config::expand_home).into()),
        };
        // Nothing asks about a key, and nothing accepts one that has changed.
        let choice =
            options.parsed("stricthostkeychecking", "yes, ask, accept-new or no", |text| match text {
                "yes" | "true" | "ask" => Some(HostKeys::Strict),
                "accept-new" | "no" | "false" | "off" => Some(HostKeys::AcceptNew),
                _ => None,
            })?;
        let principal = tokens.host_key_alias.unwrap_or(tokens.host).to_ascii_lowercase();
        let plain = tokens.port == 22 || tokens.host_key_alias.is_some();
        Ok(Self {
            name: if plain { principal.clone() } else { format!("[{principal}]:{}", tokens.port) },
            principal,
            user_files: match &ssh.known_hosts {
                Some(file) => vec![file.clone()],
                None => files("userknownhostsfile", ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"])?,
            },
            global_files: files(
                "globalknownhostsfile",
                ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"],
            )?,
            accept_new: ssh.host_keys.or(choice) != Some(HostKeys::Strict),
            hash: options.flag("hashknownhosts", false)?,
        })
    }
}
