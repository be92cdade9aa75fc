//! The stage `snapshot`: etcd saves itself, with the etcdctl in its own pod.

use garboard_cluster::{etcd::snapshot, sh, static_pod};
use garboard_sdk::{Reach, prelude::*};

use crate::{Settings, survey::Survey};

/// A snapshot needs these. An etcd that reads a config file has none of them.
const FLAGS: [&str; 5] =
    ["--data-dir", "--listen-client-urls", "--trusted-ca-file", "--cert-file", "--key-file"];

/// One that runs on a node that is yet to be drained. `None` if no snapshot is due.
pub fn etcd_pod(survey: &Survey, settings: &Settings) -> Result<Option<(Node, Json)>> {
    let mut going = inventory::nodes("all")?;
    going.retain(|node| node.is_control_plane() && survey.to_drain.contains(&node.name));
    if !settings.snapshot.enabled || going.is_empty() {
        return Ok(None);
    }
    let pods = kubectl::objects("v1", "Pod").namespace("kube-system").labels("component=etcd").items()?;
    let is_on = |pod: &&Json, node: &Node| {
        pod["spec"]["nodeName"] == node.kubernetes_name() && pod["status"]["phase"] == "Running"
    };
    let found =
        going.into_iter().find_map(|node| Some((pods.iter().find(|pod| is_on(pod, &node))?.clone(), node)));
    let (pod, node) = found.context(
        "no control plane runs etcd as a pod in kube-system; save etcd yourself, and set `snapshot.enabled: false`",
    )?;
    if let Some(flag) = FLAGS.into_iter().find(|flag| static_pod::flag(&pod, flag).is_none()) {
        bail!(
            "etcd's pod on {} has no {flag}, so Garboard can't ask it for a snapshot; save etcd yourself, and set \
             `snapshot.enabled: false`",
            node.name
        );
    }
    Ok(Some((node, pod)))
}

pub fn run(settings: &Settings) -> Result<()> {
    let Some((node, pod)) = etcd_pod(&Survey::get(settings)?, settings)? else { return Ok(()) };
    let saved = snapshot::in_pod(&pod, "before-shutdown.db")?;
    if node.reach == Reach::Ssh {
        let keep = node.change_sh(sh!("snapshot.sh")).args([&saved, &settings.snapshot.path]);
        keep.sudo().label("keep the snapshot").run()?;
    } else {
        report::note(format!("the snapshot is {saved} on {}", node.name));
    }
    Ok(())
}
