//! What the joins of control planes and of workers share.

use garboard_cluster::{address::Own, certificate::Certificate, prelude::*, rollout::skew};

use super::{
    configure_nodes,
    connect::Cluster,
    discover, kubelet, node_config, patches, program, tokens,
    traces::{self, KUBELET_CONF, KUBELET_CONFIG, Traces},
};
use crate::Settings;

/// Owed from the start of a join until its success. It marks what the node holds as ours to finish.
pub const FOLLOW_UP: &str = "join";

/// The cluster's endpoint and CA, and no credentials. With it, a join need not wait for the cluster to
/// sign its token.
const DISCOVERY: &str = "/etc/kubernetes/garboard/discovery.conf";

/// In a plan for a new cluster, says which nodes would join it.
pub fn announce(node: &Node, role: &str, settings: &Settings) -> Result<()> {
    match discover::found(settings)? {
        Discovery::New(first) | Discovery::Unfinished(first) if run::is_plan() && first != node.name => {
            bail!(Code::Withheld, "it joins as a {role} once {first} is initialised")
        }
        _ => Ok(()),
    }
}

pub fn refuse_stranger(node: &Node, traces: &Traces, cluster: &Cluster) -> Result<()> {
    ensure!(
        traces.is_unconfigured() || traces.authority().is_none_or(|its| Some(its) == cluster.live.authority),
        "{} belongs to another cluster: its CA is not that of {}. {}",
        node.name,
        cluster.live.node,
        traces::remedy(node)
    );
    Ok(())
}

pub fn rejoin_hint(node: &Node) -> String {
    format!("`garboard run rejoin --nodes {}` wipes it and joins it afresh", node.name)
}

/// The site's own program for this node, if there is one.
pub fn wrapper<'a>(node: &Node, settings: &'a Settings) -> Option<&'a Vec<String>> {
    let kubeadm = &settings.kubeadm;
    let own = kubeadm.control_plane_join_command.as_ref().filter(|_| node.is_control_plane());
    own.or(kubeadm.join_command.as_ref())
}

/// Whether what the node holds is from a join of ours that kubeadm can carry on. Anything else is
/// reported, since only a reset would fix it.
pub fn is_resumed(node: &Node, traces: &Traces, settings: &Settings) -> Result<bool> {
    if traces.is_unconfigured() {
        return Ok(false);
    }
    ensure!(
        wrapper(node, settings).is_none() && node.is_owed(FOLLOW_UP)?,
        "{} is half joined: it has only {}. {}",
        node.name,
        traces.leftovers().join(", "),
        rejoin_hint(node)
    );
    Ok(true)
}

pub struct Join<'a> {
    pub node: &'a Node,
    pub own: &'a Own,
    pub traces: &'a Traces,
    pub cluster: &'a Cluster,
    pub settings: &'a Settings,
}

