//! One user on one host by one route: a node's settings laid over ssh_config.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use garboard_environment::{HostKeys, Ssh};

use crate::config::{Config, Options, Query, Setting, Tokens};
use crate::failure::{Failure, Kind};

/// The route that uses no jump host, whatever ssh_config says.
pub const DIRECT: &str = "direct";
const MAX_HOPS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(15);
const DEFAULT_KEYS: [&str; 5] = ["id_rsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"];

/// Options that change where to connect or whom to trust, in ways that only OpenSSH knows.
const SYSTEM_ONLY: [&str; 12] = [
    "BindAddress",
    "BindInterface",
    "CanonicalizeHostname",
    "CASignatureAlgorithms",
    "GSSAPIKeyExchange",
    "KnownHostsCommand",
    "NoHostAuthenticationForLocalhost",
    "PKCS11Provider",
    "ProxyUseFdpass",
    "RequiredRSASize",
    "RevokedHostKeys",
    "VerifyHostKeyDNS",
];

/// Options with which OpenSSH may log in where we could not.
const SYSTEM_LOGINS: [&str; 3] = ["HostbasedAuthentication", "PubkeyAcceptedAlgorithms", "UseKeychain"];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// What was looked up in ssh_config.
    pub alias: String,
    pub host: String,
    pub port: u16,
    pub user: String,
    /// Whether the port overrides ssh_config's.
    pub port_is_given: bool,
    /// Whether the user overrides ssh_config's.
    pub user_is_given: bool,
    pub is_jump: bool,
    pub proxy: Proxy,
    /// Whether to use only IPv4 addresses, or none of them.
    pub ipv4: Option<bool>,
    pub timeout: Duration,
    /// Zero turns keepalives off.
    pub keepalive: Duration,
    pub keepalive_max: u32,
    pub algorithms: Algorithms,
    pub trust: Trust,
    pub login: Login,
    pub env: Vec<(String, String)>,
    pub control_path: Option<PathBuf>,
    /// Why russh can't make this connection at all.
    pub needs_system: Option<String>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Proxy {
    None,
    Command(String),
    Jump(Arc<Target>),
}

/// Lists as ssh_config writes them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Algorithms {
    pub kex: Option<String>,
    pub host_keys: Option<String>,
    pub ciphers: Option<String>,
    pub macs: Option<String>,
}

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

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Login {
    pub keys: Vec<PathBuf>,
    /// Whether `keys` are just the usual names, which need not exist.
    pub default_keys: bool,
    pub certificates: Vec<PathBuf>,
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
    /// Why the system's `ssh` deserves a try after a refused login.
    pub try_system: Option<String>,
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, host, port, .. } = self;
        if host.contains(':') {
            write!(f, "{user}@[{host}]:{port}")
        } else {
            write!(f, "{user}@{host}:{port}")
        }?;
        match &self.proxy {
            Proxy::None => Ok(()),
            Proxy::Command(_) => f.write_str(" through its ProxyCommand"),
            Proxy::Jump(hop) => write!(f, " via {hop}"),
        }
    }
}

impl Target {
    /// `user` and `route` are one each of the node's candidates, if it has any.
    pub fn resolve(
        config: &Config,
        ssh: &Ssh,
        address: &str,
        user: Option<&str>,
        route: Option<&str>,
    ) -> Result<Self, Failure> {
        let written = destination(address)?;
        let query =
            Query { alias: written.alias, user: user.or(written.user), port: ssh.port.or(written.port) };
        Self::at_depth(config, ssh, query, route, 0)
    }

