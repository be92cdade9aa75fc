//! Notes on a node of the settings that its files were made from, so that one which leaves the
//! environment can be taken back, and another's edits are never overwritten.

use std::collections::BTreeMap;

use garboard_cluster::prelude::*;
use serde::de::DeserializeOwned;

use super::{patches, traces::Traces};
use crate::{
    Settings,
    settings::kubeadm::{Component, Fields},
};

pub const CONTROL_PLANE: &str = "/etc/kubernetes/garboard/control-plane.json";
pub const KUBELET: &str = "/etc/kubernetes/garboard/kubelet.json";
const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct ControlPlane {
    /// The changeable fields of the ClusterConfiguration; `null` if they aren't known.
    pub fields: Json,
    /// By file name.
    pub patches: BTreeMap<String, Json>,
    /// The digests of the manifests as we made them. Absent until kubeadm has, and empty if others did.
    pub manifests: Option<BTreeMap<String, String>>,
    /// A change has begun, so the manifests may be those from before it or from after.
    pub is_changing: bool,
}

impl ControlPlane {
    pub fn new(fields: Json, node: &Node, settings: &Settings) -> Result<Self> {
        Ok(Self { fields, patches: patches::of_pods(node, settings)?, ..Self::default() })
    }
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Kubelet {
    pub fields: Fields,
    pub arguments: Fields,
}

pub fn manifest_digests(traces: &Traces) -> BTreeMap<String, String> {
    let digest =
        |part: Component| Some((part.name().into(), documents::digest(traces.text(&part.manifest())?)));
    Component::ALL.into_iter().filter_map(digest).collect()
}

pub fn read<T: DeserializeOwned>(traces: &Traces, path: &str) -> Result<Option<T>> {
    let Some(text) = traces.text(path) else { return Ok(None) };
    let record: Json = serde_json::from_slice(text.as_bytes()).with_context(|| format!("parse {path}"))?;
    ensure!(
        record["format"] == FORMAT,
        "{path} has a format that this Garboard doesn't know; use a newer one"
    );
    T::deserialize(&record).map(Some).with_context(|| format!("parse {path}"))
}

pub fn write(node: &Node, path: &str, record: &impl Serialize) -> Result<()> {
    let mut record = serde_json::to_value(record)?;
    documents::put(&mut record, "/format", FORMAT);
    node.file(path).sudo().mode(0o600).show_diff().write(documents::pretty(&record)).map(drop)
}
