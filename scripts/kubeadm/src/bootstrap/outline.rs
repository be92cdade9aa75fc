//! What a live cluster was made with, by a control plane's files, for stages that run before the API is reached.

use garboard_cluster::prelude::*;

use super::{cluster_config, traces::Traces};
use crate::{Settings, settings::kubeadm::Component};

const KEY: &str = "outline";

/// Empty while no control plane that answers has a cluster.
#[derive(Default, Serialize, Deserialize)]
pub struct Outline {
    pub image_repository: Option<String>,
    /// The pods' and the services'.
    ranges: Vec<String>,
    dns_domain: Option<String>,
    etcd_urls: Vec<String>,
    /// The API server's NO_PROXY.
    pub no_proxy: Vec<String>,
}

/// It is looked for once in a run.
pub fn live() -> Result<Outline> {
    if let Some(outline) = state::this_run().get_json(KEY)? {
        return Ok(outline);
    }
    let control_planes = inventory::control_planes()?;
    let found = control_planes.iter().filter_map(|node| Traces::of(node).ok()).find(Traces::is_control_plane);
    let outline = found.as_ref().map(read).transpose()?.unwrap_or_default();
    state::this_run().set_json(KEY, &outline)?;
    Ok(outline)
}

fn read(traces: &Traces) -> Result<Outline> {
    let api_server = traces.pod(Component::KubeApiserver)?;
    let controllers = traces.pod(Component::KubeControllerManager)?;
    let list =
        |pod, flag| static_pod::flag(pod, flag).into_iter().flat_map(|it| it.split(',')).map(String::from);
    let image = traces.image(Component::KubeApiserver)?.unwrap_or_default();
    let issuer = static_pod::flag(&api_server, "--service-account-issuer").unwrap_or_default();
    let variables = json::items(&api_server["spec"]["containers"][0]["env"]);
    let no_proxy = variables.iter().filter(|it| it["name"] == "NO_PROXY").map(|it| json::text(&it["value"]));
    Ok(Outline {
        no_proxy: no_proxy.flat_map(|list| list.split(',')).map(|entry| entry.trim().into()).collect(),
        image_repository: image.rsplit_once("/kube-apiserver").map(|(repository, _)| repository.into()),
        ranges: list(&controllers, "--cluster-cidr")
            .chain(list(&api_server, "--service-cluster-ip-range"))
            .collect(),
        dns_domain: issuer.strip_prefix("https://kubernetes.default.svc.").map(String::from),
        etcd_urls: list(&api_server, "--etcd-servers").collect(),
    })
}

/// The ranges, domains and hosts of the cluster's own traffic: those asked for in any form, and the live ones.
pub fn destinations(settings: &Settings) -> Result<Vec<String>> {
    let (asked, live) = (cluster_config::asked(settings)?, live()?);
    let networking = &asked["networking"];
    let ranges = ["podSubnet", "serviceSubnet"].into_iter().filter_map(|key| networking[key].as_str());
    let mut all: Vec<_> =
        ranges.flat_map(|ranges| ranges.split(',')).map(|it| it.trim().to_owned()).collect();
    all.extend(live.ranges);
    let domains = networking["dnsDomain"].as_str().into_iter().chain(live.dns_domain.as_deref());
    all.extend(domains.map(|domain| format!(".{domain}")));
    all.extend(asked["controlPlaneEndpoint"].as_str().map(|endpoint| address::host_of(endpoint).into()));

    let mut etcd: Vec<_> =
        json::items(&asked["etcd"]["external"]["endpoints"]).iter().map(json::text).collect();
    if etcd.is_empty() {
        etcd.extend(live.etcd_urls.iter().map(String::as_str));
    }
    all.extend(
        etcd.into_iter().filter_map(|url| url.split('/').nth(2)).map(|it| address::host_of(it).into()),
    );
    Ok(all)
}
