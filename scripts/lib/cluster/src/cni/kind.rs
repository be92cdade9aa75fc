//! The two networks that need no image, and their files on a node.

use super::present::FOLDER;
use crate::prelude::*;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Bridge,
    Vxlan,
}

impl Kind {
    pub const ALL: [Self; 2] = [Self::Bridge, Self::Vxlan];

    /// As the setting `cni` has it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bridge => "bridge",
            Self::Vxlan => "vxlan",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Bridge => "the bridge",
            Self::Vxlan => "the VXLAN network",
        }
    }

    pub fn script(self) -> &'static str {
        match self {
            Self::Bridge => include_str!("bridge.sh"),
            Self::Vxlan => include_str!("vxlan.sh"),
        }
    }

    pub fn unit_text(self) -> &'static str {
        match self {
            Self::Bridge => include_str!("bridge.service"),
            Self::Vxlan => include_str!("vxlan.service"),
        }
    }

    pub fn unit(self) -> String {
        format!("garboard-{}.service", self.name())
    }

    pub fn script_path(self) -> String {
        format!("/etc/garboard/{}.sh", self.name())
    }

    pub fn table_path(self) -> String {
        format!("/etc/garboard/{}.table", self.name())
    }

    pub fn config_name(self) -> String {
        format!("10-garboard-{}.conflist", self.name())
    }

    pub fn config_path(self) -> String {
        format!("{FOLDER}/{}", self.config_name())
    }
}
