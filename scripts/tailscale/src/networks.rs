//! What a node reaches without Tailscale, and whether Tailscale would take that from it.

use std::net::IpAddr;

use garboard_cluster::{address::overlap, facts::Facts, sh};
use garboard_sdk::prelude::*;
use ipnet::IpNet;

use crate::{Settings, client::Route};

/// The priority of the rule that puts Tailscale's routing table before the main one.
const TAILSCALE_RULE: u32 = 5270;
const TAILNET: [&str; 2] = ["100.64.0.0/10", "fd7a:115c:a1e0::/48"];

struct Network {
    range: IpNet,
    /// What it is to the node, for messages.
    role: String,
    /// A route through a gateway may be a wide one, of which the tailnet is meant to take a part.
    is_needed_whole: bool,
}

pub struct Networks {
    node: Node,
    networks: Vec<Network>,
    /// What the operator's own rules look up in the main table, before Tailscale's.
    protected: Vec<IpNet>,
}

fn parse(text: &str) -> Option<IpNet> {
    text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
}

fn is_in_tailnet(range: &IpNet) -> bool {
    TAILNET.into_iter().filter_map(parse).any(|tailnet| tailnet.contains(range))
}

/// A line of `ip route`, which may start with a type such as `blackhole`.
fn routed(line: &str, tailscale_interface: &str) -> Option<Network> {
    let words: Vec<_> = line.split_whitespace().collect();
    let device = words.iter().skip_while(|word| **word != "dev").nth(1);
    if matches!(*words.first()?, "default" | "nexthop") || device == Some(&tailscale_interface) {
        return None;
    }
    let range = words.iter().take(2).find_map(|word| parse(word))?;
    let role = device.map_or("a network that it routes".into(), |device| format!("its network on {device}"));
    Some(Network { range, role, is_needed_whole: device.is_some() && !words.contains(&"via") })
}

/// A line of `ip rule`.
fn protected(line: &str) -> Option<IpNet> {
    let (priority, rule) = line.split_once(':')?;
    match rule.split_whitespace().collect::<Vec<_>>()[..] {
        ["from", "all", "to", range, "lookup", "main", ..]
            if priority.parse::<u32>().ok()? < TAILSCALE_RULE =>
        {
            parse(range)
        }
        _ => None,
    }
}

/// The client of `SSH_CONNECTION`, unless it comes through the tailnet.
fn ssh_client(connection: &str) -> Option<IpNet> {
    let mut addresses = connection.split(' ').filter_map(parse);
    let (client, server) = (addresses.next()?, addresses.next()?);
    (!is_in_tailnet(&server)).then_some(client)
}

impl Networks {
    pub fn of(node: &Node, settings: &Settings) -> Result<Self> {
        let facts = Facts::of(node.observe_sh(sh!("networks.sh")).label("list the node's routes"))?;
        let whole = |range, role: &str| Network { range, role: role.into(), is_needed_whole: true };
        let networks = (facts.all("route").filter_map(|line| routed(line, &settings.interface)))
            .chain(settings.pod_range()?.map(|range| whole(range, "the pods' range")))
            .chain(ssh_client(facts.get("ssh")).map(|range| whole(range, "where SSH comes from")))
            .collect();
        Ok(Self {
            node: node.clone(),
            networks,
            protected: facts.all("rule").filter_map(protected).collect(),
        })
    }

    /// Tailscale's firewall drops packets from its range that arrive on any other interface.
    pub fn refuse_tailnet_range(&self) -> Result<()> {
        let is_dropped = |it: &&Network| it.range.addr().is_ipv4() && is_in_tailnet(&it.range);
        let Some(Network { range, role, .. }) = self.networks.iter().find(is_dropped) else { return Ok(()) };
        bail!(
            "on {0}, Tailscale would drop all packets from {range}, {role}, since that lies in its own range \
             100.64.0.0/10. Renumber it; or give {0} the attribute `disable-linux-cgnat-drop-rule` in the tailnet's \
             policy, and log it in by hand",
            self.node.name
        )
    }

    /// For a node that accepts routes. `routes` are all that are advertised, the node's own too.
    pub fn refuse_capture(&self, routes: &[Route]) -> Result<()> {
        let (name, other_nodes) = (&self.node.name, self.other_nodes(routes)?);
        for Route { range: route, router } in routes.iter().filter(|route| route.router != *name) {
            let is_captured = |network: &&Network| {
                let shared = if route.contains(&network.range) { &network.range } else { route };
                (route.contains(&network.range) || network.is_needed_whole && overlap(route, &network.range))
                    && !self.protected.iter().any(|range| range.contains(shared))
            };
            if let Some(Network { range, role, .. }) =
                self.networks.iter().chain(&other_nodes).find(is_captured)
            {
                bail!(
                    "{router} advertises {route}, so {name} would send traffic for {range}, {role}, into the tailnet \
                     and be cut off from it. Set `accept_routes: false` for {name}, withdraw the route, or give {name} \
                     a lasting `ip rule add to {range} priority 2500 lookup main`"
                );
            }
        }
        Ok(())
    }

    /// None if the node's own address is advertised too: the tailnet then joins sites, in both directions.
    fn other_nodes(&self, routes: &[Route]) -> Result<Vec<Network>> {
        let own = parse(&self.node.cluster_address);
        if own.is_some_and(|own| routes.iter().any(|route| route.range.contains(&own))) {
            return Ok(Vec::new());
        }
        let network = |other: &Node| {
            let range = parse(&other.cluster_address).filter(|range| !is_in_tailnet(range))?;
            Some(Network { range, role: format!("the address of {}", other.name), is_needed_whole: true })
        };
        Ok(inventory::nodes("all")?.iter().filter_map(network).collect())
    }
}