impl Join<'_> {
    /// Runs it, and returns whether it did; a plan doesn't.
    pub fn run(&self) -> Result<bool> {
        let Self { node, cluster, settings, .. } = *self;
        cluster.require_version(settings)?;
        skew::refuse_kubelet_ahead(settings.version)?;
        let endpoint = address::url(&cluster.host, cluster.port);
        health::wait_for_api(node, &endpoint, settings.patience()).context("reach the cluster's endpoint")?;
        let first = cluster.live.node()?;
        let ca =
            first.file(traces::CA).sudo().show_diff().read_text()?.context("the control plane has no CA")?;
        let entry = json!({ "server": endpoint, "certificate-authority-data": Value::from(&ca).base64()? });
        let discovery =
            json!({ "apiVersion": "v1", "kind": "Config", "clusters": [{ "name": "", "cluster": entry }] });
        node.file(DISCOVERY).sudo().write(documents::pretty(&discovery))?;
        patches::write(node, settings)?;
        configure_nodes::record(node, self.traces, settings)?;

        RollCall::BeforeJoins.forget(node)?;
        if self.has_only_last_phases_left() {
            self.note_cri_socket()?;
        }
        report::step("kubeadm join");
        let joined = self.command(&ca).and_then(|command| command.owes(FOLLOW_UP).settles(FOLLOW_UP).run());
        match &joined {
            Ok(output) if output.is_withheld() => return Ok(false),
            // The join may still be running, and need its token.
            Err(error) if matches!(error.code, Code::Unknown | Code::Stopped) => {}
            _ => {
                if let Err(error) = tokens::revoke(node) {
                    report::warn(format!(
                        "the token of {} is left for the stage `tokens`: {error}",
                        node.name
                    ));
                }
            }
        }
        joined.map_err(|error| kubelet::explain(node, &rejoin_hint(node), error))?;
        Ok(true)
    }

    /// kubeadm refuses a whole join for a Node that is Ready.
    fn has_only_last_phases_left(&self) -> bool {
        let Self { node, traces, .. } = *self;
        node.is_control_plane() && traces.has(KUBELET_CONF)
    }

    /// kubeadm does this between the kubelet's start and the last phases, so a join that failed there never
    /// will. Before 1.34, it can't upgrade a control plane that lacks the annotation.
    fn note_cri_socket(&self) -> Result<()> {
        let Self { node, settings, .. } = *self;
        NodeObject::once_registered(node, settings.kubeadm.timeouts.wait)?;
        let annotations = json!({ "kubeadm.alpha.kubernetes.io/cri-socket": settings.cri_socket });
        kubectl::node(node).merge_patch(&json!({ "metadata": { "annotations": annotations } })).map(drop)
    }

    fn command(&self, ca: &str) -> Result<Command> {
        let Self { node, own, traces, cluster, settings } = *self;
        let is_control_plane = node.is_control_plane();
        let mut config = node_config::new("JoinConfiguration", node, own, settings)?;
        let token = tokens::issue(&node.name, tokens::lifetime(settings), cluster)?;
        documents::take(&mut config, "/discovery/bootstrapToken");
        documents::take(&mut config, "/controlPlane");
        put(&mut config, "/discovery/file/kubeConfigPath", DISCOVERY);
        put(&mut config, "/discovery/tlsBootstrapToken", json!(token));
        let mut files = vec![("TOKEN_FILE", token)];
        if is_control_plane {
            let key = tokens::upload_certificates(cluster, settings)?;
            let endpoint = node_config::api_endpoint(own, settings);
            put(&mut config, "/controlPlane", json!({ "localAPIEndpoint": endpoint, "certificateKey": key }));
            files.push(("CERTIFICATE_KEY_FILE", key.into()));
        }
        let config = documents::stream(&[config])?;

        if let Some(words) = wrapper(node, settings) {
            let values = [
                ("NAME", node.kubernetes_name()),
                ("ADDRESS", own.ip.to_string()),
                ("ENDPOINT", address::with_port(&cluster.host, cluster.port)),
                ("CA_HASH", Certificate::from_pem(ca)?.key_hash()?),
            ];
            files.push(("CONFIG", config));
            return Ok(program::wrapper(node, words, &values, files));
        }
        if self.has_only_last_phases_left() {
            return Ok(program::kubeadm(node, &["join", "phase", "control-plane-join", "all"], &config));
        }
        let cannot_wait = is_control_plane
            && settings.loopback
            && releases::of(settings.version).join_waits_for_control_plane();
        Ok(program::kubeadm(node, &["join"], &config)
            .args(program::ignored_checks(settings, !traces.is_unconfigured()))
            .args(cannot_wait.then_some("--skip-phases=wait-control-plane")))
    }
}

/// What a join must have left, whatever its exit status said.
pub fn confirm(node: &Node) -> Result<Traces> {
    let traces = Traces::of(node)?;
    for path in [KUBELET_CONF, KUBELET_CONFIG] {
        ensure!(
            traces.has(path),
            "the join ended well, but left no {path} on {}. {}",
            node.name,
            rejoin_hint(node)
        );
    }
    Ok(traces)
}
