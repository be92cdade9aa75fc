//! Kubernetes lets no component be a minor ahead of any API server. A control plane's config names them all, so
//! it is first applied with the others held at the images that the node has.

use garboard_cluster::version::Version;
use garboard_sdk::prelude::*;

use crate::{Settings, talosctl, versions};

/// Each component that must follow the API servers, and the kind of Talos resource that names its image.
const FOLLOWERS: [(&str, &str); 3] = [
    (versions::KUBELET, "kubeletspec"),
    ("kube-controller-manager", "controllermanagerconfig"),
    ("kube-scheduler", "schedulerconfig"),
];

/// The config with no new minor but the API server's. `None` if it has no other.
pub fn held_back(settings: &Settings, node: &Node, config: &str) -> Result<Option<String>> {
    let (mut held, minor) =
        (config.to_owned(), |image| Version::of_image(image).map(|version| version.minor));
    for (component, kind) in FOLLOWERS {
        let Some(wanted) = versions::image_in_config(config, component) else { continue };
        let live = live_image(settings, node, kind, component)?;
        if Version::of_image(&live).is_some_and(|live| Some(live.minor) < minor(wanted)) {
            held = held.replace(&format!("image: {wanted}"), &format!("image: {live}"));
        }
    }
    Ok((held != config).then_some(held))
}

/// Empty for a component that is turned off.
fn live_image(settings: &Settings, node: &Node, kind: &str, component: &str) -> Result<String> {
    let wait = talosctl::patiently(settings, format!("{} to name the image of its {component}", node.name));
    wait.through_errors().until(|| {
        let answer = talosctl::ask_image(settings, node, kind, component).output()?;
        if !answer.succeeded()? && answer.stderr_text()?.contains("code = NotFound") {
            return Ok(Some(String::new()));
        }
        answer.text().map(Some)
    })
}
