//! The settings, and the library's options that follow from them.

pub mod kubeadm;
pub mod kubelet_fields;
pub mod overrides;
pub mod tools;

use garboard_cluster::{
    addons::{Addon, helm::Helm},
    cni::Cni,
    control_plane::{backups::Backup, kubeconfig::Kubeconfig, vip::Vip},
    distribution::settings::PackageSettings,
    etcd::external::ExternalEtcd,
    labels::Nodes,
    machine::{Machine, containerd::settings::Containerd, system::System},
    preflight::Checks,
    prelude::*,
    proxy::{Proxy, ProxyRules},
    rollout::Drain,
};

use self::{
    kubeadm::{Authority, Kubeadm, Probes},
    tools::{Download, JoinCommand},
};
use crate::bootstrap::outline;

pub const PROGRAMS: [&str; 3] = ["kubeadm", "kubelet", "kubectl"];
/// The unit that runs the kubelet.
pub const UNIT: &str = "kubelet";
/// The file that a node has once it is in a cluster.
pub const JOINED: &str = "/etc/kubernetes/kubelet.conf";

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{ "version": "1.37.1" }]))]
pub struct Settings {
    /// The exact version of Kubernetes, such as `1.37.1`.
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
    pub vip: Option<Vip>,
    /// The proxy for apt, containerd and the control plane.
    pub proxy: Option<Proxy>,
    /// The cluster is meant to have control planes only.
    #[serde(default)]
    pub allow_no_workers: bool,
    /// What the nodes are checked for.
    #[serde(default)]
    pub preflight: Checks,
    /// Where kubeadm, the kubelet and kubectl come from [`bundle` if there is one, or else `apt`].
    packages: Option<Packages>,
    /// A local folder with ARCH/SHA256SUMS, ARCH/bin/ and ARCH/images/*.tar, for nodes with no internet.
    pub bundle: Option<String>,
    /// Packages and their repositories.
    #[serde(default)]
    pub apt: PackageSettings,
    /// The container runtime.
    #[serde(default)]
    pub containerd: Containerd,
    /// The operating system.
    #[serde(default)]
    pub system: System,
    /// How kubeadm runs, and what is added to its configuration.
    #[serde(default)]
    pub kubeadm: Kubeadm,
    /// An etcd of your own, in place of a member on each control plane.
    pub external_etcd: Option<ExternalEtcd>,
    /// The authority that signs a new cluster's certificates [one that kubeadm makes].
    pub ca: Option<Authority>,
    /// Puts the cluster's CA in every node's system trust store.
    #[serde(default)]
    pub trust_cluster_ca: bool,
    /// For clouds where a node can't reach its own address: each API server binds 0.0.0.0, and its
    /// probes and its node's kubeconfigs use 127.0.0.1.
    #[serde(default)]
    pub loopback: bool,
    /// Patient probes for the control plane of small nodes; `{}` takes the defaults [kubeadm's probes].
    pub probes: Option<Probes>,
    /// The pods' network [the one that the cluster has, or else `vxlan`].
    pub cni: Option<Cni>,
    /// Labels, roles and taints, beside those of the inventory. Use `overrides` for some nodes.
    #[serde(default)]
    pub nodes: Nodes,
    /// What to put into the cluster, in order.
    #[serde(default)]
    pub addons: Vec<Addon>,
    /// Where Helm runs, for Cilium and for add-ons.
    #[serde(default)]
    pub helm: Helm,
    /// Who gets an administrator's kubeconfig.
    #[serde(default)]
    pub kubeconfig: Kubeconfig,
    /// How long a node may take to register and to become Ready, and the network to roll out.
    #[serde(default = "ready_timeout")]
    pub ready_timeout: TimeSpan,
    /// How nodes are emptied for an upgrade, a restart, a reboot or a removal.
    #[serde(default)]
    pub drain: Drain,
    /// For `backup` and `restore`, and the snapshot before an upgrade.
    #[serde(default)]
    pub backup: Backup,
    /// For `bundle`.
    #[serde(default)]
    pub download: Download,
    /// For `join-command`.
    #[serde(default)]
    pub join_command: JoinCommand,
    /// `status` warns of a certificate that ends within this time.
    #[serde(default = "a_month")]
    pub certificate_warning: TimeSpan,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Packages {
    Apt,
    Bundle,
    Existing,
}

garboard_cluster::defaults! {
    a_month: TimeSpan = mins(30 * 24 * 60);
    ready_timeout: TimeSpan = mins(10);
    pod_cidr: String = "10.244.0.0/16";
    service_cidr: String = "10.96.0.0/12";
    dns_domain: String = "cluster.local";
    cri_socket: String = "unix:///run/containerd/containerd.sock";
}

/// As kubeadm's `networking`. A live cluster's own values win over these.
pub fn default_networking() -> Json {
    json!({ "podSubnet": pod_cidr(), "serviceSubnet": service_cidr(), "dnsDomain": dns_domain() })
}

impl Settings {
    pub fn cluster_name(&self) -> String {
        self.cluster_name.clone().unwrap_or_else(run::environment)
    }

    pub fn packages(&self) -> Packages {
        self.packages.unwrap_or(if self.bundle.is_some() { Packages::Bundle } else { Packages::Apt })
    }

    pub fn vip(&self) -> Option<&str> {
        self.vip.as_ref().map(|vip| vip.address.as_str())
    }

    pub fn socket(&self) -> &str {
        self.cri_socket.trim_start_matches("unix://")
    }

    /// The arguments with which kubeadm lists its images.
    pub fn list_images(&self, repository: Option<&str>) -> Vec<String> {
        let words =
            ["config", "images", "list", &format!("--kubernetes-version={}", self.version)].map(String::from);
        let repository = repository.map(|name| format!("--image-repository={name}"));
        words.into_iter().chain(repository).collect()
    }

    pub fn topology(&self) -> Topology<'_> {
        Topology {
            name: self.cluster_name(),
            endpoint: self.endpoint.as_deref(),
            vip: self.vip(),
            first_control_plane: self.first_control_plane.as_deref(),
            pod_cidr: &self.pod_cidr,
            service_cidr: &self.service_cidr,
            dns_domain: &self.dns_domain,
        }
    }

    pub fn proxy_rules(&self) -> Result<ProxyRules> {
        let Some(proxy) = &self.proxy else { return Ok(ProxyRules::default()) };
        proxy.rules(&self.topology(), outline::destinations(self)?, &outline::live()?.no_proxy)
    }

    pub fn machine<'a>(&'a self, node: &'a Node) -> Result<Machine<'a>> {
        Ok(Machine::new(node, &self.apt, self.proxy_rules()?, JOINED))
    }

    pub fn patience(&self) -> Patience {
        Patience { wait: self.kubeadm.timeouts.wait, probe: self.kubeadm.timeouts.probe }
    }

    pub fn patiently(&self, what: impl Into<String>) -> Wait {
        health::patiently(what, self.kubeadm.timeouts.wait)
    }
}
