//! Kubernetes' rule for a kubelet's version: not ahead of any API server, and not too far behind.

use garboard_cluster::{rollout::skew::KUBELET_SKEW, sh, version::Version};
use garboard_sdk::prelude::*;

use crate::{Settings, kubelet, system::System};

const KUBELET_CONF: &str = "/etc/kubernetes/kubelet.conf";

/// Refuses a system whose kubelet the cluster can't have. Returns a member's minor now and in that
/// system, if they differ.
pub fn check(node: &Node, wanted: &System, settings: &Settings) -> Result<Option<(u32, u32)>> {
    let is_member = kubelet::has_joined(node)?;
    let Some(minor) = wanted.kubelet_minor.or(settings.kubelet_version.map(|version| version.minor)) else {
        ensure!(
            !is_member,
            "{} is in a cluster, but its system in the flake has no kubelet whose version shows in a package's name. \
             Check that it is the right system, and set `kubelet_version` to what it has",
            node.name
        );
        return Ok(None);
    };
    let running = if is_member { running_minor(node)? } else { None };
    if running == Some(minor) {
        return Ok(None);
    }
    for (server, version) in api_servers(node, is_member)? {
        let clash =
            format!("the flake gives {} the kubelet 1.{minor}, and {server} is at {version}", node.name);
        ensure!(
            minor <= version.minor,
            "{clash}; no kubelet may be ahead of it. Keep the kubelet at 1.{} in the flake, raise only kubeadm there, \
             and upgrade the control planes first: `garboard apply --skip kubeadm/rollout`",
            version.minor
        );
        ensure!(
            minor + KUBELET_SKEW >= version.minor,
            "{clash}; no kubelet may be more than {KUBELET_SKEW} minors behind it. Raise it in the flake"
        );
    }
    Ok(running.map(|running| (running, minor)))
}

fn running_minor(node: &Node) -> Result<Option<u32>> {
    let said =
        node.observe_sh(sh!("kubelet_version.sh")).sudo().label("ask the kubelet for its version").text()?;
    Ok(Version::among(&said).map(|version| version.minor))
}

/// None before there is a cluster, or where the flake itself runs the control plane.
fn api_servers(node: &Node, is_member: bool) -> Result<Vec<(String, Version)>> {
    let mut servers = Vec::new();
    for control_plane in inventory::control_planes()? {
        let server = format!("the API server of {}", control_plane.name);
        match image(&control_plane) {
            // A node can join while a control plane is down.
            Err(error) if error.code == Code::Unreachable && !is_member => {}
            image => {
                let image = image.with_context(|| format!("find the version of {server}"))?;
                servers.extend(Version::of_image(&image).map(|version| (server, version)));
            }
        }
    }
    // The control planes may be outside this workflow's `nodes`.
    if servers.is_empty() && is_member && node.file(KUBELET_CONF).sudo().exists()? {
        let ask = node.observe(["kubectl", "--kubeconfig", KUBELET_CONF, "get", "--raw", "/version"]);
        let answer: Json = ask.sudo().timeout(mins(1)).json().context("find the API server's version")?;
        let version =
            Version::parse(json::text(&answer["gitVersion"])).context("the API server gave no version")?;
        servers.push(("the API server".into(), version));
    }
    Ok(servers)
}

/// Empty if it has no such static pod. Each is asked once in a run.
fn image(control_plane: &Node) -> Result<String> {
    let look = control_plane.observe_sh(sh!("api_image.sh")).sudo().label("look for the API server's image");
    state::this_run().get_or_make(&format!("api-image/{}", control_plane.name), || look.text())?.into_text()
}
