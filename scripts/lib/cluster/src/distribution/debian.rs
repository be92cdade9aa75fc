//! Debian and Ubuntu.

use std::collections::BTreeSet;

use garboard_sdk::{
    apt::{self, Key},
    syntax::is_word,
};

use super::{
    Distribution, Package, PackageManager, ledger,
    settings::{PackageSettings, Repository},
};
use crate::{prelude::*, proxy::ProxyRules};

pub const BASE_PACKAGES: &str = "ca-certificates conntrack curl ethtool iproute2 iptables kmod procps socat";

pub static DEBIAN: Distribution = Distribution {
    includes: |os, major| matches!((os, major), ("debian", 12..) | ("ubuntu", 22..)),
    functions: include_str!("debian.sh"),
    package_manager,
    program: "apt",
    refresh_lists: "apt-get update",
    proxy_config,
    proxy_file: "/etc/apt/apt.conf.d/90garboard-proxy",
    containerd_package: "containerd",
    docker_package: "containerd.io",
    docker_conflicts: &["containerd", "runc", "docker.io"],
    docker_engine_package: "docker.io",
    cni_package: "containernetworking-plugins",
    iscsi_package: "open-iscsi",
    service_defaults: "/etc/default",
    trusted_ca: "/usr/local/share/ca-certificates/garboard-kubernetes.crt",
    update_trust: "update-ca-certificates --fresh",
};

const KUBERNETES: &str = "https://pkgs.k8s.io/core:/stable:/v{minor}/deb";

/// Owed while any source is being added, so that a converged node is asked only once.
const ADDING: &str = "confirm-apt-source";

struct Apt<'a> {
    node: Node,
    apt: apt::Apt,
    settings: &'a PackageSettings,
    proxy_variables: Vec<(String, String)>,
}

fn package_manager<'a>(
    node: &Node,
    settings: &'a PackageSettings,
    proxy: &ProxyRules,
) -> Box<dyn PackageManager + 'a> {
    let apt = apt::on(node).timeout(settings.timeout).lock_timeout(settings.lock_timeout);
    let apt = apt.before_adding(|node, names| ledger::add(node, "package", names));
    // apt and curl read these names in lower case.
    let proxy_variables: Vec<_> =
        proxy.variables().into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
    let apt = proxy_variables.iter().fold(apt, |apt, (name, value)| apt.env(name, value));
    Box::new(Apt { node: node.clone(), apt, settings, proxy_variables })
}

impl Apt<'_> {
    fn add_source(&self, source: &apt::Source, key: &Key) -> Result<()> {
        self.node.owe(ADDING)?;
        self.apt.add_source(source, key)?;
        self.apt.update()?;
        self.node.settle(ADDING)
    }
}

