//! Forwarding, routes and firewall rules, as a table that a unit on the node keeps in force.

use std::collections::BTreeSet;

use garboard_operations::system::service::{Service, State, Unit};
use garboard_sdk::{
    operations::Call,
    prelude::*,
    systemd::{explained, systemctl},
};

use crate::{Settings, survey::Survey};

const UNIT: &str = "garboard-tailscale.service";
const UNIT_FILE: &str = "/etc/systemd/system/garboard-tailscale.service";
const SCRIPT: &str = "/etc/garboard/tailscale.sh";
const TABLE: &str = "/etc/garboard/tailscale.table";
const FORWARD_IPV6: &str = "enable net/ipv6/conf/all/forwarding";
const RESTART: &str = "restart-network";
const RELOAD: &str = "reload-units";

/// The lines that network.sh reads. All rules accept or masquerade, so their order doesn't matter.
fn table(settings: &Settings) -> Result<BTreeSet<String>> {
    let interface = &settings.interface;
    let forward = || "enable net/ipv4/ip_forward".to_owned();
    let loose = || format!("loose net/ipv4/conf/{interface}/rp_filter");
    let replies = "-m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT";
    let mut lines = BTreeSet::new();
    if let Some(pods) = settings.pod_range()? {
        lines.extend([
            forward(),
            loose(),
            format!("FORWARD -s {pods} -o {interface} -j ACCEPT"),
            format!("FORWARD -d {pods} -i {interface} {replies}"),
            format!("POSTROUTING -s {pods} -o {interface} -j MASQUERADE"),
        ]);
    }
    if let Some(open) = settings.open_ports() {
        let (from, peers) = open.addresses()?;
        lines.extend(peers.iter().flat_map(|peer| [loose(), format!("peer {peer}")]));
        for port in &open.ports {
            let protocol = if port.udp { "udp" } else { "tcp" };
            // Only what a Service has redirected, and not any host's port of that number.
            let to_pod = format!("-p {protocol} --dport {} -m conntrack --ctstate DNAT", port.target_port);
            lines.extend([
                forward(),
                loose(),
                format!("INPUT -s {from} -i {interface} -p {protocol} --dport {} -j ACCEPT", port.node_port),
                format!("FORWARD -s {from} -i {interface} {to_pod} -j ACCEPT"),
                format!("FORWARD -d {from} -o {interface} {replies}"),
                format!("POSTROUTING -s {from} {to_pod} -j MASQUERADE"),
            ]);
        }
    }
    lines.extend(settings.routes()?.iter().flatten().map(|route| match route.addr().is_ipv4() {
        true => forward(),
        false => FORWARD_IPV6.into(),
    }));
    Ok(lines)
}

pub fn check(node: &Node, survey: &Survey, settings: &Settings) -> Result<()> {
    let (name, lines) = (&node.name, table(settings)?);
    let is_off = |key: &&str| !survey.says(&format!("enabled {key}"));
    let mut off = lines.iter().filter_map(|line| line.strip_prefix("enable ")).filter(is_off);
    if survey.has_read_only_units() {
        ensure!(
            !settings.has_rules(),
            "`pod_egress` and `node_ports` need a unit, and /etc/systemd/system is read-only on {name}, as on NixOS. \
             Set `enabled: false` for that node, and put the rules in the system's own configuration"
        );
        if let Some(key) = off.next() {
            bail!(
                "`subnet_routes` needs the sysctl {key}, and /etc/systemd/system is read-only on {name}. Turn it on in \
                 the system's own configuration: on NixOS, `services.tailscale.useRoutingFeatures = \"both\"`"
            );
        }
    }
    if let Some(device) = survey.autoconfigured_interfaces().next().filter(|_| lines.contains(FORWARD_IPV6)) {
        bail!(
            "an IPv6 subnet route needs forwarding, with which {name} would ignore router advertisements on {device} \
             and lose its IPv6 routes. Set the sysctl net/ipv6/conf/{device}/accept_ra to 2 there, in /etc/sysctl.d too"
        );
    }
    Ok(())
}

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let lines = table(settings)?;
    if lines.is_empty() {
        return remove(node);
    }
    let survey = Survey::of(node)?;
    if survey.has_read_only_units() {
        // If this passes, the system itself keeps all that is needed.
        return check(node, &survey, settings);
    }
    let lines = Vec::from_iter(lines).join("\n");
    let table = format!("# Written by Garboard.\nformat 1\ninterface {}\n{lines}\n", settings.interface);
    let file = |path: &str| node.file(path).sudo().mode(0o644).owes(RESTART);
    // The script comes first and goes last, so that it marks a node with anything to remove.
    file(SCRIPT).write(include_str!("network.sh"))?;
    write_all([
        (file(TABLE), table.as_str()),
        (file(UNIT_FILE).owes(RELOAD), include_str!("network.service")),
    ])?;
    node.if_owed(RELOAD, || systemctl(node, ["daemon-reload"]).run())?;

    let call = Call::on(node).sudo();
    let unit = Unit::look(&call, UNIT)?;
    let check = || node.observe(["sh", SCRIPT, "check", TABLE]).sudo();
    if !node.is_owed(RESTART)? && unit.is_running() && check().text()?.is_empty() {
        return if unit.is_enabled() {
            Ok(())
        } else {
            unit.converge(&call, &Service::running(UNIT)).map(drop)
        };
    }
    unit.converge(
        &call.handles(RESTART),
        &Service { state: Some(State::Restarted), ..Service::running(UNIT) },
    )?;
    if run::is_plan() {
        return Ok(());
    }
    let in_force = wait("the rules and routes", settings.timeout, || {
        // It can trip over a change that the unit is just making.
        let output = check().output()?;
        let found = output.stdout_text()?;
        Ok(Look::when(output.succeeded()? && found.is_empty(), found + &output.stderr_text()?))
    });
    explained(node, UNIT, in_force)
}

fn remove(node: &Node) -> Result<()> {
    let file = |path: &str| node.file(path).sudo();
    if !file(SCRIPT).exists()? {
        return Ok(());
    }
    if file(UNIT_FILE).exists()? {
        systemctl(node, ["disable", "--now", UNIT]).run()?;
        file(UNIT_FILE).owes(RELOAD).remove()?;
    }
    node.if_owed(RELOAD, || systemctl(node, ["daemon-reload"]).run())?;
    node.change(["sh", SCRIPT, "remove", TABLE])
        .sudo()
        .label("remove the tailnet's rules and routes")
        .run()?;
    file(TABLE).remove()?;
    file(SCRIPT).remove().map(drop)
}
