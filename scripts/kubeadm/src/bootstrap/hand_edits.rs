//! Flags and volumes that a control plane's manifests have, and that kubeadm would not make again.

use garboard_cluster::prelude::*;

use super::{arguments, cluster_config, connect::Cluster, patches, traces::Traces};
use crate::{Settings, settings::kubeadm::Component};

/// The flag that names the keys of the Secrets in etcd.
pub const ENCRYPTION: &str = "encryption-provider-config";
pub const PARTS: [Component; 3] =
    [Component::KubeApiserver, Component::KubeControllerManager, Component::KubeScheduler];

/// What kubeadm gives those parts by itself. One with a value is kubeadm's only with that value, in which PKI
/// stands for the folder of certificates.
const KUBEADM_FLAGS: &str = "advertise-address allocate-node-cidrs allow-privileged authentication-kubeconfig \
    authorization-kubeconfig authorization-mode=Node,RBAC bind-address client-ca-file=PKI/ca.crt cluster-cidr \
    cluster-name cluster-signing-cert-file=PKI/ca.crt cluster-signing-key-file=PKI/ca.key \
    controllers=*,bootstrapsigner,tokencleaner enable-admission-plugins=NodeRestriction enable-bootstrap-token-auth \
    etcd-cafile etcd-certfile etcd-keyfile etcd-servers kubeconfig \
    kubelet-client-certificate=PKI/apiserver-kubelet-client.crt kubelet-client-key=PKI/apiserver-kubelet-client.key \
    kubelet-preferred-address-types leader-elect proxy-client-cert-file proxy-client-key-file \
    requestheader-allowed-names requestheader-client-ca-file=PKI/front-proxy-ca.crt \
    requestheader-extra-headers-prefix requestheader-group-headers requestheader-username-headers \
    root-ca-file=PKI/ca.crt secure-port service-account-key-file=PKI/sa.pub service-account-private-key-file=PKI/sa.key \
    service-account-signing-key-file=PKI/sa.key service-cluster-ip-range tls-cert-file=PKI/apiserver.crt \
    tls-private-key-file=PKI/apiserver.key use-service-account-credentials";

const KUBEADM_VOLUMES: &str = "ca-certs etc-ca-certificates etc-pki etc-pki-ca-trust etc-pki-tls-certs \
    flexvolume-dir k8s-certs kubeconfig usr-local-share-ca-certificates usr-share-ca-certificates";

pub fn is_kubeadm_flag(name: &str, value: &str, config: &Json) -> bool {
    let value = value.replacen(cluster_config::certificates_folder(config), "PKI", 1);
    let is_issuer = name == "service-account-issuer" && value.starts_with("https://kubernetes.default.svc.");
    // With a CA whose key is elsewhere, the signing flags are empty.
    let is_listed = |flag: &str| flag == name || flag.split_once('=') == Some((name, &value));
    is_issuer || value.is_empty() || KUBEADM_FLAGS.split(' ').any(is_listed)
}

pub fn is_kubeadm_volume(name: &str) -> bool {
    KUBEADM_VOLUMES.split(' ').any(|volume| volume == name) || name.starts_with("etcd-certs")
}

/// What neither this ClusterConfiguration nor the settings' patches account for, as fields of such a configuration.
/// A flag with the node's own address is left out, since it suits no other node.
pub fn of(node: &Node, traces: &Traces, config: &Json, settings: &Settings) -> Result<Json> {
    let patched = json!(patches::of_pods(node, settings)?).to_string();
    let (address, _) = traces.advertised()?;
    let is_own =
        |value: &str| value.split(|it: char| ",/[]".contains(it)).any(|it| address::host_of(it) == address);
    let mut edits = json!({});
    for part in PARTS {
        let (pod, section) = (traces.pod(part)?, config.pointer(part.section()).unwrap_or(&Json::Null));
        let (configured, present) = (arguments::pairs(&section["extraArgs"]), static_pod::arguments(&pod));
        for &(name, value) in &present {
            let is_made = is_kubeadm_flag(name, value, config) || configured.contains(&(name, value));
            if !is_made && !patched.contains(&format!("--{name}")) && !is_own(value) {
                let values: Vec<_> = present.iter().filter(|(its, _)| *its == name).map(|it| it.1).collect();
                put(&mut edits, &format!("{}/extraArgs/{name}", part.section()), values);
            }
        }
        let mut volumes = json::items(&section["extraVolumes"]).to_vec();
        for mount in static_pod::mounts(&pod) {
            let is_same = |it: &Json| json::text(&it["mountPath"]).trim_end_matches('/') == mount.in_pod;
            let is_made = is_kubeadm_volume(mount.name) || volumes.iter().any(is_same);
            if !is_made && !patched.contains(&json!(mount.name).to_string()) {
                volumes.retain(|it| it["name"] != mount.name);
                volumes.push(json!({
                    "name": mount.name,
                    "hostPath": mount.on_node,
                    "mountPath": mount.in_pod,
                    "readOnly": mount.is_read_only,
                    "pathType": mount.path_type.as_str().unwrap_or_default(),
                }));
            }
        }
        if volumes != json::items(&section["extraVolumes"]) {
            put(&mut edits, &format!("{}/extraVolumes", part.section()), volumes);
        }
    }
    Ok(edits)
}

/// kubeadm makes a joining node's manifests from the cluster's configuration alone. `live` are the traces of the
/// control plane that serves the cluster.
pub fn refuse_join(joining: &Node, live: &Traces, cluster: &Cluster, settings: &Settings) -> Result<()> {
    let node = cluster.live.node()?;
    let edits = of(&node, live, &cluster.config, settings)?;
    let mut lacking = Vec::new();
    for part in PARTS {
        let section = edits.pointer(part.section()).unwrap_or(&Json::Null);
        let flags = section["extraArgs"].as_object().into_iter().flatten();
        lacking.extend(flags.map(|(name, _)| format!("{}'s --{name}", part.name())));
        lacking.extend(section.get("extraVolumes").map(|_| format!("a volume of {}", part.name())));
    }
    ensure!(
        lacking.is_empty(),
        "{} would join without what {} has beyond the cluster's configuration: {}. Put flags in `kubeadm.extra_args` \
         and volumes in `kubeadm.cluster_configuration`, as `extraVolumes`, and run `garboard apply --nodes {1}` first",
        joining.name,
        node.name,
        lacking.join(", ")
    );
    Ok(())
}

/// Why manifests that are made from this configuration could not read the cluster's Secrets.
pub fn lost_encryption(
    node: &Node,
    traces: &Traces,
    config: &Json,
    settings: &Settings,
) -> Result<Option<String>> {
    let edits = of(node, traces, config, settings)?;
    let volumes = json::items(&edits["apiServer"]["extraVolumes"]);
    let path = traces.flag(Component::KubeApiserver, ENCRYPTION)?;
    let kept = json::items(&config["apiServer"]["extraVolumes"]);
    let is_unmounted = path.is_some_and(|path| {
        volumes.iter().any(|it| !kept.contains(it) && path.starts_with(json::text(&it["mountPath"])))
    });
    Ok((is_unmounted || edits["apiServer"]["extraArgs"][ENCRYPTION].is_array()).then(|| {
        format!(
            "the API server of {} has --{ENCRYPTION}, and new manifests would lack it or its volume, and so could \
             read no Secret. Put it in `kubeadm.extra_args.api_server`, and the volume in \
             `kubeadm.cluster_configuration.apiServer.extraVolumes`",
            node.name
        )
    }))
}
