//! What kubeadm has left on a node.

use std::collections::{BTreeMap, BTreeSet};

use garboard_cluster::{distribution, prelude::*};

use super::records;
use crate::settings::{self, kubeadm::Component};

pub const ADMIN_CONF: &str = "/etc/kubernetes/admin.conf";
pub const SUPER_ADMIN_CONF: &str = "/etc/kubernetes/super-admin.conf";
pub const KUBELET_CONF: &str = settings::JOINED;
pub const CONTROLLER_MANAGER_CONF: &str = "/etc/kubernetes/controller-manager.conf";
pub const SCHEDULER_CONF: &str = "/etc/kubernetes/scheduler.conf";
pub const CA: &str = "/etc/kubernetes/pki/ca.crt";
pub const KUBELET_CONFIG: &str = "/var/lib/kubelet/config.yaml";
pub const KUBELET_FLAGS: &str = "/var/lib/kubelet/kubeadm-flags.env";
pub const KUBE_VIP: &str = "/etc/kubernetes/manifests/kube-vip.yaml";
pub const ETCD_MEMBER: &str = "/var/lib/etcd/member";

/// These hold keys or data, and so are never read.
const PRIVATE: [&str; 7] = [
    ADMIN_CONF,
    SUPER_ADMIN_CONF,
    KUBELET_CONF,
    CONTROLLER_MANAGER_CONF,
    SCHEDULER_CONF,
    "/etc/kubernetes/bootstrap-kubelet.conf",
    ETCD_MEMBER,
];

pub struct Traces {
    /// The private paths that exist, each with its server if it has one.
    private: BTreeMap<String, String>,
    files: BTreeMap<String, String>,
}

impl Traces {
    /// One round trip.
    pub fn of(node: &Node) -> Result<Self> {
        let mut paths = Vec::from(Component::ALL.map(Component::manifest));
        let others = [CA, KUBELET_CONFIG, KUBELET_FLAGS, distribution::of(node).trusted_ca, KUBE_VIP];
        paths.extend(others.into_iter().chain([records::CONTROL_PLANE, records::KUBELET]).map(String::from));
        let listing =
            node.observe_sh(sh!("traces.sh")).args(PRIVATE).sudo().label("look for kubeadm's files");
        let listing = listing.capture().start();
        let contents = read_all(paths.iter().map(|path| node.file(path).sudo().show_diff()));
        let listing = listing.wait()?.text()?;
        let private = listing.lines().map(|line| line.split_once(' ').unwrap_or((line, "")));
        let files = paths.into_iter().zip(contents?);
        let files = files.filter_map(|(path, bytes)| Some((path, String::from_utf8_lossy(&bytes?).into())));
        Ok(Self {
            private: private.map(|(path, server)| (path.into(), server.trim().into())).collect(),
            files: files.collect(),
        })
    }

    pub fn has(&self, path: &str) -> bool {
        self.private.contains_key(path) || self.files.contains_key(path)
    }

    pub fn text(&self, path: &str) -> Option<&str> {
        self.files.get(path).map(String::as_str)
    }

    pub fn server_of(&self, kubeconfig: &str) -> Option<&str> {
        self.private.get(kubeconfig).map(String::as_str)
    }

    /// What shows that the node is, or was, part of a cluster. Certificates alone don't, since
    /// operators place them before an init. Nor does etcd's data, which may be another etcd's.
    pub fn leftovers(&self) -> Vec<String> {
        let others = Component::ALL.map(Component::manifest).into_iter().chain([KUBELET_FLAGS.into()]);
        let kubeconfigs = self.private.keys().filter(|path| *path != ETCD_MEMBER).cloned();
        let all: BTreeSet<_> = kubeconfigs.chain(others.filter(|path| self.has(path))).collect();
        all.into_iter().collect()
    }

    /// Data in etcd's usual folder, with no static pod that it would belong to.
    pub fn has_foreign_etcd_data(&self) -> bool {
        self.has(ETCD_MEMBER) && !self.has(&Component::Etcd.manifest())
    }

    /// For a node that is about to get a member of kubeadm's.
    pub fn refuse_foreign_etcd_data(&self, node: &Node) -> Result<()> {
        ensure!(
            !self.has_foreign_etcd_data(),
            "{} has data in {ETCD_MEMBER} that no static pod of kubeadm's uses, so Garboard neither uses nor \
             deletes it. If it is of an etcd that you run for this cluster, set `external_etcd`; if nothing \
             needs it, move it away",
            node.name
        );
        Ok(())
    }

    pub fn is_unconfigured(&self) -> bool {
        self.leftovers().is_empty()
    }

    pub fn is_control_plane(&self) -> bool {
        self.has(ADMIN_CONF) && self.has(&Component::KubeApiserver.manifest())
    }

    /// The [`fingerprint`] of the cluster's CA.
    pub fn authority(&self) -> Option<String> {
        self.text(CA).map(fingerprint)
    }

    /// `null` if the node has no such manifest.
    pub fn pod(&self, component: Component) -> Result<Json> {
        let path = component.manifest();
        self.text(&path).map_or(Ok(Json::Null), json::from_yaml).with_context(|| format!("parse {path}"))
    }

    pub fn flag(&self, component: Component, name: &str) -> Result<Option<String>> {
        Ok(static_pod::flag(&self.pod(component)?, name).map(String::from))
    }

    pub fn image(&self, component: Component) -> Result<Option<String>> {
        Ok(self.pod(component)?["spec"]["containers"][0]["image"].as_str().map(String::from))
    }

    /// Those of the API server, the controller manager and the scheduler.
    pub fn versions(&self) -> Result<Vec<Version>> {
        let parts = [Component::KubeApiserver, Component::KubeControllerManager, Component::KubeScheduler];
        let images = parts.into_iter().map(|part| self.image(part)).collect::<Result<Vec<_>>>()?;
        Ok(images.iter().flatten().filter_map(|image| Version::of_image(image)).collect())
    }

    /// The address and port that the API server advertises.
    pub fn advertised(&self) -> Result<(String, u16)> {
        let pod = self.pod(Component::KubeApiserver)?;
        let flag = |name| static_pod::flag(&pod, name);
        let address =
            flag("--advertise-address").context("kube-apiserver.yaml has no --advertise-address")?;
        Ok((address.into(), flag("--secure-port").and_then(|port| port.parse().ok()).unwrap_or(6443)))
    }

    /// Where the node reaches its own API server: as the kubelet's probes do.
    pub fn api_url(&self) -> Result<String> {
        let (advertised, port) = self.advertised()?;
        let container = &self.pod(Component::KubeApiserver)?["spec"]["containers"][0];
        Ok(address::url(container["livenessProbe"]["httpGet"]["host"].as_str().unwrap_or(&advertised), port))
    }
}

/// Tells certificates apart, whatever the spelling of their files.
pub fn fingerprint(pem: &str) -> String {
    documents::digest(pem.trim_start_matches('\u{feff}').split_whitespace().collect::<String>())
}

/// What a person can do about a node's leftovers.
pub fn remedy(node: &Node) -> String {
    format!("If nothing of it is needed, `garboard run reset --nodes {}` wipes it", node.name)
}
