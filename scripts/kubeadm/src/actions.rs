//! Each action's stages, in order. Their names and their groups' are public, since environments use them.

use garboard_sdk::prelude::*;

use crate::{
    Settings,
    bootstrap::{
        cluster_config, configure_control_planes, configure_nodes, connect, discover, init,
        join_control_planes, join_workers, rbac, tokens,
    },
    finish::{addons, cni, kubeconfig, nodes, verify},
    maintain::{backup, download, join_command, removal, renew, reset, restart, restore, rollout, status},
    preflight, prepare, roles, upgrade,
};

/// The stages of `apply`, which other actions share in part.
#[rustfmt::skip]
fn apply(settings: &Settings) -> Result<Vec<Stage>> {
    let (control_planes, workers) = (roles::names(&roles::control_planes()?), roles::names(&roles::workers()?));
    let (limit, joins) = (settings.bootstrap.kubeadm.timeouts.stage, settings.bootstrap.kubeadm.parallel_joins.get());
    // Unlike a limit on concurrency, a rolling group stops at the first failure.
    let in_turn = |group, stage: Stage| stage.nodes(&control_planes).group(group).rolling(1).timeout(limit);
    let [drain, upgrade_node, uncordon] = rollout(settings, Stage::each("upgrade-node", upgrade::node::run), 256);
    Ok(vec![
        Stage::each("survey", preflight::survey),
        Stage::once("preflight", preflight::preflight),
        Stage::once("upgrade-check", upgrade::check::run).timeout(limit),
        Stage::each("host", prepare::host).group("prepare"),
        Stage::each("packages", prepare::packages).group("prepare"),
        Stage::each("kernel", prepare::kernel).group("prepare"),
        Stage::each("kubernetes", prepare::kubernetes).group("prepare"),
        Stage::each("containerd", prepare::containerd).group("prepare"),
        Stage::each("cni-plugins", prepare::cni_plugins).group("prepare"),
        Stage::each("images", prepare::images).group("prepare"),
        Stage::once("discover", discover::run).timeout(limit),
        Stage::each("init", init::run).nodes(&control_planes).concurrency(1).timeout(limit),
        Stage::once("connect", connect::run),
        Stage::once("rbac", rbac::run).timeout(limit),
        Stage::once("upgrade-snapshot", upgrade::control_plane::snapshot).timeout(limit),
        in_turn("upgrade", Stage::each("upgrade-control-planes", upgrade::control_plane::run))
            .nodes_from(upgrade::CONTROL_PLANES).disruptive(),
        Stage::once("pick-nodes", upgrade::node::pick),
        drain, upgrade_node, uncordon,
        in_turn("grow", Stage::each("join-control-planes", join_control_planes::run)),
        Stage::each("join-workers", join_workers::run).nodes(&workers).concurrency(joins).keep_going().timeout(limit),
        Stage::once("tokens", tokens::delete_leftovers),
        in_turn("reconfigure", Stage::each("configure-control-planes", configure_control_planes::run)),
        Stage::once("configure-cluster", cluster_config::upload),
        Stage::each("configure-nodes", configure_nodes::run).timeout(limit),
        Stage::each("registered", cni::registered).group("cni"),
        Stage::once("network", cni::network).group("cni"),
        Stage::each("bridge", cni::bridge::run).group("cni"),
        Stage::each("nodes", nodes::run),
        Stage::once("addons", addons::run),
        Stage::once("local-kubeconfig", kubeconfig::local).group("kubeconfig"),
        Stage::each("user-kubeconfigs", kubeconfig::for_users).group("kubeconfig"),
        Stage::once("roll-call", verify::roll_call).group("verify"),
        Stage::each("ready", verify::ready).group("verify"),
        Stage::once("summary", verify::summary).group("verify"),
    ])
}

/// The stages of `apply` from `first` to `last`, less those of an upgrade.
fn part(settings: &Settings, first: &str, last: &str) -> Result<Vec<Stage>> {
    let mut stages = apply(settings)?;
    stages.retain(|stage| {
        !stage.name().starts_with("upgrade-") && !["pick-nodes", "drain", "uncordon"].contains(&stage.name())
    });
    stages.truncate(stages.iter().position(|stage| stage.name() == last).map_or(0, |place| place + 1));
    Ok(stages.into_iter().skip_while(|stage| stage.name() != first).collect())
}

/// The rolling group in which nodes are out of service.
fn rollout(settings: &Settings, work: Stage, default_batch: usize) -> [Stage; 3] {
    // The host would take a control plane that is one by its name alone for a worker.
    let is_counted =
        roles::control_planes().is_ok_and(|all| all.iter().all(|node| node.matches("control-plane")));
    let batch =
        if is_counted { settings.maintain.drain.nodes_at_once.map_or(default_batch, usize::from) } else { 1 };
    let limit = settings.bootstrap.kubeadm.timeouts.stage.0 + settings.maintain.drain.timeout.0;
    [Stage::each("drain", rollout::drain), work, Stage::each("uncordon", rollout::uncordon)].map(|stage| {
        stage.group("rollout").rolling(batch).nodes_from(rollout::NODES).disruptive().timeout(limit)
    })
}

fn round(settings: &Settings, work: Stage) -> Result<Vec<Stage>> {
    let mut stages = vec![Stage::once("pick-nodes", restart::pick)];
    stages.extend(rollout(settings, work, 1));
    stages.push(Stage::once("end-round", restart::forget_round));
    Ok(stages)
}

