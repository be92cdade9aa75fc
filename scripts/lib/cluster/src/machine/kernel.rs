//! The stage `kernel`: swap, modules and sysctls, now and after a reboot.

use std::collections::BTreeMap;

use garboard_operations::system::sysctl::{self, path_of};
use garboard_sdk::operations::Call;

use super::{swap, system::System};
use crate::prelude::*;

pub fn run(node: &Node, system: &System, pod_cidr: &str) -> Result<()> {
    let modules = ["overlay", "br_netfilter"].into_iter().chain(system.modules.iter().map(String::as_str));
    let modules: Vec<_> = modules.map(|name| name.replace('-', "_")).collect();
    let mut sysctls = sysctls(system, pod_cidr)?;
    // The sysctls' file sorts after 99-sysctl.conf, where hardening guides turn forwarding off.
    let [fstab, modules_file, sysctls_file] =
        ["/etc/fstab", "/etc/modules-load.d/garboard.conf", "/etc/sysctl.d/99-zz-garboard.conf"]
            .map(|path| node.file(path).sudo());
    let command = Facts::command(node, "look at the kernel", include_str!("kernel.sh"));
    let command = command.arg(modules.join(" ")).args(sysctls.keys().map(|key| path_of(key)));
    let (facts, [old_fstab, old_modules, old_sysctls]) =
        Facts::with_files(command, [&fstab, &modules_file, &sysctls_file])?;

    // Once it forwards, the kernel drops the routes that it learnt from routers, unless `accept_ra` is 2 by then.
    if pod_cidr.contains(':') {
        for device in facts.all("advertised") {
            let key = format!("net.ipv6.conf.{}.accept_ra", device.replace('.', "/"));
            sysctls.entry(key).or_insert_with(|| "2".into());
        }
    }

    if !system.keep_swap {
        swap::turn_off(node, &facts, &fstab, &old_fstab.unwrap_or_default())?;
    }

    managed_file::converge(&modules_file, old_modules, Some(format!("{MARK}\n{}\n", modules.join("\n"))))?;
    let unloaded: Vec<_> = modules.iter().filter(|name| !facts.lists("module", name)).collect();
    if !unloaded.is_empty() {
        node.change(["modprobe", "--all"]).args(unloaded).sudo().run()?;
    }

    // They are set first, so that one which the kernel refuses isn't persisted.
    sysctl::set(&Call::on(node).sudo(), &facts, &sysctls)?;
    let lines: String = sysctls.iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
    managed_file::converge(&sysctls_file, old_sysctls, Some(format!("{MARK}\n{lines}"))).map(drop)
}

fn sysctls(system: &System, pod_cidr: &str) -> Result<BTreeMap<String, String>> {
    let mut on = vec![
        "net.bridge.bridge-nf-call-iptables",
        "net.bridge.bridge-nf-call-ip6tables",
        "net.ipv4.ip_forward",
    ];
    if pod_cidr.contains(':') {
        on.extend(["net.ipv6.conf.all.forwarding", "net.ipv6.conf.default.forwarding"]);
    }
    let mut all: BTreeMap<_, _> = on.into_iter().map(|key| (key.to_owned(), "1".to_owned())).collect();
    for (key, value) in &system.sysctls {
        all.insert(key.clone(), sysctl::text_of(value)?);
    }
    Ok(all)
}
