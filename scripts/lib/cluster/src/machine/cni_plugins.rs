//! The stage `cni-plugins`: the standard plugins in the folder where every network expects them.

use std::collections::BTreeMap;

use super::Machine;
use crate::prelude::*;

pub const FOLDER: &str = "/opt/cni/bin";
const NEEDED: [&str; 5] = ["bridge", "host-local", "loopback", "portmap", "ptp"];

pub fn run(machine: &Machine) -> Result<()> {
    let (node, package) = (machine.node, machine.distribution.cni_package);
    let look = || Facts::of(Facts::command(node, "look at the CNI plugins", include_str!("cni_plugins.sh")));
    let mut facts = look()?;
    if !NEEDED.iter().all(|name| facts.lists("plugin", name) || unlinked(&facts).contains_key(name)) {
        let installed = machine.packages.install(&[package], &[])?;
        ensure!(!installed.is_withheld(), Code::Withheld, "the links to {package} are known after apply");
        facts = look()?;
    }
    for path in facts.all("dead") {
        node.file(path).sudo().remove()?;
    }
    let unlinked = unlinked(&facts);
    if !unlinked.is_empty() {
        node.file(FOLDER).sudo().make_directory()?;
        node.change(["ln", "-s", "-t", FOLDER]).args(unlinked.values()).sudo().run()?;
    }
    Ok(())
}

/// The distribution's plugins that the folder lacks, as paths by name. What stands there is never replaced.
fn unlinked(facts: &Facts) -> BTreeMap<&str, &str> {
    let offered = facts.all("offered").filter_map(|path| Some((path.rsplit_once('/')?.1, path)));
    offered.filter(|(name, _)| !facts.lists("plugin", name)).collect()
}
