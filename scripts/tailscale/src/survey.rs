//! What a node has, in one look.

use garboard_sdk::prelude::*;

pub struct Survey(String);

impl Survey {
    pub fn of(node: &Node) -> Result<Self> {
        node.observe_sh(include_str!("survey.sh")).sudo().label("look for Tailscale").text().map(Self)
    }

    /// Whether survey.sh printed this line.
    pub fn says(&self, fact: &str) -> bool {
        self.0.lines().any(|line| line == fact)
    }

    pub fn is_installed(&self) -> bool {
        self.says("has tailscale") && !self.says("package broken")
    }

    /// Such as `debian` and `trixie`, on a system with apt.
    pub fn release(&self) -> Result<(&str, &str)> {
        let release = self.0.lines().find_map(|line| line.strip_prefix("release ")?.split_once(' '));
        release
            .filter(|_| self.says("has apt-get"))
            .context("this workflow installs only with apt; install tailscale and iptables by other means")
    }
}
