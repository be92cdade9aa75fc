//! Bringing changed settings to a joined node's kubelet, and the cluster's CA to its trust store.

use garboard_cluster::{distribution, machine::trust, prelude::*};
use garboard_sdk::systemd::systemctl;

use super::{
    arguments, cluster_config, connect, join, kubelet, node_config, patches, program,
    records::{self, Kubelet},
    traces::{self, KUBELET_CONF, KUBELET_CONFIG, KUBELET_FLAGS, Traces},
};
use crate::Settings;

pub const RESTART: &str = "kubelet-settings";
const VARIABLE: &str = "KUBELET_KUBEADM_ARGS=";

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    let cluster = connect::cluster(settings)?;
    let traces = Traces::of(node)?;
    if !traces.has(KUBELET_CONF) {
        ensure!(!run::is_plan(), Code::Withheld, "{} has not joined yet", node.name);
        bail!("{} has not joined; apply with the stages that join nodes", node.name);
    }
    join::refuse_stranger(node, &traces, &cluster)?;
    converge_kubelet(node, &traces, settings)?;
    let ca = || traces.text(traces::CA).with_context(|| format!("{} has no {}", node.name, traces::CA));
    let seen = traces.text(distribution::of(node).trusted_ca);
    trust::converge(node, seen, settings.trust_cluster_ca.then(ca).transpose()?)
}

fn wanted(settings: &Settings) -> Kubelet {
    let kubeadm = &settings.kubeadm;
    let arguments = cluster_config::by_name(&kubeadm.extra_args.kubelet);
    Kubelet { fields: kubeadm.kubelet_configuration.clone(), arguments }
}

/// Notes what the kubelet's files hold of the settings.
pub fn record(node: &Node, traces: &Traces, settings: &Settings) -> Result<()> {
    let wanted = wanted(settings);
    if wanted != Kubelet::default() {
        records::write(node, records::KUBELET, &wanted)?;
    } else if traces.has(records::KUBELET) {
        node.file(records::KUBELET).sudo().remove()?;
    }
    Ok(())
}

/// Edits the kubelet's own files, so that whatever else an operator has put there stays.
fn converge_kubelet(node: &Node, traces: &Traces, settings: &Settings) -> Result<()> {
    let wanted = wanted(settings);
    let earlier: Kubelet = records::read(traces, records::KUBELET)?.unwrap_or_default();
    if wanted == Kubelet::default() && earlier == wanted {
        return Ok(());
    }
    let text = |path: &str| traces.text(path).with_context(|| format!("{} has no {path}", node.name));
    let file = |path: &str| node.file(path).sudo().show_diff();
    let mut changes = Vec::new();
    if let Some(config) = new_config(text(KUBELET_CONFIG)?, &earlier, &wanted)? {
        let mut checked = node_config::kubelet();
        documents::merge(&mut checked, &wanted.fields.clone().into());
        program::validate(node, &[cluster_config::minimal(settings)?, checked])?;
        changes.push((KUBELET_CONFIG, config));
    }
    changes.extend(new_flags(text(KUBELET_FLAGS)?, &earlier, &wanted).map(|flags| (KUBELET_FLAGS, flags)));
    if !changes.is_empty() {
        care::disrupt(node)?;
        write_all(changes.iter().map(|(path, content)| (file(path).owes(RESTART), content)))?;
    }
    let restart = || systemctl(node, ["restart", "kubelet"]).run();
    if node.is_owed(RESTART)? {
        care::disrupt(node)?;
        if !restart()?.is_withheld()
            && let Err(error) = kubelet::wait(node, &Traces::of(node)?, settings)
        {
            if error.code != Code::Timeout || changes.is_empty() {
                return Err(kubelet::explain(node, "Correct the kubelet's settings, and apply again", error));
            }
            let error = kubelet::explain(node, "The kubelet's old files are put back", error);
            for (path, _) in changes {
                file(path).write(text(path)?)?;
            }
            restart()?;
            node.settle(RESTART)?;
            return Err(error);
        }
        node.settle(RESTART)?;
    }
    if earlier != wanted {
        patches::write(node, settings)?;
        record(node, traces, settings)?;
    }
    Ok(())
}

/// A field that has left the settings goes back to the cluster's value.
fn new_config(text: &str, earlier: &Kubelet, wanted: &Kubelet) -> Result<Option<String>> {
    let old = json::from_yaml(text).with_context(|| format!("parse {KUBELET_CONFIG}"))?;
    let (mut new, fields) = (old.clone(), Json::from(wanted.fields.clone()));
    if earlier.fields != wanted.fields && !earlier.fields.is_empty() {
        documents::withdraw(&mut new, &earlier.fields.clone().into(), &fields, &connect::kubelet_config()?);
    }
    documents::merge(&mut new, &fields);
    Ok((!documents::is_equivalent(&old, &new)).then(|| documents::pretty(&new)))
}

fn new_flags(text: &str, earlier: &Kubelet, wanted: &Kubelet) -> Option<String> {
    let line = text.lines().find_map(|line| line.trim().strip_prefix(VARIABLE)).unwrap_or_default();
    let old: Vec<_> = line.trim_matches('"').split_whitespace().map(String::from).collect();
    let is_ours = |word: &str| {
        let name = word.trim_start_matches('-').split('=').next().unwrap_or_default();
        earlier.arguments.contains_key(name) || wanted.arguments.contains_key(name)
    };
    let (mut had, mut new): (Vec<_>, Vec<_>) = old.into_iter().partition(|word| is_ours(word));
    let arguments = Json::from(wanted.arguments.clone());
    let mut ours: Vec<_> =
        arguments::pairs(&arguments).iter().map(|(name, value)| format!("--{name}={value}")).collect();
    new.extend(ours.iter().cloned());
    had.sort();
    ours.sort();
    let others = text.lines().filter(|line| !line.trim().starts_with(VARIABLE)).flat_map(|line| [line, "\n"]);
    (had != ours).then(|| format!("{}{VARIABLE}\"{}\"\n", others.collect::<String>(), new.join(" ")))
}
