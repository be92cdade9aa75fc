//! The action `bundle`: all that a version needs from Kubernetes, fetched to this machine.

use garboard_cluster::{
    bundle::{self, fetch::Folder, images},
    distribution,
    prelude::*,
};

use crate::{
    Settings,
    settings::{PROGRAMS, kubeadm::EtcdUpgrade},
    upgrade,
};

pub fn folder(settings: &Settings) -> Result<&str> {
    let missing = || Error::in_settings("/bundle", "set `bundle` to the folder that is to hold it");
    settings.bundle.as_deref().ok_or_else(missing)
}

fn program_url(name: &str, architecture: &str, settings: &Settings) -> String {
    let base = settings.download.programs_url.trim_end_matches('/');
    format!("{base}/{name}")
        .replace("{version}", &settings.version.to_string())
        .replace("{arch}", architecture)
}

pub fn programs(settings: &Settings) -> Result<()> {
    for architecture in &settings.download.architectures {
        let mut part = Folder::open(folder(settings)?, architecture)?;
        for name in PROGRAMS {
            part.fetch_program(name, &program_url(name, architecture, settings))?;
        }
    }
    Ok(())
}

fn listed_by_kubeadm(settings: &Settings) -> Result<Vec<String>> {
    let (program, wanted) = (&settings.download.kubeadm, settings.version);
    let found = match process::observe([program, "version", "--output", "short"]).text() {
        Ok(text) => Version::among(&text),
        Err(error) if error.may_pass() => None,
        Err(error) => return Err(error),
    };
    ensure!(
        found == Some(wanted),
        "only kubeadm {wanted} can list its images, and `{program}` is not that. On Linux, set `download.kubeadm` \
         to the bundle's own, such as {}/bin/kubeadm; or set `download.images`",
        bundle::folder(folder(settings)?, "amd64")
    );
    let repository = crate::bootstrap::cluster_config::image_repository(settings)?;
    let list = process::observe([program]).args(settings.list_images(repository.as_deref()));
    Ok(list.text()?.lines().map(String::from).collect())
}

pub fn images(settings: &Settings) -> Result<()> {
    let own = &settings.download;
    let mut images = own.images.clone().map_or_else(|| listed_by_kubeadm(settings), Ok)?;
    let etcd = images.iter().find(|image| image.contains("/etcd:"));
    let restoring = etcd.map(|etcd| settings.backup.restoring_tool(etcd)).map(|[image, _]| image);
    let late_patch = match &settings.kubeadm.etcd_upgrade {
        Some(EtcdUpgrade::Through(tag)) => etcd.map(|etcd| upgrade::etcd::with_tag(etcd, tag)),
        _ => None,
    };
    for image in [restoring, late_patch] {
        images.extend(image.filter(|image| !images.contains(image)));
    }
    images.extend(own.extra_images.iter().chain(settings.vip.iter().map(|vip| &vip.image)).cloned());
    let mut rows = Vec::new();
    for architecture in &own.architectures {
        let mut part = Folder::open(folder(settings)?, architecture)?;
        let programs = PROGRAMS
            .map(|name| [format!("{architecture}/bin/{name}"), program_url(name, architecture, settings)]);
        rows.extend(programs);
        for image in images.iter().map(|image| images::in_full(image)) {
            rows.push([format!("{architecture}/{}", part.fetch_image(&image)?), image]);
        }
    }
    report::table("Bundle", ["file", "from"], rows);
    let mut packages: Vec<_> = settings.apt.wanted().collect();
    let containerd = format!("containerd {} or later", releases::of(settings.version).containerd);
    packages.extend(distribution::ALL.iter().map(|it| it.cni_package).chain([containerd.as_str()]));
    if releases::of(settings.version).needs_crictl() {
        report::warn("kubeadm before 1.31 also needs crictl on each node, which is no part of a bundle");
    }
    let packages = packages.join(", ");
    report::note(format!("nodes also need these packages, installed or from a mirror: {packages}"));
    Ok(())
}
