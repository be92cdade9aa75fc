//! kubeadm's part in the group `prepare`, and in `uninstall`.

pub mod programs;

use garboard_cluster::{
    machine::{
        containerd, system,
        uninstall::{self, Installed},
    },
    prelude::*,
};

use crate::{
    Settings,
    bootstrap::{cluster_config, outline},
    settings::{PROGRAMS, Packages, UNIT},
};

/// Those that `uninstall` removes if they are empty.
const FOLDERS: [&str; 19] = [
    "/etc/kubernetes/manifests",
    "/etc/kubernetes/pki",
    "/etc/kubernetes",
    "/etc/cni/net.d",
    "/etc/cni",
    "/opt/cni/bin",
    "/opt/cni",
    "/var/lib/cni",
    "/var/lib/etcd",
    "/var/lib/kubelet",
    "/var/log/containers",
    "/var/log/pods",
    "/etc/systemd/system/kubelet.service.d",
    "/etc/systemd/system/containerd.service.d",
    "/etc/garboard",
    "/usr/libexec/kubernetes/kubelet-plugins/volume/exec",
    "/usr/libexec/kubernetes/kubelet-plugins/volume",
    "/usr/libexec/kubernetes/kubelet-plugins",
    "/usr/libexec/kubernetes",
];

pub fn containerd(node: &Node, settings: &Settings) -> Result<()> {
    converge_containerd(node, settings, false, None)
}

pub fn converge_containerd(
    node: &Node,
    settings: &Settings,
    is_drained: bool,
    running_kubelet: Option<Version>,
) -> Result<()> {
    let repository = cluster_config::image_repository(settings)?;
    let needs = containerd::Needs {
        kubernetes: settings.version,
        socket: settings.socket(),
        list_images: &[vec!["kubeadm".into()], settings.list_images(None)].concat(),
        image_repository: repository.as_deref(),
        live_image_repository: || Ok(outline::live()?.image_repository),
        is_drained,
        running_kubelet,
    };
    containerd::run(&settings.machine(node)?, &settings.containerd, &needs)
}

pub fn uninstall(node: &Node, settings: &Settings) -> Result<()> {
    crate::maintain::rollback::delete(node)?;
    let is_theirs = settings.packages() == Packages::Existing;
    let installed = Installed { unit: UNIT, programs: &PROGRAMS, is_theirs, folders: &FOLDERS };
    uninstall::run(&settings.machine(node)?, &installed)
}

pub fn check(settings: &Settings, problems: &mut Problems) {
    if settings.packages() == Packages::Bundle && settings.bundle.is_none() {
        problems.under("packages", "set `bundle` to the bundle's folder");
    }
    settings.apt.check(problems);
    settings.containerd.check(problems);
    system::check(&settings.system, problems);
    settings.proxy.iter().for_each(|proxy| proxy.check(problems));
}
