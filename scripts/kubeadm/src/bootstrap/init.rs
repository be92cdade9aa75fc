//! Making the cluster, on the one control plane that `discover` chose.

use garboard_cluster::{address::Own, cni, prelude::*};

use super::{
    cluster_config, configure_nodes, connect, discover, kubelet, loopback,
    node_config::{self, INIT, KUBELET},
    patches, program, records, stacked_etcd, tokens,
    traces::{self, ADMIN_CONF, SUPER_ADMIN_CONF, Traces},
};
use crate::Settings;

/// Owed from the start of an init until its success. It marks what the node holds as ours to finish.
pub const FOLLOW_UP: &str = "init";

const LOCAL_PHASES: [&str; 4] = ["preflight", "etcd", "control-plane", "kubelet-start"];
const API_PHASES: [&str; 7] = [
    "upload-config",
    "upload-certs",
    "mark-control-plane",
    "bootstrap-token",
    "kubelet-finalize",
    "addon",
    "show-join-command",
];

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let is_resumed = match discover::found(settings)? {
        Discovery::New(name) if name == node.name => false,
        Discovery::Unfinished(name) if name == node.name => true,
        _ => return Ok(()),
    };
    let before = Traces::of(node)?;
    ensure!(is_resumed || before.is_unconfigured(), "{} is no longer unconfigured; apply again", node.name);
    let advice = format!("The next apply carries this init on. {}", traces::remedy(node));
    let explain = |error| kubelet::explain(node, &advice, error);
    if is_resumed && is_complete(node, &before, settings)? {
        node.settle(FOLLOW_UP)?;
    } else {
        let own = address::of_control_plane(node, settings.vip())?;
        let config = config(node, &own, settings)?;
        place_files(node, &before, &config, is_resumed, settings)?;
        report::step("kubeadm init");
        if initialise(node, &own, &config, is_resumed, settings).map_err(explain)?.is_withheld() {
            return Ok(());
        }
    }
    let after = Traces::of(node)?;
    ensure!(
        after.is_control_plane(),
        "init ended well, but left no {ADMIN_CONF} and API server on {}",
        node.name
    );
    node_config::converge_vip(node, &after, ADMIN_CONF, settings)?;
    health::wait_for_api(node, &after.api_url()?, settings.patience()).map_err(explain)?;
    discovery::remember(&Discovery::Live(discover::live_on(node, &after, vec![node.name.clone()])?))
}

/// The InitConfiguration and the ClusterConfiguration come first.
fn config(node: &Node, own: &Own, settings: &Settings) -> Result<Vec<Json>> {
    let token =
        json!({ "token": tokens::generate(node)?, "ttl": node_config::duration(tokens::lifetime(settings)) });
    let mut init =
        json!({ "localAPIEndpoint": node_config::api_endpoint(own, settings), "bootstrapTokens": [token] });
    merge(&mut init, &node_config::new(INIT, node, own, settings)?);
    let skipped = skipped_phases(settings)?;
    if !skipped.is_empty() {
        put(&mut init, "/skipPhases", skipped);
    }
    let mut kubelet = node_config::kubelet();
    merge(&mut kubelet, &cluster_config::own_document(settings, KUBELET)?);
    let cluster = cluster_config::for_kubeadm(&cluster_config::new(settings, &own.ip.to_string())?);
    let mut all = vec![init, cluster, kubelet];
    let others = cluster_config::own_documents(settings)?.into_iter();
    all.extend(others.filter(|document| document["kind"] == "KubeProxyConfiguration"));
    Ok(all)
}

pub fn skipped_phases(settings: &Settings) -> Result<Vec<String>> {
    let mut phases = settings.kubeadm.skip_phases.clone();
    let own = cluster_config::own_document(settings, INIT)?;
    phases.extend(json::items(&own["skipPhases"]).iter().filter_map(Json::as_str).map(String::from));
    if cni::replaces_kube_proxy(settings.cni.as_ref())? {
        phases.push("addon/kube-proxy".into());
    }
    phases.sort();
    phases.dedup();
    Ok(phases)
}

