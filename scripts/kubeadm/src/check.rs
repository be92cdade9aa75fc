//! Every problem of the settings and the inventory, in one report, before anything connects.

use std::{collections::BTreeMap, net::IpAddr};

use garboard_cluster::{addons, cni, control_plane::kubeconfig, labels, preflight::inputs, prelude::*};

use crate::{
    Settings,
    bootstrap::program,
    prepare,
    settings::{
        kubeadm::{Component, ExtraArgs},
        kubelet_fields, overrides, tools,
    },
};

/// The first stage of each action that changes a cluster, if `version` is later than any that we know. The
/// other actions go on, and the settings' check lets it pass, so that their placements and `skip` still hold.
pub fn refuse_later_minor(settings: &Settings) -> Result<Vec<Stage>> {
    let refuse = |settings: &Settings| {
        bail!(
            Code::Invalid,
            "this Garboard knows Kubernetes up to 1.{}, and changes nothing at {}; use a newer Garboard. `status`, \
             `check` and `backup` still work",
            releases::newest().minor,
            settings.version
        )
    };
    let stage =
        Stage::once("version-check", refuse).summary("Refuse a version that this Garboard doesn't know");
    Ok(Vec::from_iter((settings.version.minor > releases::newest().minor).then_some(stage)))
}

pub fn run(settings: &Settings) -> Result<()> {
    let (mut problems, version) = (Problems::default(), settings.version);
    let (oldest, newest) = (releases::oldest().minor, releases::newest().minor);
    if version.major != 1 || version.minor < oldest {
        let text = format!("Kubernetes {version} is not supported; choose from 1.{oldest} to 1.{newest}");
        problems.add("/version", text);
    }
    overrides::check(&mut problems);
    kubelet_fields::check(&settings.kubeadm.kubelet_configuration, version, &mut problems);
    inputs::check(&settings.topology(), "kubeadm", settings.allow_no_workers, &mut problems)?;
    prepare::check(settings, &mut problems);
    program::check(&settings.kubeadm, &mut problems);
    check_control_plane(settings, &mut problems);
    cni::check(settings.cni.as_ref(), &mut problems);
    labels::check(&settings.nodes, &mut problems);
    addons::check(&settings.addons, &mut problems);
    kubeconfig::check(&settings.kubeconfig, &mut problems);
    settings.backup.check(&mut problems);
    tools::check(&settings.download, &settings.join_command, &mut problems);
    problems.into_result()
}

fn check_control_plane(settings: &Settings, problems: &mut Problems) {
    let Settings { kubeadm, external_etcd, .. } = settings;
    let mut add = |at: &str, text: String| problems.add(at, text);

    if let Some(endpoint) = settings.endpoint.as_ref().filter(|text| address::split(text, 1).is_none()) {
        add("/endpoint", format!("the endpoint `{endpoint}` is not HOST or HOST:PORT"));
    }
    if let Some(vip) = &settings.vip {
        if vip.address.parse::<IpAddr>().is_err() {
            add("/vip/address", format!("the virtual IP `{}` is not an IP address", vip.address));
        }
        let mut nodes = inventory::control_planes().into_iter().chain(inventory::workers()).flatten();
        if let Some(node) = nodes.find(|node| [&node.address, &node.cluster_address].contains(&&vip.address))
        {
            add("/vip/address", format!("the virtual IP is the address of {}; choose a free one", node.name));
        }
    }
    if kubeadm.api_port == 0 {
        add("/kubeadm/api_port", "the API's port can't be 0".into());
    }
    for name in kubeadm.sans.iter().filter(|name| !address::is_host(name.trim_start_matches("*."))) {
        add("/kubeadm/sans", format!("`{name}` in `sans` is neither a DNS name nor an IP address"));
    }
    let ExtraArgs { api_server, controller_manager, scheduler, etcd, kubelet } = &kubeadm.extra_args;
    for name in
        [api_server, controller_manager, scheduler, etcd, kubelet].into_iter().flat_map(BTreeMap::keys)
    {
        if name.is_empty() || name.starts_with('-') || name.contains(['=', ' ']) {
            let text = format!("write the argument `{name}` as `NAME: VALUE`, without dashes");
            add("/kubeadm/extra_args", text);
        }
    }
    for (name, values) in kubelet {
        if values.iter().any(|value| value.text().contains([' ', '\t', '\n', '"', '\\'])) {
            let text = format!("the kubelet's `{name}` can't hold white space, quotes or backslashes");
            add("/kubeadm/extra_args/kubelet", text + "; set it in `kubelet_configuration`");
        }
    }
    if let Some(external) = external_etcd {
        if external.endpoints.is_empty() || external.endpoints.iter().any(|url| !url.starts_with("https://"))
        {
            add("/external_etcd/endpoints", "external etcd needs one or more https:// endpoints".into());
        }
        if external.prefix.as_ref().is_some_and(|prefix| prefix.trim_matches('/').is_empty()) {
            add("/external_etcd/prefix", "etcd's key prefix can't be empty".into());
        }
        if api_server.contains_key("etcd-prefix") {
            add("/kubeadm/extra_args/api_server", "set `external_etcd.prefix`, not `etcd-prefix`".into());
        }
        if !etcd.is_empty() || kubeadm.patches.iter().any(|patch| patch.target == Component::Etcd) {
            let text = "etcd is external, so its arguments and patches would have no effect";
            add("/external_etcd", text.into());
        }
    }
}
