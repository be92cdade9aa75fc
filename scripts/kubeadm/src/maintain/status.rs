//! The action `status`.

use garboard_cluster::{
    control_plane::overview::{self, Seen},
    etcd::quorum::Quorum,
    prelude::*,
};

use crate::{
    Settings,
    bootstrap::{connect, discover, stacked_etcd, traces::Traces},
    settings::kubeadm::Component,
};

pub fn look(node: &Node, settings: &Settings) -> Result<()> {
    overview::note(node, see(node, settings))
}

fn see(node: &Node, settings: &Settings) -> Result<Seen> {
    let facts = Facts::of(Facts::command(node, "read the certificates", include_str!("status.sh")))?;
    let traces = Traces::of(node)?;
    let is_external = !traces.has(&Component::Etcd.manifest());
    let certificates_end = overview::first_end(&facts, settings.certificate_warning, |path| match path {
        _ if is_external && (path == stacked_etcd::CLIENT.certificate || path.contains("/pki/etcd/")) => {
            "it is the external etcd's: have a new one issued, put it in `external_etcd`, and apply"
        }
        _ if path.ends_with("ca.crt") => "no action renews a CA",
        _ if path.ends_with("kubelet-client-current.pem") => {
            "the kubelet should have renewed it; `rejoin` does"
        }
        _ if path.ends_with("/kubelet.conf") => "`rejoin` renews it",
        _ => "`garboard run renew-certs` renews it",
    })?;
    let version = traces.image(Component::KubeApiserver)?.as_deref().and_then(Version::of_image);
    Ok(Seen { control_plane: version.map(|it| it.to_string()).unwrap_or_default(), certificates_end })
}

/// Unlike `discover`, it waits for nothing.
pub fn ask_cluster(settings: &Settings) -> Result<(Vec<NodeObject>, Quorum)> {
    let node = discover::first_that_serves(settings.patience().probe)?;
    let node = node.context("no control plane serves the API")?;
    let traces = Traces::of(&node)?;
    connect::publish(&node, &traces.api_url()?)?;
    let quorum = match traces.has(&Component::Etcd.manifest()) {
        true => stacked_etcd::seen_from(node, settings)?,
        false => Quorum::default(),
    };
    Ok((NodeObject::all()?, quorum))
}
