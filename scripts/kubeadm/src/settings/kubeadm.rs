//! What an operator can say about kubeadm, etcd and the control plane.

use std::{collections::BTreeMap, num::NonZeroUsize};

use garboard_cluster::prelude::*;

pub type Fields = serde_json::Map<String, Json>;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Kubeadm {
    /// A kubeadm config of your own, on this machine. Its fields win over the generated ones.
    pub config_file: Option<String>,
    /// The port on which each API server listens [6443].
    pub api_port: u16,
    /// More names and addresses for the API's certificate.
    pub sans: Vec<String>,
    /// More arguments for each component, by name without dashes.
    pub extra_args: ExtraArgs,
    /// Fields of kubeadm's ClusterConfiguration.
    pub cluster_configuration: Fields,
    /// Fields of the KubeletConfiguration.
    pub kubelet_configuration: Fields,
    /// Patches to the control plane's static pods, in order.
    pub patches: Vec<Patch>,
    /// Phases that init leaves out, such as `addon/kube-proxy`.
    pub skip_phases: Vec<String>,
    /// kubeadm's preflight checks whose failure is only a warning, or `all`; on joins too.
    pub ignore_preflight: OneOrMany<String>,
    /// How many workers join at once [10].
    pub parallel_joins: NonZeroUsize,
    /// How long things may take.
    pub timeouts: Timeouts,
    /// A program and its arguments, to run in place of `kubeadm init`.
    pub init_command: Option<Vec<String>>,
    /// Likewise for `kubeadm join` on workers, and on control planes unless they have their own.
    pub join_command: Option<Vec<String>>,
    /// Likewise for `kubeadm join` on control planes.
    pub control_plane_join_command: Option<Vec<String>>,
    /// Lets those commands take `{{TOKEN}}` and `{{CERTIFICATE_KEY}}`, which the node's users can then see.
    pub secrets_in_arguments: bool,
    /// Lets a change of these settings, or an upgrade, replace static pod manifests that others made or
    /// edited; an upgrade, the kubelets' configs too.
    pub overwrite_manifests: bool,
    /// For an upgrade that takes etcd to its next minor from a patch that etcd's makers call too early [it is
    /// refused].
    pub etcd_upgrade: Option<EtcdUpgrade>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum EtcdUpgrade {
    /// The tag of a late enough patch of etcd's image, such as `3.6.11-0`, which every member runs first.
    Through(String),
    /// Go on from the patch that the members have, at your own risk.
    Direct,
}

impl Default for Kubeadm {
    fn default() -> Self {
        Self {
            config_file: None,
            api_port: 6443,
            sans: Vec::new(),
            extra_args: ExtraArgs::default(),
            cluster_configuration: Fields::new(),
            kubelet_configuration: Fields::new(),
            patches: Vec::new(),
            skip_phases: Vec::new(),
            ignore_preflight: OneOrMany::default(),
            parallel_joins: const { NonZeroUsize::new(10).unwrap() },
            timeouts: Timeouts::default(),
            init_command: None,
            join_command: None,
            control_plane_join_command: None,
            secrets_in_arguments: false,
            overwrite_manifests: false,
            etcd_upgrade: None,
        }
    }
}

/// A list gives an argument several times.
pub type Arguments = BTreeMap<String, OneOrMany<Argument>>;

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Argument {
    Text(String),
    Number(i64),
    Flag(bool),
}

impl Argument {
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.clone(),
            Self::Number(number) => number.to_string(),
            Self::Flag(flag) => flag.to_string(),
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ExtraArgs {
    /// For kube-apiserver.
    pub api_server: Arguments,
    /// For kube-controller-manager.
    pub controller_manager: Arguments,
    /// For kube-scheduler.
    pub scheduler: Arguments,
    /// For etcd, unless it is external.
    pub etcd: Arguments,
    /// For the kubelet.
    pub kubelet: Arguments,
}

#[derive(Deserialize, JsonSchema)]
pub struct Patch {
    /// The static pod.
    pub target: Component,
    /// How it is applied [strategic].
    #[serde(default, rename = "type")]
    pub style: PatchStyle,
    /// The patch itself: fields of a Pod or, for `json`, a list of operations.
    pub patch: Json,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Etcd,
}

impl Component {
    pub const ALL: [Self; 4] =
        [Self::KubeApiserver, Self::KubeControllerManager, Self::KubeScheduler, Self::Etcd];

    /// Of its manifest, its container and its patches.
    pub fn name(self) -> &'static str {
        match self {
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::KubeScheduler => "kube-scheduler",
            Self::Etcd => "etcd",
        }
    }

    /// Its part of a ClusterConfiguration.
    pub fn section(self) -> &'static str {
        match self {
            Self::KubeApiserver => "/apiServer",
            Self::KubeControllerManager => "/controllerManager",
            Self::KubeScheduler => "/scheduler",
            Self::Etcd => "/etcd/local",
        }
    }

    pub fn manifest(self) -> String {
        format!("/etc/kubernetes/manifests/{}.yaml", self.name())
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum PatchStyle {
    #[default]
    Strategic,
    Merge,
    Json,
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Timeouts {
    /// A whole init, join or reconfiguration of one node [1h].
    pub stage: TimeSpan,
    /// Each wait for an API server, a kubelet, an etcd member or RBAC [5m].
    pub wait: TimeSpan,
    /// One request for a component's health [15s].
    pub probe: TimeSpan,
    /// kubeadm's wait for the control plane [its own, as for those below].
    pub control_plane: Option<TimeSpan>,
    /// kubeadm's wait for the kubelet.
    pub kubelet: Option<TimeSpan>,
    /// kubeadm's retries of a call to the API.
    pub api_call: Option<TimeSpan>,
    /// kubeadm's retries of a call to etcd.
    pub etcd_call: Option<TimeSpan>,
    /// kubeadm's wait for the kubelet's certificate.
    pub tls_bootstrap: Option<TimeSpan>,
    /// kubeadm's search for the cluster, in a join.
    pub discovery: Option<TimeSpan>,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            stage: mins(60).into(),
            wait: mins(5).into(),
            probe: secs(15).into(),
            control_plane: None,
            kubelet: None,
            api_call: None,
            etcd_call: None,
            tls_bootstrap: None,
            discovery: None,
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Authority {
    /// In PEM.
    pub certificate: Value,
    /// In PEM.
    pub key: Secret,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Probes {
    /// [30 failures, 10s apart]
    pub startup: Probe,
    /// [12 failures, 10s apart, after 15s]
    pub liveness: Probe,
    /// For the API server alone [3 failures, 5s apart].
    pub readiness: Probe,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Probe {
    /// How many in a row count.
    pub failures: Option<u32>,
    /// The time between two.
    pub period: Option<TimeSpan>,
    /// The time before the first.
    pub delay: Option<TimeSpan>,
    /// The time for an answer [kubeadm's].
    pub timeout: Option<TimeSpan>,
}
