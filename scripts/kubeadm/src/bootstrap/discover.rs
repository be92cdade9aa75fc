//! Whether a cluster lives. Only control planes that are all known to be unconfigured mean "no".

use garboard_cluster::prelude::*;

use super::{
    cluster_config, init, join, kubelet,
    traces::{self, ADMIN_CONF, Traces},
};
use crate::{Settings, settings::kubeadm::Timeouts};

/// Owed on each control plane from its stop for a restore until its start.
pub const RESTORE: &str = "restore";

pub fn live_on(node: &Node, traces: &Traces, serving: Vec<String>) -> Result<Live> {
    Ok(Live { node: node.name.clone(), url: traces.api_url()?, serving, authority: traces.authority() })
}

pub fn access(settings: &Settings) -> Result<Access> {
    let proxy_variables = settings.proxy_rules()?.variables();
    Ok(Access { control_plane: live_control_plane, kubeconfig: ADMIN_CONF, proxy_variables })
}

/// What this run has found, looking first if no stage has.
pub fn found(settings: &Settings) -> Result<Discovery> {
    if let Some(discovery) = discovery::remembered()? {
        return Ok(discovery);
    }
    let discovery = look(settings)?;
    discovery::remember(&discovery)?;
    Ok(discovery)
}

/// Finds the cluster on the control planes that are to stay in it, for the rest of the run.
pub fn without(leaving: &[Node], settings: &Settings) -> Result<()> {
    let (mut members, mut causes) = (Vec::new(), String::new());
    let staying: Vec<_> =
        inventory::control_planes()?.into_iter().filter(|node| !leaving.contains(node)).collect();
    for node in &staying {
        match Traces::of(node) {
            Ok(traces) if traces.is_control_plane() => members.push((node, traces)),
            Err(error) if !error.may_pass() => return Err(error),
            Err(error) => causes += &format!(" ({error})"),
            Ok(_) => {}
        }
    }
    ensure!(
        !members.is_empty(),
        "no other control plane would be left to hold the cluster{causes}; `reset` ends a cluster, and \
         `restore` brings one back"
    );
    discovery::remember(&Discovery::Live(serving(&members.iter().collect::<Vec<_>>(), settings)?))
}

/// The cluster, for the stages after `init`.
pub fn live(settings: &Settings) -> Result<Live> {
    match found(settings)? {
        Discovery::Live(live) => Ok(live),
        Discovery::New(name) | Discovery::Unfinished(name) => {
            withhold_before_init()?;
            bail!("there is no cluster yet; apply with the stage `init` and the node {name}")
        }
    }
}

/// A control plane that is known to serve the cluster. In a plan, it may be the one to be initialised.
fn live_control_plane() -> Result<Node> {
    match discovery::remembered()? {
        Some(Discovery::Live(live)) => return live.node(),
        Some(Discovery::New(name) | Discovery::Unfinished(name)) if run::is_plan() => {
            return discovery::named(&name);
        }
        _ => {}
    }
    let found = first_that_serves(Timeouts::default().probe)?;
    found.context("no control plane serves a cluster; apply with the stages `discover` and `init`")
}

/// Asks each once. `None` doesn't mean that no cluster lives.
pub fn first_that_serves(timeout: TimeSpan) -> Result<Option<Node>> {
    for node in inventory::control_planes()? {
        let Ok(traces) = Traces::of(&node) else { continue };
        if traces.is_control_plane() && health::api(&node, &traces.api_url()?, timeout)? == Look::Done(()) {
            return Ok(Some(node));
        }
    }
    Ok(None)
}

