//! The group `cni`: the pods' network.

pub mod bridge;
pub mod cilium;
pub mod cilium_release;
pub mod fitness;
pub(crate) mod kind;
mod layout;
mod link;
pub(crate) mod present;
pub(crate) mod ranges;
pub(crate) mod vxlan;

use self::{bridge::Bridge, kind::Kind, vxlan::Vxlan};
use crate::{
    addons::{helm::Helm, manifest},
    prelude::*,
};

/// The output in which a module that takes the place of `cni` gives its [`Traits`].
const MODULE_OUTPUT: &str = "cni";

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "vxlan, bridge, cilium, existing, none, or one of vxlan, bridge, cilium, manifest, module and other with its settings"
)]
pub enum Cni {
    Named(Named),
    Described(Described),
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "CniName")]
pub enum Named {
    /// A bridge on each node, and a VXLAN tunnel between the nodes.
    Vxlan,
    /// A bridge on each node, and routes between the nodes, which must share a subnet.
    Bridge,
    /// Cilium, by Helm, in place of kube-proxy.
    Cilium,
    /// Whatever the cluster has, or gets by other means in this run.
    Existing,
    /// No network yet: nodes only have to register.
    None,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[schemars(rename = "CniSettings")]
pub enum Described {
    /// A bridge on each node, and a VXLAN tunnel between the nodes.
    Vxlan(Vxlan),
    /// A bridge on each node, and routes between the nodes, which must share a subnet.
    Bridge(Bridge),
    /// Cilium, by Helm.
    Cilium(cilium::Cilium),
    /// A network that is installed by applying a manifest.
    Manifest(Manifest),
    /// The id of the workflow that replaces `cni`, and describes its network in its output `cni`.
    Module(String),
    /// A network that something else installs.
    Other(Traits),
}

#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "CniManifest")]
pub struct Manifest {
    /// A file, a folder or a URL.
    source: String,
    #[serde(flatten)]
    traits: Traits,
}

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "CniTraits")]
pub struct Traits {
    /// The DaemonSet that must roll out, as `NAMESPACE/NAME`, or a name in kube-system.
    daemon_set: Option<String>,
    /// Whether a new cluster is made without kube-proxy.
    replaces_kube_proxy: bool,
}

impl Cni {
    /// Which of our own it names.
    fn kind(&self) -> Option<Kind> {
        match self {
            Self::Named(Named::Bridge) | Self::Described(Described::Bridge(_)) => Some(Kind::Bridge),
            Self::Named(Named::Vxlan) | Self::Described(Described::Vxlan(_)) => Some(Kind::Vxlan),
            _ => None,
        }
    }
}

/// `None` for another network.
fn with_cilium<T>(cni: &Cni, work: impl FnOnce(&cilium::Cilium) -> T) -> Option<T> {
    match cni {
        Cni::Named(Named::Cilium) => Some(work(&cilium::Cilium::default())),
        Cni::Described(Described::Cilium(cilium)) => Some(work(cilium)),
        _ => None,
    }
}

pub(crate) fn vxlan(cni: Option<&Cni>) -> Vxlan {
    match cni {
        Some(Cni::Described(Described::Vxlan(settings))) => *settings,
        _ => Vxlan::default(),
    }
}

fn bridge(cni: Option<&Cni>) -> Bridge {
    match cni {
        Some(Cni::Described(Described::Bridge(settings))) => *settings,
        _ => Bridge::default(),
    }
}

impl Traits {
    fn of(cni: Option<&Cni>) -> Result<Self> {
        Ok(match cni {
            Some(Cni::Named(Named::Cilium)) => cilium::Cilium::default().traits(),
            Some(Cni::Described(Described::Cilium(cilium))) => cilium.traits(),
            Some(Cni::Described(Described::Manifest(Manifest { traits, .. }) | Described::Other(traits))) => {
                traits.clone()
            }
            Some(Cni::Described(Described::Module(id))) => {
                state::outputs_of(id).get_json(MODULE_OUTPUT)?.ok_or_else(|| {
                    Code::Invalid.with(format!(
                        "the workflow {id} has not set its output `{MODULE_OUTPUT}`; put the stage that does \
                         before `init`, or describe the network by `cni: {{ other: … }}`"
                    ))
                })?
            }
            Some(Cni::Named(_) | Cni::Described(Described::Vxlan(_) | Described::Bridge(_))) | None => {
                Self::default()
            }
        })
    }

