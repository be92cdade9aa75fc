//! The settings of node preparation.

use std::{collections::BTreeMap, net::IpAddr};

use garboard_sdk::{prelude::*, syntax::is_word};

use super::{containerd::Registry, repository::Repository};
use crate::settings::Problem;

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// Where kubeadm, the kubelet and kubectl come from [`bundle` if there is one, or else `apt`].
    packages: Option<Packages>,
    /// A local folder with ARCH/SHA256SUMS, ARCH/bin/ and ARCH/images/*.tar, for nodes with no internet.
    pub bundle: Option<String>,
    /// Packages and their repositories.
    #[serde(default)]
    pub apt: Apt,
    /// The container runtime.
    #[serde(default)]
    pub containerd: Containerd,
    /// The operating system.
    #[serde(default)]
    pub system: System,
}

impl Settings {
    pub fn packages(&self) -> Packages {
        self.packages.unwrap_or(if self.bundle.is_some() { Packages::Bundle } else { Packages::Apt })
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Packages {
    Apt,
    Bundle,
    Existing,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Apt {
    /// What every node needs.
    pub base_packages: Vec<String>,
    /// More packages, such as open-iscsi and nfs-common.
    pub extra_packages: Vec<String>,
    /// Kubernetes' repository [https://pkgs.k8s.io/core:/stable:/v{minor}/deb, with its Release.key].
    pub kubernetes: Repository,
    /// Docker's repository [https://download.docker.com/linux/{os}, with its key `gpg`].
    pub docker: Repository,
    /// How long to wait while another program holds dpkg's lock.
    pub lock_timeout: TimeSpan,
    /// How long one run of apt may take.
    pub timeout: TimeSpan,
}

impl Default for Apt {
    fn default() -> Self {
        let base = "ca-certificates conntrack curl ethtool iproute2 iptables kmod procps socat";
        Self {
            base_packages: base.split(' ').map(String::from).collect(),
            extra_packages: Vec::new(),
            kubernetes: Repository::default(),
            docker: Repository::default(),
            lock_timeout: mins(10).into(),
            timeout: mins(30).into(),
        }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Containerd {
    /// Where it comes from [the node's own if it has one, or else `distribution`]. An `existing` one
    /// isn't configured either.
    pub source: Option<RuntimeSource>,
    /// Registries and their mirrors, by the name that images use, such as `docker.io`; `_default` is any other.
    pub registries: BTreeMap<String, Registry>,
    /// Also converge, with a restart, the config of a node that was joined by other means.
    pub take_over: bool,
    /// How long it may take to start, or to import one archive.
    pub timeout: TimeSpan,
}

impl Default for Containerd {
    fn default() -> Self {
        Self { source: None, registries: BTreeMap::new(), take_over: false, timeout: mins(10).into() }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RuntimeSource {
    Distribution,
    Docker,
    Existing,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct System {
    /// Kernel modules, beside overlay and br_netfilter.
    pub modules: Vec<String>,
    /// More sysctls, such as `net.ipv4.ip_nonlocal_bind: 1`.
    pub sysctls: BTreeMap<String, Value>,
    /// Leave swap alone, for a kubelet that is configured to run with it.
    pub keep_swap: bool,
    /// Leave the hostname alone.
    pub keep_hostname: bool,
    /// The addresses of DNS servers.
    pub dns_servers: Vec<IpAddr>,
    /// A name that resolves if DNS works.
    pub dns_check: String,
    /// Folders to make for persistent volumes.
    pub volume_folders: Vec<String>,
    /// The mode that they are made with.
    pub volume_mode: Mode,
}

impl Default for System {
    fn default() -> Self {
        Self {
            modules: Vec::new(),
            sysctls: BTreeMap::new(),
            keep_swap: false,
            keep_hostname: false,
            dns_servers: Vec::new(),
            dns_check: "registry.k8s.io".into(),
            volume_folders: Vec::new(),
            volume_mode: Mode(0o775),
        }
    }
}

pub fn problems(all: &crate::Settings) -> Vec<Problem> {
    let Settings { bundle, apt, containerd, system, .. } = &all.prepare;
    let mut found = Vec::new();
    let mut add = |at: &str, text: String| {
        found.push(Problem { at: format!("/{}", at.replace('.', "/")), text: format!("{at}: {text}") });
    };
    if all.prepare.packages() == Packages::Bundle && bundle.is_none() {
        add("packages", "set `bundle` to the bundle's folder".into());
    }
    for (at, names) in
        [("apt.base_packages", &apt.base_packages), ("apt.extra_packages", &apt.extra_packages)]
    {
        // To apt, a `-` at the end means removal.
        for name in names.iter().filter(|name| !is_word(name, "+-.") || name.ends_with('-')) {
            add(at, format!("`{name}` is not a package's name"));
        }
    }
    apt.kubernetes.problems().for_each(|text| add("apt.kubernetes", text));
    apt.docker.problems().for_each(|text| add("apt.docker", text));
    for (name, registry) in &containerd.registries {
        registry.problems(name).into_iter().for_each(|text| add("containerd.registries", text));
    }
    if containerd.source == Some(RuntimeSource::Existing) && !containerd.registries.is_empty() {
        add(
            "containerd.registries",
            "an `existing` containerd is left alone; remove these, or `source`".into(),
        );
    }
    for name in system.modules.iter().filter(|name| !is_word(name, "_-")) {
        add("system.modules", format!("`{name}` is not a module's name"));
    }
    for (key, value) in &system.sysctls {
        if !is_word(key, "_-./") || !key.contains(['.', '/']) || key.contains("..") || key.contains("//") {
            add("system.sysctls", format!("`{key}` is not a whole name such as net.ipv4.ip_nonlocal_bind"));
        } else if !value.clone().into_text().is_ok_and(|text| !text.contains(['\n', '\r'])) {
            add("system.sysctls", format!("the value of {key} must be one line of plain text"));
        }
    }
    if !is_word(&system.dns_check, "-._") {
        add("system.dns_check", format!("`{}` is not a host name", system.dns_check));
    }
    for folder in &system.volume_folders {
        let steps = || folder.split('/').filter(|step| !matches!(*step, "" | "."));
        if !folder.starts_with('/')
            || folder.contains('\n')
            || steps().count() == 0
            || steps().any(|step| step == "..")
        {
            add("system.volume_folders", format!("`{folder}` is not a plain, absolute path below /"));
        }
    }
    all.proxy.iter().flat_map(super::Proxy::problems).for_each(|text| add("proxy", text));
    found
}
