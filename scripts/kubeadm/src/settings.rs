//! The settings that several parts share. Each part's own stand beside its stages.

use garboard_sdk::prelude::*;

use crate::version::Version;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "version": "1.34.3" }]))]
pub struct Settings {
    /// The exact version of Kubernetes, such as `1.34.3`.
    pub version: Version,
    /// The cluster's name [the environment's].
    pub cluster_name: Option<String>,
    /// The API's address for nodes and people, as `HOST` or `HOST:PORT` [the virtual IP, or else the
    /// address of the control plane that is initialised].
    pub endpoint: Option<String>,
    /// The control plane to initialise, if the cluster is new [the first].
    pub first_control_plane: Option<String>,
    /// Pods' addresses; two ranges with a comma between for dual stack.
    #[serde(default = "pod_cidr")]
    pub pod_cidr: String,
    /// Services' addresses, likewise.
    #[serde(default = "service_cidr")]
    pub service_cidr: String,
    /// The domain of services' names.
    #[serde(default = "dns_domain")]
    pub dns_domain: String,
    /// Where the control plane's images come from [kubeadm's own default].
    pub image_repository: Option<String>,
    /// containerd's socket.
    #[serde(default = "cri_socket")]
    pub cri_socket: String,
    /// An address that kube-vip moves between the control planes.
    pub vip: Option<crate::bootstrap::Vip>,
    /// The proxy for apt, containerd and the control plane.
    pub proxy: Option<crate::prepare::Proxy>,
    #[serde(flatten)]
    pub preflight: crate::preflight::Settings,
    #[serde(flatten)]
    pub prepare: crate::prepare::Settings,
    #[serde(flatten)]
    pub bootstrap: crate::bootstrap::Settings,
    #[serde(flatten)]
    pub finish: crate::finish::Settings,
    #[serde(flatten)]
    pub maintain: crate::maintain::Settings,
}

fn pod_cidr() -> String {
    "10.244.0.0/16".into()
}

fn service_cidr() -> String {
    "10.96.0.0/12".into()
}

fn dns_domain() -> String {
    "cluster.local".into()
}

/// As kubeadm's `networking`. A live cluster's own values win over these.
pub fn default_networking() -> Json {
    json!({ "podSubnet": pod_cidr(), "serviceSubnet": service_cidr(), "dnsDomain": dns_domain() })
}

fn cri_socket() -> String {
    "unix:///run/containerd/containerd.sock".into()
}

impl Settings {
    pub fn cluster_name(&self) -> String {
        self.cluster_name.clone().unwrap_or_else(run::environment)
    }
}

/// Something wrong with the settings or the inventory, found before anything connects.
pub struct Problem {
    /// A JSON pointer into the settings; empty for the inventory.
    pub at: String,
    pub text: String,
}

/// Every problem comes in one report.
pub fn check(settings: &Settings) -> Result<()> {
    let mut problems = crate::preflight::problems(settings)?;
    problems.extend(crate::prepare::problems(settings));
    problems.extend(crate::bootstrap::problems(settings));
    problems.extend(crate::finish::problems(settings));
    problems.extend(crate::maintain::problems(settings));
    let Some(first) = problems.first() else { return Ok(()) };
    let lines: Vec<_> = problems.iter().map(|problem| problem.text.as_str()).collect();
    Err(Error::in_settings(&first.at, lines.join("\n")))
}