fn removal(settings: &Settings) -> Result<Vec<Stage>> {
    let limit = settings.bootstrap.kubeadm.timeouts.stage.0 + settings.maintain.drain.timeout.0;
    let in_turn = |stage: Stage| stage.group("removal").rolling(1).nodes_from(rollout::NODES).timeout(limit);
    Ok(vec![
        Stage::once("removal-check", removal::check),
        in_turn(Stage::each("drain", removal::drain)),
        in_turn(Stage::each("leave-etcd", removal::leave_etcd).destructive()),
        in_turn(Stage::each("wipe", removal::wipe).destructive()),
        in_turn(Stage::each("delete-node", removal::delete_node).destructive()),
        Stage::once("removed", removal::confirm),
    ])
}

fn reset(_: &Settings) -> Result<Vec<Stage>> {
    Ok(vec![
        Stage::once("reset-check", reset::check),
        Stage::each("wipe", reset::wipe).destructive(),
        Stage::once("wipe-external-etcd", reset::wipe_external_etcd).destructive(),
    ])
}

fn restore(settings: &Settings) -> Result<Vec<Stage>> {
    restore::check(settings)?;
    let (control_planes, workers) =
        (roles::names(&roles::control_planes()?), roles::names(&roles::workers()?));
    let on_all =
        |stage: Stage| stage.nodes(&control_planes).timeout(settings.bootstrap.kubeadm.timeouts.stage);
    let mut stages = vec![on_all(Stage::each("open-backup", restore::open))];
    stages.extend(part(settings, "survey", "images")?);
    stages.extend([
        on_all(Stage::each("rebuild-etcd", restore::rebuild)),
        on_all(Stage::each("replace-etcd", restore::stop).destructive()),
        on_all(Stage::each("start-control-planes", restore::start)),
        on_all(Stage::each("restored", restore::confirm)),
        Stage::each("wake-workers", restore::wake_worker).nodes(workers).keep_going(),
    ]);
    stages.extend(part(settings, "connect", "summary")?);
    Ok(stages)
}

fn renew_certs(settings: &Settings) -> Result<Vec<Stage>> {
    let control_planes = roles::names(&roles::control_planes()?);
    let mut stages = vec![
        Stage::once("renewal-check", renew::check),
        Stage::each("renew", renew::renew).nodes(&control_planes).group("renewal").rolling(1).disruptive(),
        Stage::each("served-certificates", renew::confirm).nodes(&control_planes),
    ];
    stages.extend(part(settings, "local-kubeconfig", "user-kubeconfigs")?);
    Ok(stages)
}

pub fn all() -> [Action<Settings>; 16] {
    let uninstall = || [Stage::each("uninstall", prepare::uninstall).destructive()];
    let checks = |settings: &Settings| part(settings, "survey", "preflight");
    let bring_up = |settings: &Settings| part(settings, "host", "summary");
    [
        Action::new("apply", "Bring the cluster up, or to what the environment says; upgrade it")
            .stages_from(apply),
        Action::new("prepare", "Prepare the nodes, and make no cluster")
            .stages_from(|settings| part(settings, "survey", "images")),
        Action::new("status", "Show versions, readiness, etcd's members and certificates' ends")
            .stages([Stage::each("look", status::look), Stage::once("table", status::table)]),
        Action::new("backup", "Save etcd and the cluster's keys, encrypted").stages_from(|settings| {
            backup::check(settings).map(|()| vec![Stage::once("backup", backup::run)])
        }),
        Action::new("restore", "Bring a backup back, onto live or wiped nodes").stages_from(restore),
        Action::new("renew-certs", "Renew the control planes' certificates").stages_from(renew_certs),
        Action::new("restart", "Restart containerd, the kubelet and the control plane, node by node")
            .stages_from(|settings| round(settings, Stage::each("restart", restart::restart))),
        Action::new("reboot", "Reboot the nodes one after another, each drained first")
            .stages_from(|settings| round(settings, Stage::each("reboot", restart::reboot))),
        Action::new("stop", "Stop and disable the kubelets")
            .stages([Stage::each("stop", restart::stop).disruptive()]),
        Action::new("remove-node", "Take nodes out of the cluster, alive or dead")
            .needs_nodes()
            .stages_from(removal),
        Action::new("rejoin", "Remove and wipe nodes, and join them again")
            .needs_nodes()
            .stages_from(checks)
            .stages_from(removal)
            .stages_from(bring_up),
        Action::new("reset", "Wipe the cluster from its nodes").stages_from(reset),
        Action::new("uninstall", "Reset, and remove the packages and files that were added")
            .stages_from(reset)
            .stages(uninstall()),
        Action::new("reinstall", "Uninstall, then apply")
            .stages_from(checks)
            .stages_from(reset)
            .stages(uninstall())
            .stages_from(bring_up),
        Action::new("join-command", "Write a command that joins a worker by hand")
            .stages([Stage::once("join-command", join_command::run)]),
        Action::new("bundle", "List and fetch all that an air-gapped install needs").stages_from(
            |settings| {
                download::check(settings)?;
                Ok(vec![Stage::once("programs", download::programs), Stage::once("images", download::images)])
            },
        ),
    ]
}
