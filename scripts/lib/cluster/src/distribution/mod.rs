//! All that differs between Linux distributions. A family of them is one file with a [`Distribution`] and its
//! [`PackageManager`], listed in [`ALL`].

mod debian;
pub mod ledger;
pub mod settings;

use self::settings::PackageSettings;

use crate::{prelude::*, proxy::ProxyRules};

pub struct Distribution {
    /// By the ID and the major VERSION_ID of os-release.
    pub includes: fn(&str, u32) -> bool,
    /// Shell that defines `packages NAME…` and `runtime_packages`, which print what
    /// [`PackageManager::package`] reads (the latter nothing on another system), `our_package_files MARK`, which prints paths,
    /// and `signature_policy`, which may print [`REFUSES_OLD_SIGNATURES`].
    pub functions: &'static str,
    pub package_manager: for<'a> fn(&Node, &'a PackageSettings, &ProxyRules) -> Box<dyn PackageManager + 'a>,
    /// What messages call that.
    pub program: &'static str,
    /// The command by which a person fetches its lists.
    pub refresh_lists: &'static str,
    /// Its config for a proxy, and where that goes.
    pub proxy_config: fn(&ProxyRules) -> String,
    pub proxy_file: &'static str,
    pub containerd_package: &'static str,
    /// containerd from Docker's repository, and the packages that can't stand beside it.
    pub docker_package: &'static str,
    pub docker_conflicts: &'static [&'static str],
    /// The distribution's Docker, which is among those.
    pub docker_engine_package: &'static str,
    pub cni_package: &'static str,
    pub iscsi_package: &'static str,
    /// The folder of services' files of variables.
    pub service_defaults: &'static str,
    /// Where the cluster's CA goes to be trusted, and the command that then makes it so.
    pub trusted_ca: &'static str,
    pub update_trust: &'static str,
}

/// A fact of the survey: the node takes no OpenPGP signature of version 3.
pub const REFUSES_OLD_SIGNATURES: &str = "refuses-old-signatures";

/// Each method but `package`, `offered` and `old_signature` is a change, so look first.
pub trait PackageManager {
    fn package<'a>(&self, facts: &'a Facts, name: &str) -> Package<'a>;
    /// The version that an install would bring, by the lists that the node has.
    fn offered(&self, name: &str) -> Result<Option<Version>>;
    /// The problem, if Kubernetes' repository for this version is seen to have a signature of version 3.
    fn old_signature(&self, version: Version) -> Result<Option<String>>;
    /// Fetches those lists, once in a run.
    fn refresh(&self) -> Result<()>;
    /// Those in `replaced` go in the same step, and so only once the new ones are downloaded.
    fn install(&self, names: &[&str], replaced: &[&str]) -> Result<Output>;
    /// Any revision of this version, even if it is older. With `again`, also those that are said to be there.
    fn install_version(&self, names: &[&str], version: Version, again: bool) -> Result<Output>;
    /// A held package keeps its version.
    fn set_held(&self, names: &[&str], held: bool) -> Result<()>;
    /// Returns those that stay, since others need them.
    fn purge<'a>(&self, names: &[&'a str]) -> Result<Vec<&'a str>>;
    /// If a run was cut off before it had tried a repository that it added, tries that, and takes it back if
    /// it fails. It looks for itself.
    fn confirm_repositories(&self) -> Result<()>;
    fn add_kubernetes_repository(&self, version: Version) -> Result<()>;
    /// By the ID and VERSION_CODENAME of os-release.
    fn add_docker_repository(&self, os: &str, codename: &str) -> Result<()>;
}

#[derive(Default)]
pub struct Package<'a> {
    pub is_installed: bool,
    /// Its installation was begun and not finished.
    pub is_broken: bool,
    pub is_held: bool,
    pub version: &'a str,
}

pub const ALL: [&Distribution; 1] = [&debian::DEBIAN];
/// What messages call those.
pub const SUPPORTED: &str = "Debian 12, Ubuntu 22.04 or later";

pub fn is_supported(os: &str, release: &str) -> bool {
    // Rolling releases have no number.
    let major = release.split('.').next().and_then(|number| number.parse().ok()).unwrap_or(u32::MAX);
    ALL.iter().any(|family| (family.includes)(os, major))
}

/// With one family there is nothing to ask the node. Its `packages` function refuses any other.
pub fn of(_: &Node) -> &'static Distribution {
    ALL[0]
}
