//! `sysctl`: the kernel's settings, now and after a reboot.

use std::collections::BTreeMap;

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Sysctl {
    /// Such as `vm.swappiness: 10`.
    pub values: BTreeMap<String, Value>,
    /// The file that keeps them. Its other lines stay [/etc/sysctl.d/99-z-garboard.conf].
    pub path: Option<String>,
    /// Takes these keys out of the file. The kernel keeps its values until a reboot.
    #[serde(default)]
    pub absent: bool,
}
