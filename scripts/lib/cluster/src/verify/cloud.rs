//! A kubelet with `cloud-provider: external` taints its Node until the cloud's controller has seen it, and
//! CoreDNS doesn't tolerate that.

use super::policies::is_among;
use crate::prelude::*;

const TAINT: &str = "node.cloudprovider.kubernetes.io/uninitialized";

/// Parts of the names of such controllers' workloads, or of their images.
const CONTROLLERS: [&str; 4] = ["cloud-controller", "cloud-provider", "ccm", "-cpi"];

/// Why DNS has no pod, if that is the taint. It fails if no controller is there to wait for.
pub fn why_no_dns() -> Result<Option<String>> {
    let nodes = NodeObject::all()?;
    let is_tainted = |node: &NodeObject| node.spec.taints.iter().any(|taint| taint["key"] == TAINT);
    if nodes.is_empty() || !nodes.iter().all(is_tainted) {
        return Ok(None);
    }
    let why = format!("every node has the taint {TAINT}, which only the cloud's controller manager removes");
    for kind in ["Deployment", "DaemonSet"] {
        if kubectl::objects("apps/v1", kind).items()?.iter().any(|it| is_among(it, &CONTROLLERS)) {
            return Ok(Some(format!("{why}; read its log")));
        }
    }
    bail!(
        Code::Invalid,
        "the cluster's DNS can't start: {why}, and the cluster runs none. Add it to `addons`; or, if it is \
         installed later, skip the stages `targets` and `packets` until then"
    )
}
