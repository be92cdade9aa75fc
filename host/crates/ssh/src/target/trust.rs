//! Where a target's host key is looked up, and whether a new one is accepted.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use garboard_environment::{HostKeys, Ssh};
use russh::keys::PublicKey;

use super::paths;
use crate::config::{Options, Tokens, split_words};
use crate::failure::Failure;

/// OpenSSH's own floor.
const LEAST_RSA_BITS: u32 = 1024;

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
    /// Whether `ssh` may look the host up by a name that we can't know.
    pub name_is_unsure: bool,
    /// CASignatureAlgorithms.
    pub signatures: Option<String>,
    /// RequiredRSASize, which holds for the user's keys too.
    pub least_rsa_bits: u32,
}

impl Trust {
    pub fn is_too_short(&self, key: &PublicKey) -> bool {
        key.key_data().rsa().is_some_and(|rsa| rsa.key_size() < self.least_rsa_bits)
    }

    /// What to do about a jump host's refused key. `garboard trust` is for nodes, and it need not be one.
    pub fn jump_hint(&self) -> String {
        let file = self.user_files.first().map_or("known_hosts".into(), |path| path.to_string_lossy());
        let remove = shlex::try_join(["ssh-keygen", "-f", &file, "-R", &self.name]).unwrap_or_default();
        format!("If that is the jump host's own key, run `{remove}`, then accept it with `ssh`")
    }

    pub(super) fn resolve(
        options: &Options,
        tokens: &Tokens,
        ssh: &Ssh,
        is_foreign: bool,
    ) -> Result<Self, Failure> {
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
        let name = if plain { principal.clone() } else { format!("[{principal}]:{}", tokens.port) };
        let lists_authority = |command: &str| command_lists_authority(command, &name, tokens);
        let accept_new = ssh.host_keys.or(choice) != Some(HostKeys::Strict)
            && !options.enabled("knownhostscommand").is_some_and(|command| lists_authority(command.value()));
        let bits = options.parsed("requiredrsasize", "a number of bits", |text| text.parse().ok())?;
        Ok(Self {
            name,
            principal,
            user_files: match &ssh.known_hosts {
                Some(file) => vec![file.clone()],
                None => files("userknownhostsfile", ["~/.ssh/known_hosts", "~/.ssh/known_hosts2"])?,
            },
            global_files: files(
                "globalknownhostsfile",
                ["/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2"],
            )?,
            accept_new,
            hash: options.flag("hashknownhosts", false)?,
            name_is_unsure: is_foreign || options.enabled("canonicalizehostname").is_some(),
            signatures: options.text("casignaturealgorithms").map(String::from),
            least_rsa_bits: bits.unwrap_or(0).max(LEAST_RSA_BITS),
        })
    }
}

/// Asks a KnownHostsCommand as `ssh` does before it has seen a key. If the command fails, `ssh` will say so.
fn command_lists_authority(command: &str, name: &str, tokens: &Tokens) -> bool {
    let own = [("%H", name), ("%I", "ORDER"), ("%f", "NONE"), ("%K", "NONE"), ("%t", "NONE")];
    let expand = |word: &String| {
        let word = own.iter().fold(word.clone(), |word, (token, value)| word.replace(token, value));
        tokens.expand_path(&word).ok()
    };
    let words: Option<Vec<_>> = split_words(command).unwrap_or_default().iter().map(expand).collect();
    let Some([program, arguments @ ..]) = words.as_deref() else { return false };
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    output.is_ok_and(|output| {
        String::from_utf8_lossy(&output.stdout).lines().any(|line| line.trim().starts_with("@cert-authority"))
    })
}
