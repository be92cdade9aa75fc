//! The stage `upgrade-check`: every reason against an upgrade, before any change.

use garboard_sdk::{drain, prelude::*};

use super::{APPLY, CONTROL_PLANES, PURPOSE, api_servers, is_unfinished};
use crate::{
    Settings,
    bootstrap::{
        configure_control_planes,
        connect::{self, Cluster},
        discover::{self, Discovery},
        quorum::Quorum,
        traces::Traces,
    },
    maintain::rollout,
    node_object::NodeObject,
    preflight, roles,
    version::Version,
};

/// How many minors a kubelet may be behind the API servers.
const KUBELET_SKEW: u32 = 3;

pub fn run(settings: &Settings) -> Result<()> {
    state::this_run().set_json(CONTROL_PLANES, &[""; 0])?;
    let differs = preflight::surveys(settings)?.iter().any(|survey| survey.differs_in_version);
    if !differs || !matches!(discover::found(settings)?, Discovery::Live(_)) {
        return Ok(());
    }
    let cluster = connect::cluster(settings)?;
    let (servers, nodes) = (api_servers()?, NodeObject::all()?);
    refuse(settings.version, skew(settings.version, &cluster, &servers, &nodes))?;

    let mut problems = Quorum::of(&cluster, settings)?.troubles();
    let behind = control_planes_behind(&cluster, &servers, settings, &mut problems)?;
    if !behind.is_empty() && cluster.has_external_etcd() && settings.maintain.backup.before_upgrade {
        problems.push(
            "its etcd is external: take a snapshot yourself, and set `backup.before_upgrade: false`".into(),
        );
    }
    for node in roles::chosen()? {
        let Some(object) = nodes.iter().find(|object| object.is(&node)) else { continue };
        if object.kubelet_version() == Some(settings.version) || object.has_annotation(&drain::mark(PURPOSE))
        {
            continue;
        }
        problems.extend(object.why_not_ready().map(|why| format!("{} is not Ready: {why}", node.name)));
        problems.extend(rollout::obstacles(&node, settings)?);
    }
    refuse(settings.version, problems)?;
    state::this_run().set_json(CONTROL_PLANES, &behind)
}

fn refuse(wanted: Version, problems: Vec<String>) -> Result<()> {
    ensure!(problems.is_empty(), "the cluster can't be brought to {wanted}:\n{}", problems.join("\n"));
    Ok(())
}

fn skew(
    wanted: Version,
    cluster: &Cluster,
    servers: &[(String, Version)],
    nodes: &[NodeObject],
) -> Vec<String> {
    let planes: Vec<_> = servers.iter().map(|(_, version)| *version).chain(cluster.version()).collect();
    let (Some(&oldest), Some(&newest)) = (planes.iter().min(), planes.iter().max()) else {
        return vec!["it doesn't say which version it has".into()];
    };
    if newest > wanted {
        return vec![format!("it is at {newest}, and can't be downgraded; set `version: {newest}`")];
    }
    if newest != oldest && newest != wanted {
        return vec![format!(
            "its upgrade from {oldest} to {newest} is unfinished; apply with `version: {newest}` first"
        )];
    }
    if wanted.minor > oldest.minor + 1 {
        return vec![format!(
            "it is at {oldest}, and no minor can be skipped; go to a 1.{} first",
            oldest.minor + 1
        )];
    }
    let problem = |object: &NodeObject| {
        let (name, version) = (&object.metadata.name, object.kubelet_version()?);
        if version > wanted {
            Some(format!("the kubelet of {name} is at {version}, and can't be downgraded"))
        } else {
            (version.minor + KUBELET_SKEW < wanted.minor).then(|| {
                format!("the kubelet of {name} is at {version}, more than {KUBELET_SKEW} minors behind")
            })
        }
    };
    nodes.iter().filter_map(problem).collect()
}

/// One whose `upgrade apply` was cut off comes first.
fn control_planes_behind(
    cluster: &Cluster,
    servers: &[(String, Version)],
    settings: &Settings,
    problems: &mut Vec<String>,
) -> Result<Vec<String>> {
    let (listed, chosen) = (roles::control_planes()?, roles::chosen()?);
    let mut behind = Vec::new();
    for (name, _) in servers {
        let Some(node) = listed.iter().find(|node| roles::kubernetes_name(node) == *name) else {
            problems.push(format!("its control plane {name} is not in the inventory"));
            continue;
        };
        if !cluster.live.serving.contains(&node.name) {
            problems.push(format!("{} doesn't serve the API; mend it, or `remove-node` it", node.name));
            continue;
        }
        let traces = Traces::of(node)?;
        let is_behind = traces.versions()?.iter().any(|version| *version != settings.version)
            || is_unfinished(node)?
            || cluster.version() != Some(settings.version);
        if is_behind && chosen.contains(node) {
            problems.extend(configure_control_planes::obstacle_to_upgrade(node, &traces, cluster, settings)?);
            behind.insert(if node.is_owed(APPLY)? { 0 } else { behind.len() }, node.name.clone());
        }
    }
    Ok(behind)
}
