//! The group `prepare`: what a Debian or Ubuntu node needs before kubeadm runs.

mod apt;
pub mod bundle;
mod cni_plugins;
mod containerd;
mod dns;
mod host;
mod hosts_file;
mod images;
mod kernel;
mod kubernetes;
mod ledger;
mod packages;
#[cfg(test)]
mod properties;
mod proxy;
mod repository;
mod settings;
mod swap;
mod uninstall;
mod units;

use garboard_sdk::prelude::*;

pub use self::{
    cni_plugins::cni_plugins,
    containerd::{containerd, socket},
    host::host,
    images::{has_image, images, in_full},
    kernel::kernel,
    kubernetes::{PROGRAMS, install_programs, kubernetes},
    packages::packages,
    proxy::{Proxy, proxy_variables},
    settings::{Packages, RuntimeSource, Settings, problems},
    uninstall::uninstall,
};

/// The first line of each file that is wholly this workflow's.
const MARK: &str = "# Written by Garboard, which undoes edits.";

/// A script for [`Facts`](crate::facts::Facts), after the functions that several of them share.
macro_rules! script {
    ($file:literal) => {
        concat!(
            include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/prepare/facts.sh")),
            include_str!($file)
        )
    };
}
use script;

/// Kubernetes' name for what `uname -m` prints.
pub fn architecture(machine: &str) -> Result<&'static str> {
    match machine {
        "x86_64" => Ok("amd64"),
        "aarch64" | "arm64" => Ok("arm64"),
        other => bail!("its architecture is {other}, not amd64 or arm64"),
    }
}

/// Writes the file, or removes it for `None`, with no round trip if it was just seen to be so.
fn converge(file: &File, seen: Option<Vec<u8>>, wanted: Option<String>) -> Result<bool> {
    match wanted {
        _ if seen.as_deref() == wanted.as_deref().map(str::as_bytes) => Ok(false),
        Some(content) => file.write(content),
        None => file.remove(),
    }
}
