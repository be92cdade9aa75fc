//! The stage `preflight`: the nodes' surveys side by side, and the bundle, in one report.

use std::collections::BTreeMap;

use super::{
    Checks,
    inputs::{LEAVE_OUT, shared, strays},
    survey::Survey,
};
use crate::{bundle, prelude::*};

/// `problems` are the workflow's own, and `programs` are those that a bundle may have to hold.
pub fn run(surveys: &[Survey], mut problems: Vec<String>, checks: &Checks, programs: &[&str]) -> Result<()> {
    for node in strays(&inventory::nodes("all")?) {
        report::warn(format!("{} is in no group, and so becomes a worker; {LEAVE_OUT}", node.name));
    }

    for Survey { node, problems: its_own, .. } in surveys {
        problems.extend(its_own.iter().map(|problem| format!("{node}: {problem}")));
    }
    for (id, nodes) in shared(surveys.iter().filter_map(|it| Some((it.machine_id.clone()?, &it.node)))) {
        problems
            .push(format!("{nodes} share the machine id {id}; on a clone, empty /etc/machine-id and reboot"));
    }
    for (address, nodes) in shared(surveys.iter().filter_map(|it| Some((it.address?.to_string(), &it.node))))
    {
        problems.push(format!("{nodes} share the address {address}; give each its own `cluster_address`"));
    }
    problems.extend(clocks(surveys, checks.clock_skew.0.as_secs()));

    let mut bundles = BTreeMap::<_, bool>::new();
    for (folder, needs_programs) in surveys.iter().filter_map(|survey| survey.bundle.as_ref()) {
        *bundles.entry(folder).or_default() |= needs_programs;
    }
    for (folder, needs_programs) in bundles {
        problems.extend(bundle::problems(folder, if needs_programs { programs } else { &[] })?);
    }
    match problems.len() {
        0 => Ok(()),
        1 => bail!("{}", problems.concat()),
        count => bail!("{count} problems:\n{}", problems.join("\n")),
    }
}

/// If any two are too far apart, names those that stray from the middle one.
fn clocks(surveys: &[Survey], limit: u64) -> Vec<String> {
    let mut clocks: Vec<_> = surveys.iter().filter_map(|it| Some((it.clock?, &it.node))).collect();
    clocks.sort();
    let (Some(slowest), Some(fastest)) = (clocks.first(), clocks.last()) else { return Vec::new() };
    if fastest.0.abs_diff(slowest.0) <= limit {
        return Vec::new();
    }
    // Of two in the middle, the one nearer to the operator's clock is the likelier to be right.
    let middles = [clocks[(clocks.len() - 1) / 2], clocks[clocks.len() / 2]];
    let (middle, reference) = middles[usize::from(middles[1].0.unsigned_abs() < middles[0].0.unsigned_abs())];
    let strays = clocks.iter().filter(|(clock, _)| clock.abs_diff(middle) > limit / 2);
    let line = |(clock, node): &(i64, &String)| {
        let (seconds, side) = (clock.abs_diff(middle), if *clock > middle { "ahead of" } else { "behind" });
        format!(
            "{node}: its clock is {seconds} s {side} {reference}'s, and all must agree within {limit} s; synchronise it"
        )
    };
    strays.map(line).collect()
}
