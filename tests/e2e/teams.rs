//! The lock, status and log, with the state on this machine and on an sshd node.

use std::{fs, path::PathBuf};

use garboard_bed::api_server::ApiServer;
use serde_json::Value as Json;

use crate::harness::{Site, shared_cluster};

const LOCAL: &str = "state: local\n";
const ON_NODE: &str = "state: { node: n1 }\n";

const JOB: &str = "
- { name: config, nodes: all, calls: [{ write: app.conf, content: new, owes: restart }, { state_set: seen, value: early }] }
- name: enrol
  nodes: n2
  calls:
    - { read: done, as: done }
    - { exec: 'echo enrolled >> ledger; UNTIL_GO; touch done', label: enrol, unless: { result: done } }
- name: restart
  nodes: all
  calls:
    - { is_owed: restart, as: owed }
    - { exec: echo restarted >> ledger, settles: restart, if: { result: owed } }";

fn site(state: &str, stages: &str) -> Site {
    Site::new(&["n1", "n2"], state, stages)
}

fn state_folder(site: &Site, state: &str) -> PathBuf {
    if state == LOCAL { site.project.path(".garboard/lab") } else { site.notes("n1").join("_state/lab") }
}

#[track_caller]
fn assert_finished(site: &Site) {
    assert_eq!(["n1", "n2"].map(|node| site.read(node, "ledger")), ["restarted\n", "enrolled\nrestarted\n"]);
}

#[test]
fn a_second_run_exits_4_and_a_dead_one_is_taken_over() {
    for state in [LOCAL, ON_NODE] {
        let site = site(state, JOB);
        let first = site.under_way("n2", &["apply"]);
        let holder = site.project.status()["holder"].take();
        let [run, user, machine] = ["run", "user", "machine"].map(|key| holder[key].as_str().unwrap());
        let refused = site.project.run(&["apply"]).exits(4).says(&format!("held by run {run}"));
        refused.says(&format!("{user}@{machine}")).says(&format!("garboard unlock {run}"));
        site.project.run(&["exec", "--", "touch", "intruded"]).exits(4);
        site.project.run(&["plan"]).exits(0);

        first.kill();
        site.go("n2");
        site.project.run(&["apply"]).exits(0).says("whose process is gone");
        assert_finished(&site);
    }
}

#[test]
fn unlock_fences_a_live_run_out_of_nodes_the_cluster_and_the_state() {
    let (server, cluster) = (ApiServer::shared(), shared_cluster());
    let late_calls = [
        "{ write: late, content: x }",
        "{ apply: { apiVersion: v1, kind: Namespace, metadata: { name: teams-fenced } } }",
        "{ state_set: late, value: x }",
        "{ note: no further change }",
    ];
    for (state, call) in [LOCAL, ON_NODE].into_iter().flat_map(|state| late_calls.map(|call| (state, call))) {
        let stages = format!("- {{ name: late, nodes: n2, calls: [{{ exec: 'UNTIL_GO' }}, {call}] }}");
        let site = site(&format!("{state}{cluster}"), &stages);
        let running = site.under_way("n2", &["apply"]);
        site.project.run(&["unlock", &site.project.holder()]).exits(0).says("refused on n1, n2");
        site.go("n2");
        running.finish().exits(1).says("lock").says("Next: garboard status").never_says("Interrupted");
        assert!(
            !site.path("n2", "late").exists() && !state_folder(&site, state).join("values.json").exists()
        );
    }
    assert_eq!(server.kubectl(&["get", "namespace/teams-fenced", "--ignore-not-found"]).unwrap(), "");
}

#[test]
fn a_colleague_sees_a_dead_run_and_finishes_it() {
    let site = site(ON_NODE, JOB);
    let file = site.project.path("garboard.yaml");
    let first = site.under_way("n2", &["apply", "-f", file.to_str().unwrap(), "--yes", "--json"]);
    let run = site.project.holder();
    first.kill();
    // As if it had run on another machine, where nobody can see that it is dead.
    let lease = state_folder(&site, ON_NODE).join(format!("lock/{run}/lease.json"));
    let mut holder: Json = serde_json::from_slice(&fs::read(&lease).unwrap()).unwrap();
    (holder["machine"], holder["seconds"]) = ("laptop".into(), 3600.into());
    fs::write(lease, holder.to_string()).unwrap();

    let colleague = site.colleague("lab.yaml");
    let run_there = |arguments: &[&str]| colleague.run(&[&["-f", "lab.yaml"], arguments].concat());
    let status = run_there(&["status"]).exits(0).says("@laptop").says("garboard apply -f");
    let status = status.says("puppet/config: changed").says("puppet/enrol: not ended");
    let status = status.never_says("app.conf").never_says("no result");
    status.says("still running: enrol").says("owed: puppet/restart").says(&format!("unlock {run}"));
    run_there(&["apply"]).exits(4).says("@laptop");
    run_there(&["log"]).exits(0).says("create app.conf").says("no result: puppet/enrol on n2");

    run_there(&["unlock", &run]).exits(0);
    // Their own file, and their own consent.
    run_there(&["status"]).exits(0).says("Next, to finish what was begun: garboard -f lab.yaml apply\n");
    site.go("n2");
    run_there(&["apply"]).exits(0).says("has succeeded: enrol");
    assert_finished(&site);
    site.project.run(&["status"]).exits(0).says("Lock: free").says("Next, to see what would change");
}

