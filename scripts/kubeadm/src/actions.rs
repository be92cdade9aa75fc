//! Each action's stages, in order. Their names and their groups' are public, since environments use them.

use garboard_cluster::{
    addons,
    bundle::images,
    cni,
    control_plane::{overview, rbac},
    labels,
    machine::{cni_plugins, host, kernel, packages},
    prelude::*,
    rollout::{self, removal, round},
    verify,
};

use crate::{
    Settings,
    bootstrap::{
        cluster_config, configure_control_planes, configure_nodes, connect, discover, endpoint, init,
        join_control_planes, join_workers, tokens,
    },
    finish,
    maintain::{
        backup, download, join_command, remove_node, renew, reset, restore, rollback, rounds, status,
    },
    preflight,
    prepare::{self, programs},
    settings::UNIT,
    upgrade,
};

fn each(name: &str, run: fn(&Node, &Settings) -> Result<()>, summary: &str) -> Stage {
    Stage::each(name, run).summary(summary)
}

fn once(name: &str, run: fn(&Settings) -> Result<()>, summary: &str) -> Stage {
    Stage::once(name, run).summary(summary)
}

/// The stages of `apply`, which other actions share in part.
#[rustfmt::skip]
fn apply(settings: &Settings) -> Result<Vec<Stage>> {
    let (control_planes, workers) = (roles::names(&inventory::control_planes()?), roles::names(&inventory::workers()?));
    let (limit, joins) = (settings.kubeadm.timeouts.stage, settings.kubeadm.parallel_joins.get());
    // Unlike a limit on concurrency, a rolling group stops at the first failure.
    let in_turn = |group, stage: Stage| stage.nodes(&control_planes).group(group).rolling(1).timeout(limit);
    let upgrade_node = each("upgrade-node", upgrade::node::run, "Upgrade the kubelet");
    let [drain, upgrade_node, uncordon] = rollout(settings, upgrade_node, 256);
    Ok(vec![
        each("survey", |node, it| preflight::survey(node, it)?.keep(),
            "Describe each node"),
        once("preflight", |it| preflight::run(it).and_then(|()| endpoint::refuse_single_machine(it)),
            "Report every problem, before any change"),
        each("upgrade-resume", upgrade::etcd::resume, "Settle a patch of etcd that was cut off")
            .nodes(&control_planes).concurrency(1).timeout(limit),
        once("upgrade-check", upgrade::check::run, "Refuse a version that the cluster can't go to").timeout(limit),
        each("host", |node, it| host::run(&it.machine(node)?, &it.system, &it.topology()),
            "Set the hostname, hosts, proxy and DNS").group("prepare"),
        each("packages", |node, it| packages::run(&it.machine(node)?, &it.apt),
            "Install the distribution's packages").group("prepare"),
        each("kernel", |node, it| kernel::run(node, &it.system, &it.pod_cidr),
            "Turn swap off; set modules and sysctls").group("prepare"),
        each("kubernetes", programs::run, "Install kubeadm, the kubelet and kubectl").group("prepare"),
        each("containerd", prepare::containerd, "Install and configure containerd").group("prepare"),
        each("cni-plugins", |node, it| cni_plugins::run(&it.machine(node)?),
            "Provide the standard CNI plugins").group("prepare"),
        each("images", |node, it| images::import(node, it.bundle.as_deref(), it.socket(), it.containerd.timeout),
            "Import a bundle's images").group("prepare"),
        once("discover", |it| discover::found(it).map(drop), "Find out whether a cluster lives").timeout(limit),
        once("network-check", finish::network_check, "Refuse a network that can't work").timeout(limit),
        each("init", init::run, "Make the cluster, if there is none")
            .nodes(&control_planes).concurrency(1).timeout(limit),
        once("connect", |it| connect::cluster(it).map(drop), "Reach the API, and read its config"),
        once("rbac", |it| connect::cluster(it).and_then(|_| rbac::wait(it.patience().wait)),
            "Wait for the default roles").timeout(limit),
        once("upgrade-snapshot", upgrade::control_plane::snapshot, "Save etcd before an upgrade").timeout(limit),
        in_turn("etcd-patch", each("upgrade-etcd", upgrade::etcd::run, "Bring etcd to a patch that can be upgraded"))
            .nodes_from(upgrade::etcd::EARLY_MEMBERS).disruptive(),
        in_turn("upgrade",
            each("upgrade-control-planes", upgrade::control_plane::run, "Upgrade the control planes in turn"))
            .nodes_from(upgrade::CONTROL_PLANES).disruptive(),
        once("pick-nodes", upgrade::node::pick, "Choose the nodes that are due"),
        drain, upgrade_node, uncordon,
        in_turn("grow",
            each("join-control-planes", join_control_planes::run, "Join new control planes in turn")),
        each("join-workers", join_workers::run, "Join new workers")
            .nodes(&workers).concurrency(joins).keep_going().timeout(limit),
        once("tokens", tokens::delete_leftovers, "Delete leftover join tokens"),
        in_turn("reconfigure",
            each("configure-control-planes", configure_control_planes::run, "Apply changed control-plane settings")),
        once("configure-cluster", cluster_config::upload, "Store the config in the cluster"),
        each("configure-nodes", configure_nodes::run, "Apply changed kubelet settings").timeout(limit),
        each("registered", |node, it| cni::registered(node, it.ready_timeout),
            "Wait for each Node object").group("cni"),
        once("network", finish::network, "Install the pods' network").group("cni"),
        each("bridge", finish::bridge, "Route pods, if the network is `vxlan` or `bridge`").group("cni"),
        each("nodes", |node, it| labels::run(node, &it.nodes, it.ready_timeout),
            "Set labels, roles and taints"),
        once("addons", finish::addons, "Apply manifests and Helm releases")
            .reads(addons::local_paths(&settings.addons)),
        once("local-kubeconfig", finish::local_kubeconfig, "Write the kubeconfig here").group("kubeconfig"),
        each("user-kubeconfigs", finish::user_kubeconfigs, "Write users' kubeconfigs on nodes").group("kubeconfig"),
        once("roll-call", |it| verify::roll_call(finish::verify_timeout(it)), "List the Nodes").group("verify"),
        each("ready", |node, it| verify::ready(node, UNIT, it.cni.as_ref(), finish::verify_timeout(it)),
            "Wait until each node is Ready").group("verify"),
        once("targets", finish::targets, "Wait for the network's and DNS's pods").group("verify"),
        each("packets", finish::packets, "Reach other nodes' pods, a Service and DNS").group("verify"),
        once("summary", |it| verify::summary(it.cni.as_ref(), it.ready_timeout),
            "Show the nodes").group("verify"),
    ])
}

