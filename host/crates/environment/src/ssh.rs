//! The `ssh` section, at the top level and on each node.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Serialize, Serializer};
use serde_json::json;

use crate::Tree;
use crate::names::SecretNames;
use crate::problems::{Problems, quoted};
use crate::reader::each;

/// What is `None` or empty here comes from ssh_config. Paths are absolute.
///
/// It is serialised as the file would spell it, without what is not set.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct Ssh {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<PathBuf>,
    /// Candidates, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub user: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<u16>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub key: Vec<PathBuf>,
    /// Routes to try in order: each is `direct`, or hops as ProxyJump writes them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub jump: Vec<String>,
    /// How long to keep trying a node that is still booting.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_time")]
    pub wait: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_time")]
    pub connect_timeout: Option<Duration>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_hosts: Option<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_keys: Option<HostKeys>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub transport: Option<Transport>,
    /// Keywords of ssh_config, in lower case, and their values as that file writes them. As with
    /// `ssh -o`, they win over the file, and don't apply to jump hosts. The other fields win over them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub options: BTreeMap<String, String>,
    /// A secret's name.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_reference")]
    pub password: Option<String>,
    /// A secret's name.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_reference")]
    pub passphrase: Option<String>,
    /// A secret's name.
    #[serde(skip_serializing_if = "Option::is_none", serialize_with = "as_reference")]
    pub sudo_password: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum HostKeys {
    AcceptNew,
    Strict,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    Builtin,
    /// The `ssh` program of the operator's machine.
    System,
}

fn as_time<S: Serializer>(time: &Option<Duration>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| humantime::format_duration(time).to_string()).serialize(serializer)
}

fn as_reference<S: Serializer>(name: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    json!({ "secret": name }).serialize(serializer)
}

pub(crate) const KEYS: [&str; 14] = [
    "config",
    "user",
    "port",
    "key",
    "jump",
    "wait",
    "connect_timeout",
    "known_hosts",
    "host_keys",
    "transport",
    "options",
    "password",
    "passphrase",
    "sudo_password",
];

const PROXY_OPTIONS: [&str; 2] = ["proxycommand", "proxyjump"];

impl Ssh {
    pub(crate) fn read(tree: &Tree, secrets: &SecretNames, problems: &mut Problems) -> Self {
        problems.keys(tree, "`ssh`", &KEYS);
        let mut secret = |key| secrets.reference(tree.get(key)?, &format!("`{key}`"), problems);
        let (password, passphrase) = (secret("password"), secret("passphrase"));
        let sudo_password = secret("sudo_password");
        let host_keys = [("accept-new", HostKeys::AcceptNew), ("strict", HostKeys::Strict)];
        let transports = [("builtin", Transport::Builtin), ("system", Transport::System)];
        let port = |text: &str| text.parse().ok().filter(|port| *port > 0);
        Self {
            config: tree.get("config").and_then(|path| problems.path(path, "`config`")),
            user: each(tree, "user", |name| user(name, problems)),
            port: tree.get("port").and_then(|it| problems.parsed(it, "`port`", "from 1 to 65535", port)),
            key: each(tree, "key", |path| key(path, problems)),
            jump: each(tree, "jump", |hops| route(hops, problems)),
            wait: tree.get("wait").and_then(|time| problems.duration(time, "`wait`")),
            connect_timeout: tree
                .get("connect_timeout")
                .and_then(|time| problems.timeout(time, "`connect_timeout`")),
            known_hosts: tree.get("known_hosts").and_then(|path| problems.path(path, "`known_hosts`")),
            host_keys: tree.get("host_keys").and_then(|it| problems.choice(it, "`host_keys`", &host_keys)),
            transport: tree.get("transport").and_then(|it| problems.choice(it, "`transport`", &transports)),
            options: tree.get("options").map(|it| options(it, problems)).unwrap_or_default(),
            password,
            passphrase,
            sudo_password,
        }
    }