#[test]
fn with_local_state_the_nodes_still_keep_two_operators_apart() {
    let site = site(LOCAL, JOB);
    let first = site.under_way("n2", &["apply"]);
    let colleague = site.colleague("garboard.yaml");
    colleague.run(&["status"]).exits(0).says("still running: enrol").says("owed: puppet/restart");
    let mut second = colleague.spawn(&["apply"]);
    second.wait_for_output("waiting for a change");
    second.wait_for_output("config on n1");
    site.go("n2");
    second.finish().exits(0);
    first.finish().exits(1).says("another run").says("Next: garboard status").never_says("Interrupted");
    assert_finished(&site);
}

#[test]
fn status_suggests_a_failed_run_until_it_is_made_up_for_and_never_an_exec() {
    let site = site(ON_NODE, "- { name: check, nodes: all, calls: [{ exec: test -e go, check: true }] }");
    site.project.run(&["apply", "--nodes", "n2"]).exits(1);
    site.project.run(&["exec", "--", "false"]).exits(1);
    assert_eq!(site.project.status()["next"], "garboard apply --nodes n2");
    site.go("n2");
    site.colleague("lab.yaml").run(&["-f", "lab.yaml", "apply", "--nodes=n2"]).exits(0);
    assert_eq!(site.project.status()["next"], "garboard plan");
}

#[test]
fn log_shows_any_past_run_until_it_is_pruned() {
    for state in [LOCAL, ON_NODE] {
        let site = site(state, JOB);
        let first = site.under_way("n2", &["apply"]);
        let killed = site.project.holder();
        first.kill();
        let elsewhere = |word| {
            let run = site.project.run(&["exec", "--json", "--nodes", "n1", "--", "echo", word]).exits(0);
            run.summary()["run"].as_str().unwrap().to_owned()
        };
        let (older, newer) = (elsewhere("older"), elsewhere("newer"));
        site.project.run(&["log", &older]).exits(0).says("echo older").never_says("newer");
        site.project.run(&["log"]).exits(0).says(&newer);

        let journal = |run: &str| state_folder(&site, state).join(format!("journal/{run}.jsonl"));
        for number in 0..198 {
            fs::copy(journal(&newer), journal(&format!("991231-235959-{number:05}"))).unwrap();
        }
        elsewhere("last");
        assert_eq!([&killed, &older, &newer].map(|run| journal(run).exists()), [true, false, true]);
        site.project.run(&["log", &killed]).exits(0).says("no result: puppet/enrol on n2");
    }
}

const REBOOT: &str = "
- name: reboot
  nodes: n1
  calls:
    - { state_set: before, value: kept }
    - { exec: 'UNTIL_GO', ends_connection: true }
- { name: meanwhile, nodes: n2, calls: [{ state_set: during, value: kept }, { exec: echo meanwhile >> ledger }] }
- { name: back, nodes: n1, calls: [{ poll: { read: go }, what: the node to come back }, { write: after, content: x }] }
- { name: recall, action: backup, calls: [{ state_get: before, gives: kept }, { state_get: during, gives: kept }] }";

#[test]
fn a_run_reboots_the_node_that_keeps_its_state() {
    for is_killed in [false, true] {
        let site = site(ON_NODE, REBOOT);
        let mut running = site.under_way("n1", &["apply"]);
        let run = site.project.holder();
        site.bed.node("n1").stop().unwrap();
        running.wait_for_output("the node to come back");
        let come_back = || {
            site.go("n1");
            site.bed.node("n1").start().unwrap();
        };
        if is_killed {
            running.kill();
            site.project.run(&["log"]).exits(0).says("echo meanwhile");
            come_back();
            site.project.run(&["apply", "--from", "back"]).exits(0);
        } else {
            come_back();
            running.finish().exits(0);
        }
        let colleague = site.colleague("garboard.yaml");
        colleague.run(&["log", &run]).exits(0).says("echo meanwhile");
        colleague.play(&["run", "backup"]);
        assert_eq!([site.read("n2", "ledger"), site.read("n1", "after")], ["meanwhile\n", "x"]);
    }
}
