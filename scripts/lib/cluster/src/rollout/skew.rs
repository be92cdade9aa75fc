//! Kubernetes' rules for the versions of API servers and kubelets.

use garboard_sdk::json::{items, text};

use crate::prelude::*;

/// How many minors a kubelet may be behind the API servers.
pub const KUBELET_SKEW: u32 = 3;

/// Each by its Node, whether or not the inventory has that. A deleted Node's pods linger for a minute.
pub fn api_servers() -> Result<Vec<(String, Version)>> {
    let label = "component=kube-apiserver,tier=control-plane";
    let pods = kubectl::objects("v1", "Pod").namespace("kube-system").labels(label).items()?;
    let of = |pod: &Json| {
        let image = text(&items(&pod["spec"]["containers"]).first()?["image"]);
        Some((text(&pod["spec"]["nodeName"]).into(), Version::of_image(image)?))
    };
    let nodes = NodeObject::all()?;
    let has_node = |(name, _): &(String, Version)| nodes.iter().any(|node| node.metadata.name == *name);
    Ok(pods.iter().filter_map(of).filter(has_node).collect())
}

/// A run asks until it has once been so.
pub fn refuse_kubelet_ahead(kubelet: Version) -> Result<()> {
    const KEY: &str = "api-servers/are-new-enough";
    if state::this_run().get(KEY)?.is_some() {
        return Ok(());
    }
    for (name, version) in api_servers()? {
        ensure!(
            version.minor >= kubelet.minor,
            "the API server of {name} is at {version}, and no kubelet may get ahead of it; upgrade all control \
             planes first"
        );
    }
    state::this_run().set(KEY, "")
}

/// Why the cluster, whose own config says `configured`, can't go to `wanted`.
pub fn obstacles(
    wanted: Version,
    configured: Option<Version>,
    servers: &[(String, Version)],
    nodes: &[NodeObject],
) -> Vec<String> {
    let planes: Vec<_> = servers.iter().map(|(_, version)| *version).chain(configured).collect();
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
