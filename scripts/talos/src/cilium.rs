//! The stage `cilium`, which ends once the network works: Cilium has rolled out, and the nodes are Ready.

use garboard_cluster::{
    cni::{
        cilium::{base_values, with_repository},
        cilium_release,
    },
    ready, releases,
    version::Version,
};
use garboard_operations::cluster::evidence;
use garboard_sdk::{
    helm::{self, Revision},
    json::text,
    prelude::*,
};

use crate::{Settings, cilium_values, configs, settings::Install};

pub const NAMESPACE: &str = "kube-system";

/// Our own first install is under way, so what exists of it is not Flux's.
const BEGUN: &str = "cilium-begun";

pub fn run(settings: &Settings) -> Result<()> {
    if run::is_plan() {
        configs::require_current(settings)?;
    }
    wait_for_nodes(settings, false)?;
    if settings.cilium.install == Install::Never {
        // Without Talos's own network, the nodes are Ready only once a later workflow has installed one.
        return if daemon_set("kube-flannel")?.is_some() { wait_for_nodes(settings, true) } else { Ok(()) };
    }
    if converge(settings)? && run::is_plan() {
        return Ok(());
    }
    wait_for_cilium(settings)?;
    wait_for_nodes(settings, true)?;
    if state::durable().get(BEGUN)?.is_some() { state::durable().delete(BEGUN) } else { Ok(()) }
}

/// Returns whether anything differed.
fn converge(settings: &Settings) -> Result<bool> {
    let (cilium, store) = (&settings.cilium, state::durable());
    let installed = cilium_release::installed(cilium_values::helm(&["history"]), NAMESPACE)?;
    let agents = daemon_set("cilium")?;
    if cilium.install == Install::IfAbsent && store.get(BEGUN)?.is_none() {
        if agents.is_some() || installed.as_ref().is_some_and(cilium_release::is_finished) {
            return Ok(false);
        }
        store.set_json(BEGUN, &true)?;
    }
    let rival = match &agents {
        Some(agents) => Some(agents.clone()).filter(|agents| agents["metadata"]["namespace"] != NAMESPACE),
        None => daemon_set("kube-flannel")?,
    };
    if let Some(rival) = rival {
        let [namespace, name] = ["namespace", "name"].map(|key| text(&rival["metadata"][key]));
        let install = if agents.is_some() { "if-absent" } else { "never" };
        bail!(
            Code::Invalid,
            "the cluster has a network already, the DaemonSet {namespace}/{name}; set `cilium.install: {install}`, \
             or remove that network first"
        );
    }
    let first = releases::newest_cilium(settings.kubernetes_version()?);
    let version = cilium.version.as_deref().or(installed.as_ref().map(Revision::version)).unwrap_or(first);
    let mut defaults = vec![base_values(Some(("localhost", 7445))), for_talos()];
    // The chart's two operators never share a node.
    if inventory::nodes("all")?.len() == 1 {
        defaults.push(json!({ "operator": { "replicas": 1 } }));
    }
    if let Some(installed) = &installed {
        if let Some((from, to)) = Version::parse(installed.version()).zip(Version::parse(version)) {
            cilium_release::refuse_leap(from, to, "cilium.version")?;
        }
        cilium_values::check(installed, settings, &defaults)?;
    }
    release(settings, version, defaults).converge()
}

/// The first of this name, in any namespace.
fn daemon_set(name: &str) -> Result<Option<Json>> {
    Ok(kubectl::objects("apps/v1", "DaemonSet")
        .fields(format!("metadata.name={name}"))
        .items()?
        .into_iter()
        .next())
}

/// A rollout counts only the pods of the latest revision.
fn wait_for_cilium(settings: &Settings) -> Result<()> {
    let agents = daemon_set("cilium")?;
    let namespace = agents.as_ref().map_or(NAMESPACE, |agents| text(&agents["metadata"]["namespace"]));
    for (kind, name) in [("DaemonSet", "cilium"), ("Deployment", "cilium-operator")] {
        let workload = kubectl::objects("apps/v1", kind).namespace(namespace).name(name);
        if kind == "DaemonSet" || workload.get()?.is_some() {
            workload.wait("rollout", settings.timeout).map_err(|mut error| {
                error.message += &evidence::about(&workload);
                error
            })?;
        }
    }
    Ok(())
}

fn wait_for_nodes(settings: &Settings, needs_ready: bool) -> Result<()> {
    let (mut nodes, chosen) = (inventory::nodes("all")?, run::chosen());
    nodes.retain(|node| chosen.as_ref().is_none_or(|names| names.contains(&node.name)));
    let what = if needs_ready { "the nodes to be Ready" } else { "the nodes to register" };
    Wait::new(what, settings.timeout).every(secs(3)).through_errors().until(|| {
        let objects = kubectl::objects("v1", "Node").items()?;
        let why_not = |node: &Node| {
            let why = match objects.iter().find(|object| is_object_of(node, object)) {
                Some(object) => ready::why_not(json::condition(object, "Ready")).filter(|_| needs_ready)?,
                None => "the cluster has no such Node".into(),
            };
            Some(format!("{}: {why}", node.name))
        };
        let missing: Vec<_> = nodes.iter().filter_map(why_not).collect();
        Ok(Look::when(missing.is_empty(), missing.join("; ")))
    })
}

/// Talos drops a hostname's domain, and a patch may set another name.
pub fn is_object_of(node: &Node, object: &Json) -> bool {
    let addresses = json::items(&object["status"]["addresses"]);
    object["metadata"]["name"] == node.kubernetes_name()
        || addresses.iter().any(|one| one["address"] == node.cluster_address)
}

fn release(settings: &Settings, version: &str, defaults: Vec<Json>) -> helm::Release {
    let cilium = &settings.cilium;
    let release = helm::release("cilium", &cilium.chart).namespace(NAMESPACE).version(version).show_objects();
    let release = defaults
        .into_iter()
        .fold(release, helm::Release::values)
        .values(json!(cilium.values))
        .timeout(settings.timeout)
        // A stale entry in the operator's own list of repositories would fail the install.
        .env("HELM_CACHE_HOME", settings.path("private/helm"))
        .env("HELM_REPOSITORY_CACHE", settings.path("private/helm/repository"))
        .env("HELM_REPOSITORY_CONFIG", settings.path("private/helm/repositories.yaml"));
    with_repository(release, &cilium.chart, &cilium.repository)
}

/// Talos mounts the cgroups itself, lets no pod load a kernel module, and proxies the API on each node.
fn for_talos() -> Json {
    json!({
        "cgroup": { "autoMount": { "enabled": false }, "hostRoot": "/sys/fs/cgroup" },
        "l2announcements": { "enabled": true },
        "securityContext": { "capabilities": {
            "ciliumAgent": [
                "CHOWN", "KILL", "NET_ADMIN", "NET_RAW", "IPC_LOCK", "SYS_ADMIN", "SYS_RESOURCE",
                "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID",
            ],
            "cleanCiliumState": ["NET_ADMIN", "SYS_ADMIN", "SYS_RESOURCE"],
        } },
    })
}
