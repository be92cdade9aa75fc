//! What the settings and `kubeadm.config_file` ask for that this version of kubeadm, or its etcd, no longer has.

use garboard_cluster::prelude::*;

use crate::{Settings, bootstrap::cluster_config, settings::kubelet_fields};

pub fn problems(settings: &Settings) -> Result<Vec<String>> {
    let (version, mut problems) = (settings.version, Vec::new());
    let apis = releases::of(version).config_apis;
    let path = settings.kubeadm.config_file.as_deref().unwrap_or_default();
    for document in cluster_config::own_documents(settings)? {
        let (kind, api) = (json::text(&document["kind"]), json::text(&document["apiVersion"]));
        if api.starts_with("kubeadm.k8s.io/") && !apis.contains(&api) {
            problems.push(format!(
                "{path} has its {kind} in {api}, and kubeadm {version} reads only {}; convert the file, as \
                 `kubeadm config migrate` of 1.31 to 1.36 does",
                apis.join(" and ")
            ));
        }
        if kind == "KubeletConfiguration" {
            let unknown = kubelet_fields::unknown_in(&document, version);
            problems.extend(unknown.into_iter().map(|(_, why)| format!("{path}: {why}")));
        }
    }
    let asked = cluster_config::asked(settings)?;
    for gate in cluster_config::retired_gates(&asked, version) {
        problems.push(format!(
            "kubeadm {version} has retired the feature gate {gate}; take it out of `featureGates`"
        ));
    }
    problems.extend(cluster_config::dropped_etcd_flags(&asked, version).into_iter().map(|why| {
        format!("{why}; take it out of `kubeadm.extra_args.etcd`, or use the flag that has replaced it")
    }));
    Ok(problems)
}