/// The stages of `apply` from `first` to `last`, less those of an upgrade.
fn part(settings: &Settings, first: &str, last: &str) -> Result<Vec<Stage>> {
    let mut stages = apply(settings)?;
    stages.retain(|stage| {
        !stage.name().starts_with("upgrade-") && !["pick-nodes", "drain", "uncordon"].contains(&stage.name())
    });
    stages.truncate(stages.iter().position(|stage| stage.name() == last).map_or(0, |index| index + 1));
    Ok(stages.into_iter().skip_while(|stage| stage.name() != first).collect())
}

/// The rolling group in which nodes are out of service.
fn rollout(settings: &Settings, work: Stage, default_batch: usize) -> [Stage; 3] {
    let batch = settings.drain.nodes_at_once.map_or(default_batch, usize::from);
    let limit = settings.kubeadm.timeouts.stage.0 + settings.drain.timeout.0;
    [
        each("drain", rounds::drain, "Cordon the node, and evict its pods"),
        work,
        each("uncordon", rounds::uncordon, "Put the node back in service"),
    ]
    .map(|stage| stage.group("rollout").rolling(batch).nodes_from(rollout::NODES).disruptive().timeout(limit))
}

fn round(settings: &Settings, work: Stage) -> Result<Vec<Stage>> {
    let pick = |it: &Settings| connect::cluster(it).and_then(|_| round::pick(UNIT, &it.drain));
    let mut stages = vec![once("pick-nodes", pick, "Choose the nodes that are due")];
    stages.extend(rollout(settings, work, 1));
    stages.push(once("end-round", |_| round::forget(), "Note that every node is done"));
    Ok(stages)
}

