//! Which versions may follow which. Talos checks that only in `upgrade-k8s`, and never for a config.

use garboard_cluster::{releases, rollout::removed_apis, version::Version};
use garboard_sdk::prelude::*;

use crate::{Settings, configs, health, is_rebuild, kubeconfig, talosctl};

pub const API_SERVER: &str = "kube-apiserver";
pub const KUBELET: &str = "kubelet";

/// The version of a component's image in a node's config.
pub fn in_config(config: &str, component: &str) -> Option<Version> {
    image_in_config(config, component).and_then(Version::of_image)
}

pub fn image_in_config<'a>(config: &'a str, component: &str) -> Option<&'a str> {
    let mut images = config.lines().filter_map(|line| line.trim_start().strip_prefix("image: "));
    images.find(|image| image.contains(&format!("/{component}:")))
}

/// Whether each control plane that answers has at least this minor for its API server.
pub fn api_servers_have(settings: &Settings, wanted: Version) -> Result<bool> {
    Ok(live(settings, &inventory::control_planes()?)?
        .iter()
        .all(|(_, version)| version.minor >= wanted.minor))
}

/// For a cluster that is yet to be made. A live node checks this itself, against the Talos that it runs.
pub fn check_supported(settings: &Settings) -> Result<()> {
    let (talos, kubernetes) = (settings.talos_version()?, settings.kubernetes_version()?);
    // Each of these releases of Talos takes six minors of Kubernetes.
    let (oldest, newest) = (talos.minor + 18, talos.minor + 23);
    ensure!(
        !(9..=15).contains(&talos.minor) || (oldest..=newest).contains(&kubernetes.minor),
        Code::Invalid,
        "Talos {talos} runs Kubernetes 1.{oldest} to 1.{newest}, and not {kubernetes}; change `image.version` or \
         `cluster.kubernetes_version`"
    );
    Ok(())
}

/// Compares the setting with each node that answers and is to stay. With no talosconfig, that is left to
/// [`check_node`].
pub fn check_cluster(settings: &Settings) -> Result<()> {
    let mut nodes = inventory::nodes("all")?;
    if is_rebuild() {
        let chosen = run::chosen();
        nodes.retain(|node| chosen.as_ref().is_some_and(|names| !names.contains(&node.name)));
    }
    if !settings.file(configs::TALOSCONFIG).exists()? {
        return Ok(());
    }
    check_step(settings, &live(settings, &nodes)?, settings.kubernetes_version()?)
}

/// Compares a node's new config with the control planes, and with the node itself if it is configured.
pub fn check_node(settings: &Settings, node: &Node, config: &str, is_configured: bool) -> Result<()> {
    let component = if node.is_control_plane() { API_SERVER } else { KUBELET };
    let Some(wanted) = in_config(config, component).filter(|_| !(is_rebuild() && run::is_plan())) else {
        return Ok(());
    };
    let mut others = inventory::control_planes()?;
    others.retain(|other| other.name != node.name);
    let mut found = live(settings, &others)?;
    // A plan has withheld the control planes' upgrade.
    if !node.is_control_plane()
        && !run::is_plan()
        && let Some((other, version)) = found.iter().find(|(_, version)| version.minor < wanted.minor)
    {
        bail!(
            Code::Invalid,
            "the kubelet of {} would be {wanted}, and so newer than the API server of {} at {version}; apply to \
             the control planes first",
            node.name,
            other.name
        );
    }
    if is_configured {
        let wait = talosctl::patiently(settings, format!("{} to name its Kubernetes version", node.name));
        let image = wait.through_errors().until(|| ask_image(settings, node).text().map(Some))?;
        found.extend(Version::of_image(&image).map(|version| (node.clone(), version)));
    }
    check_step(settings, &found, wanted)
}

fn check_step(settings: &Settings, found: &[(Node, Version)], wanted: Version) -> Result<()> {
    for (node, version) in found {
        ensure!(
            wanted.minor <= version.minor + 1,
            Code::Invalid,
            "{} runs Kubernetes {version}, and {wanted} would skip a minor; set `cluster.kubernetes_version` to a \
             1.{} first",
            node.name,
            version.minor + 1
        );
        ensure!(
            wanted >= *version || undoes_failed_upgrade(settings, node, found, wanted)?,
            Code::Invalid,
            "{} has Kubernetes {version}, and {wanted} would be a downgrade; set `cluster.kubernetes_version` to \
             {version}. If that version never ran, put the old images back with `talosctl edit machineconfig`",
            node.name
        );
    }
    let is_new_minor =
        found.iter().any(|(node, version)| node.is_control_plane() && version.minor < wanted.minor);
    if is_new_minor && !releases::dropped_kinds(wanted).is_empty() {
        let found = kubeconfig::connect(settings).and_then(|()| removed_apis::obstacles(wanted));
        let problems =
            found.with_context(|| format!("look for objects that Kubernetes {wanted} has dropped"))?;
        ensure!(problems.is_empty(), Code::Invalid, "{}", problems.join("\n"));
    }
    Ok(())
}

/// Whether the node is unhealthy, while another control plane still has the wanted version.
fn undoes_failed_upgrade(
    settings: &Settings,
    node: &Node,
    found: &[(Node, Version)],
    wanted: Version,
) -> Result<bool> {
    let is_partial = found.iter().any(|(other, version)| other.is_control_plane() && *version == wanted);
    Ok(is_partial && !health::is_healthy(settings, node)?)
}

/// The version in the config of each of these nodes that answers.
fn live(settings: &Settings, nodes: &[Node]) -> Result<Vec<(Node, Version)>> {
    let mut found = Vec::new();
    for (node, answer) in
        nodes.iter().zip(run_all(nodes.iter().map(|node| ask_image(settings, node).capture())))
    {
        match answer.and_then(|output| output.text()) {
            Ok(image) => found.extend(Version::of_image(&image).map(|version| (node.clone(), version))),
            Err(error) if error.may_pass() => {}
            Err(error) => return Err(error),
        }
    }
    Ok(found)
}

fn ask_image(settings: &Settings, node: &Node) -> Command {
    let (kind, id) =
        if node.is_control_plane() { ("apiserverconfig", API_SERVER) } else { ("kubeletspec", KUBELET) };
    talosctl::ask_image(settings, node, kind, id)
}
