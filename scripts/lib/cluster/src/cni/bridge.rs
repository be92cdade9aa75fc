//! A network with no image and no daemon in the cluster: a bridge on each node, and routes between them.

use super::{
    Cni, Named,
    present::{self, Configs, FOLDER, Network, OUR_CONFIG},
    ranges::{self, Range},
};
use crate::prelude::*;

const SCRIPT: &str = include_str!("bridge.sh");
const SCRIPT_PATH: &str = "/etc/garboard/bridge.sh";
const TABLE_PATH: &str = "/etc/garboard/bridge.table";
const UNIT: &str = "garboard-bridge.service";
const RESTART: &str = "restart-bridge";
const SURVEY: &str = "cni/bridge";

#[derive(Serialize, Deserialize)]
pub enum Survey {
    KeepsItsOwn,
    Bridged {
        ranges: Vec<Range>,
        /// The inventory's nodes that have not registered.
        absent: Vec<String>,
    },
}

/// Looks at the cluster once, on behalf of all nodes.
pub fn survey(cni: Option<&Cni>, access: &Access, timeout: TimeSpan) -> Result<Survey> {
    let survey = match present::find(access)? {
        Network::Other(found) if cni.is_some() => {
            return Err(present::second_network("the bridge", &found));
        }
        Network::Other(found) => {
            report::note(format!("the cluster keeps the network that it has: {found}"));
            Survey::KeepsItsOwn
        }
        network => {
            if matches!(network, Network::Absent) && cni.is_none() {
                report::note(
                    "the pods' network is a plain bridge: nodes must share a subnet that lets pods' addresses \
                     through, and NetworkPolicies have no effect. See the setting `cni`",
                );
            }
            let ranges = ranges::all(timeout)?;
            let mut absent: Vec<_> = inventory::nodes("all")?.iter().map(Node::kubernetes_name).collect();
            absent.retain(|name| !ranges.iter().any(|range| range.node == *name));
            Survey::Bridged { ranges, absent }
        }
    };
    state::this_run().set_json(SURVEY, &survey)?;
    Ok(survey)
}

pub fn run(node: &Node, cni: Option<&Cni>, access: &Access, timeout: TimeSpan) -> Result<()> {
    if !matches!(cni, None | Some(Cni::Named(Named::Bridge))) {
        return Ok(());
    }
    let found = state::this_run().get_json(SURVEY)?.map_or_else(|| survey(cni, access, timeout), Ok)?;
    let Survey::Bridged { ranges, absent } = found else { return Ok(()) };
    let name = node.kubernetes_name();
    if absent.contains(&name) {
        bail!(run::not_yet(), "{name} gets its pods' addresses once it has joined");
    }
    let is_new = converge(node, &ranges)?;
    if is_new && run::chosen().is_some() {
        report::warn(format!(
            "nodes that `--nodes` left out have no route to {name}'s pods: run `apply --only cni`"
        ));
    }
    let is_to_join = |name: &&String| {
        run::chosen().is_none_or(|chosen| chosen.iter().any(|one| one.eq_ignore_ascii_case(name)))
    };
    if let Some(other) = absent.iter().find(is_to_join).filter(|_| run::is_plan()) {
        bail!(Code::Withheld, "the route to {other}'s pods is known once it has joined");
    }
    Ok(())
}

/// Returns whether the node is new to the network.
fn converge(node: &Node, ranges: &[Range]) -> Result<bool> {
    let name = node.kubernetes_name();
    let table = table(&name, ranges);
    let properties = "--property=ActiveState,UnitFileState";
    let [configs, differences, unit] = outputs([
        Configs::look(node),
        node.observe_sh(SCRIPT).arg("check").stdin(&table).sudo().label("check the pods' routes and rules"),
        node.observe(["systemctl", "show", properties, UNIT]).sudo().label("look at the bridge's unit"),
    ])?;
    let configs = Configs::parse(&configs)?;
    if let Some(foreign) = configs.foreign().filter(|_| !configs.has_ours()) {
        return Err(present::second_network("the bridge", &format!("{FOLDER}/{foreign} on {}", node.name)));
    }

    let unit_file = node.file(format!("/etc/systemd/system/{UNIT}")).sudo().owes(RESTART);
    write_all([
        (unit_file, include_str!("bridge.service")),
        (node.file(SCRIPT_PATH).sudo(), SCRIPT),
        (node.file(TABLE_PATH).sudo(), &table),
    ])?;
    if !differences.text()?.is_empty() {
        let set = node.change(["sh", SCRIPT_PATH, "apply", TABLE_PATH]).sudo();
        set.label("set the pods' routes and rules").run().map_err(|error| match error.code {
            Code::Exited => {
                error.context("the bridge needs iptables, and all nodes on one subnet (else see `cni`)")
            }
            _ => error,
        })?;
    }
    let unit = unit.text()?;
    let is_running = ["ActiveState=active", "UnitFileState=enabled"]
        .iter()
        .all(|wanted| unit.lines().any(|line| line == *wanted));
    if !is_running || node.is_owed(RESTART)? {
        let start = sh!("start_unit.sh");
        node.change_sh(start).arg(UNIT).sudo().settles(RESTART).label("start the bridge's unit").run()?;
    }

    // Last, since the node turns Ready on seeing it. containerd watches the folder.
    let file = node.file(format!("{FOLDER}/{OUR_CONFIG}")).sudo().show_diff();
    file.write(format!("{:#}\n", config(&name, ranges)))?;
    Ok(!configs.has_ours())
}

fn table(own: &str, ranges: &[Range]) -> String {
    let line = |Range { node, cidr, via }: &Range| {
        let gateway = if node == own { "here".into() } else { via.to_string() };
        format!("{} {cidr} {gateway}\n", if via.is_ipv6() { 6 } else { 4 })
    };
    ranges.iter().map(line).collect()
}

/// Version 0.4.0 is the newest that Ubuntu 22.04's plugins take. The plugin's own masquerade would
/// also hide a pod's address from pods on other nodes.
fn config(own: &str, ranges: &[Range]) -> Json {
    let own = || ranges.iter().filter(|range| range.node == own);
    let subnets: Json = own().map(|range| json!([{ "subnet": range.cidr }])).collect();
    let routes: Json =
        own().map(|range| json!({ "dst": if range.via.is_ipv6() { "::/0" } else { "0.0.0.0/0" } })).collect();
    json!({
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
    })
}
