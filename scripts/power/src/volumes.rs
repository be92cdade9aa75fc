//! What pods keep their data on, which decides when each may end.

use std::collections::BTreeMap;

use garboard_sdk::{json::text, prelude::*};

/// Pods end in this order, since those of a later phase may serve the volumes of an earlier one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Phase {
    /// It uses a file share, whose server may be a pod with a volume of its own.
    FileShares,
    /// It uses another volume that is not simply its node's disk.
    NetworkVolumes,
    /// It has only local volumes, or has volumes and a critical priority, as Ceph's daemons do.
    BackingVolumes,
    Rest,
}

/// The highest priority that a class of one's own can have. Kubernetes' critical classes are above it.
const CRITICAL: i64 = 1_000_000_000;

/// Sources that a pod can name without a claim, and that are reached over the network.
const INLINE_SOURCES: [&str; 6] = ["nfs", "iscsi", "rbd", "cephfs", "glusterfs", "fc"];

/// The cluster's PersistentVolumes, by the namespace and name of their claims.
pub struct Volumes(BTreeMap<(String, String), Json>);

impl Volumes {
    pub fn read() -> Result<Self> {
        let by_claim = |volume: Json| {
            let claim = &volume["spec"]["claimRef"];
            ((text(&claim["namespace"]).into(), text(&claim["name"]).into()), volume["spec"].clone())
        };
        let volumes = kubectl::objects("v1", "PersistentVolume").items()?;
        // A released volume still names its old claim, whose name a new one may have.
        let bound = volumes.into_iter().filter(|volume| volume["status"]["phase"] != "Released");
        Ok(Self(bound.map(by_claim).collect()))
    }

    pub fn phase(&self, pod: &Json) -> Phase {
        let earliest = self.sources(pod).map(phase_of_source).min().unwrap_or(Phase::Rest);
        let is_critical = pod["spec"]["priority"].as_i64().is_some_and(|priority| priority >= CRITICAL);
        if is_critical { earliest.max(Phase::BackingVolumes) } else { earliest }
    }

    /// Whether another pod may be serving one of its volumes.
    pub fn needs_storage(&self, pod: &Json) -> bool {
        self.sources(pod).any(|source| phase_of_source(source) < Phase::BackingVolumes)
    }

    /// The claims whose volumes the Node still has mounted or attached, though none of its `pods` uses them.
    pub fn unreleased(&self, node: &Json, pods: &[Json]) -> Vec<String> {
        let mounted = json::items(&node["status"]["volumesInUse"]).iter();
        let attached = json::items(&node["status"]["volumesAttached"]).iter().map(|volume| &volume["name"]);
        let mut held: Vec<_> = mounted.chain(attached).map(text).collect();
        let own = pods.iter().filter(|pod| pod["spec"]["nodeName"] == node["metadata"]["name"]);
        for used in own.flat_map(|pod| self.sources(pod)).map(name_on_node) {
            held.retain(|name| *name != used);
        }
        let unreleased = self.0.iter().filter(|(_, source)| held.contains(&name_on_node(source).as_str()));
        unreleased.map(|((namespace, name), _)| format!("{namespace}/{name}")).collect()
    }

    /// The source of each lasting volume of a pod that has not ended: `null` for a claim whose volume is unknown.
    fn sources<'a>(&'a self, pod: &'a Json) -> impl Iterator<Item = &'a Json> {
        let metadata = &pod["metadata"];
        let has_ended = matches!(text(&pod["status"]["phase"]), "Succeeded" | "Failed");
        json::items(&pod["spec"]["volumes"]).iter().filter(move |_| !has_ended).filter_map(move |volume| {
            let claim = if let Some(name) = volume["persistentVolumeClaim"]["claimName"].as_str() {
                name.into()
            } else if volume["ephemeral"].is_object() {
                format!("{}-{}", text(&metadata["name"]), text(&volume["name"]))
            } else {
                return INLINE_SOURCES.iter().any(|kind| volume[kind].is_object()).then_some(volume);
            };
            Some(self.0.get(&(text(&metadata["namespace"]).into(), claim)).unwrap_or(&Json::Null))
        })
    }
}

fn phase_of_source(source: &Json) -> Phase {
    let driver = text(&source["csi"]["driver"]);
    if source["nfs"].is_object() || driver.contains("nfs") || driver.contains("smb") {
        Phase::FileShares
    } else if source["local"].is_object() || source["hostPath"].is_object() {
        Phase::BackingVolumes
    } else {
        Phase::NetworkVolumes
    }
}

/// As a Node's status lists a CSI volume.
fn name_on_node(source: &Json) -> String {
    format!("kubernetes.io/csi/{}^{}", text(&source["csi"]["driver"]), text(&source["csi"]["volumeHandle"]))
}