impl PackageManager for Apt<'_> {
    fn package<'a>(&self, facts: &'a Facts, name: &str) -> Package<'a> {
        let mut fields = facts.get(&format!("package {name}")).split(' ');
        let (Some(status), Some(want)) = (fields.next(), fields.next()) else { return Package::default() };
        Package {
            is_installed: status == "installed",
            is_broken: !matches!(status, "installed" | "not-installed" | "config-files"),
            is_held: want == "hold",
            version: fields.next().unwrap_or_default(),
        }
    }

    fn offered(&self, name: &str) -> Result<Option<Version>> {
        let policy =
            self.node.observe(["apt-cache", "policy", "--", name]).sudo().env("LC_ALL", "C").text()?;
        let candidate = policy.lines().find_map(|line| line.trim().strip_prefix("Candidate:"));
        // An epoch ends with a colon.
        Ok(candidate.and_then(|version| Version::among(version.rsplit(':').next()?)))
    }

    fn old_signature(&self, version: Version) -> Result<Option<String>> {
        let (url, _) = locate(&self.settings.kubernetes, KUBERNETES, "", |url| fill(url, version.minor));
        let look = Facts::command(&self.node, "read the repository's signature", sh!("apt_signature.sh"));
        let look = self.proxy_variables.iter().fold(look, |look, (name, value)| look.env(name, value));
        let printed = look.arg(format!("{url}/InRelease")).text()?;
        let packet: Vec<u8> = printed.split_whitespace().filter_map(|byte| byte.parse().ok()).collect();
        Ok((signature_version(&packet) == Some(3)).then(|| {
            format!(
                "its apt refuses {url}, whose signature has OpenPGP's old version 3; no other key fixes that. Install \
                 from a bundle (`garboard run bundle`, with `packages: bundle`), or name a mirror that is signed \
                 anew in `apt.kubernetes`"
            )
        }))
    }

    fn refresh(&self) -> Result<()> {
        self.apt.update()
    }

    fn install(&self, names: &[&str], replaced: &[&str]) -> Result<Output> {
        let removals = replaced.iter().map(|name| format!("{name}-"));
        self.apt.install(&names.iter().map(|name| name.to_string()).chain(removals).collect::<Vec<_>>())
    }

    fn install_version(&self, names: &[&str], version: Version, again: bool) -> Result<Output> {
        let packages: Vec<_> = names.iter().map(|name| format!("{name}={version}-*")).collect();
        self.apt.clone().allow_downgrades(true).reinstall(again).install(&packages)
    }

    fn set_held(&self, names: &[&str], held: bool) -> Result<()> {
        if held { self.apt.hold(names) } else { self.apt.unhold(names) }
    }

    fn purge<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>> {
        self.apt.purge(names)
    }

    fn confirm_repositories(&self) -> Result<()> {
        self.node.if_owed(ADDING, || self.apt.confirm_sources(&["kubernetes", "docker"])).map(drop)
    }

    fn add_kubernetes_repository(&self, version: Version) -> Result<()> {
        let own = &self.settings.kubernetes;
        let (url, mut key) = locate(own, KUBERNETES, "Release.key", |url| fill(url, version.minor));
        // One key signs all of upstream's minors. When its life is extended, ended minors keep the expired copy.
        if url == fill(KUBERNETES, version.minor) && own.key_url.is_none() && own.key_file.is_none() {
            let newest = fill(KUBERNETES, releases::newest().minor.max(version.minor));
            key = Key::Url(format!("{newest}/Release.key"));
        }
        let added = self.add_source(&apt::source("kubernetes", url, "/").heading(MARK), &key);
        added.context("Kubernetes' repository and key (`apt.kubernetes`)")
    }

    fn add_docker_repository(&self, os: &str, codename: &str) -> Result<()> {
        ensure!(
            !codename.is_empty(),
            "/etc/os-release has no VERSION_CODENAME, which Docker's repository needs"
        );
        let upstream = "https://download.docker.com/linux/{os}";
        let (url, key) = locate(&self.settings.docker, upstream, "gpg", |url| url.replace("{os}", os));
        let source = apt::source("docker", url, codename).heading(MARK).components("stable");
        self.add_source(&source, &key).context("Docker's repository and key (`apt.docker`)")
    }
}

fn fill(url: &str, minor: u32) -> String {
    url.replace("{minor}", &format!("1.{minor}"))
}

/// It follows the packet's tag and length, which have several forms (RFC 9580, 4.2).
fn signature_version(packet: &[u8]) -> Option<u8> {
    let header = match packet {
        [0x8b, ..] => 1,
        [0x88, ..] | [0xc2, 0..192, ..] => 2,
        [0x89, ..] | [0xc2, 192..224, ..] => 3,
        [0x8a, ..] => 5,
        [0xc2, 255, ..] => 6,
        _ => return None,
    };
    packet.get(header).copied()
}

/// A repository's URL and key. Unless the settings say otherwise, they are `upstream` and `key` below it.
fn locate(own: &Repository, upstream: &str, key: &str, fill: impl Fn(&str) -> String) -> (String, Key) {
    let url = fill(own.url.as_deref().unwrap_or(upstream).trim_end_matches('/'));
    let key_url = own.key_url.as_deref().map_or(format!("{url}/{key}"), fill);
    (url, own.key_file.clone().map_or(Key::Url(key_url), Key::File))
}

fn proxy_config(proxy: &ProxyRules) -> String {
    let mut text = format!("{MARK}\n");
    for (scheme, url) in &proxy.urls {
        text += &format!("Acquire::{scheme}::Proxy \"{url}\";\n");
        let hosts: BTreeSet<_> = proxy.exempt.iter().chain(&proxy.nodes).collect();
        let hosts = hosts.into_iter().filter(|host| is_word(host, "-._"));
        text.extend(hosts.map(|host| format!("Acquire::{scheme}::Proxy::{host} \"DIRECT\";\n")));
    }
    text
}
