//! What makes joined nodes a usable cluster: its network, labels, add-ons and kubeconfigs.

pub mod addons;
pub mod cni;
mod helm;
pub mod kubeconfig;
mod manifest;
pub mod nodes;
pub mod verify;

use garboard_sdk::prelude::*;

pub use self::cni::replaces_kube_proxy;
use crate::settings::Problem;

#[derive(Deserialize, JsonSchema)]
pub struct Settings {
    /// The pods' network [the one that the cluster has, or else `bridge`].
    cni: Option<cni::Cni>,
    /// Labels, roles and taints, beside those of the inventory. Use `overrides` for some nodes.
    #[serde(default)]
    nodes: nodes::Settings,
    /// What to put into the cluster, in order.
    #[serde(default)]
    pub addons: Vec<addons::Addon>,
    /// Where Helm runs, for Cilium and for add-ons.
    #[serde(default)]
    helm: helm::Settings,
    /// Who gets an administrator's kubeconfig.
    #[serde(default)]
    kubeconfig: kubeconfig::Settings,
    /// How long a node may take to register and to become Ready, and the network to roll out.
    #[serde(default = "ready_timeout")]
    pub ready_timeout: TimeSpan,
}

fn ready_timeout() -> TimeSpan {
    mins(10).into()
}

pub fn problems(settings: &crate::Settings) -> Vec<Problem> {
    let own = &settings.finish;
    let mut problems = cni::problems(own.cni.as_ref());
    problems.extend(nodes::problems(&own.nodes));
    problems.extend(addons::problems(&own.addons));
    problems.extend(kubeconfig::problems(&own.kubeconfig));
    problems
}
