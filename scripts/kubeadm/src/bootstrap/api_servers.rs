//! The versions of the cluster's API servers, which no kubelet may get ahead of.

use garboard_sdk::{
    json::{items, text},
    prelude::*,
};

use super::settings::Component;
use crate::{node_object::NodeObject, version::Version};

/// Each by its Node, whether or not the inventory has that. A deleted Node's pods linger for a minute.
pub fn versions() -> Result<Vec<(String, Version)>> {
    let label = format!("component={},tier=control-plane", Component::KubeApiserver.name());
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
    for (name, version) in versions()? {
        ensure!(
            version.minor >= kubelet.minor,
            "the API server of {name} is at {version}, and no kubelet may get ahead of it; upgrade all control \
             planes first"
        );
    }
    state::this_run().set(KEY, "")
}
