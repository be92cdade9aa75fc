//! What a node has, in one look.

use garboard_cluster::facts::Facts;
use garboard_sdk::prelude::*;

pub struct Survey(Facts);

impl Survey {
    pub fn of(node: &Node) -> Result<Self> {
        Facts::of(Facts::command(node, "look for Tailscale", include_str!("survey.sh"))).map(Self)
    }

    /// Whether survey.sh printed this line.
    pub fn says(&self, fact: &str) -> bool {
        self.0.has(fact)
    }

    pub fn is_installed(&self) -> bool {
        self.says("has tailscale") && !self.says("package broken")
    }

    /// Whether tailscaled can be asked.
    pub fn is_running(&self) -> bool {
        self.is_installed() && self.says("daemon active")
    }

    /// As on NixOS.
    pub fn has_read_only_units(&self) -> bool {
        self.says("units read-only")
    }

    /// The interfaces whose IPv6 routes the kernel would drop if forwarding were turned on.
    pub fn autoconfigured_interfaces(&self) -> impl Iterator<Item = &str> {
        self.0.all("autoconfigured")
    }

    /// Such as `debian` and `trixie`, on a system with apt.
    pub fn release(&self) -> Result<(&str, &str)> {
        let release = self.0.get("release").split_once(' ');
        release
            .filter(|_| self.says("has apt-get"))
            .context("this workflow installs only with apt; install tailscale and iptables by other means")
    }
}