fn removal(settings: &Settings) -> Result<Vec<Stage>> {
    let limit = settings.kubeadm.timeouts.stage.0 + settings.drain.timeout.0;
    let in_turn = |stage: Stage| stage.group("removal").rolling(1).nodes_from(rollout::NODES).timeout(limit);
    let drain =
        |node: &Node, it: &Settings| remove_node::cluster(it).and_then(|_| removal::drain(node, &it.drain));
    let delete = |node: &Node, it: &Settings| {
        remove_node::cluster(it).and_then(|_| kubectl::node(node).delete().map(drop))
    };
    Ok(vec![
        once("removal-check", remove_node::check, "Refuse a removal that would break the cluster"),
        in_turn(each("drain", drain, "Cordon the node, and evict its pods")),
        in_turn(each("leave-etcd", remove_node::leave_etcd, "Remove its etcd member").destructive()),
        in_turn(each("wipe", remove_node::wipe, "Wipe the cluster from the node").destructive()),
        in_turn(each("delete-node", delete, "Delete its Node object").destructive()),
        once("removed", remove_node::confirm, "Check that nothing is left of it"),
    ])
}

fn reset(_: &Settings) -> Result<Vec<Stage>> {
    Ok(vec![
        once("reset-check", reset::check, "Refuse a reset that would break the rest"),
        each("wipe", reset::run, "Wipe the cluster from the node").destructive(),
        once("wipe-external-etcd", reset::wipe_external_etcd, "Delete the cluster's keys").destructive(),
    ])
}

fn restore(settings: &Settings) -> Result<Vec<Stage>> {
    restore::check(settings)?;
    let (control_planes, workers) =
        (roles::names(&inventory::control_planes()?), roles::names(&inventory::workers()?));
    let on_all = |stage: Stage| stage.nodes(&control_planes).timeout(settings.kubeadm.timeouts.stage);
    let fetch = || once("fetch-snapshot", rollback::fetch, "Bring the snapshot from before an upgrade here");
    let mut stages = Vec::from_iter(rollback::is_chosen(settings).then(fetch));
    stages.push(on_all(each("open-backup", restore::open, "Decrypt and check the backup")));
    stages.extend(part(settings, "survey", "images")?);
    stages.extend([
        on_all(each("rebuild-etcd", restore::rebuild, "Make etcd's data from the snapshot")),
        on_all(each("replace-etcd", restore::stop, "Stop, and swap the data in").destructive()),
        on_all(each("start-control-planes", restore::start, "Start the control planes")),
        on_all(each("restored", restore::confirm, "Wait until each serves the restored cluster")),
        each("wake-workers", restore::wake_worker, "Restart the workers' kubelets")
            .nodes(workers)
            .keep_going(),
    ]);
    stages.extend(part(settings, "connect", "summary")?);
    Ok(stages)
}

fn renew_certs(settings: &Settings) -> Result<Vec<Stage>> {
    let control_planes = roles::names(&inventory::control_planes()?);
    let mut stages = vec![
        once("renewal-check", renew::check, "Check that the control planes are healthy"),
        each("renew", renew::renew, "Renew certificates, and restart their users")
            .nodes(&control_planes)
            .group("renewal")
            .rolling(1)
            .disruptive(),
        each("served-certificates", renew::confirm, "Check that the new ones are served")
            .nodes(&control_planes),
    ];
    stages.extend(part(settings, "local-kubeconfig", "user-kubeconfigs")?);
    Ok(stages)
}

