//! A system of the flake, as far as it is known before it is built.

use std::collections::BTreeSet;

use garboard_cluster::version::Version;
use garboard_sdk::prelude::*;

/// What system.nix gives.
#[derive(Deserialize)]
pub struct Evaluated {
    path: String,
    inhibitors: Json,
    /// The text of its unit and script.
    kubelet: String,
    packages: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct System {
    /// In the store.
    pub path: String,
    /// NixOS refuses a switch that changes one of these values.
    pub inhibitors: Json,
    pub kubelet_minor: Option<u32>,
}

/// By the names of packages, such as `kubernetes-1.34.3`. None unless they agree.
fn minor<'a>(names: impl Iterator<Item = &'a str>) -> Option<u32> {
    let version = |name: &str| {
        ["kubernetes-", "kubelet-"].iter().find_map(|package| Version::parse(name.rsplit_once(package)?.1))
    };
    let minors: BTreeSet<_> = names.filter_map(version).map(|version| version.minor).collect();
    minors.first().copied().filter(|_| minors.len() == 1)
}

impl From<Evaluated> for System {
    fn from(Evaluated { path, inhibitors, kubelet, packages }: Evaluated) -> Self {
        let started = kubelet.split_whitespace().filter_map(|word| word.split_once("/bin/kubelet"));
        let kubelet_minor = minor(started.filter_map(|(folder, _)| folder.rsplit('/').next()))
            .or_else(|| minor(kubelet.split('/')))
            .or_else(|| minor(packages.iter().map(String::as_str)));
        Self { path, inhibitors, kubelet_minor }
    }
}
