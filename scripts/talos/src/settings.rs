//! What the operator writes.

use std::collections::BTreeMap;

use garboard_cluster::version::Version;
use garboard_sdk::prelude::*;

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{
    "directory": "machines",
    "cluster": { "id": 1, "name": "lab", "kubernetes_version": "1.35.2" },
    "proxmox": { "endpoint": "https://pve.example.com:8006", "storage": "local-lvm" },
    "image": { "version": "1.12.6" },
    "network": { "cidr": "192.0.2.0/24", "gateway": "192.0.2.1", "vip": "192.0.2.10" },
}]))]
pub struct Settings {
    /// The folder for this cluster's checkouts, secrets and generated files.
    pub directory: String,
    /// The cluster that the folder and the Terraform state are bound to.
    pub cluster: Cluster,
    /// Where the VMs are made.
    pub proxmox: Proxmox,
    /// The Talos image.
    pub image: Image,
    /// The network of the nodes' addresses.
    pub network: Network,
    /// Defaults for every VM. A node's own are its var `vm`, which must give `id`.
    #[serde(default)]
    pub vm: Vm,
    /// Defaults for the VMs of these groups, over `vm`, in the order of the node's groups.
    #[serde(default)]
    #[schemars(extend("x-selects" = "nodes"))]
    pub vm_by_group: BTreeMap<String, Vm>,
    /// Your own talhelper config, such as `talconfig.yaml`, by its name in `directory` [one made from these settings].
    pub talconfig: Option<String>,
    /// Repositories to clone or fast-forward, by their folder's name in `directory`.
    #[serde(default)]
    pub templates: BTreeMap<String, Template>,
    /// How OpenTofu or Terraform is run.
    #[serde(default)]
    pub terraform: Terraform,
    /// Encryption of the Talos secrets.
    #[serde(default)]
    pub sops: Sops,
    /// The CNI.
    #[serde(default)]
    pub cilium: Cilium,
    /// How a node is drained before its VM is updated, or a config reboots it.
    #[serde(default)]
    pub drain: Drain,
    /// For each wait for a node, etcd, the API server or Cilium.
    #[serde(default = "timeout")]
    pub timeout: TimeSpan,
    /// How long a changed node must stay healthy before the next is changed.
    #[serde(default = "settle")]
    pub settle: TimeSpan,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Cluster {
    /// A number that no other cluster of the site has.
    pub id: u32,
    /// A DNS label.
    pub name: String,
    /// Such as `1.35.2`. Raising it, by one minor at most, upgrades the nodes one after another.
    pub kubernetes_version: String,
    /// The name or address of the API server [the VIP, or else the first control plane's address].
    pub api_host: Option<String>,
    /// The DNS domain of Services [cluster.local].
    pub domain: Option<String>,
    /// The pods' addresses [Talos's default].
    pub pod_cidr: Option<String>,
    /// The Services' addresses [Talos's default].
    pub service_cidr: Option<String>,
    /// Whether control planes run ordinary pods.
    #[serde(default)]
    pub schedule_on_control_planes: bool,
    /// Talos config patches for every node: YAML text, or `@PATH` in `directory`.
    #[serde(default)]
    pub patches: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Proxmox {
    /// The API's URL.
    pub endpoint: String,
    /// The API token. Without it, the provider must find its own.
    pub token: Option<Secret>,
    /// The variable in which the provider expects the token.
    #[serde(default = "token_variable")]
    pub token_variable: String,
    /// The VMs' resource pool.
    pub pool: Option<String>,
    /// The storage for disks that name none.
    pub storage: String,
    /// The storage for the ISO.
    #[serde(default = "iso_storage")]
    pub iso_storage: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Image {
    /// The Talos version, such as `1.12.6`.
    pub version: String,
    /// The Image Factory's schematic id [the one with no extensions].
    #[serde(default = "schematic")]
    pub schematic: String,
    /// `amd64` or `arm64`.
    #[serde(default = "architecture")]
    #[schemars(extend("enum" = ["amd64", "arm64"]))]
    pub architecture: String,
    /// The ISO's file name on Proxmox [made of the version, schematic and architecture].
    pub iso_name: Option<String>,
    /// The installer image, without its schematic and tag.
    #[serde(default = "installer")]
    pub installer: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Network {
    /// Such as `192.0.2.0/24`.
    pub cidr: String,
    /// The default route.
    pub gateway: String,
    /// An address that the control planes share.
    pub vip: Option<String>,
    /// Name servers' addresses.
    #[serde(default)]
    pub dns: Vec<String>,
    /// The bridge on Proxmox.
    #[serde(default = "bridge")]
    pub bridge: String,
    /// From 1 to 4094 [untagged].
    pub vlan: Option<i64>,
    /// The interface's name in Talos.
    #[serde(default = "interface")]
    pub interface: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Vm {
    /// The VM's id on Proxmox, from 100 to 999999999.
    pub id: Option<i64>,
    /// The Proxmox node that it runs on.
    pub host: Option<String>,
    /// CPU cores [2].
    pub cores: Option<u32>,
    /// In MiB [4096].
    pub memory: Option<u32>,
    /// The first is the system's [one of 40 GiB].
    pub disks: Option<Vec<Disk>>,
    /// Where Talos is installed [/dev/sda].
    pub install_disk: Option<String>,
    /// Proxmox tags.
    pub tags: Option<Vec<String>>,
    /// The first interface's MAC address, as for a DHCP reservation.
    pub mac: Option<String>,
    /// Interfaces after the first.
    pub networks: Option<Vec<Interface>>,
    /// Talos config patches for this node, applied after `cluster.patches`: YAML text, or `@PATH` in `directory`.
    pub patches: Option<Vec<String>>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Disk {
    /// In GiB.
    pub size: u32,
    /// Its storage [`proxmox.storage`].
    pub storage: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Interface {
    /// Its name in Talos, such as `eth1`.
    pub interface: String,
    /// The bridge on Proxmox.
    pub bridge: String,
    /// From 1 to 4094 [untagged].
    pub vlan: Option<i64>,
    /// With its prefix, such as `198.51.100.7/24` [by DHCP].
    pub address: Option<String>,
    /// Its MAC address.
    pub mac: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Template {
    /// A URL, or an absolute path.
    pub repository: String,
    /// A branch, a tag or a whole commit id.
    #[serde(rename = "ref", default = "reference")]
    pub reference: String,
    /// For a login over HTTP.
    pub token: Option<Secret>,
    /// The token's user.
    #[serde(default = "user")]
    pub user: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Terraform {
    /// `tofu` or `terraform`.
    #[schemars(extend("enum" = ["tofu", "terraform"]))]
    pub program: String,
    /// The root module's folder in `directory`.
    pub folder: String,
    /// More variables, passed as they are. Secrets go in `environment`.
    pub variables: BTreeMap<String, Json>,
    /// Environment variables, such as `TF_VAR_password` or a backend's keys.
    pub environment: BTreeMap<String, Value>,
    /// The resource whose instances are the VMs, keyed by node name. `rebuild` destroys it.
    pub vm_resource: String,
    /// What `rebuild` destroys in its place, unless `--nodes` is given.
    pub rebuild_targets: Vec<String>,
}

impl Default for Terraform {
    fn default() -> Self {
        Self {
            program: "tofu".into(),
            folder: "terraform".into(),
            variables: BTreeMap::new(),
            environment: BTreeMap::new(),
            vm_resource: "proxmox_virtual_environment_vm.node".into(),
            rebuild_targets: Vec::new(),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Drain {
    /// With `false`, a node restarts under its pods [true].
    pub enabled: bool,
    /// How long disruption budgets and the pods' ends are waited for [10m].
    pub timeout: TimeSpan,
    /// Pods with emptyDir volumes go too, and lose what is in them.
    pub delete_local_data: bool,
    /// Pods that no controller would make again go too.
    pub delete_unmanaged: bool,
}

impl Default for Drain {
    fn default() -> Self {
        Self { enabled: true, timeout: mins(10).into(), delete_local_data: false, delete_unmanaged: false }
    }
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Sops {
    /// The age recipient of new secrets. Without one they are a plain file, which Git ignores.
    pub recipient: Option<String>,
    /// The age key [wherever sops finds one].
    pub key: Option<Secret>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Cilium {
    /// Whether and when it is installed.
    pub install: Install,
    /// The chart's version [the installed one, or else the newest known to go with `cluster.kubernetes_version`].
    pub version: Option<String>,
    /// A name in `repository`, or else a URL or a path with a `/`.
    pub chart: String,
    /// The Helm repository.
    pub repository: String,
    /// Merged over the values that Talos needs.
    pub values: BTreeMap<String, Json>,
}

impl Default for Cilium {
    fn default() -> Self {
        Self {
            install: Install::Always,
            version: None,
            chart: "cilium".into(),
            repository: garboard_cluster::cni::cilium::REPOSITORY.into(),
            values: BTreeMap::new(),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Install {
    /// It is installed, and kept at these settings.
    Always,
    /// It is installed once, for Flux to take over.
    IfAbsent,
    /// Talos keeps its own CNI and kube-proxy, unless a patch says otherwise.
    Never,
}

macro_rules! default_texts {
    ($($name:ident = $text:literal;)*) => {
        $(fn $name() -> String { $text.into() })*
    };
}

default_texts! {
    token_variable = "PROXMOX_VE_API_TOKEN";
    iso_storage = "local";
    schematic = "376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba";
    architecture = "amd64";
    installer = "factory.talos.dev/nocloud-installer";
    bridge = "vmbr0";
    interface = "eth0";
    reference = "main";
    user = "git";
}

fn timeout() -> TimeSpan {
    mins(5).into()
}

fn settle() -> TimeSpan {
    mins(1).into()
}

impl Settings {
    pub fn talos_version(&self) -> Result<Version> {
        Version::parse(&self.image.version).context("`image.version` is no version")
    }

    pub fn kubernetes_version(&self) -> Result<Version> {
        Version::parse(&self.cluster.kubernetes_version).context("`cluster.kubernetes_version` is no version")
    }

    /// The path of something in `directory`.
    pub fn path(&self, relative: &str) -> String {
        format!("{}/{relative}", self.directory.trim_end_matches('/'))
    }

    pub fn file(&self, relative: &str) -> File {
        File::local(self.path(relative))
    }

    /// A file of the root module.
    pub fn terraform_file(&self, name: &str) -> File {
        self.file(&format!("{}/{name}", self.terraform.folder))
    }
}

/// As Talos spells versions.
pub fn with_v(version: &str) -> String {
    format!("v{}", version.trim_start_matches('v'))
}
