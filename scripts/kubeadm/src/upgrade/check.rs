//! The stage `upgrade-check`: every reason against an upgrade, before any change.

use garboard_cluster::{
    bundle::images,
    prelude::*,
    rollout::{self, removed_apis, skew},
};
use garboard_sdk::drain;

use super::{CONTROL_PLANES, etcd};
use crate::{
    Settings,
    bootstrap::{
        configure_control_planes,
        connect::{self, Cluster},
        discover, records, stacked_etcd,
        traces::{KUBELET_CONFIG, Traces},
        upgrading::{self, APPLY},
    },
    preflight,
};

pub fn run(settings: &Settings) -> Result<()> {
    state::this_run().set_json(CONTROL_PLANES, &[""; 0])?;
    state::this_run().set_json(etcd::EARLY_MEMBERS, &[""; 0])?;
    let differs = preflight::surveys(settings)?.iter().any(|survey| survey.differs_in_version);
    if !differs || !matches!(discover::found(settings)?, Discovery::Live(_)) {
        return Ok(());
    }
    let cluster = connect::cluster(settings)?;
    let (servers, nodes) = (skew::api_servers()?, NodeObject::all()?);
    refuse(settings.version, skew::obstacles(settings.version, cluster.version(), &servers, &nodes))?;

    let mut problems = stacked_etcd::quorum(&cluster, settings)?.troubles();
    if servers.iter().any(|(_, version)| version.minor < settings.version.minor) {
        problems.extend(removed_apis::obstacles(settings.version)?);
    }
    let behind = control_planes_behind(&cluster, &servers, settings, &mut problems)?;
    if !behind.is_empty() && cluster.has_external_etcd() && settings.backup.before_upgrade {
        problems.push(
            "its etcd is external: take a snapshot yourself, and set `backup.before_upgrade: false`".into(),
        );
    }
    let early_members =
        if behind.is_empty() { Vec::new() } else { etcd::check(&cluster, settings, &mut problems)? };
    let guards_edits = cluster.version() != Some(settings.version) && !settings.kubeadm.overwrite_manifests;
    let shared_config = guards_edits.then(connect::kubelet_config).transpose()?;
    for node in roles::chosen()? {
        let Some(object) = nodes.iter().find(|object| object.is(&node)) else { continue };
        if object.kubelet_version() == Some(settings.version)
            || object.has_annotation(&drain::mark(rollout::UPGRADE))
        {
            continue;
        }
        problems.extend(object.why_not_ready().map(|why| format!("{} is not Ready: {why}", node.name)));
        problems.extend(rollout::obstacles(&node, &settings.drain)?);
        // Once the upgrade has begun, the cluster's own config has the new version's defaults.
        if let Some(shared) = &shared_config {
            problems.extend(lost_kubelet_edits(&node, shared)?);
        }
    }
    if !behind.is_empty() && settings.bundle.is_some() {
        problems.extend(left_without_images(&nodes, settings)?);
    }
    refuse(settings.version, problems)?;
    state::this_run().set_json(etcd::EARLY_MEMBERS, &early_members)?;
    state::this_run().set_json(CONTROL_PLANES, &behind)
}

/// Under `preflight.any_os`, containerd comes from what replaces the group `prepare`, and is known only after that.
pub fn refuse_old_containerd(settings: &Settings) -> Result<()> {
    if !settings.preflight.any_os || run::is_plan() {
        return Ok(());
    }
    let (least, mut problems) = (releases::of(settings.version).containerd, Vec::new());
    let mut in_minor = NodeObject::all()?;
    in_minor.retain(|object| object.kubelet_version().is_some_and(|it| it.minor == settings.version.minor));
    for node in roles::chosen()?.into_iter().filter(|node| !in_minor.iter().any(|object| object.is(node))) {
        let found = preflight::survey(&node, settings)?.containerd;
        if let Some(found) = found.as_deref().and_then(Version::parse).filter(|found| *found < least) {
            problems.push(format!("{} has containerd {found}; give it {least} or later", node.name));
        }
    }
    refuse(settings.version, problems)
}

fn refuse(wanted: Version, problems: Vec<String>) -> Result<()> {
    ensure!(problems.is_empty(), "the cluster can't be brought to {wanted}:\n{}", problems.join("\n"));
    Ok(())
}

/// One whose `upgrade apply` was cut off comes first.
fn control_planes_behind(
    cluster: &Cluster,
    servers: &[(String, Version)],
    settings: &Settings,
    problems: &mut Vec<String>,
) -> Result<Vec<String>> {
    let (listed, chosen) = (inventory::control_planes()?, roles::chosen()?);
    let mut behind = Vec::new();
    for (name, _) in servers {
        let Some(node) = listed.iter().find(|node| node.kubernetes_name() == *name) else {
            problems.push(format!("its control plane {name} is not in the inventory"));
            continue;
        };
        if !cluster.live.serving.contains(&node.name) {
            problems.push(format!("{} doesn't serve the API; fix it, or `remove-node` it", node.name));
            continue;
        }
        let traces = Traces::of(node)?;
        let is_behind = traces.versions()?.iter().any(|version| *version != settings.version)
            || upgrading::is_unfinished(node)?
            || cluster.version() != Some(settings.version);
        if is_behind && chosen.contains(node) {
            problems.extend(configure_control_planes::obstacle_to_upgrade(node, &traces, cluster, settings)?);
            behind.insert(if node.is_owed(APPLY)? { 0 } else { behind.len() }, node.name.clone());
        }
    }
    Ok(behind)
}

/// kubeadm writes each kubelet's config anew, from the cluster's and our patch.
fn lost_kubelet_edits(node: &Node, shared: &Json) -> Result<Option<String>> {
    let traces = match Traces::of(node) {
        // `--skip-unreachable` has left it out, or else `preflight` would have failed.
        Err(error) if error.code == Code::Unreachable => return Ok(None),
        traces => traces?,
    };
    let ours: records::Kubelet = records::read(&traces, records::KUBELET)?.unwrap_or_default();
    let (mut next, now) = (shared.clone(), json::from_yaml(traces.text(KUBELET_CONFIG).unwrap_or("{}"))?);
    documents::merge(&mut next, &ours.fields.into());
    let mut lost = documents::differences(&now, &next);
    // kubeadm sets these for each node itself.
    lost.retain(|field| !["/containerRuntimeEndpoint", "/resolvConf"].contains(&field.as_str()));
    Ok((!lost.is_empty()).then(|| {
        format!(
            "{} would lose its own {} in {KUBELET_CONFIG}. Put that in `kubeadm.kubelet_configuration`, or set \
             `kubeadm.overwrite_manifests`",
            node.name,
            lost.iter().map(|field| field.trim_start_matches('/')).collect::<Vec<_>>().join(", ")
        )
    }))
}

/// kubeadm moves kube-proxy and CoreDNS to the new version on all nodes, also those that `--nodes` leaves out.
fn left_without_images(objects: &[NodeObject], settings: &Settings) -> Result<Vec<String>> {
    let (chosen, mut problems) = (roles::chosen()?, Vec::new());
    for node in inventory::nodes("all")?.iter().filter(|node| !chosen.contains(node)) {
        let image = format!("/kube-proxy:v{}", settings.version);
        if objects.iter().any(|object| object.is(node))
            && !images::has_image(node, settings.socket(), &image)?
        {
            problems.push(format!(
                "{0} lacks the new images; `garboard run prepare --nodes {0}` imports them",
                node.name
            ));
        }
    }
    Ok(problems)
}
