//! The stage `bridge`: a node's part in our own networks, which need no image and no daemon in the cluster.
//! Its pods hang on a bridge, and reach other nodes' by plain routes or through a tunnel.

use super::{
    Cni,
    kind::Kind,
    layout::Layout,
    link::Link,
    present::{self, Configs, FOLDER},
    ranges::Range,
    vxlan::LEAST_IPV6_MTU,
};
use crate::prelude::*;

const RESTART: &str = "restart-bridge";

/// What the plugin takes if its config names none.
const USUAL_MTU: u32 = 1500;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bridge {
    /// The pods' MTU [the one that a node's bridge has; on a new node, its link's, up to 1500].
    pub mtu: Option<u32>,
}

impl Bridge {
    pub(super) fn refuse_too_small(self, ranges: &[Range]) -> Result<()> {
        ensure!(
            self.mtu.is_none_or(|mtu| mtu >= LEAST_IPV6_MTU) || ranges.iter().all(|it| it.family() == 4),
            "IPv6 pods need a `cni.bridge.mtu` of at least {LEAST_IPV6_MTU}"
        );
        Ok(())
    }
}

pub fn run(node: &Node, cni: Option<&Cni>, access: &Access, timeout: TimeSpan) -> Result<()> {
    if cni.is_some_and(|cni| cni.kind().is_none()) {
        return Ok(());
    }
    let Some(layout) = Layout::of_this_run(cni, access, timeout)? else { return Ok(()) };
    let name = node.kubernetes_name();
    if layout.absent.contains(&name) {
        bail!(run::not_yet(), "{name} gets its pods' addresses once it has joined");
    }
    converge(node, &layout, super::bridge(cni))?;
    let is_to_join = |name: &&String| {
        run::chosen().is_none_or(|chosen| chosen.iter().any(|one| one.eq_ignore_ascii_case(name)))
    };
    if let Some(other) = layout.absent.iter().find(is_to_join).filter(|_| run::is_plan()) {
        bail!(Code::Withheld, "the route to {other}'s pods is known once it has joined");
    }
    Ok(())
}

fn converge(node: &Node, layout: &Layout, settings: Bridge) -> Result<()> {
    let (name, kind) = (node.kubernetes_name(), layout.kind());
    let (table, unit) = (layout.table(&name), kind.unit());
    let (script, properties) = (kind.script(), "--property=ActiveState,UnitFileState");
    let [configs, link, differences, state] = outputs([
        Configs::look(node),
        Link::look(node, kind, &layout.ranges),
        node.observe_sh(script).arg("check").stdin(&table).sudo().label("check the pods' routes and rules"),
        node.observe(["systemctl", "show", properties, &unit]).sudo().label("look at the bridge's unit"),
    ])?;
    let (configs, link) = (Configs::parse(&configs)?, Link::parse(&link)?);
    let has_config = configs.ours() == Some(kind);
    if let Some(other) = configs.ours().map(Kind::config_name).or(configs.foreign()).filter(|_| !has_config) {
        return Err(present::second_network(kind.title(), &format!("{FOLDER}/{other} on {}", node.name)));
    }

    let unit_file = node.file(format!("/etc/systemd/system/{unit}")).sudo().owes(RESTART);
    write_all([
        (unit_file, kind.unit_text()),
        (node.file(kind.script_path()).sudo(), script),
        (node.file(kind.table_path()).sudo(), &table),
    ])?;
    if !differences.text()?.is_empty() {
        let set = node.change(["sh", &kind.script_path(), "apply", &kind.table_path()]).sudo();
        set.label("set the pods' routes and rules").run().map_err(|error| match (error.code, kind) {
            (Code::Exited, Kind::Bridge) => {
                error.context("the bridge needs iptables, and all nodes on one subnet (else see `cni`)")
            }
            (Code::Exited, Kind::Vxlan) => error.context(
                "the VXLAN network needs iptables, the kernel's module vxlan, and its UDP port (`cni.vxlan.port`) free",
            ),
            _ => error,
        })?;
    }
    let state = state.text()?;
    let is_running = ["ActiveState=active", "UnitFileState=enabled"]
        .iter()
        .all(|wanted| state.lines().any(|line| line == *wanted));
    if !is_running || node.is_owed(RESTART)? {
        let start = sh!("start_unit.sh");
        node.change_sh(start).arg(unit).sudo().settles(RESTART).label("start the bridge's unit").run()?;
    }

    let mtu = match layout.tunnel {
        Some(tunnel) => Some(tunnel.mtu),
        None if settings.mtu.is_some() => settings.mtu,
        // Running pods keep theirs, and a bridge drops the frames that are too large for a port.
        None if has_config => link.number("config-mtu"),
        None => Some(link.mtu()).filter(|mtu| *mtu < USUAL_MTU),
    };
    // Last, since the node turns Ready on seeing it. containerd watches the folder.
    let file = node.file(kind.config_path()).sudo().show_diff();
    file.write(format!("{:#}\n", config(&name, &layout.ranges, mtu))).map(drop)
}

/// Version 0.4.0 is the newest that Ubuntu 22.04's plugins take. The plugin's own masquerade would
/// also hide a pod's address from pods on other nodes.
fn config(own: &str, ranges: &[Range], mtu: Option<u32>) -> Json {
    let own = || ranges.iter().filter(|range| range.node == own);
    let subnets: Json = own().map(|range| json!([{ "subnet": range.cidr }])).collect();
    let routes: Json =
        own().map(|range| json!({ "dst": if range.family() == 6 { "::/0" } else { "0.0.0.0/0" } })).collect();
    let mut config = json!({
        "cniVersion": "0.4.0",
        "name": "garboard",
        "plugins": [
            {
                "type": "bridge",
                "bridge": "cni0",
                "isGateway": true,
                "forceAddress": true,
                "hairpinMode": true,
                "ipMasq": false,
                // Under /run, since pods' leases would otherwise outlive a power cut.
                "ipam": { "type": "host-local", "dataDir": "/run/cni/networks", "ranges": subnets, "routes": routes },
            },
            { "type": "portmap", "capabilities": { "portMappings": true } },
        ],
    });
    if let Some(mtu) = mtu {
        config["plugins"][0]["mtu"] = mtu.into();
    }
    config
}
