//! Whether an API server or a kubelet is up, and the evidence when it isn't.

use std::time::Duration;

use garboard_sdk::prelude::*;

use crate::{address, sh};

#[derive(Clone, Copy)]
pub struct Patience {
    /// For a whole wait.
    pub wait: TimeSpan,
    /// For one request.
    pub probe: TimeSpan,
}

/// An error that may pass is "not yet".
pub fn patiently(what: impl Into<String>, timeout: impl Into<Duration>) -> Wait {
    Wait::new(what, timeout).every(secs(2)).through_errors()
}

/// Asks `/livez` from this node. It includes a read through etcd, which a learner or a member without
/// quorum refuses. No credentials are sent, so a server that takes no anonymous requests answers 401.
pub fn api(from: &Node, url: &str, timeout: TimeSpan) -> Result<Look> {
    ask(from, format!("{url}/livez"), timeout)
}

fn ask(from: &Node, url: String, timeout: TimeSpan) -> Result<Look> {
    http::get(url).via(from).insecure().timeout(timeout).probe(|status| matches!(status, 200 | 401))
}

/// A server is ready once it has also listed the objects that it watches, Secrets among them.
pub fn wait_until_ready(node: &Node, url: &str, patience: Patience) -> Result<()> {
    patiently(format!("the API server of {} to be ready", node.name), patience.wait)
        .until(|| ask(node, format!("{url}/readyz"), patience.probe))
}

pub fn wait_for_api(node: &Node, url: &str, patience: Patience) -> Result<()> {
    patiently(format!("the API server at {url}, from {}", node.name), patience.wait)
        .until(|| api(node, url, patience.probe))
}

/// `config` is its KubeletConfiguration, and `unit` runs it.
pub fn wait_for_kubelet(node: &Node, unit: &str, config: &Json, patience: Patience) -> Result<()> {
    let port = config["healthzPort"].as_u64().unwrap_or(10248);
    let host = config["healthzBindAddress"].as_str().filter(|host| !matches!(*host, "" | "0.0.0.0" | "::"));
    let url = format!("http://{}/healthz", address::with_port(host.unwrap_or("127.0.0.1"), port.try_into()?));
    patiently(format!("the kubelet of {}", node.name), patience.wait).until(|| match port {
        0 => node.observe(["systemctl", "is-active", "--quiet", unit]).succeeds().map(Look::from),
        _ => {
            let request = http::get(&url).via(node).timeout(patience.probe);
            request.probe(|status| status == 200)
        }
    })
}

pub fn kubelet_status(node: &Node, unit: &str) -> Result<String> {
    let look = node.observe_sh(sh!("unit_status.sh")).arg(unit).sudo().timeout(mins(1));
    look.label("gather the kubelet's status and log").output()?.stdout_text()
}

/// Adds the next step, and the kubelet's status and last lines, to a failure on this node.
pub fn explain(node: &Node, unit: &str, advice: &str, mut error: Error) -> Error {
    if !matches!(error.code, Code::Failed | Code::Exited | Code::Timeout) {
        return error;
    }
    error.message += &format!(". {advice}");
    if let Ok(text) = kubelet_status(node, unit) {
        error.message += &format!("\n{text}");
    }
    error
}
