//! The action `renew-certs`. It needs no API, since ended certificates take that down.

use garboard_cluster::{certificate::Certificate, etcd::Etcd, prelude::*};

use crate::{
    Settings,
    bootstrap::{discover, kubelet, stacked_etcd, traces::Traces},
    settings::kubeadm::Component,
};

const SERVING: &str = "renew/serving";

/// A cluster that is down may come back only once most control planes are renewed, so none is waited for.
pub fn check(settings: &Settings) -> Result<()> {
    if let Some(node) = discover::first_that_serves(settings.patience().probe)? {
        return state::this_run().set(SERVING, node.name);
    }
    report::warn("no API server answers, so all control planes are renewed before any is waited for");
    state::this_run().set(SERVING, "")
}

/// A control plane that served before the renewal began. A run that has left out `check` looks now.
fn serving(settings: &Settings) -> Result<Option<String>> {
    if state::this_run().get(SERVING)?.is_none() {
        check(settings)?;
    }
    Ok(Some(state::this_run().need_text(SERVING)?).filter(|name| !name.is_empty()))
}

pub fn renew(node: &Node, settings: &Settings) -> Result<()> {
    let traces = Traces::of(node)?;
    ensure!(traces.is_control_plane(), "{} has not joined as a control plane", node.name);
    let serving = serving(settings)?;
    if let Some(name) = &serving {
        let advice = "Only a kubelet would start the control plane again";
        kubelet::wait(node, &traces, settings).map_err(|error| kubelet::explain(node, advice, error))?;
        if traces.has(&Component::Etcd.manifest()) {
            stacked_etcd::seen_from(discovery::named(name)?, settings)?.refuse_outage(node)?;
        }
    }
    let script = sh!("renew.sh");
    static_pod::change(node, "renew the certificates, and restart their users", script, settings.socket())
        .run()?;
    if serving.is_some() { confirm(node, settings) } else { Ok(()) }
}

/// Compares what the servers present with their files.
pub fn confirm(node: &Node, settings: &Settings) -> Result<()> {
    if run::is_plan() {
        return Ok(());
    }
    let traces = Traces::of(node)?;
    let url = traces.api_url()?;
    let explain = |error| kubelet::explain(node, "Its renewed certificates are in /etc/kubernetes", error);
    health::wait_for_api(node, &url, settings.patience()).map_err(explain)?;
    let wait_for = |name: &str, served: &dyn Fn() -> Result<Vec<u8>>| {
        let pem = node.file(format!("/etc/kubernetes/pki/{name}")).sudo().show_diff().read_text()?;
        let file = Certificate::from_pem(&pem.with_context(|| format!("{} has no {name}", node.name))?)?;
        settings
            .patiently(format!("{} to serve its new {name}", node.name))
            .until(|| Ok(Look::when(served()? == file.0, "it serves another certificate")))
            .map_err(explain)
            .map(|()| file)
    };
    let request = http::get(format!("{url}/livez")).via(node).insecure().discard_body();
    let served = wait_for("apiserver.crt", &|| Ok(request.clone().send()?.certificate()?.to_vec()))?;
    if traces.has(&Component::Etcd.manifest()) {
        wait_for("etcd/server.crt", &|| Etcd::on(node.clone(), &stacked_etcd::CLIENT)?.served_certificate())?;
    }
    if let Some(end) = served.end().filter(|_| run::stage() != "renew") {
        let end = humantime::format_rfc3339_seconds(end);
        report::note(format!("it serves a certificate that ends at {end}"));
    }
    Ok(())
}
