//! The stages `check-routes` and `routes-approved`: subnet routes, which concern more than one node.

use garboard_cluster::{address, roles};
use garboard_sdk::prelude::*;

use crate::{
    Settings,
    client::{self, Prefs, Route, Status},
    networks::Networks,
    survey::Survey,
};

/// How long a route that the tailnet's policy approves by itself may take to show.
const AUTO_APPROVAL: std::time::Duration = secs(20);

/// A node's part in subnet routing, as it will be after this run.
#[derive(Serialize, Deserialize)]
pub struct Routing {
    accepts: bool,
    advertises: Vec<String>,
    /// Its peers' approved routes, with the peers' names.
    offered: Vec<(String, String)>,
}

fn key(node: &Node) -> String {
    format!("routing/{}", node.name)
}

impl Routing {
    fn now(node: &Node, survey: &Survey) -> Result<Self> {
        let prefs = if survey.is_running() { Prefs::of(node)? } else { Prefs::default() };
        let advertises = prefs.subnets().iter().map(ToString::to_string).collect();
        Ok(Self { accepts: prefs.route_all, advertises, offered: Vec::new() })
    }

    /// Only `preflight` has the node's own settings, so it keeps this for `check-routes`.
    pub fn keep(node: &Node, survey: &Survey, settings: &Settings) -> Result<()> {
        let mut routing = Self::now(node, survey)?;
        // `login` turns it on. Routes that the node uses already are no change of this run's.
        if settings.accept_routes == Some(true) && !routing.accepts && survey.is_running() {
            let offered = Status::with_peers(node)?.peer_routes().into_iter();
            routing.offered = offered.map(|route| (route.range.to_string(), route.router)).collect();
        }
        routing.accepts = settings.accept_routes.unwrap_or(routing.accepts);
        if let Some(routes) = settings.routes()? {
            routing.advertises = routes.iter().map(ToString::to_string).collect();
        }
        state::this_run().set_json(&key(node), &routing)
    }
}

/// A route reaches the nodes that `--nodes` leaves out too, so they are asked what they accept.
pub fn check(settings: &Settings) -> Result<()> {
    let (mut known, mut left_out) = (Vec::new(), Vec::new());
    for node in inventory::nodes("all")? {
        match state::this_run().get_json::<Routing>(&key(&node))? {
            Some(routing) => known.push((node, routing)),
            None => left_out.push(node),
        }
    }
    // What they advertise themselves shows among the peers' routes.
    if known.iter().all(|(_, routing)| routing.advertises.is_empty()) {
        left_out.clear();
    }
    let chosen = roles::chosen()?;
    for node in left_out {
        match Survey::of(&node).and_then(|survey| Routing::now(&node, &survey)) {
            // `--skip-unreachable` has left it out, or else `preflight` would have failed.
            Err(error) if error.code == Code::Unreachable && chosen.contains(&node) => {}
            routing => {
                let routing = routing.with_context(|| format!("ask {} for its routes", node.name))?;
                known.push((node, routing));
            }
        }
    }
    let route =
        |range: &str, router: &str| Some(Route { range: address::range(range).ok()?, router: router.into() });
    let advertised: Vec<_> = (known.iter())
        .flat_map(|(node, routing)| routing.advertises.iter().filter_map(|range| route(range, &node.name)))
        .collect();
    all_problems(known.iter().filter(|(_, routing)| routing.accepts).map(|(node, routing)| {
        let offered = routing.offered.iter().filter_map(|(range, router)| route(range, router));
        let routes: Vec<_> = advertised.iter().cloned().chain(offered).collect();
        if routes.iter().all(|route| route.router == node.name) {
            return Ok(());
        }
        Networks::of(node, settings)?.refuse_capture(&routes)
    }))
}

/// A route that has several routers is served by one of them at a time, so a peer's counts too.
pub fn wait_for_approval(node: &Node, settings: &Settings) -> Result<()> {
    let wanted = settings.routes()?.unwrap_or_default();
    if wanted.is_empty() || run::is_plan() {
        return Ok(());
    }
    client::require_running(node, settings)?;
    let mut missing = String::new();
    let approved = wait("the tailnet to approve the routes", AUTO_APPROVAL, || {
        let served = Status::with_peers(node)?.served_routes();
        missing = wanted.difference(&served).map(ToString::to_string).collect::<Vec<_>>().join(", ");
        Ok(Look::when(missing.is_empty(), format!("{missing} is not approved")))
    });
    match approved {
        Err(error) if error.code == Code::Timeout && !missing.is_empty() => bail!(
            Code::Waiting,
            "approve {missing} for {} in the tailnet's admin console, then apply again",
            node.name
        ),
        approved => approved,
    }
}
