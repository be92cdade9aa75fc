//! The stage `network` for our own two networks: what every node's table follows from.

use super::{
    Cni,
    kind::Kind,
    link::Link,
    present::{self, Network},
    ranges::{self, Range},
    vxlan::{self, Tunnel},
};
use crate::prelude::*;

const KEY: &str = "cni/layout";

/// A table grows with the cluster, so only this many are in memory at once.
const TABLES_AT_ONCE: usize = 32;

#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub ranges: Vec<Range>,
    /// The bridge has none.
    pub tunnel: Option<Tunnel>,
    /// The inventory's nodes that have not registered.
    pub absent: Vec<String>,
}

impl Layout {
    /// This run's, worked out first if no stage has. `None` if the cluster keeps another network.
    pub fn of_this_run(cni: Option<&Cni>, access: &Access, timeout: TimeSpan) -> Result<Option<Self>> {
        state::this_run().get_json(KEY)?.map_or_else(|| settle(cni, access, timeout), Ok)
    }

    pub fn kind(&self) -> Kind {
        if self.tunnel.is_some() { Kind::Vxlan } else { Kind::Bridge }
    }

    pub fn table(&self, own: &str) -> String {
        if let Some(tunnel) = self.tunnel {
            return vxlan::table(own, &self.ranges, tunnel);
        }
        let line = |range: &Range| {
            let gateway = if range.node == own { "here".into() } else { range.via.to_string() };
            format!("{} {} {gateway}\n", range.family(), range.cidr)
        };
        self.ranges.iter().map(line).collect()
    }
}

/// Which of ours the cluster is to have, if any. It is never a second one.
pub fn choose(cni: Option<&Cni>, found: &Network) -> Result<Option<Kind>> {
    match (cni.and_then(Cni::kind), found) {
        (None, _) if cni.is_some() => Ok(None),
        (None, Network::Other(_)) => Ok(None),
        (None, Network::Ours(kind)) => Ok(Some(*kind)),
        (wanted, Network::Absent) => Ok(wanted.or(Some(Kind::Vxlan))),
        (Some(wanted), Network::Ours(kind)) if wanted == *kind => Ok(Some(wanted)),
        (Some(wanted), Network::Ours(kind)) => Err(present::second_network(wanted.title(), kind.title())),
        (Some(wanted), Network::Other(found)) => Err(present::second_network(wanted.title(), found)),
    }
}

/// Looks at the cluster once, on behalf of all nodes, and tells the older nodes of the new ones.
pub fn settle(cni: Option<&Cni>, access: &Access, timeout: TimeSpan) -> Result<Option<Layout>> {
    let found = present::find(access)?;
    if let (None, Network::Other(found)) = (cni, &found) {
        report::note(format!("the cluster keeps the network that it has: {found}"));
    }
    let layout = choose(cni, &found)?.map(|kind| lay_out(kind, cni, timeout)).transpose()?;
    state::this_run().set_json(KEY, &layout)?;
    Ok(layout)
}

fn lay_out(kind: Kind, cni: Option<&Cni>, timeout: TimeSpan) -> Result<Layout> {
    let objects = ranges::holders(timeout)?;
    let ranges = ranges::of(&objects, kind)?;
    super::bridge(cni).refuse_too_small(&ranges)?;
    let object_of = |node: &Node| objects.iter().find(|object| object.is(node));
    let is_ready = |node: &Node| object_of(node).is_some_and(|object| object.why_not_ready().is_none());
    let (members, absent): (Vec<_>, Vec<_>) =
        inventory::nodes("all")?.into_iter().partition(|node| object_of(node).is_some());

    // A node is not Ready until it has its CNI config, unless another tool has left one there.
    let (chosen, mut has_newcomer) = (roles::chosen()?, false);
    for node in chosen.iter().filter(|node| members.contains(node)) {
        has_newcomer |=
            !is_ready(node) || run::chosen().is_some() && RollCall::BeforeJoins.of(node)?.is_none();
    }
    let is_asked = |node: &&Node| has_newcomer || kind == Kind::Vxlan && chosen.contains(node);
    let asked: Vec<_> = members.iter().filter(is_asked).collect();
    let mut links = Vec::new();
    for (node, output) in asked.iter().zip(run_all(asked.iter().map(|node| Link::look(node, kind, &ranges))))
    {
        match output.and_then(|output| Link::parse(&output)) {
            Ok(link) => links.push((*node, link)),
            Err(error) if !error.may_pass() => return Err(error),
            Err(error) if has_newcomer && is_ready(node) => {
                return Err(error.context(format_args!(
                    "{} runs pods, and must learn the route to a new node before that gets its network; make \
                     it answer and apply again, or take it out by `remove-node`",
                    node.name
                )));
            }
            Err(_) if has_newcomer => report::warn(format!(
                "{} is down, and misses any new route; `check` fails for it until the next apply",
                node.name
            )),
            Err(_) => {}
        }
    }

    let is_whole = links.len() == objects.len();
    let tunnel = (kind == Kind::Vxlan).then(|| tunnel(cni, &ranges, &links, is_whole)).transpose()?;
    let layout = Layout { ranges, tunnel, absent: absent.iter().map(Node::kubernetes_name).collect() };
    if has_newcomer {
        // A plan shows the changes of the run's own nodes in their stage.
        links.retain(|(node, _)| !(run::is_plan() && chosen.contains(node)));
        spread(&layout, &links)?;
    }
    if run::chosen().is_some() && absent.iter().any(|node| chosen.contains(node)) && run::is_plan() {
        report::note("the nodes that `--nodes` leaves out get a route to the new pods, and no other change");
    }
    Ok(layout)
}

/// Unless every node has answered, the MTU never rises: the smallest link may be a silent node's.
fn tunnel(cni: Option<&Cni>, ranges: &[Range], links: &[(&Node, Link)], is_whole: bool) -> Result<Tunnel> {
    let (settings, is_over_ipv6) = (super::vxlan(cni), ranges.iter().any(|range| range.via.is_ipv6()));
    let fitting = links.iter().map(|(_, link)| vxlan::inner_mtu(link.mtu(), is_over_ipv6));
    let earlier = links.iter().filter(|_| !is_whole).filter_map(|(_, link)| link.number("tunnel-mtu"));
    let mtu = settings.mtu.or(fitting.chain(earlier).min()).unwrap_or(vxlan::inner_mtu(1500, is_over_ipv6));
    if let Some(why) = vxlan::why_too_small(mtu, ranges.iter().any(|range| range.family() == 6)) {
        bail!("{why}");
    }
    Ok(Tunnel { port: settings.port, mtu })
}

/// Brings the tables that exist up to date, whatever `--nodes` says, before a new node can take pods.
fn spread(layout: &Layout, links: &[(&Node, Link)]) -> Result<()> {
    let update = |(node, link): &(&Node, Link)| {
        let (kind, table) = (layout.kind(), layout.table(&node.kubernetes_name()));
        let is_stale = link.0.has("table") && link.0.get("table") != documents::digest(&table);
        let command = node.change_sh(sh!("set_table.sh")).args([kind.script_path(), kind.table_path()]);
        let command = command.stdin(table).sudo().label("update the routes to other nodes' pods");
        is_stale.then(|| (node.name.clone(), command))
    };
    for batch in links.chunks(TABLES_AT_ONCE) {
        let (names, commands): (Vec<_>, Vec<_>) = batch.iter().filter_map(update).unzip();
        for (name, output) in names.iter().zip(run_all(commands)) {
            let done = output.and_then(|output| output.check().map(drop));
            done.with_context(|| format!("tell {name} of the new nodes"))?;
        }
    }
    Ok(())
}
