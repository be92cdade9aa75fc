//! The stage `cilium`.

use garboard_cluster::cni::cilium::{base_values, with_repository};
use garboard_sdk::{helm, prelude::*};

use crate::{Settings, configs, settings::Install};

const NAMESPACE: &str = "kube-system";

/// Our own first install is under way, so what exists of it is not Flux's.
const BEGUN: &str = "cilium-begun";

pub fn run(settings: &Settings) -> Result<()> {
    if settings.cilium.install == Install::Never {
        return Ok(());
    }
    if run::is_plan() {
        configs::require_current(settings)?;
    }
    let (release, store) = (release(settings), state::durable());
    if settings.cilium.install == Install::Always {
        return release.converge().map(drop);
    }
    if store.get(BEGUN)?.is_none() {
        let agents = kubectl::objects("apps/v1", "DaemonSet").namespace(NAMESPACE).name("cilium");
        if agents.get()?.is_some() || release.installed_version()?.is_some() {
            return Ok(());
        }
        store.set_json(BEGUN, &true)?;
    }
    release.converge()?;
    store.delete(BEGUN)
}

fn release(settings: &Settings) -> helm::Release {
    let cilium = &settings.cilium;
    let release = helm::release("cilium", &cilium.chart)
        .namespace(NAMESPACE)
        .version(&cilium.version)
        .values(base_values(Some(("localhost", 7445))))
        .values(for_talos())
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
