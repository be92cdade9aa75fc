//! kube-apiserver, and the way to it.

use garboard_sdk::prelude::*;

use crate::{API_NODES, Settings, credentials, daemon::Daemon, file};

const FIXED_FLAGS: [&str; 11] = [
    "tls-cert-file=server.crt",
    "tls-private-key-file=server.key",
    "token-auth-file=tokens.csv",
    "authorization-mode=RBAC",
    "service-cluster-ip-range=10.96.0.0/16",
    "service-account-issuer=https://kubernetes.default.svc",
    "service-account-key-file=server.key",
    "service-account-signing-key-file=server.key",
    // An endpoint can't have a loopback address.
    "endpoint-reconciler-type=none",
    "enable-priority-and-fairness=false",
    "profiling=false",
];

pub fn daemon(node: &Node) -> Daemon<'_> {
    Daemon { node, name: "kube-apiserver" }
}

pub fn converge(node: &Node, settings: &Settings) -> Result<()> {
    let etcd =
        inventory::nodes("all")?.iter().map(|node| settings.etcd_url(node)).collect::<Result<Vec<_>>>()?;
    let mut flags = vec![
        format!("etcd-servers={}", etcd.join(",")),
        format!("bind-address={}", node.cluster_address),
        format!("advertise-address={}", node.cluster_address),
        format!("secure-port={}", settings.api_port(node)?),
        format!("v={}", settings.verbosity),
    ];
    flags.extend(FIXED_FLAGS.map(String::from));
    let token = credentials::get("token")?;
    let files = vec![
        ("server.crt", credentials::get("server.crt")?),
        ("server.key", credentials::get("server.key")?),
        ("tokens.csv", join!(&token, ",admin,admin,system:masters\n")?),
    ];
    daemon(node).converge(settings, &flags, files)?;

    let livez = http::get(format!("{}/livez", settings.api_url(node)?))
        .trust(credentials::get("ca.crt")?)
        .header("authorization", join!("Bearer ", token)?);
    daemon(node).wait_for(settings, livez)
}

/// Leaves a kubeconfig on the first API node, where later stages and later runs find it.
pub fn publish(settings: &Settings) -> Result<()> {
    let node = inventory::first(API_NODES)?;
    let cluster = json!({
        "server": settings.api_url(&node)?,
        "certificate-authority-data": credentials::get("ca.crt")?.base64()?,
    });
    let kubeconfig = file(&node, "kubeconfig");
    kubeconfig.write(secrets::fill_json(&json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{ "name": "example", "cluster": cluster }],
        "users": [{ "name": "admin", "user": { "token": credentials::get("token")? } }],
        "contexts": [{ "name": "example", "context": { "cluster": "example", "user": "admin" } }],
        "current-context": "example",
    }))?)?;
    kubectl::Connection::from_file(kubeconfig).publish()
}
