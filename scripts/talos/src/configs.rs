//! The stage `configs`: talhelper's input, and what it makes of it.

use std::{collections::BTreeMap, time::SystemTime};

use garboard_sdk::prelude::*;

use crate::{
    Settings, bundle,
    machines::{self, Machine},
    settings::{Install, with_v},
    talconfig,
};

pub const TALOSCONFIG: &str = "private/talosconfig";
const TALCONFIG: &str = "garboard-talconfig.yaml";
const RECORD: &str = "private/generated.json";

/// talhelper reads these by itself.
const ENV_FILES: [&str; 4] = ["talenv.yaml", "talenv.sops.yaml", "talenv.yml", "talenv.sops.yml"];

/// The client certificate lasts a year.
const RENEW_AFTER_DAYS: u64 = 180;

/// talhelper makes a new client certificate each time, so it runs only when one of these files differs.
#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    day: u64,
    digests: BTreeMap<String, Option<String>>,
}

pub fn run(settings: &Settings) -> Result<()> {
    // Without the file, talhelper would make secrets of its own and keep none.
    let Some(secrets) = bundle::existing(settings)?.into_iter().next() else {
        bail!(run::not_yet(), "the stage `secrets` has not made the Talos secrets yet");
    };
    talconfig::check(settings)?;
    if settings.talconfig.is_none() {
        // talhelper fills in `$NAME`, and reads `$$` as a dollar.
        let text = format!("{:#}\n", generated(settings)?).replace('$', "$$");
        settings.file(TALCONFIG).mode(0o600).show_diff().write(text)?;
    }
    if are_current(settings)? {
        return Ok(());
    }
    let generate = process::change([
        "talhelper",
        "genconfig",
        "--config-file",
        input(settings),
        "--secret-file",
        secrets,
    ])
    .args(["--out-dir", "private", "--no-gitignore", "--offline-mode"])
    .cwd(&settings.directory);
    if !bundle::with_key(generate, settings).run()?.is_withheld() {
        let record = Record { format: 1, day: today()?, digests: digests(settings)? };
        settings.file(RECORD).mode(0o600).show_diff().write(format!("{:#}\n", json!(record)))?;
    }
    Ok(())
}

pub fn require_current(settings: &Settings) -> Result<()> {
    ensure!(are_current(settings)?, run::not_yet(), "the stage `configs` has not generated the configs yet");
    Ok(())
}

fn are_current(settings: &Settings) -> Result<bool> {
    let record =
        settings.file(RECORD).read()?.and_then(|bytes| serde_json::from_slice::<Record>(&bytes).ok());
    let Some(record) = record else { return Ok(false) };
    Ok(today()?.saturating_sub(record.day) < RENEW_AFTER_DAYS && record.digests == digests(settings)?)
}

fn digests(settings: &Settings) -> Result<BTreeMap<String, Option<String>>> {
    let fixed = [input(settings), TALOSCONFIG].into_iter().chain(ENV_FILES).map(String::from);
    let nodes = inventory::nodes("all")?;
    let paths = fixed
        .chain(bundle::existing(settings)?.into_iter().map(String::from))
        .chain(operators_files(settings)?)
        .chain(nodes.iter().map(|node| of(settings, node)));
    paths.map(|path| settings.file(&path).sha256().map(|digest| (path, digest))).collect()
}

fn input(settings: &Settings) -> &str {
    settings.talconfig.as_deref().unwrap_or(TALCONFIG)
}

fn today() -> Result<u64> {
    Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_secs() / 86_400)
}

/// The node's config, in `directory`.
pub fn of(settings: &Settings, node: &Node) -> String {
    format!("private/{}-{}.yaml", settings.cluster.name, node.name)
}

/// The inputs that the operator keeps in `directory`.
pub fn operators_files(settings: &Settings) -> Result<Vec<String>> {
    if let Some(name) = &settings.talconfig {
        return talconfig::files(settings, name);
    }
    let machines = machines::all(settings)?;
    let patches = settings.cluster.patches.iter().chain(machines.iter().flat_map(|machine| &machine.patches));
    Ok(patches.filter_map(|patch| Some(patch.strip_prefix('@')?.trim_start_matches("./").into())).collect())
}

fn generated(settings: &Settings) -> Result<Json> {
    let cluster = &settings.cluster;
    let host = machines::api_host(settings)?;
    let authority = if host.contains(':') { format!("[{host}]") } else { host };
    let nodes: Result<Vec<_>> =
        machines::all(settings)?.iter().map(|machine| node(settings, machine)).collect();
    let mut config = json!({
        "clusterName": cluster.name,
        "talosVersion": with_v(&settings.image.version),
        "kubernetesVersion": with_v(&cluster.kubernetes_version),
        "endpoint": format!("https://{authority}:6443"),
        "allowSchedulingOnControlPlanes": cluster.schedule_on_control_planes,
        "additionalApiServerCertSans": Vec::from_iter(&settings.network.vip),
        "nodes": nodes?,
    });
    for (key, range) in [("clusterPodNets", &cluster.pod_cidr), ("clusterSvcNets", &cluster.service_cidr)] {
        if let Some(range) = range {
            config[key] = json!([range]);
        }
    }
    if settings.cilium.install != Install::Never {
        config["cniConfig"] = json!({ "name": "none" });
    }
    if let Some(domain) = &cluster.domain {
        config["domain"] = json!(domain);
    }
    Ok(config)
}

/// talhelper applies the cluster's patches after a node's. So all are the node's here, with the narrowest last.
fn patches(settings: &Settings, machine: &Machine) -> Result<Vec<String>> {
    let without_proxy = match settings.talos_version()?.minor {
        _ if settings.cilium.install == Install::Never => None,
        ..14 => Some("cluster:\n  proxy:\n    disabled: true\n"),
        // Talos refuses this document on a worker, and refuses the older field beside it.
        _ if machine.node.is_control_plane() => {
            Some("apiVersion: v1alpha1\nkind: KubeProxyConfig\nenabled: false\n")
        }
        _ => None,
    };
    let operators = settings.cluster.patches.iter().chain(&machine.patches).cloned();
    Ok(without_proxy.map(String::from).into_iter().chain(operators).collect())
}

fn node(settings: &Settings, machine: &Machine) -> Result<Json> {
    let (Settings { network, image, .. }, node) = (settings, &machine.node);
    let interfaces = machine.networks.iter().enumerate().map(|(index, one)| {
        let mut interface =
            json!({ "interface": one.interface, "dhcp": one.address.is_none(), "addresses": Vec::from_iter(&one.address) });
        if index == 0 {
            let everywhere = if network.gateway.contains(':') { "::/0" } else { "0.0.0.0/0" };
            interface["routes"] = json!([{ "network": everywhere, "gateway": network.gateway }]);
            if let Some(vip) = network.vip.as_ref().filter(|_| node.is_control_plane()) {
                interface["vip"] = json!({ "ip": vip });
            }
        }
        interface
    });
    Ok(json!({
        "hostname": node.name,
        "ipAddress": node.address,
        "controlPlane": node.is_control_plane(),
        "installDisk": machine.install_disk,
        "talosImageURL": format!("{}/{}", image.installer, image.schematic),
        "nameservers": network.dns,
        "nodeLabels": node.labels,
        "networkInterfaces": interfaces.collect::<Vec<_>>(),
        "patches": patches(settings, machine)?,
    }))
}
