//! etcd's way to its next minor, which kubeadm takes from any patch, and the stages `upgrade-etcd` and
//! `upgrade-resume`.

use garboard_cluster::{bundle::images, prelude::*};

use crate::{
    Settings,
    bootstrap::{
        cluster_config,
        connect::{self, Cluster},
        kubelet, node_config, program,
        records::{self, CONTROL_PLANE, ControlPlane},
        stacked_etcd,
        traces::Traces,
    },
    settings::kubeadm::{Component, EtcdUpgrade},
};

/// A key of this run: the control planes whose member has to run a later patch first.
pub const EARLY_MEMBERS: &str = "upgrade/early-etcd-members";

/// etcd's manifest from before its image changed, until the new one has started.
const OLD_MANIFEST: &str = "/etc/kubernetes/garboard/etcd-before-patch.yaml";
const IMAGE: &str = "/spec/containers/0/image";

/// Returns those control planes, or adds why the upgrade can't go on. All members count, whatever `--nodes` says.
pub fn check(cluster: &Cluster, settings: &Settings, problems: &mut Vec<String>) -> Result<Vec<String>> {
    let dropped = cluster_config::dropped_etcd_flags(&cluster.config, settings.version);
    problems.extend(dropped.into_iter().map(|why| {
        format!(
            "{why}; at the old `version`, take it out of the settings, or of the ConfigMap kubeadm-config"
        )
    }));
    let next @ (major, minor) = releases::of(settings.version).etcd;
    let is_crossing = cluster.version().is_some_and(|version| releases::of(version).etcd < next);
    let is_pinned = !json::text(&cluster.config["etcd"]["local"]["imageTag"]).is_empty();
    let way = settings.kubeadm.etcd_upgrade.as_ref();
    let least =
        releases::etcd_before(next).filter(|_| is_crossing && !is_pinned && !cluster.has_external_etcd());
    let Some(least) = least.filter(|_| !matches!(way, Some(EtcdUpgrade::Direct))) else {
        return Ok(Vec::new());
    };

    let mut early = Vec::new();
    for name in &cluster.live.serving {
        let image = Traces::of(&discovery::named(name)?)?.image(Component::Etcd)?.unwrap_or_default();
        match Version::of_image(&image) {
            // Once one member has crossed, the rest have to follow.
            Some(version) if (version.major, version.minor) >= next => return Ok(Vec::new()),
            Some(version) if version >= least => {}
            _ => early.push((name.clone(), image)),
        }
    }
    let Some((name, image)) = early.first() else { return Ok(Vec::new()) };
    let need =
        format!("etcd goes to {major}.{minor}, which its makers support only from {least} or a later patch");
    let chosen = roles::names(&roles::chosen()?);
    match way {
        Some(EtcdUpgrade::Through(tag)) => {
            let is_plain = garboard_sdk::syntax::is_word(tag, "-._");
            let fits = |it: Version| is_plain && it >= least && (it.major, it.minor) == (least.major, least.minor);
            if !Version::parse(tag).is_some_and(fits) {
                problems.push(format!("{need}, and `kubeadm.etcd_upgrade` names `{tag}`; name such a tag"));
            }
            let left_out = early.iter().filter(|(name, _)| !chosen.contains(name));
            problems.extend(left_out.map(|(name, _)| format!("{need}; add {name} to `--nodes`, so that it gets one")));
        }
        _ => problems.push(format!(
            "{need}, and {name} runs {image}. Set `kubeadm.etcd_upgrade: {{ through: {least}-0 }}` for every member \
             to run that tag first, or `direct` to take the risk"
        )),
    }
    Ok(early.into_iter().map(|(name, _)| name).collect())
}

