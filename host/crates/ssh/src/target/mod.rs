//! One user on one host by one route: a node's settings laid over ssh_config.

mod destination;
mod login;
mod trust;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use garboard_environment::Ssh;

use crate::config::{Config, Options, Query, Setting, Tokens, local_user};
use crate::failure::{Failure, Kind};
use destination::{check_names, destination};
pub use login::Login;
pub use trust::Trust;

/// The route that uses no jump host, whatever ssh_config says.
pub const DIRECT: &str = "direct";
const MAX_HOPS: usize = 16;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const KEEPALIVE: Duration = Duration::from_secs(15);

/// Options that change where to connect or whom to trust, in ways that only OpenSSH knows.
const SYSTEM_ONLY: [&str; 10] = [
    "BindAddress",
    "BindInterface",
    "CanonicalizeHostname",
    "GSSAPIKeyExchange",
    "KnownHostsCommand",
    "NoHostAuthenticationForLocalhost",
    "PKCS11Provider",
    "ProxyUseFdpass",
    "RevokedHostKeys",
    "VerifyHostKeyDNS",
];

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// What was looked up in ssh_config.
    pub alias: String,
    pub host: String,
    pub port: u16,
    pub user: String,
    /// Whether the port overrides ssh_config's.
    pub port_is_given: bool,
    /// Whether `ssh` must be told the user: it overrides ssh_config's, or was expanded from it.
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
    /// Where the operator may have a master that is sure to lead to this very target.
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
        let options = Config::of_options(&ssh.options)?;
        let (user, port) = (user.or(written.user), ssh.port.or(written.port));
        let query = Query { alias: written.alias, user, port, options: Some(&options) };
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
            let hint = "does its ProxyJump lead back to itself?";
            return Err(Kind::Invalid.because(format!("more than {MAX_HOPS} jumps lead to {alias}; {hint}")));
        }
        check_names(query)?;
        let options = config.evaluate(query)?;
        let host = options.host()?;
        let tokens = options.tokens(&host)?;
        let user = options.expanded_user(&tokens)?;
        let is_expanded = user != tokens.user;
        if is_expanded {
            check_names(Query { user: Some(&user), ..query })?;
        }
        let tokens = Tokens { user: &user, ..tokens };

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
                let value = tokens.expand(setting.value()).map_err(|cause| setting.at.invalid(cause))?;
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
        let foreign = config.foreign.as_ref().or(query.options.and_then(|given| given.foreign.as_ref()));
        let is_rerouted = route.is_some() && !ssh.jump.is_empty();
        let master = options.enabled("controlpath").filter(|setting| {
            !is_rerouted && !sets_trust(ssh, depth > 0) && names_all_given(setting.value(), query, &options)
        });
        let timeout = ssh.connect_timeout.or(options.duration("connecttimeout")?);
        let count = options.parsed("serveralivecountmax", "a number", |text| text.parse::<u16>().ok());
        Ok(Self {
            alias: query.alias.into(),
            port: tokens.port,
            user: tokens.user.into(),
            port_is_given: query.port.is_some(),
            user_is_given: query.user.is_some() || is_expanded,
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
            trust: Trust::resolve(&options, &tokens, ssh, foreign.is_some())?,
            login: Login::resolve(&options, &tokens, ssh, depth > 0)?,
            env: variables(&options, &tokens)?,
            control_path: paths(master, &tokens)?.pop(),
            needs_system: foreign.cloned().or(first_enabled(&options, &SYSTEM_ONLY)).or(hop_needs_system),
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

/// Whether the environment has a say in whom to trust. A master was made without that say.
fn sets_trust(ssh: &Ssh, is_jump: bool) -> bool {
    ssh.known_hosts.is_some() || ssh.host_keys.is_some() || (!is_jump && !ssh.options.is_empty())
}

/// Whether a ControlPath tells the given user and port from those that ssh_config has.
fn names_all_given(path: &str, query: Query, options: &Options) -> bool {
    let named = |token| path.contains(token) || path.contains("%C");
    let (user, port) = (options.text("user").unwrap_or(local_user()), options.text("port").unwrap_or("22"));
    query.user.is_none_or(|given| given == user || named("%r"))
        && query.port.is_none_or(|given| given.to_string() == port || named("%p"))
}

fn variables(options: &Options, tokens: &Tokens) -> Result<Vec<(String, String)>, Failure> {
    let Some(setting) = options.first("setenv") else { return Ok(Vec::new()) };
    let expand = |value| tokens.expand_text(value).map_err(|cause| setting.at.invalid(cause));
    let pairs = setting.args.iter().filter_map(|pair| pair.split_once('='));
    pairs.map(|(name, value)| Ok((name.into(), expand(value)?))).collect()
}

fn first_enabled(options: &Options, keywords: &[&str]) -> Option<String> {
    keywords.iter().find_map(|keyword| {
        let setting = options.enabled(&keyword.to_ascii_lowercase())?;
        Some(format!("{}: {keyword} is not built in", setting.at))
    })
}

fn paths<'a>(
    settings: impl IntoIterator<Item = &'a Setting>,
    tokens: &Tokens,
) -> Result<Vec<PathBuf>, Failure> {
    let mut paths = Vec::new();
    for setting in settings {
        for arg in setting.args.iter().filter(|arg| !arg.eq_ignore_ascii_case("none")) {
            let path = tokens.expand_path(arg).map_err(|cause| setting.at.invalid(cause))?;
            if !paths.contains(&path) {
                paths.push(path);
            }
        }
    }
    Ok(paths)
}
