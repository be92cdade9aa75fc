//! The API's virtual IP, which kube-vip announces by ARP from one control plane at a time.

use crate::prelude::*;

const MARK: &str = "garboard/made-by";

#[derive(Deserialize, JsonSchema)]
pub struct Vip {
    /// A free address in the control planes' network.
    pub address: String,
    /// The interface that announces it [the one with the node's own address].
    pub interface: Option<String>,
    /// kube-vip's image, of version 0.9 or later.
    #[serde(default = "image")]
    pub image: String,
}

fn image() -> String {
    "ghcr.io/kube-vip/kube-vip:v1.0.0".into()
}

/// `path` is in the kubelet's folder of static pods, and `existing` is what stands there. A kube-vip that others
/// set up is left alone.
pub fn converge(
    node: &Node,
    vip: Option<&Vip>,
    path: &str,
    existing: Option<&str>,
    kubeconfig: &str,
    port: u16,
) -> Result<()> {
    let Some(vip) = vip else {
        if existing.is_some_and(|text| text.contains(MARK)) {
            report::warn(format!("`vip` is unset, but {path} stays, since nodes may still use its address"));
        }
        return Ok(());
    };
    if let Some(theirs) = existing.filter(|text| !text.contains(MARK)) {
        let is_address = |word: &str| word == vip.address;
        ensure!(
            theirs.split([' ', '"', '\'', '\r', '\n']).any(is_address),
            "{path} on {} was made by other means, and not for {}; remove it, or set its address",
            node.name,
            vip.address
        );
        return Ok(());
    }
    let interface = match &vip.interface {
        Some(name) => name.clone(),
        None => address::own(node, Some(&vip.address))?
            .interface
            .context("no interface was found; set `vip.interface`")?,
    };
    let manifest = documents::pretty(&pod(vip, &interface, kubeconfig, port));
    if existing == Some(&manifest) {
        return Ok(());
    }
    node.file(path).sudo().mode(0o600).show_diff().write(manifest).map(drop)
}

fn pod(vip: &Vip, interface: &str, kubeconfig: &str, port: u16) -> Json {
    let variables = [
        ("address", vip.address.as_str()),
        ("port", &port.to_string()),
        ("vip_interface", interface),
        ("vip_subnet", if vip.address.contains(':') { "128" } else { "32" }),
        ("vip_arp", "true"),
        ("cp_enable", "true"),
        ("cp_namespace", "kube-system"),
        ("vip_leaderelection", "true"),
        ("vip_leasename", "plndr-cp-lock"),
        ("vip_leaseduration", "15"),
        ("vip_renewdeadline", "10"),
        ("vip_retryperiod", "2"),
    ];
    let mut env = Vec::from(variables.map(|(name, value)| json!({ "name": name, "value": value })));
    env.push(
        json!({ "name": "vip_nodename", "valueFrom": { "fieldRef": { "fieldPath": "spec.nodeName" } } }),
    );
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": { "name": "kube-vip", "namespace": "kube-system", "annotations": { MARK: "kubeadm" } },
        "spec": {
            "hostNetwork": true,
            "priorityClassName": "system-node-critical",
            // kube-vip dials this name, and so its own node's API server.
            "hostAliases": [{ "ip": "127.0.0.1", "hostnames": ["kubernetes"] }],
            "containers": [{
                "name": "kube-vip",
                "image": vip.image,
                "imagePullPolicy": "IfNotPresent",
                "args": ["manager"],
                "env": env,
                "securityContext": { "capabilities": { "add": ["NET_ADMIN", "NET_RAW"] } },
                "volumeMounts": [{ "name": "kubeconfig", "mountPath": "/etc/kubernetes/admin.conf", "readOnly": true }],
            }],
            "volumes": [{ "name": "kubeconfig", "hostPath": { "path": kubeconfig, "type": "File" } }],
        },
    })
}