    /// The route that `options` gives, unless `jump` overrules it.
    pub fn proxy_option(&self) -> Option<&str> {
        let option = PROXY_OPTIONS.iter().find_map(|keyword| self.options.get(*keyword));
        option.filter(|_| self.jump.is_empty()).map(String::as_str)
    }

    /// These settings, with `below` for what they leave unset.
    pub(crate) fn over(self, mut below: Self) -> Self {
        if self.proxy_option().is_some() {
            below.jump.clear();
            below.options.retain(|keyword, _| !PROXY_OPTIONS.contains(&keyword.as_str()));
        }
        fn or<T>(mine: Vec<T>, below: Vec<T>) -> Vec<T> {
            if mine.is_empty() { below } else { mine }
        }
        Self {
            config: self.config.or(below.config),
            user: or(self.user, below.user),
            port: self.port.or(below.port),
            key: or(self.key, below.key),
            jump: or(self.jump, below.jump),
            wait: self.wait.or(below.wait),
            connect_timeout: self.connect_timeout.or(below.connect_timeout),
            known_hosts: self.known_hosts.or(below.known_hosts),
            host_keys: self.host_keys.or(below.host_keys),
            transport: self.transport.or(below.transport),
            options: below.options.into_iter().chain(self.options).collect(),
            password: self.password.or(below.password),
            passphrase: self.passphrase.or(below.passphrase),
            sudo_password: self.sudo_password.or(below.sudo_password),
        }
    }
}

fn options(tree: &Tree, problems: &mut Problems) -> BTreeMap<String, String> {
    let mut options = BTreeMap::new();
    // An inventory's SSH arguments arrive as text if they couldn't be read.
    if tree.as_str().is_some_and(|text| text.contains("{{")) {
        let message = "these SSH options hold a template, and templates aren't expanded; \
                       write the value, or give the node its own `ssh.options` under `nodes`";
        problems.add(&tree.at, message);
        return options;
    }
    for (name, entry) in problems.entries(tree, "`options`") {
        let keyword = name.to_ascii_lowercase();
        let is_word = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric());
        if !is_word || ["host", "match", "include"].contains(&keyword.as_str()) {
            let message = format!("{} is not an option that `ssh -o` takes; see ssh_config(5)", quoted(name));
            problems.add(&entry.key_at, message);
        } else if let Some(value) = problems.text(&entry.value, &quoted(name)) {
            options.insert(keyword, value.to_owned());
        }
    }
    options
}

/// ssh_config can put a user's name into a ProxyCommand, so it may hold nothing that a shell acts on.
fn user(tree: &Tree, problems: &mut Problems) -> Option<String> {
    let name = problems.argument(tree, "`user`")?;
    if name.chars().all(|c| c.is_alphanumeric() || "-_.@+\\:=/".contains(c)) && !name.ends_with('\\') {
        return Some(name);
    }
    problems.expected(tree, "`user`", "one login name, or a list such as [ops, root]")
}

fn key(tree: &Tree, problems: &mut Problems) -> Option<PathBuf> {
    if tree.as_str().is_some_and(|text| text.contains("PRIVATE KEY")) {
        return problems.refuse(&tree.at, "`key` holds a private key; save it in a file, and give that path");
    }
    problems.path(tree, "`key`")
}

fn route(tree: &Tree, problems: &mut Problems) -> Option<String> {
    let route = problems.argument(tree, "`jump`")?;
    let hops: Vec<_> = route.split(',').map(str::trim).collect();
    let valid = |hop: &&str| {
        hop.trim_start_matches("ssh://").split('@').all(|part| !part.is_empty() && !part.starts_with('-'))
            && hop.chars().all(|c| c.is_alphanumeric() || "-_.@:[]%/+".contains(c))
    };
    if hops.iter().all(valid) {
        return Some(if route == "none" { "direct".to_owned() } else { hops.join(",") });
    }
    problems.expected(tree, "`jump`", "`direct`, or hops such as ops@bastion:2222 with commas between them")
}