/// Only the manifest changes. kubeadm then makes it anew, with the next minor.
pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let Some(EtcdUpgrade::Through(tag)) = &settings.kubeadm.etcd_upgrade else { return Ok(()) };
    let (cluster, traces) = (connect::cluster(settings)?, Traces::of(node)?);
    stacked_etcd::quorum(&cluster, settings)?.refuse_outage(node)?;
    let path = Component::Etcd.manifest();
    let mut pod = traces.pod(Component::Etcd)?;
    let image = pod.pointer_mut(IMAGE).with_context(|| format!("{path} names no image"))?;
    let wanted = with_tag(json::text(image), tag);
    *image = wanted.as_str().into();

    // The kubelet ends the old pod before it pulls.
    if settings.bundle.is_none() {
        let mut config = cluster.config.clone();
        put(&mut config, "/etcd/local/imageTag", tag.as_str());
        let init = node_config::for_phase(node, settings, cluster.api_version(), traces.advertised()?);
        let config = documents::stream(&[init, cluster_config::for_kubeadm(&config)])?;
        let pulled = program::kubeadm(node, &["config", "images", "pull"], &config).run();
        pulled.with_context(|| format!("pull {wanted}, whose tag `kubeadm.etcd_upgrade` names"))?;
    } else {
        ensure!(
            run::is_plan() || images::has_image(node, settings.socket(), &images::in_full(&wanted))?,
            "{} lacks {wanted}, whose tag `kubeadm.etcd_upgrade` names; `garboard run bundle` adds it to the bundle",
            node.name
        );
    }
    if let Some(record) = records::read::<ControlPlane>(&traces, CONTROL_PLANE)? {
        records::write(node, CONTROL_PLANE, &ControlPlane { manifests: None, ..record })?;
    }
    let (manifest, kept, old) =
        (file(node, &path), file(node, OLD_MANIFEST), traces.text(&path).unwrap_or_default());
    kept.write(old)?;
    manifest.write(documents::pretty(&pod))?;
    if run::is_plan() {
        return Ok(());
    }
    let started = wait_for_image(node, &wanted, settings)
        .and_then(|()| stacked_etcd::wait_for_control_plane(node, &traces, &cluster, settings));
    match started {
        Err(error) if matches!(error.code, Code::Failed | Code::Timeout) => {
            manifest.write(old)?;
            kept.remove()?;
            Err(kubelet::explain(node, "etcd's old manifest is back in place", error))
        }
        started => started.and_then(|()| kept.remove().map(drop)),
    }
}

/// Settles a change of image that was cut off. It comes before all that needs the API, which may be down with
/// this member.
pub fn resume(node: &Node, settings: &Settings) -> Result<()> {
    let kept = file(node, OLD_MANIFEST);
    let Some(old) = kept.read_text()? else { return Ok(()) };
    ensure!(
        !run::is_plan(),
        Code::Withheld,
        "etcd's change of image was cut off, and apply sees how it ended"
    );
    let traces = Traces::of(node)?;
    let old_pod = json::from_yaml(&old).with_context(|| format!("parse {OLD_MANIFEST}"))?;
    if let Some(image) = other_patch(&old_pod, traces.pod(Component::Etcd)?) {
        let url = traces.api_url()?;
        connect::publish(node, &url)?;
        match wait_for_image(node, &image, settings) {
            Err(error) if matches!(error.code, Code::Failed | Code::Timeout) => {
                report::warn(format!("etcd didn't start with {image}, so it gets its old manifest back"));
                file(node, &Component::Etcd.manifest()).write(old)?;
                let old_image = old_pod.pointer(IMAGE).map_or("", json::text);
                let explain = |error| kubelet::explain(node, "etcd's old manifest is back in place", error);
                wait_for_image(node, old_image, settings).map_err(explain)?;
            }
            started => started?,
        }
    }
    kept.remove().map(drop)
}

/// The pod's image, if another patch of etcd is all that differs. Anything else is later work, which must stay.
fn other_patch(old: &Json, mut pod: Json) -> Option<String> {
    let old_image = old.pointer(IMAGE)?;
    let image = std::mem::replace(pod.pointer_mut(IMAGE)?, old_image.clone());
    let minor = |image: &Json| Version::of_image(json::text(image)).map(|it| (it.major, it.minor));
    (pod == *old && image != *old_image && minor(&image) == minor(old_image))
        .then(|| json::text(&image).into())
}

pub fn with_tag(image: &str, tag: &str) -> String {
    let name = image.split('@').next().unwrap_or_default();
    let name = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name);
    format!("{name}:{tag}")
}

fn file(node: &Node, path: &str) -> File {
    node.file(path).sudo().mode(0o600).show_diff()
}

fn wait_for_image(node: &Node, image: &str, settings: &Settings) -> Result<()> {
    let name = format!("etcd-{}", node.kubernetes_name());
    settings.patiently(format!("{name} to run {image}")).until(|| {
        let pod =
            kubectl::objects("v1", "Pod").namespace("kube-system").name(&name).get()?.unwrap_or_default();
        Ok(pod["spec"]["containers"][0]["image"] == image
            && json::condition(&pod, "Ready")["status"] == "True")
    })
}
