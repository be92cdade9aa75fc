//! Snapshots, by the etcdctl in etcd's own image.

use super::ClientFiles;
use crate::prelude::*;

pub fn save_command<'a>(endpoint: &'a str, files: &ClientFiles<'a>, path: &'a str) -> Vec<&'a str> {
    let tls = ["--cacert", files.ca, "--cert", files.certificate, "--key", files.key];
    [&["etcdctl", "--dial-timeout=60s", "--endpoints", endpoint][..], &tls, &["snapshot", "save", path]]
        .concat()
}

/// Has etcd's pod save a file of this name, and returns its path on the pod's node.
pub fn in_pod(pod: &Json, file_name: &str) -> Result<String> {
    let name = json::text(&pod["metadata"]["name"]);
    let flag =
        |flag: &str| static_pod::flag(pod, flag).with_context(|| format!("the pod {name} has no {flag}"));
    // The data's folder is the one that the pod shares with its node, under the same path.
    let path = format!("{}/{file_name}", flag("--data-dir")?);
    let endpoint = flag("--listen-client-urls")?.split(',').next().unwrap_or_default();
    let (ca, certificate, key) = (flag("--trusted-ca-file")?, flag("--cert-file")?, flag("--key-file")?);
    let command = save_command(endpoint, &ClientFiles { ca, certificate, key }, &path);
    kubectl::pod("kube-system", name).change(command).label("save etcd").run()?;
    Ok(path)
}