fn check(settings: &Settings) -> Result<Vec<Stage>> {
    let mut stages = part(settings, "connect", "connect")?;
    stages.extend(part(settings, "roll-call", "summary")?);
    stages.push(once("policies", finish::policies, "Check that something enforces the NetworkPolicies"));
    Ok(stages)
}

fn backup(settings: &Settings) -> Result<Vec<Stage>> {
    backup::check(settings)?;
    Ok(vec![once("backup", backup::run, "Save etcd and the keys")])
}

fn bundle(settings: &Settings) -> Result<Vec<Stage>> {
    download::folder(settings)?;
    let programs = once("programs", download::programs, "Fetch the programs");
    Ok(vec![programs, once("images", download::images, "Fetch the images")])
}

/// An action that is refused for a minor that this Garboard doesn't know.
fn changing(name: &'static str, summary: &'static str) -> Action<Settings> {
    Action::new(name, summary).stages_from(crate::check::refuse_later_minor)
}

#[rustfmt::skip]
pub fn all() -> [Action<Settings>; 17] {
    let uninstall = || [each("uninstall", prepare::uninstall, "Remove the packages and files that were added").destructive()];
    let checks = |settings: &Settings| part(settings, "survey", "preflight");
    let bring_up = |settings: &Settings| part(settings, "host", "summary");
    let table = |settings: &Settings| overview::table(status::ask_cluster(settings));
    let reboot = |settings: &Settings| round(settings,
        each("reboot", |node, it| round::reboot(node, UNIT, it.ready_timeout), "Reboot it, and wait for it"));
    [
        changing("apply", "Bring the cluster up, or to what the environment says; upgrade it")
            .stages_from(apply),
        changing("prepare", "Prepare the nodes, and make no cluster")
            .stages_from(|settings| part(settings, "survey", "images")),
        Action::new("status", "Show versions, readiness, etcd's members and certificates' ends")
            .stages([each("look", status::look, "Describe each node"), once("table", table, "Show the cluster")]),
        Action::new("check", "Check that the nodes are Ready, and that pods, Services and DNS can be reached")
            .stages_from(check),
        Action::new("backup", "Save etcd and the cluster's keys, encrypted")
            .stages_from(backup),
        changing("restore", "Bring a backup back, onto live or wiped nodes")
            .stages_from(restore),
        changing("renew-certs", "Renew the control planes' certificates")
            .stages_from(renew_certs),
        changing("restart", "Restart containerd, the kubelet and the control plane, node by node")
            .stages_from(|settings| round(settings, each("restart", rounds::restart, "Restart its services"))),
        changing("reboot", "Reboot the nodes one after another, each drained first")
            .stages_from(reboot),
        changing("stop", "Stop and disable the kubelets")
            .stages([each("stop", |node, _| round::stop(node, UNIT), "Stop and disable the kubelet").disruptive()]),
        changing("remove-node", "Take nodes out of the cluster, alive or dead")
            .needs_nodes().stages_from(removal),
        changing("rejoin", "Remove and wipe nodes, and join them again")
            .needs_nodes().stages_from(checks).stages_from(removal).stages_from(bring_up),
        changing("reset", "Wipe the cluster from its nodes")
            .stages_from(reset),
        changing("uninstall", "Reset, and remove the packages and files that were added")
            .stages_from(reset).stages(uninstall()),
        changing("reinstall", "Uninstall, then apply")
            .stages_from(checks).stages_from(reset).stages(uninstall()).stages_from(bring_up),
        changing("join-command", "Write a command that joins a worker by hand")
            .stages([once("join-command", join_command::run, "Write the command")]),
        changing("bundle", "List and fetch all that an air-gapped install needs")
            .stages_from(bundle),
    ]
}
