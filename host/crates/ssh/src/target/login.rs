//! The keys, agent and methods that a target is logged in to with.

use std::path::PathBuf;

use garboard_environment::Ssh;

use super::{first_enabled, paths};
use crate::config::{Options, Tokens};
use crate::failure::Failure;
use crate::pattern::allows;

const DEFAULT_KEYS: [&str; 5] = ["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"];

/// Options with which OpenSSH may log in where we could not.
const SYSTEM_LOGINS: [&str; 2] = ["HostbasedAuthentication", "UseKeychain"];
/// Signatures that only OpenSSH makes, and only if PubkeyAcceptedAlgorithms names them.
const OLD_SIGNATURES: [&str; 2] = ["ssh-rsa", "ssh-dss"];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Login {
    pub keys: Vec<PathBuf>,
    /// Whether `keys` are just the usual names, which need not exist.
    pub default_keys: bool,
    pub certificates: Vec<PathBuf>,
    /// PubkeyAcceptedAlgorithms.
    pub signatures: Option<String>,
    pub identities_only: bool,
    pub agent: Option<PathBuf>,
    /// Those that are allowed, in the preferred order.
    pub methods: Vec<String>,
    pub batch: bool,
    /// A secret's name.
    pub password: Option<String>,
    /// A secret's name.
    pub passphrase: Option<String>,
    pub gssapi: bool,
    /// Whether the system's `ssh` deserves a try after a refused login.
    pub try_system: bool,
}

impl Login {
    pub(super) fn resolve(
        options: &Options,
        tokens: &Tokens,
        ssh: &Ssh,
        is_jump: bool,
    ) -> Result<Self, Failure> {
        let configured = paths(options.all("identityfile"), tokens)?;
        // The node's keys may well open its jump host too, but that host's own come first.
        let mut keys =
            if is_jump { [&configured[..], &ssh.key] } else { [&ssh.key[..], &configured] }.concat();
        let no_own_keys = options.first("identityfile").is_none();
        let default_keys = no_own_keys && (is_jump || keys.is_empty());
        if default_keys {
            keys.extend(DEFAULT_KEYS.map(|name| crate::config::expand_home("~/.ssh").join(name)));
        }
        let variable = |name: &str| std::env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let agent = match options.text("identityagent") {
            None | Some("SSH_AUTH_SOCK") => variable("SSH_AUTH_SOCK"),
            Some(value) => match value.strip_prefix('$').filter(|name| !name.starts_with('{')) {
                Some(name) => variable(name),
                None => paths(options.first("identityagent"), tokens)?.pop(),
            },
        };
        let preferred = options.text("preferredauthentications");
        let mut methods = Vec::new();
        for method in preferred.unwrap_or("publickey,keyboard-interactive,password").split(',') {
            let switch = match method {
                "publickey" => "pubkeyauthentication",
                "keyboard-interactive" => "kbdinteractiveauthentication",
                "password" => "passwordauthentication",
                _ => continue,
            };
            if options.flag(switch, true)? {
                methods.push(method.into());
            }
        }
        let signatures = options.text("pubkeyacceptedalgorithms");
        Ok(Self {
            keys,
            default_keys,
            certificates: paths(options.all("certificatefile"), tokens)?,
            signatures: signatures.map(String::from),
            identities_only: options.flag("identitiesonly", false)?,
            agent,
            methods,
            batch: options.flag("batchmode", false)?,
            password: ssh.password.clone().filter(|_| !is_jump),
            passphrase: ssh.passphrase.clone(),
            gssapi: options.flag("gssapiauthentication", false)?,
            try_system: first_enabled(options, &SYSTEM_LOGINS).is_some()
                || OLD_SIGNATURES.iter().any(|name| allows(signatures, name, false)),
        })
    }
}
