//! The story. Each scene starts from what the one before has left.

use std::fs;

use anyhow::{Context, Result};

use crate::{
    lab::{Lab, NODES},
    observe::{Snapshot, kubectl, setting},
};

type Scene = fn(&mut Lab) -> Result<()>;

pub const ALL: [(&str, Scene); 7] = [
    ("Bring up a control plane", bring_up),
    ("Apply again", apply_again),
    ("Break a file, and plan", break_and_plan),
    ("Fix it", fix),
    ("Swap one stage for another module's", swap_a_stage),
    ("Kill a run, and let the next one finish it", kill_and_resume),
    ("A denial, and its fix", deny_and_allow),
];

const FLAGS: &str = "control-plane/etcd.flags";

fn bring_up(lab: &mut Lab) -> Result<()> {
    lab.say("The workflow is a .wasm file. It holds no credentials, and can only ask Garboard to act.")?;
    lab.cat("garboard.yaml")?;
    lab.garboard("apply", 0)?;
    let there = Snapshot::take(lab)?;
    lab.claim(
        NODES.iter().all(|node| there.has(&format!("etcd on {node}"))),
        "etcd runs on all three nodes",
    )?;
    lab.claim(kubectl(lab, "get --raw /livez")? == "ok", "kube-apiserver tells kubectl that it is live")?;
    let applied = there.has("demo/small") && setting(lab, "demo", "greeting", "text")? == "hello";
    lab.claim(applied, "the manifests are in the cluster")
}

fn apply_again(lab: &mut Lab) -> Result<()> {
    let before = Snapshot::take(lab)?;
    let run = lab.garboard("apply", 0)?;
    lab.claim(run.output.contains(": 0 changed"), "Garboard reports no change")?;
    lab.claim(before.changes(lab)?.is_empty(), "no file, process or object has changed")
}

fn break_and_plan(lab: &mut Lab) -> Result<()> {
    lab.ssh("etcd-2", &format!("sed -i s/data-dir=etcd/data-dir=oops/ {FLAGS}"))?;
    let before = Snapshot::take(lab)?;
    let plan = lab.garboard("plan --check", 3)?.output;
    let has_diff = plan.contains("---data-dir=oops") && plan.contains("+--data-dir=etcd");
    lab.claim(has_diff, "the plan shows the line that is wrong, and exits 3")?;
    lab.claim(before.changes(lab)?.is_empty(), "the plan changed nothing")
}

fn fix(lab: &mut Lab) -> Result<()> {
    let before = Snapshot::take(lab)?;
    lab.garboard("apply", 0)?;
    let flags = fs::read_to_string(lab.home("etcd-2").join(FLAGS))?;
    lab.claim(flags.contains("--data-dir=etcd\n"), "the file is right again")?;
    let only_that = before.changes(lab)? == ["etcd on etcd-2".to_owned(), format!("etcd-2:{FLAGS}")];
    lab.claim(only_that, "only that file was written, and only the etcd that reads it was restarted")
}

fn swap_a_stage(lab: &mut Lab) -> Result<()> {
    lab.say("The demo deletes the ConfigMap demo/greeting, which the old stage would put back.")?;
    kubectl(lab, "delete configmap greeting --namespace=demo")?;
    let before = Snapshot::take(lab)?;
    lab.cat("site.yaml")?;
    lab.garboard("-f site.yaml apply", 0)?;
    lab.claim(
        setting(lab, "site", "site", "owner")? == "platform-team",
        "the new stage has applied its objects",
    )?;
    lab.claim(before.changes(lab)?.is_empty(), "the old stage did not run, and the others changed nothing")
}

fn kill_and_resume(lab: &mut Lab) -> Result<()> {
    let nodes_with = |lab: &Lab, file| NODES.iter().filter(|node| lab.home(node).join(file).exists()).count();
    lab.say("Garboard gets `kill -9` while a change is running on every node.")?;
    NODES.iter().try_for_each(|node| fs::write(lab.home(node).join("hold"), ""))?;
    lab.cat("migration.yaml")?;
    let run =
        lab.garboard_until("-f migration.yaml apply", |lab| nodes_with(lab, "started") == NODES.len())?;
    lab.claim(run.status.is_none() && nodes_with(lab, "migrated") == 0, "it was killed in mid-change")?;
    let status = lab.garboard("-f migration.yaml status", 0)?.output;
    lab.claim(status.contains("still running"), "the changes go on without it")?;

    lab.say("\nThe demo removes `hold` from each node.")?;
    NODES.iter().try_for_each(|node| fs::remove_file(lab.home(node).join("hold")))?;
    lab.garboard("-f migration.yaml apply", 0)?;
    let finished = [nodes_with(lab, "migrated"), nodes_with(lab, "notice")] == [NODES.len(); 2];
    lab.claim(finished, "both steps are done on every node")?;
    let once = |node: &&str| fs::read(lab.home(node).join("started")).is_ok_and(|lines| lines == b"\n");
    lab.claim(NODES.iter().all(once), "no node started its migration twice")
}

fn deny_and_allow(lab: &mut Lab) -> Result<()> {
    lab.say("A module can do only what the environment allows it.")?;
    lab.cat("denied.yaml")?;
    let denial = lab.garboard("-f denied.yaml apply --only site-workloads/workloads", 1)?.output;
    lab.claim(setting(lab, "site", "site", "owner")? == "platform-team", "the object is untouched")?;

    let hint = denial.lines().map(str::trim).find(|line| line.starts_with("allow:"));
    let hint = hint.context("the denial gave no line that would allow it")?;
    let allowed = lab.cat("allowed.yaml")?;
    lab.claim(allowed.contains(hint), "that is the line that the denial printed")?;
    lab.garboard("-f allowed.yaml apply --only site-workloads/workloads", 0)?;
    lab.claim(
        setting(lab, "site", "site", "owner")? == "night-shift",
        "now the module has changed the object",
    )
}
