//! The kubelet, as kubeadm runs it.

use garboard_cluster::prelude::*;

use super::traces::{KUBELET_CONFIG, Traces};
use crate::{Settings, settings::UNIT};

pub fn wait(node: &Node, traces: &Traces, settings: &Settings) -> Result<()> {
    let config = traces.text(KUBELET_CONFIG).map(json::from_yaml).transpose()?.unwrap_or_default();
    health::wait_for_kubelet(node, UNIT, &config, settings.patience())
}

pub fn explain(node: &Node, advice: &str, error: Error) -> Error {
    health::explain(node, UNIT, advice, error)
}
