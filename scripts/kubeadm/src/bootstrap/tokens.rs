//! The secrets that let one node join. Each is made just before, and deleted just after.

use std::time::{Duration, UNIX_EPOCH};

use garboard_sdk::{kubectl::Objects, prelude::*};

use super::{
    cluster_config,
    connect::{self, Cluster},
    documents, node_config, program,
    traces::Traces,
};
use crate::{Settings, roles};

const TYPE: &str = "bootstrap.kubernetes.io/token";

fn secrets_of_system() -> Objects {
    kubectl::objects("v1", "Secret").namespace("kube-system")
}

/// A token's public half. It follows from the node's name, so a later run finds what a cut-off one left.
fn id(node: &Node) -> String {
    documents::digest(format!("garboard {}", roles::kubernetes_name(node))).chars().take(6).collect()
}

fn name(node: &Node) -> String {
    format!("bootstrap-token-{}", id(node))
}

pub fn lifetime(settings: &Settings) -> Duration {
    settings.bootstrap.kubeadm.timeouts.stage.into()
}

/// A token that the cluster doesn't know yet.
pub fn generate(node: &Node) -> Result<Value> {
    join!(id(node), ".", secrets::random_hex(8)?)
}

pub fn issue(node: &Node, cluster: &Cluster, settings: &Settings) -> Result<Value> {
    let now = cluster.live.node()?.observe(["date", "+%s"]).label("read the control plane's clock").text()?;
    let end = UNIX_EPOCH + secs(now.parse::<u32>()?.into()) + lifetime(settings).min(mins(24 * 60));
    let secret = secrets::random_hex(8)?;
    kubectl::apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": name(node), "namespace": "kube-system" },
        "type": TYPE,
        "stringData": {
            "description": format!("Garboard joins {}", node.name),
            "token-id": id(node),
            "token-secret": secret,
            "expiration": humantime::format_rfc3339_seconds(end).to_string(),
            "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    }))?;
    join!(id(node), ".", secret)
}

/// Puts the cluster's signing keys in a Secret, encrypted with a new key, and returns that.
pub fn upload_certificates(cluster: &Cluster, settings: &Settings) -> Result<Secret> {
    let (node, key) = (cluster.live.node()?, secrets::random_hex(32)?);
    let mut init =
        node_config::for_phase(&node, settings, cluster.api_version(), Traces::of(&node)?.advertised()?);
    documents::put(&mut init, "/certificateKey", json!(key));
    let config = documents::stream(&[init, cluster_config::for_kubeadm(&cluster.config)])?;
    let words = ["init", "phase", "upload-certs", "--upload-certs", "--skip-certificate-key-print"];
    program::kubeadm(&node, &words, &config).run()?;
    Ok(key)
}

/// The token goes last, since it tells a later run that there is something to delete.
pub fn revoke(node: &Node) -> Result<()> {
    if roles::is_control_plane(node) {
        secrets_of_system().name("kubeadm-certs").delete()?;
    }
    secrets_of_system().name(name(node)).delete().map(drop)
}

/// Those of init, and of joins that were cut off.
pub fn delete_leftovers(settings: &Settings) -> Result<()> {
    connect::cluster(settings)?;
    let tokens = secrets_of_system().fields(format!("type={TYPE}")).items()?;
    for node in inventory::nodes("all")? {
        let name = name(&node);
        if tokens.iter().any(|token| token["metadata"]["name"] == name) {
            revoke(&node)?;
        }
    }
    Ok(())
}