fn place_files(
    node: &Node,
    traces: &Traces,
    config: &[Json],
    is_resumed: bool,
    settings: &Settings,
) -> Result<()> {
    let cluster = cluster_config::from_kubeadm(config.get(1).cloned().unwrap_or_default());
    let endpoint = cluster["controlPlaneEndpoint"].as_str().unwrap_or_default();
    report::note(format!("a new cluster of version {} at {endpoint}, from {}", settings.version, node.name));
    // In a plan, kubeadm may not be installed yet.
    if !run::is_plan() && settings.kubeadm.init_command.is_none() {
        let mut checked = config.to_vec();
        for kubelet in checked.iter_mut().filter(|document| document["kind"] == KUBELET) {
            merge(kubelet, &settings.kubeadm.kubelet_configuration.clone().into());
        }
        program::validate(node, &checked)?;
    }
    if let Some(external) = &settings.external_etcd {
        if !is_resumed {
            let prefix = cluster.pointer(cluster_config::ETCD_PREFIX).and_then(|values| values[0].as_str());
            external.refuse_old_keys(node, prefix.unwrap_or("/registry"))?;
        }
        external.place_certificates(node, &stacked_etcd::CLIENT)?;
    }
    if let Some(ca) = &settings.ca {
        let certificate = (node.file(traces::CA).sudo().mode(0o644), ca.certificate.clone());
        let key = (node.file("/etc/kubernetes/pki/ca.key").sudo().mode(0o600), Value::from(&ca.key));
        write_all([certificate, key])?;
    }
    patches::write(node, settings)?;
    let (fields, _) = cluster_config::split_asked(settings)?;
    let record = records::ControlPlane::new(fields, node, settings)?;
    records::write(node, records::CONTROL_PLANE, &record)?;
    configure_nodes::record(node, traces, settings)?;
    let kubeconfig =
        if releases::of(settings.version).has_super_admin() { SUPER_ADMIN_CONF } else { ADMIN_CONF };
    node_config::converge_vip(node, traces, kubeconfig, settings)
}

/// kubeadm keeps the certificates, kubeconfigs and etcd data that it finds, so a second attempt loses nothing.
fn initialise(
    node: &Node,
    own: &Own,
    config: &[Json],
    is_resumed: bool,
    settings: &Settings,
) -> Result<Output> {
    let file = documents::stream(config)?;
    if let Some(words) = &settings.kubeadm.init_command {
        let endpoint = config.get(1).and_then(|cluster| cluster["controlPlaneEndpoint"].as_str());
        let values = [
            ("NAME", node.kubernetes_name()),
            ("ADDRESS", own.ip.to_string()),
            ("ENDPOINT", endpoint.unwrap_or_default().into()),
        ];
        // Such a program may reset the node first, so it never runs over what an earlier attempt left.
        ensure!(!is_resumed, "`init_command` failed in an earlier run, and is not run again over its files");
        let command = program::wrapper(node, words, &values, vec![("CONFIG", file)]);
        return command.owes(FOLLOW_UP).settles(FOLLOW_UP).run();
    }
    let init = || {
        program::kubeadm(node, &["init", "--skip-token-print", "--skip-certificate-key-print"], &file)
            .args(program::ignored_checks(settings, is_resumed))
            .owes(FOLLOW_UP)
    };
    if !settings.loopback {
        return init().settles(FOLLOW_UP).run();
    }

    // kubeadm would wait at the node's own address, so init is taken in parts, with a wait of ours between.
    let without = |phases: &[&str]| -> Result<Command> {
        let mut skipped = skipped_phases(settings)?;
        skipped.extend(
            ["certs", "kubeconfig", "wait-control-plane"].iter().chain(phases).map(|&phase| phase.into()),
        );
        Ok(init().arg(format!("--skip-phases={}", skipped.join(","))))
    };
    for phase in ["certs", "kubeconfig"] {
        program::kubeadm(node, &["init", "phase", phase, "all"], &file).owes(FOLLOW_UP).run()?;
    }
    loopback::point_kubeconfigs(node, &Traces::of(node)?, settings).map(Command::run).transpose()?;
    if !without(&API_PHASES)?.run()?.is_withheld() {
        health::wait_for_api(node, &loopback::url(settings), settings.patience())?;
    }
    without(&LOCAL_PHASES)?.settles(FOLLOW_UP).run()
}

/// Whether an init that we saw fail has been finished since, as by a person.
fn is_complete(node: &Node, traces: &Traces, settings: &Settings) -> Result<bool> {
    if !traces.is_control_plane() {
        return Ok(false);
    }
    let url = traces.api_url()?;
    if health::api(node, &url, settings.patience().probe)? != Look::Done(()) {
        return Ok(false);
    }
    // admin.conf has no rights until one of the later phases.
    let kubeconfig = if traces.has(SUPER_ADMIN_CONF) { SUPER_ADMIN_CONF } else { ADMIN_CONF };
    let kubeconfig = node.file(kubeconfig).sudo().read_secret()?.context("the kubeconfig has gone")?;
    kubectl::Connection::from_value(kubeconfig).via(node).server(url).publish()?;
    let skipped = skipped_phases(settings)?;
    let add_ons = connect::ADD_ONS.map(|(phase, kind, name)| {
        (phase, kubectl::objects("apps/v1", kind).namespace("kube-system").name(name))
    });
    let products = [
        ("upload-config/kubeadm", connect::config_map("kubeadm-config")),
        ("bootstrap-token", connect::config_map("cluster-info").namespace("kube-public")),
    ];
    for (phase, product) in products.into_iter().chain(add_ons) {
        if !skipped.iter().any(|skipped| phase.starts_with(skipped)) && product.get()?.is_none() {
            return Ok(false);
        }
    }
    Ok(true)
}
