//! The settings of the operating system.

use std::{collections::BTreeMap, net::IpAddr};

use garboard_operations::system::sysctl;
use garboard_sdk::syntax::is_word;

use crate::prelude::*;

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

pub fn check(system: &System, problems: &mut Problems) {
    let mut add = |key, text: String| problems.under(key, text);
    for name in system.modules.iter().filter(|name| !is_word(name, "_-")) {
        add("system.modules", format!("`{name}` is not a module's name"));
    }
    for fault in system.sysctls.iter().filter_map(|(key, value)| sysctl::fault(key, value)) {
        add("system.sysctls", fault);
    }
    if !is_word(&system.dns_check, "-._") {
        add("system.dns_check", format!("`{}` is not a host name", system.dns_check));
    }
    for folder in &system.volume_folders {
        let steps = || folder.split('/').filter(|step| !matches!(*step, "" | "."));
        let is_plain = !folder.contains('\n') && steps().all(|step| step != "..");
        if !folder.starts_with('/') || steps().count() == 0 || !is_plain {
            add("system.volume_folders", format!("`{folder}` is not a plain, absolute path below /"));
        }
    }
}
