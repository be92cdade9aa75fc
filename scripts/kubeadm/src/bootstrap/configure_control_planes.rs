//! Bringing changed settings to a live control plane's static pods, or putting the old ones back.

use garboard_cluster::prelude::*;

use super::{
    arguments, cluster_config,
    connect::{self, Cluster},
    hand_edits, kubelet, loopback, node_config, patches, program,
    records::{self, CONTROL_PLANE, ControlPlane},
    stacked_etcd,
    traces::{ADMIN_CONF, Traces},
};
use crate::{Settings, settings::kubeadm::Component};

/// Holds the manifests from before a change until the new ones are known to work.
const PREVIOUS: &str = "/etc/kubernetes/garboard/previous";

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    let mut traces = Traces::of(node)?;
    if !traces.is_control_plane() {
        ensure!(!run::is_plan(), Code::Withheld, "{} has not joined yet", node.name);
        bail!("{} has not joined; apply with the stage `join-control-planes`", node.name);
    }
    // An adopted cluster may keep them elsewhere.
    let has_our_paths = cluster.config["etcd"]["external"]["keyFile"] == stacked_etcd::CLIENT.key;
    if let Some(external) = settings.external_etcd.as_ref().filter(|_| has_our_paths) {
        external.place_certificates(node, &stacked_etcd::CLIENT)?;
    }
    if converge_manifests(node, &traces, &cluster, settings)? {
        traces = Traces::of(node)?;
    }
    if settings.loopback {
        loopback::converge(node, &traces, settings)?;
    }
    node_config::converge_vip(node, &traces, ADMIN_CONF, settings)
}

/// Where a control plane's manifests stand.
struct Standing {
    wanted: ControlPlane,
    record: Option<ControlPlane>,
    /// Nobody else made or edited them.
    is_ours: bool,
    is_converged: bool,
}

impl Standing {
    fn of(node: &Node, traces: &Traces, cluster: &Cluster, settings: &Settings) -> Result<Self> {
        let (fields, _) = cluster_config::split_asked(settings)?;
        let wanted = ControlPlane::new(fields, node, settings)?;
        let record: Option<ControlPlane> = records::read(traces, CONTROL_PLANE)?;
        let digests = records::manifest_digests(traces);
        let is_ours =
            record.as_ref().is_some_and(|was| was.manifests.as_ref().is_none_or(|made| *made == digests));
        let is_as_wanted = match &record {
            Some(was) => {
                !was.is_changing
                    && was.patches == wanted.patches
                    && was.fields.is_object()
                    && documents::is_equivalent(&was.fields, &wanted.fields)
            }
            None => wanted.patches.is_empty() && cluster.has(&wanted.fields),
        };
        let is_converged = is_as_wanted && (is_ours || has_arguments(traces, &wanted.fields)?);
        Ok(Self { wanted, record, is_ours, is_converged })
    }
}

fn edits_would_be_lost(node: &Node) -> String {
    format!(
        "the manifests of {} were made or edited by other means, and making them again would lose any edit. \
         Put each edit in `kubeadm.extra_args` or `kubeadm.patches`, and set `kubeadm.overwrite_manifests`",
        node.name
    )
}

/// Why an upgrade, which makes the manifests again from what the cluster has, would go against the settings.
pub fn obstacle_to_upgrade(
    node: &Node,
    traces: &Traces,
    cluster: &Cluster,
    settings: &Settings,
) -> Result<Option<String>> {
    let standing = Standing::of(node, traces, cluster, settings)?;
    Ok(if !standing.is_converged || !cluster.has(&standing.wanted.fields) {
        Some(format!(
            "other settings change the control plane of {} too; apply those at the old `version` first",
            node.name
        ))
    } else if !standing.is_ours && !settings.kubeadm.overwrite_manifests {
        Some(edits_would_be_lost(node))
    } else if !standing.is_ours {
        hand_edits::lost_encryption(node, traces, &cluster.config, settings)?
    } else {
        None
    })
}

/// Returns whether they were made again.
fn converge_manifests(node: &Node, traces: &Traces, cluster: &Cluster, settings: &Settings) -> Result<bool> {
    let Standing { mut wanted, record, is_ours, is_converged } =
        Standing::of(node, traces, cluster, settings)?;
    if is_converged {
        match record {
            Some(ControlPlane { manifests: None, .. }) => {
                wanted.manifests = Some(records::manifest_digests(traces))
            }
            None if wanted.fields != json!({}) => wanted.manifests = Some(Default::default()),
            _ => return Ok(false),
        }
        records::write(node, CONTROL_PLANE, &wanted)?;
        return Ok(false);
    }
    ensure!(
        is_ours || settings.kubeadm.overwrite_manifests,
        Code::Waiting,
        "the settings change the control plane, but {}",
        edits_would_be_lost(node)
    );
    cluster.require_version(settings)?;
    let updated = cluster_config::updated(cluster, &wanted.fields);
    if !is_ours && let Some(obstacle) = hand_edits::lost_encryption(node, traces, &updated, settings)? {
        bail!("{obstacle}");
    }

    care::disrupt(node)?;
    if concerns_etcd(node, traces, settings)? {
        stacked_etcd::quorum(cluster, settings)?.refuse_outage(node)?;
    }
    let mut live = cluster.config.clone();
    if let Some(was) = &record {
        documents::withdraw(&mut live, &was.fields, &wanted.fields, &cluster_config::kept(cluster));
    }
    let mut init = node_config::for_phase(node, settings, cluster.api_version(), traces.advertised()?);
    if !wanted.patches.is_empty() {
        documents::put(&mut init, "/patches/directory", patches::FOLDER);
    }
    let config = [init, cluster_config::for_kubeadm(&cluster_config::update(live, cluster, &wanted.fields))];
    program::validate(node, &config)?;
    patches::write(node, settings)?;
    let during = ControlPlane { manifests: None, is_changing: true, ..record.unwrap_or_default() };
    records::write(node, CONTROL_PLANE, &during)?;
    regenerate(node, traces, &documents::stream(&config)?, cluster, settings)?;
    if run::is_plan() {
        records::write(node, CONTROL_PLANE, &wanted)?;
        return Ok(false);
    }
    wanted.manifests = Some(records::manifest_digests(&Traces::of(node)?));
    records::write(node, CONTROL_PLANE, &wanted)?;
    Ok(true)
}

