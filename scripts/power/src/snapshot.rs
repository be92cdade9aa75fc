//! The stage `snapshot`: etcd saves itself, with the etcdctl in its own pod.

use garboard_sdk::{Reach, prelude::*};

use crate::{Settings, survey::Survey};

const MOVE: &str = r#"umask 077; mkdir -p "${2%/*}/" && mv -f -- "$1" "$2.part" && mv -f -- "$2.part" "$2""#;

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
    Ok(Some((node, pod)))
}

pub fn run(settings: &Settings) -> Result<()> {
    let Some((node, pod)) = etcd_pod(&Survey::get(settings)?, settings)? else { return Ok(()) };
    let (name, container) =
        (pod["metadata"]["name"].as_str().unwrap_or_default(), &pod["spec"]["containers"][0]);
    let flag = |flag: &str| {
        let words =
            [&container["command"], &container["args"]].into_iter().filter_map(Json::as_array).flatten();
        let value = words.filter_map(|word| word.as_str()?.strip_prefix(flag)?.strip_prefix('=')).next_back();
        value.with_context(|| format!("the pod {name} has no {flag}"))
    };
    // The data's folder is the one that the pod shares with its node, under the same path.
    let saved = format!("{}/before-shutdown.db", flag("--data-dir")?);
    let endpoint = flag("--listen-client-urls")?.split(',').next().unwrap_or_default();
    let command =
        kubectl::pod("kube-system", name).change(["etcdctl", "--dial-timeout=60s", "--endpoints", endpoint]);
    command
        .args([
            "--cacert",
            flag("--trusted-ca-file")?,
            "--cert",
            flag("--cert-file")?,
            "--key",
            flag("--key-file")?,
        ])
        .args(["snapshot", "save", &saved])
        .label("save etcd")
        .run()?;
    if node.reach == Reach::Ssh {
        node.change_sh(MOVE)
            .args([&saved, &settings.snapshot.path])
            .sudo()
            .label("keep the snapshot")
            .run()?;
    } else {
        report::note(format!("the snapshot is {saved} on {}", node.name));
    }
    Ok(())
}