    fn namespace_and_name(&self) -> Option<(String, String)> {
        let written = self.daemon_set.as_deref()?;
        let (namespace, name) = written.split_once('/').unwrap_or(("kube-system", written));
        Some((namespace.into(), name.into()))
    }
}

/// Whether the network takes the place of kube-proxy, which a new cluster must then leave out.
pub fn replaces_kube_proxy(cni: Option<&Cni>) -> Result<bool> {
    Ok(Traits::of(cni)?.replaces_kube_proxy)
}

/// The namespace and name of the DaemonSet that must roll out.
pub fn daemon_set(cni: Option<&Cni>) -> Result<Option<(String, String)>> {
    Ok(Traits::of(cni)?.namespace_and_name())
}

pub fn is_none(cni: Option<&Cni>) -> bool {
    matches!(cni, Some(Cni::Named(Named::None)))
}

pub fn check(cni: Option<&Cni>, problems: &mut Problems) {
    vxlan(cni).check(problems);
    vxlan::check_mtu("cni.bridge.mtu", bridge(cni).mtu, problems);
    let (at, traits) = match cni {
        Some(Cni::Described(Described::Manifest(manifest))) => ("manifest", &manifest.traits),
        Some(Cni::Described(Described::Other(traits))) => ("other", traits),
        _ => return,
    };
    let is_bad =
        |(namespace, name): &(String, String)| namespace.is_empty() || name.is_empty() || name.contains('/');
    if traits.namespace_and_name().filter(is_bad).is_some() {
        problems.add(&format!("/cni/{at}/daemon_set"), "write the network's DaemonSet as NAMESPACE/NAME");
    }
}

/// A join can end before its Node exists, and the other nodes need to know of it. This runs for
/// each node, so that one whose join failed is not waited for.
pub fn registered(node: &Node, timeout: TimeSpan) -> Result<()> {
    if RollCall::BeforeJoins.of(node)?.is_none() {
        NodeObject::once_registered(node, timeout)?;
    }
    Ok(())
}

/// The part that is done once for the cluster.
pub fn install(
    cni: Option<&Cni>,
    helm: &Helm,
    access: &Access,
    timeout: TimeSpan,
    kubernetes: Version,
    network: impl Fn() -> Result<LiveNetwork>,
) -> Result<()> {
    match cni {
        _ if cni.is_none_or(|cni| cni.kind().is_some()) => layout::settle(cni, access, timeout).map(drop),
        Some(Cni::Named(Named::Cilium)) => {
            cilium::Cilium::default().converge(helm, access, kubernetes, &network()?)
        }
        Some(Cni::Described(Described::Cilium(cilium))) => {
            cilium.converge(helm, access, kubernetes, &network()?)
        }
        Some(Cni::Described(Described::Manifest(manifest))) => {
            manifest::load(&manifest.source)?.namespace("kube-system").apply().map(drop)
        }
        _ => Ok(()),
    }
}

/// Our own networks are set up over SSH, so a node that joins by hand would never be Ready.
pub fn refuse_unmanaged_node(cni: Option<&Cni>, access: &Access) -> Result<()> {
    let found = present::find(access)?;
    let has =
        if let present::Network::Ours(kind) = found { Some(kind) } else { layout::choose(cni, &found)? };
    let Some(kind) = has else { return Ok(()) };
    bail!(
        "a node that joins by hand would never be Ready, since Garboard sets up {} on each node over SSH. \
         List the node in the environment and run `garboard apply --nodes NAME`",
        kind.title()
    )
}
