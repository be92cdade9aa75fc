//! The settings, and what is wrong with them whatever the cluster says.

use garboard_cluster::problems::Problems;
use garboard_sdk::prelude::*;

use crate::probes;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Settings {
    /// The only nodes or groups to touch [every node that is in the cluster].
    #[schemars(extend("x-selects" = "nodes"))]
    pub managed: Option<Vec<String>>,
    /// What becomes of a drained node [stop].
    pub mode: Mode,
    /// The units that `stop` stops, and `startup` starts [kubelet.service].
    pub services: Vec<String>,
    /// Where a control plane has an administrator's kubeconfig, for when no other reaches the API
    /// [/etc/kubernetes/admin.conf].
    pub kubeconfig: String,
    /// For each wait: a node going down or coming up, the API, a node being Ready [10m].
    pub timeout: TimeSpan,
    /// How pods are ended.
    pub drain: Drain,
    /// Flux, if the cluster has it.
    pub flux: Flux,
    /// The snapshot of etcd.
    pub snapshot: Snapshot,
    /// What must answer before `startup` is done.
    pub probes: probes::Settings,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            managed: None,
            mode: Mode::Stop,
            services: vec!["kubelet.service".into()],
            kubeconfig: "/etc/kubernetes/admin.conf".into(),
            timeout: mins(10).into(),
            drain: Drain::default(),
            flux: Flux::default(),
            snapshot: Snapshot::default(),
            probes: probes::Settings::default(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    /// The kubelet and every container stop, and the machine stays on.
    Stop,
    /// The machine is powered off. Garboard can't switch it on again.
    PowerOff,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Drain {
    /// For each phase's pods to end, and for their volumes to be detached [10m].
    pub timeout: TimeSpan,
    /// Whether a pod that a disruption budget holds is deleted [only if every node is going down].
    pub override_budgets: Option<bool>,
}

impl Default for Drain {
    fn default() -> Self {
        Self { timeout: mins(10).into(), override_budgets: None }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Flux {
    /// Whether `shutdown` suspends it.
    pub suspend: bool,
    /// Whether `startup` also resumes what a person had suspended.
    pub resume_all: bool,
}

impl Default for Flux {
    fn default() -> Self {
        Self { suspend: true, resume_all: false }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Snapshot {
    /// Set it to `false` where etcd is no pod of the cluster.
    pub enabled: bool,
    /// Its path on the control plane. Each shutdown replaces it.
    pub path: String,
}

impl Default for Snapshot {
    fn default() -> Self {
        Self { enabled: true, path: "/var/backups/etcd/before-shutdown.db".into() }
    }
}

impl Settings {
    /// Those that `--nodes` chose, too.
    pub fn managed(&self) -> Result<Vec<Node>> {
        let mut nodes = inventory::nodes("all")?;
        for selectors in [&self.managed, &run::chosen()].into_iter().flatten() {
            nodes.retain(|node| selectors.iter().any(|selector| node.matches(selector)));
        }
        Ok(nodes)
    }
}

pub fn check(settings: &Settings) -> Result<()> {
    let (nodes, mut problems) = (inventory::nodes("all")?, Problems::default());
    probes::check(&settings.probes, &nodes, &mut problems);
    for (index, selector) in settings.managed.iter().flatten().enumerate() {
        if !run::nodes_are_pending() && !nodes.iter().any(|node| node.matches(selector)) {
            problems
                .add(&format!("/managed/{index}"), format!("`{selector}` in `managed` is no node or group"));
        }
    }
    if settings.managed.as_ref().is_some_and(Vec::is_empty) {
        problems.add("/managed", "`managed` is empty; list nodes, or leave it out for all");
    }
    if !settings.snapshot.path.starts_with('/') || settings.snapshot.path.ends_with('/') {
        problems.add("/snapshot/path", "the snapshot's `path` must be a file's whole path");
    }
    if settings.services.is_empty() {
        problems.add("/services", "`services` is empty; name the kubelet's unit");
    }
    problems.into_result()
}