    fn at_depth(
        config: &Config,
        ssh: &Ssh,
        query: Query,
        route: Option<&str>,
        depth: usize,
    ) -> Result<Self, Failure> {
        if depth > MAX_HOPS {
            let alias = query.alias;
            let cure = "does its ProxyJump lead back to itself?";
            return Err(Kind::Invalid.because(format!("more than {MAX_HOPS} jumps lead to {alias}; {cure}")));
        }
        check_names(query)?;
        let options = config.evaluate(query)?;
        let host = options.host()?;
        let tokens = options.tokens(&host)?;

        // The last hop is the one that reaches this host, and those before it are its own route.
        let jump = |chain: &str| {
            let (before, last) =
                chain.rsplit_once(',').map_or((None, chain), |(rest, last)| (Some(rest), last));
            Self::at_depth(config, ssh, destination(last)?, before, depth + 1)
                .map(|hop| Proxy::Jump(hop.into()))
        };
        let proxy = match (route, options.proxy()) {
            (Some(DIRECT | "none"), _) | (None, None) => Proxy::None,
            (Some(chain), _) => jump(chain)?,
            (None, Some(setting)) => {
                let value = tokens.expand(setting.value()).map_err(|cause| setting.place.invalid(cause))?;
                if setting.keyword == "proxyjump" { jump(&value)? } else { Proxy::Command(value) }
            }
        };
        let hop_needs_system = if let Proxy::Jump(hop) = &proxy { hop.needs_system.clone() } else { None };
        let list = |keyword| options.text(keyword).map(String::from);
        let family = options.parsed("addressfamily", "any, inet or inet6", |text| match text {
            "any" => Some(None),
            "inet" | "inet6" => Some(Some(text == "inet")),
            _ => None,
        });
        let env = options.first("setenv").into_iter().flat_map(|setting| &setting.args);
        let timeout = ssh.connect_timeout.or(options.duration("connecttimeout")?);
        let count = options.parsed("serveralivecountmax", "a number", |text| text.parse::<u16>().ok());
        Ok(Self {
            alias: query.alias.into(),
            port: tokens.port,
            user: tokens.user.into(),
            port_is_given: query.port.is_some(),
            user_is_given: query.user.is_some(),
            is_jump: depth > 0,
            proxy,
            ipv4: family?.flatten(),
            timeout: timeout.filter(|timeout| !timeout.is_zero()).unwrap_or(CONNECT_TIMEOUT),
            keepalive: options.duration("serveraliveinterval")?.unwrap_or(KEEPALIVE),
            keepalive_max: count?.map_or(3, Into::into),
            algorithms: Algorithms {
                kex: list("kexalgorithms"),
                host_keys: list("hostkeyalgorithms"),
                ciphers: list("ciphers"),
                macs: list("macs"),
            },
            trust: Trust::resolve(&options, &tokens, ssh)?,
            login: Login::resolve(&options, &tokens, ssh, depth > 0)?,
            env: env.filter_map(|pair| pair.split_once('=')).map(|(k, v)| (k.into(), v.into())).collect(),
            control_path: paths(options.enabled("controlpath"), &tokens)?.pop(),
            needs_system: config
                .foreign
                .clone()
                .or(first_enabled(&options, &SYSTEM_ONLY))
                .or(hop_needs_system),
            host: host.clone(),
        })
    }

    /// This and then each jump host on the way back to this machine.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |target| match &target.proxy {
            Proxy::Jump(hop) => Some(hop),
            _ => None,
        })
    }
}

impl Trust {
    fn resolve(options: &Options, tokens: &Tokens, ssh: &Ssh) -> Result<Self, Failure> {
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

impl Login {
    fn resolve(options: &Options, tokens: &Tokens, ssh: &Ssh, is_jump: bool) -> Result<Self, Failure> {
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
        Ok(Self {
            keys,
            default_keys,
            certificates: paths(options.all("certificatefile"), tokens)?,
            identities_only: options.flag("identitiesonly", false)?,
            agent,
            methods,
            batch: options.flag("batchmode", false)?,
            password: ssh.password.clone().filter(|_| !is_jump),
            passphrase: ssh.passphrase.clone(),
            gssapi: options.flag("gssapiauthentication", false)?,
            try_system: first_enabled(options, &SYSTEM_LOGINS),
        })
    }
}

fn first_enabled(options: &Options, keywords: &[&str]) -> Option<String> {
    keywords.iter().find_map(|keyword| {
        let setting = options.enabled(&keyword.to_ascii_lowercase())?;
        Some(format!("{}: {keyword} is not built in", setting.place))
    })
}

fn paths<'a>(
    settings: impl IntoIterator<Item = &'a Setting>,
    tokens: &Tokens,
) -> Result<Vec<PathBuf>, Failure> {
    let mut paths = Vec::new();
    for setting in settings {
        for arg in setting.args.iter().filter(|arg| !arg.eq_ignore_ascii_case("none")) {
            let path = tokens.expand_path(arg).map_err(|cause| setting.place.invalid(cause))?;
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    Ok(paths)
}

/// `[ssh://][user@]host[:port]`. An IPv6 address needs brackets only before a port.
fn destination(text: &str) -> Result<Query<'_>, Failure> {
    let rest = text.trim();
    let rest = rest.strip_prefix("ssh://").map_or(rest, |rest| rest.trim_end_matches('/'));
    let (user, rest) = rest.rsplit_once('@').map_or((None, rest), |(user, rest)| (Some(user), rest));
    let (alias, port) = match rest.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (rest, None),
    };
    let bad_port = || Kind::Invalid.because(format!("`{text}` must end in a port from 1 to 65535"));
    let port =
        port.map(|port| port.parse().ok().filter(|port| *port > 0).ok_or_else(bad_port)).transpose()?;
    let alias = alias.strip_prefix('[').and_then(|alias| alias.strip_suffix(']')).unwrap_or(alias);
    Ok(Query { alias, user, port })
}

/// These names may come from an inventory, and go into ProxyCommand's shell, known_hosts and the
/// arguments of `ssh`.
fn check_names(Query { alias, user, .. }: Query) -> Result<(), Failure> {
    let check = |what: &str, name: &str, punctuation: &str| {
        let plain = name.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c));
        if plain && !name.is_empty() && !name.starts_with('-') {
            return Ok(());
        }
        let rule = format!("use letters, digits and `{punctuation}`, with no `-` in front");
        Err(Kind::Invalid.because(format!("{name:?} can't be a {what}: {rule}")))
    };
    check("host name", alias, ".-_:%+/=")?;
    user.map_or(Ok(()), |user| check("user name", user, ".-_:%+/=@\\#,"))
}
