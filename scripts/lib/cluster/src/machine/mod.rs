//! What a machine needs before it can be a node, and how that is taken back.

pub mod cni_plugins;
pub mod containerd;
mod dns;
pub mod host;
mod hosts_file;
pub mod kernel;
pub mod packages;
#[cfg(test)]
mod properties;
mod swap;
pub mod system;
pub mod trust;
pub mod uninstall;

use crate::{
    distribution::{self, Distribution, PackageManager, settings::PackageSettings},
    prelude::*,
    proxy::ProxyRules,
};

/// A node, with what preparation needs on every one.
pub struct Machine<'a> {
    pub node: &'a Node,
    pub distribution: &'static Distribution,
    pub packages: Box<dyn PackageManager + 'a>,
    pub proxy: ProxyRules,
    joined: &'a str,
}

impl<'a> Machine<'a> {
    /// The file `joined` exists once the node is in a cluster.
    pub fn new(node: &'a Node, settings: &'a PackageSettings, proxy: ProxyRules, joined: &'a str) -> Self {
        let distribution = distribution::of(node);
        let packages = (distribution.package_manager)(node, settings, &proxy);
        Self { node, distribution, packages, proxy, joined }
    }

    /// A script for [`Facts`], which can use the functions of facts.sh and of the distribution.
    pub fn look(&self, label: &str, script: &str) -> Command {
        let script = [include_str!("facts.sh"), self.distribution.functions, script].concat();
        Facts::command(self.node, label, &script).env("JOINED", self.joined)
    }
}