fn look(settings: &Settings) -> Result<Discovery> {
    let mut control_planes = inventory::control_planes()?;
    let preferred = settings.first_control_plane.as_deref().unwrap_or_default();
    control_planes.sort_by_key(|node| !node.name.eq_ignore_ascii_case(preferred));
    let (mut used, mut unused, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
    for node in &control_planes {
        match Traces::of(node) {
            Ok(traces) if traces.is_unconfigured() => unused.push((node, traces)),
            Ok(traces) => used.push((node, traces)),
            Err(error) if error.may_pass() => unknown.push(error.context(format_args!("ask {}", node.name))),
            Err(error) => return Err(error),
        }
    }
    for (node, _) in used.iter().chain(unused.iter().filter(|(_, traces)| traces.has_foreign_etcd_data())) {
        ensure!(!node.is_owed(RESTORE)?, "a restore was cut off on {}; run `restore` again", node.name);
    }
    let is_unfinished = match &used[..] {
        [(node, _)] => node.is_owed(init::FOLLOW_UP)?,
        _ => false,
    };
    let mut members: Vec<_> = used.iter().filter(|(_, traces)| traces.is_control_plane()).collect();
    // One that is still joining may answer through its detour.
    members.sort_by_key(|(node, _)| node.is_owed(join::FOLLOW_UP).unwrap_or(true));
    if !members.is_empty() && !is_unfinished {
        let live = serving(&members, settings)?;
        unknown.iter().for_each(|error| report::warn(format!("{error}; {} serves the cluster", live.node)));
        return Ok(Discovery::Live(live));
    }
    if let Some(first) = unknown.first() {
        let causes: Vec<_> = unknown.iter().map(Error::to_string).collect();
        let advice = "a cluster may live there, so none is initialised until every control plane answers";
        bail!(first.code, "{}; {advice}", causes.join("; "));
    }
    match used.first() {
        Some((node, _)) if is_unfinished => Ok(Discovery::Unfinished(node.name.clone())),
        Some(_) => Err(stale(&used)),
        None => {
            let first = control_planes.first().context("the inventory has no control plane")?;
            if !cluster_config::asked(settings)?["etcd"]["external"].is_object() {
                unused.iter().try_for_each(|(node, traces)| traces.refuse_foreign_etcd_data(node))?;
            }
            refuse_other_signs_of_life(first, settings)?;
            Ok(Discovery::New(first.name.clone()))
        }
    }
}

/// Waits for at least one of them, as after a reboot.
fn serving(members: &[&(&Node, Traces)], settings: &Settings) -> Result<Live> {
    for pair in members.windows(2) {
        if let [(a, of_a), (b, of_b)] = pair {
            ensure!(
                of_a.authority() == of_b.authority(),
                "{} and {} have different CAs, and so belong to different clusters; check the inventory",
                a.name,
                b.name
            );
        }
    }
    let timeouts = &settings.kubeadm.timeouts;
    let found = Wait::new("an API server on any control plane", timeouts.wait).every(secs(2)).until(|| {
        let (mut up, mut seen) = (Vec::new(), Vec::new());
        for (node, traces) in members {
            match health::api(node, &traces.api_url()?, timeouts.probe)? {
                Look::Done(()) => up.push((node, traces)),
                Look::NotYet(answer) => seen.push(format!("{}: {answer}", node.name)),
            }
        }
        let Some((node, traces)) = up.first() else { return Ok(Look::NotYet(seen.join("; "))) };
        let joined = up.iter().filter(|(_, traces)| traces.has(traces::KUBELET_CONF));
        live_on(node, traces, joined.map(|(node, _)| node.name.clone()).collect()).map(Look::Done)
    });
    found.map_err(|error| match members.first() {
        Some((node, _)) => {
            let advice = "The cluster is down, and none is initialised over it: bring it back. `garboard run \
                          status` shows whether certificates have ended, and `restore` takes a backup";
            kubelet::explain(node, advice, error)
        }
        None => error,
    })
}

fn stale(used: &[(&Node, Traces)]) -> Error {
    let lines = used.iter().map(|(node, traces)| {
        format!("\n{} has {}. {}", node.name, traces.leftovers().join(", "), traces::remedy(node))
    });
    Code::Failed
        .with(format!("no cluster lives, but one has left files behind:{}", lines.collect::<String>()))
}

/// Unconfigured control planes may also mean that the inventory lists the wrong ones.
fn refuse_other_signs_of_life(first: &Node, settings: &Settings) -> Result<()> {
    if let Some((host, port)) = cluster_config::chosen_endpoint(settings)? {
        let url = address::url(&host, port);
        ensure!(
            health::api(first, &url, settings.patience().probe)? != Look::Done(()),
            "every control plane is unconfigured, but an API server answers at {url}; \
             add one of its control planes to the inventory, or choose another endpoint"
        );
    }
    let workers = inventory::workers()?;
    let mut used = Vec::new();
    for node in &workers {
        match Traces::of(node) {
            Ok(traces) if traces.has(traces::KUBELET_CONF) => used.push((node, traces)),
            // Its own stage reports a worker that doesn't answer.
            Err(error) if !error.may_pass() => return Err(error),
            _ => {}
        }
    }
    if used.is_empty() { Ok(()) } else { Err(stale(&used)) }
}
