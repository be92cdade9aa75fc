//! The secrets that let one node join. Each is made just before, and deleted just after.

use std::time::{Duration, UNIX_EPOCH};

use garboard_cluster::prelude::*;
use garboard_sdk::kubectl::Objects;

use super::{
    cluster_config,
    connect::{self, Cluster},
    node_config, program,
    traces::{ADMIN_CONF, Traces},
};
use crate::Settings;

const TYPE: &str = "bootstrap.kubernetes.io/token";

fn secrets_of_system() -> Objects {
    kubectl::objects("v1", "Secret").namespace("kube-system")
}

/// A token's public half. It follows from whom it is for, so a later run finds what a cut-off one left.
fn id(whom: &str) -> String {
    documents::digest(format!("garboard {}", whom.to_lowercase())).chars().take(6).collect()
}

fn name(whom: &str) -> String {
    format!("bootstrap-token-{}", id(whom))
}

pub fn lifetime(settings: &Settings) -> Duration {
    settings.kubeadm.timeouts.stage.into()
}

/// A token that the cluster doesn't know yet.
pub fn generate(node: &Node) -> Result<Value> {
    join!(id(&node.name), ".", secrets::random_hex(8)?)
}

pub fn issue(whom: &str, lifetime: Duration, cluster: &Cluster) -> Result<Value> {
    let now = cluster.live.node()?.observe(["date", "+%s"]).label("read the control plane's clock").text()?;
    let end = UNIX_EPOCH + secs(now.parse::<u32>()?.into()) + lifetime.min(mins(24 * 60));
    let secret = secrets::random_hex(8)?;
    kubectl::apply(&json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": { "name": name(whom), "namespace": "kube-system" },
        "type": TYPE,
        "stringData": {
            "description": format!("Garboard joins {whom}"),
            "token-id": id(whom),
            "token-secret": secret,
            "expiration": humantime::format_rfc3339_seconds(end).to_string(),
            "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    }))?;
    join!(id(whom), ".", secret)
}

/// Puts the cluster's signing keys in a Secret, encrypted with a new key, and returns that.
pub fn upload_certificates(cluster: &Cluster, settings: &Settings) -> Result<Secret> {
    let (node, key) = (cluster.live.node()?, secrets::random_hex(32)?);
    let mut init =
        node_config::for_phase(&node, settings, cluster.api_version(), Traces::of(&node)?.advertised()?);
    documents::put(&mut init, "/certificateKey", json!(key));
    let config = documents::stream(&[init, cluster_config::for_kubeadm(&cluster.config)])?;
    let words = ["init", "phase", "upload-certs", "--upload-certs", "--skip-certificate-key-print"];
    let mut command = program::kubeadm(&node, &words, &config);
    if address::url(&cluster.host, cluster.port) != cluster.live.url {
        // The endpoint may be the address of the very node that is joining.
        let own = direct_kubeconfig(&node, &cluster.live.url)?;
        command = command.args(["--kubeconfig", "{{DIRECT}}"]).scratch_file("DIRECT", own);
    }
    command.run()?;
    Ok(key)
}

fn direct_kubeconfig(node: &Node, server: &str) -> Result<Value> {
    let admin = node.file(ADMIN_CONF).sudo().read_secret()?.context("the control plane has no admin.conf")?;
    let user = |key: &str| admin.pointer(&format!("/users/0/user/{key}"));
    let authority = admin.pointer("/clusters/0/cluster/certificate-authority-data")?;
    secrets::fill_json(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "direct",
        "contexts": [{ "name": "direct", "context": { "cluster": "direct", "user": "admin" } }],
        "clusters": [{ "name": "direct", "cluster": { "server": server, "certificate-authority-data": authority } }],
        "users": [{ "name": "admin", "user": {
            "client-certificate-data": user("client-certificate-data")?,
            "client-key-data": user("client-key-data")?,
        } }],
    }))
}

/// The token goes last, since it tells a later run that there is something to delete.
pub fn revoke(node: &Node) -> Result<()> {
    if node.is_control_plane() {
        secrets_of_system().name("kubeadm-certs").delete()?;
    }
    secrets_of_system().name(name(&node.name)).delete().map(drop)
}

/// Those of init, and of joins that were cut off.
pub fn delete_leftovers(settings: &Settings) -> Result<()> {
    connect::cluster(settings)?;
    let tokens = secrets_of_system().fields(format!("type={TYPE}")).items()?;
    for node in inventory::nodes("all")? {
        let name = name(&node.name);
        if tokens.iter().any(|token| token["metadata"]["name"] == name) {
            revoke(&node)?;
        }
    }
    Ok(())
}
