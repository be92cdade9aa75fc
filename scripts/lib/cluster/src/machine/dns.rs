//! The operator's DNS servers: for systemd-resolved, and as a last resort in resolv.conf.

use garboard_sdk::systemd::{explained, systemctl};

use super::system::System;
use crate::prelude::*;

const RESTART: &str = "restart-resolved";
const BACKUP: &str = "/etc/resolv.conf.before-garboard";

pub fn drop_in(node: &Node) -> File {
    node.file("/etc/systemd/resolved.conf.d/garboard.conf").sudo().owes(RESTART)
}

pub fn resolv_conf(node: &Node) -> File {
    node.file("/etc/resolv.conf").sudo()
}

pub fn converge(
    node: &Node,
    system: &System,
    facts: &Facts,
    old_drop_in: Option<Vec<u8>>,
    old_resolv_conf: Option<Vec<u8>>,
) -> Result<()> {
    let servers: Vec<_> = system.dns_servers.iter().map(ToString::to_string).collect();
    let has_resolved = old_drop_in.is_some() || facts.is_active("systemd-resolved");
    let wanted = (has_resolved && !servers.is_empty())
        .then(|| format!("{MARK}\n[Resolve]\nDNS={}\n", servers.join(" ")));
    managed_file::converge(&drop_in(node), old_drop_in, wanted)?;
    let restarts = node.is_owed(RESTART)?;
    if restarts {
        let restart = systemctl(node, ["try-restart", "systemd-resolved"]).settles(RESTART);
        explained(node, "systemd-resolved", restart.run())?;
    }

    let file = resolv_conf(node);
    let is_ours = old_resolv_conf.as_ref().is_some_and(|old| old.starts_with(MARK.as_bytes()));
    if servers.is_empty() {
        if is_ours && node.file(BACKUP).sudo().exists()? {
            node.change(["mv", BACKUP, file.path()]).sudo().run()?;
        }
        return Ok(());
    }
    let lines: String = servers.iter().map(|server| format!("nameserver {server}\n")).collect();
    let content = format!("{MARK}\n{lines}");
    if is_ours {
        return managed_file::converge(&file, old_resolv_conf, Some(content)).map(drop);
    }
    // One lost packet is no reason to replace it.
    for _ in 0..3 {
        if node.observe(["getent", "hosts", &system.dns_check]).succeeds()? {
            return Ok(());
        }
    }
    let name = &system.dns_check;
    ensure!(
        !(restarts && run::is_plan()),
        Code::Withheld,
        "whether {name} then resolves is known after apply"
    );
    report::note(format!(
        "{name} doesn't resolve, so resolv.conf is replaced; the old one is kept as {BACKUP}"
    ));
    let replace = node.change_sh(sh!("resolv_conf.sh")).args([file.path(), BACKUP]).stdin(content);
    replace.sudo().label("replace resolv.conf").run().map(drop)
}
