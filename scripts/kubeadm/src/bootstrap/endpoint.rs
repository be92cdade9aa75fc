//! A cluster's endpoint is in its certificates and on every node, so a poor one is refused before it is set.

use garboard_cluster::prelude::*;

use super::{cluster_config, traces::Traces};
use crate::Settings;

/// Several control planes behind one machine's address would all be out of reach whenever that machine is.
pub fn refuse_single_machine(settings: &Settings) -> Result<()> {
    let (control_planes, action) = (inventory::control_planes()?, run::action());
    let machine = match cluster_config::chosen_endpoint(settings)? {
        _ if control_planes.len() < 2 || !["apply", "reinstall"].contains(&action.as_str()) => None,
        None => Some("the first of them"),
        Some((host, _)) => {
            let is_its = |node: &&Node| node.cluster_address == host || node.name.eq_ignore_ascii_case(&host);
            control_planes.iter().find(is_its).map(|node| node.name.as_str())
        }
    };
    let Some(machine) = machine else { return Ok(()) };
    for node in control_planes.iter().filter(|_| action == "apply") {
        // `discover` makes no cluster while one of them is silent.
        match Traces::of(node) {
            Ok(traces) if traces.is_unconfigured() => {}
            Err(error) if !error.may_pass() => return Err(error),
            _ => return Ok(()),
        }
    }
    bail!(
        "a new cluster of {} control planes would have the address of {machine} as its endpoint, for good, so no \
         node would reach the API while that machine is down. Set `vip` to a free address on their network, or \
         `endpoint` to a load balancer or to a DNS name for them all",
        control_planes.len()
    )
}
