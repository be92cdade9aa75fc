//! Whether an API server or a kubelet is up, and the evidence when it isn't.

use garboard_sdk::prelude::*;

use super::traces::{KUBELET_CONFIG, Traces};
use crate::Settings;

const EVIDENCE: &str =
    "systemctl status kubelet --no-pager --lines=0; journalctl -u kubelet --no-pager -n 25";

/// An error that may pass is "not yet".
pub fn patiently(what: impl Into<String>, settings: &Settings) -> Wait {
    Wait::new(what, settings.bootstrap.kubeadm.timeouts.wait).every(secs(2)).through_errors()
}

/// Asks `/livez` from this node. It includes a read through etcd, which a learner or a member without
/// quorum refuses. No credentials are sent, so a server that takes no anonymous requests answers 401.
pub fn api(from: &Node, url: &str, timeout: TimeSpan) -> Result<Look> {
    let request = http::get(format!("{url}/livez")).via(from).insecure().timeout(timeout);
    request.probe(|status| matches!(status, 200 | 401))
}

pub fn wait_for_api(node: &Node, url: &str, settings: &Settings) -> Result<()> {
    patiently(format!("the API server at {url}, from {}", node.name), settings)
        .until(|| api(node, url, settings.bootstrap.kubeadm.timeouts.probe))
}

pub fn wait_for_kubelet(node: &Node, traces: &Traces, settings: &Settings) -> Result<()> {
    let config = traces.text(KUBELET_CONFIG).map(json::from_yaml).transpose()?.unwrap_or_default();
    let port = config["healthzPort"].as_u64().unwrap_or(10248);
    let host = config["healthzBindAddress"].as_str().filter(|host| !matches!(*host, "" | "0.0.0.0" | "::"));
    let url = format!(
        "http://{}/healthz",
        super::address::with_port(host.unwrap_or("127.0.0.1"), port.try_into()?)
    );
    patiently(format!("the kubelet of {}", node.name), settings).until(|| match port {
        0 => node.observe(["systemctl", "is-active", "--quiet", "kubelet"]).succeeds().map(Look::from),
        _ => {
            let request = http::get(&url).via(node).timeout(settings.bootstrap.kubeadm.timeouts.probe);
            request.probe(|status| status == 200)
        }
    })
}

/// Adds the next step, and the kubelet's status and last lines, to a failure on this node.
pub fn explain(node: &Node, advice: &str, mut error: Error) -> Error {
    if !matches!(error.code, Code::Failed | Code::Exited | Code::Timeout) {
        return error;
    }
    error.message += &format!(". {advice}");
    let evidence =
        node.observe_sh(EVIDENCE).sudo().label("gather the kubelet's status and log").timeout(mins(1));
    if let Ok(text) = evidence.output().and_then(|output| output.stdout_text()) {
        error.message += &format!("\n{text}");
    }
    error
}