fn has_arguments(traces: &Traces, fields: &Json) -> Result<bool> {
    for component in Component::ALL {
        let Some(arguments) = fields.pointer(&format!("{}/extraArgs", component.section())) else { continue };
        let pod = traces.pod(component)?;
        let has = |(name, value)| static_pod::command(&pod).any(|word| word == format!("--{name}={value}"));
        if !arguments::pairs(arguments).into_iter().all(has) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn regenerate(
    node: &Node,
    before: &Traces,
    config: &Value,
    cluster: &Cluster,
    settings: &Settings,
) -> Result<()> {
    let present: Vec<_> = Component::ALL.into_iter().filter(|part| before.has(&part.manifest())).collect();
    let copy = |part: &Component| node.file(format!("{PREVIOUS}/{}.yaml", part.name())).sudo().mode(0o600);
    let mut pods = Vec::new();
    for part in &present {
        // A copy that is there already is from a run that was cut off, and is the last that worked.
        if !copy(part).exists()? {
            copy(part).hide_diff().write(before.text(&part.manifest()).unwrap_or_default())?;
        }
        pods.push(mirror_pod(node, *part)?);
    }
    let attempt = || -> Result<()> {
        let mut output = program::kubeadm(node, &["init", "phase", "control-plane", "all"], config).run()?;
        if present.contains(&Component::Etcd)
            && !cluster.has_external_etcd()
            && concerns_etcd(node, before, settings)?
        {
            output = program::kubeadm(node, &["init", "phase", "etcd", "local"], config).run()?;
        }
        if output.is_withheld() {
            return Ok(());
        }
        let after = Traces::of(node)?;
        for (part, old) in present.iter().zip(&pods) {
            let has_changed = before.text(&part.manifest()) != after.text(&part.manifest());
            settings.patiently(format!("the new {} of {}", part.name(), node.name)).until(|| {
                let pod = mirror_pod(node, *part)?;
                if has_changed && manifest_hash(&pod) == manifest_hash(old) {
                    return Ok(Look::NotYet("the kubelet still has the old pod".into()));
                }
                let is_ready = json::condition(&pod, "Ready")["status"] == "True";
                let state = &pod["status"]["containerStatuses"][0]["state"];
                Ok(Look::when(is_ready, format!("not ready: {state}")))
            })?;
        }
        stacked_etcd::wait_for_control_plane(node, &after, cluster, settings)
    };
    let result = match attempt() {
        Err(error) if matches!(error.code, Code::Failed | Code::Exited | Code::Timeout) => {
            for part in &present {
                let old = copy(part).show_diff().read()?.context("the copy of the old manifest has gone")?;
                node.file(part.manifest()).sudo().show_diff().write(old)?;
            }
            Err(kubelet::explain(node, "The old manifests are back in place", error))
        }
        Err(error) => return Err(error.context(format_args!("the old manifests are in {PREVIOUS}"))),
        Ok(()) => Ok(()),
    };
    node.file(PREVIOUS).sudo().remove_all()?;
    result
}

/// kubeadm writes a joined member's manifest differently the second time, which would restart it for nothing.
fn concerns_etcd(node: &Node, traces: &Traces, settings: &Settings) -> Result<bool> {
    let of_etcd = |fields: &Json, patches: &patches::Patches| {
        let patches: Vec<_> = patches.iter().filter(|(name, _)| name.starts_with("etcd")).collect();
        json!([fields["etcd"], patches])
    };
    let wanted = of_etcd(&cluster_config::split_asked(settings)?.0, &patches::of_pods(node, settings)?);
    let record: Option<ControlPlane> = records::read(traces, CONTROL_PLANE)?;
    Ok(wanted != record.map_or(json!([null, []]), |was| of_etcd(&was.fields, &was.patches)))
}

fn mirror_pod(node: &Node, part: Component) -> Result<Json> {
    let name = format!("{}-{}", part.name(), node.kubernetes_name());
    Ok(kubectl::objects("v1", "Pod").namespace("kube-system").name(name).get()?.unwrap_or_default())
}

fn manifest_hash(pod: &Json) -> &Json {
    &pod["metadata"]["annotations"]["kubernetes.io/config.hash"]
}
