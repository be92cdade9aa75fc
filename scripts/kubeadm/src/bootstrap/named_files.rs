//! The operator's own files that a control plane's flags name, such as an encryption config or an audit policy.

use std::collections::BTreeSet;

use garboard_cluster::prelude::*;

use super::{
    connect::Cluster,
    hand_edits::{self, ENCRYPTION, PARTS},
    traces::{CA, Traces},
};
use crate::settings::kubeadm::Component;

/// Where the node has the keys of the Secrets in etcd, if they are encrypted.
pub fn encryption_config(traces: &Traces) -> Result<Option<String>> {
    let pod = traces.pod(Component::KubeApiserver)?;
    let locate = |path: &str| static_pod::mounts(&pod).iter().find_map(|mount| mount.locate(path));
    Ok(static_pod::flag(&pod, ENCRYPTION).map(|path| locate(path).unwrap_or(path.into())))
}

/// Their paths. A config may name its neighbours, so the operator's read-only volume of one counts whole.
pub fn on(node: &Node, traces: &Traces, config: &Json) -> Result<BTreeSet<String>> {
    let key = encryption_config(traces)?;
    let mut paths = BTreeSet::from_iter(key.clone());
    for part in PARTS {
        let pod = traces.pod(part)?;
        let mounts = static_pod::mounts(&pod);
        for (name, value) in static_pod::arguments(&pod) {
            let is_written = name.ends_with("log-path") || name.ends_with("-dir") || name == "log-file";
            if is_written || hand_edits::is_kubeadm_flag(name, value, config) {
                continue;
            }
            let Some((mount, path)) = mounts.iter().find_map(|it| Some((it, it.locate(value)?))) else {
                continue;
            };
            let is_shared = hand_edits::is_kubeadm_volume(mount.name) || CA.starts_with(mount.on_node);
            let is_whole = name.contains("config") && mount.is_read_only && !is_shared;
            paths.insert(if is_whole { mount.on_node.into() } else { path });
        }
    }
    if paths.is_empty() {
        return Ok(paths);
    }
    let list = node.observe_sh(r#"for path; do [ ! -e "$path" ] || find -L "$path" -type f || exit; done"#);
    let listed = list.args(paths).sudo().label("list the files that the control plane reads").text()?;
    let found: BTreeSet<_> = listed.lines().map(String::from).collect();
    if let Some(key) = key.filter(|key| !found.contains(key)) {
        bail!(
            "the API server of {} decrypts Secrets with {key}, which is missing. Put it back before that server \
             restarts",
            node.name
        );
    }
    Ok(found)
}

/// Gives a joining control plane those that it lacks. kubeadm copies only its own. `live` are the traces of the
/// control plane that serves the cluster.
pub fn copy(cluster: &Cluster, live: &Traces, to: &Node) -> Result<()> {
    let from = &cluster.live.node()?;
    let (paths, key) = (on(from, live, &cluster.config)?, encryption_config(live)?);
    if let Some(key) = key
        && let Some(digest) = to.file(&key).sudo().sha256()?
    {
        ensure!(
            from.file(&key).sudo().sha256()? == Some(digest),
            "{} has another {key} than {}, and so might not read the cluster's Secrets; move it away, and apply again",
            to.name,
            from.name
        );
    }
    for path in paths {
        let copy = to.file(&path).sudo().mode(0o600);
        if !copy.exists()? {
            let content = from.file(&path).sudo().read_secret()?;
            copy.write(content.with_context(|| format!("{path} has gone from {}", from.name))?)?;
        }
    }
    Ok(())
}
