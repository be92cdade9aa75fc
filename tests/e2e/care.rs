//! Consent to destroy, and limits on disruption, as the nodes themselves see them.

use std::fs;

use garboard_bed::sshd::SshNodes;
use serde_json::json;

use crate::harness::{Project, Site, puppet};

#[test]
fn a_destructive_stage_without_consent_touches_nothing() {
    let stages = "
- { name: first, action: reset, nodes: n1, calls: [{ write: harmless, content: x }] }
- { name: wipe, action: reset, nodes: n1, destructive: true, calls: [{ remove: data }] }";
    let site = Site::new(&["n1"], "state: { node: n1 }", stages);
    site.write("n1", "data", "precious");
    let before = site.everything();
    site.project.run(&["run", "reset"]).exits(4).says("puppet/wipe on n1").says("--yes");
    assert_eq!((site.everything(), site.bed.node("n1").logins()), (before, 0));

    site.project.run(&["run", "reset", "--skip", "wipe"]).exits(0);
    assert_eq!(site.read("n1", "data"), "precious");
    site.project.run(&["run", "reset", "--yes"]).exits(0);
    assert!(!site.path("n1", "data").exists());
}

#[test]
fn a_module_asks_for_consent_while_it_runs() {
    let stages = "
- { name: format, nodes: all, calls: [{ destroy: the old disk }, { remove: data }] }
- { name: later, nodes: all, calls: [{ write: later, content: x }] }";
    let site = Site::new(&["n1", "n2"], "", stages);
    let look = || ["n1", "n2"].map(|node| site.read(node, "data") + &site.read(node, "later"));
    ["n1", "n2"].iter().for_each(|node| site.write(node, "data", "precious"));
    site.project.run(&["apply"]).exits(4).says("the old disk").says("--yes");
    assert_eq!(look(), ["precious", "precious"]);
    site.project.run(&["apply", "--yes"]).exits(0);
    assert_eq!(look(), ["x", "x"]);
}

const NODES: [&str; 6] = ["cp-1", "cp-2", "wk-1", "wk-2", "wk-3", "wk-4"];

/// Each node has `$NAME`, and appends to one `$RECORD`.
struct Cluster {
    bed: SshNodes,
    project: Project,
}

impl Cluster {
    fn new() -> Self {
        let project = Project::new("");
        let record = project.path("record");
        let spec = |name| {
            garboard_bed::sshd::Spec::new(name).env("NAME", name).env("RECORD", record.to_str().unwrap())
        };
        Self { bed: SshNodes::start(NODES.map(spec)).unwrap(), project }
    }

    /// Gives the lines that the nodes recorded.
    #[track_caller]
    fn apply(&self, limits: &str, workflows: &[String], status: i32) -> Vec<String> {
        let node = |name: &str| {
            format!(
                "  {name}: {{ groups: [{}] }}\n",
                if name.starts_with("cp") { "control-plane" } else { "worker" }
            )
        };
        let (config, nodes) = (json!(self.bed.ssh_config()), NODES.map(node).concat());
        self.project
            .set_workflows(&format!("ssh: {{ config: {config} }}\nnodes:\n{nodes}{limits}"), workflows);
        fs::write(self.project.path("record"), "").unwrap();
        self.project.run(&["apply"]).exits(status);
        self.project.read("record").lines().map(str::to_owned).collect()
    }
}

/// The most nodes with this prefix that were down at once.
fn most_down(record: &[String], prefix: &str) -> i32 {
    let steps = record.iter().filter(|line| line.contains(prefix));
    let down = steps.scan(0, |down, line| {
        *down += i32::from(line.starts_with("down")) - i32::from(line.starts_with("up"));
        Some(*down)
    });
    down.max().unwrap()
}

/// A worker stays down until this many have gone down, so a limit is reached however slow the machine.
fn outage(workers: i32) -> String {
    format!(
        "{{ timeout: 200000, exec: 'echo down $NAME >> $RECORD; case $NAME in wk*) \
         until [ $(grep -c \"down wk\" $RECORD) -ge {workers} ]; do sleep 0.05; done; esac; \
         sleep 0.3; echo up $NAME >> $RECORD' }}"
    )
}

#[test]
fn no_more_nodes_are_down_than_the_limits_allow() {
    let cluster = Cluster::new();
    let disrupt = "{ disrupt: { request: /node/name } },";
    for (limits, is_disruptive, ask, workers) in [
        ("", true, "", 1),
        ("disruption: { workers: 50% }", true, "", 2),
        ("disruption: { workers: 3 }", false, disrupt, 3),
    ] {
        let calls = format!("[{ask} {}]", outage(workers));
        let stage = format!("- {{ name: restart, nodes: all, disruptive: {is_disruptive}, calls: {calls} }}");
        let record = cluster.apply(limits, &[puppet(&["allow: requested"], &stage)], 0);
        assert_eq!([most_down(&record, "cp"), most_down(&record, "wk")], [1, workers], "{record:?}");
        assert_eq!(record.len(), 2 * NODES.len());
    }
    // With no limit, the same measure sees them all.
    let stage = format!("- {{ name: restart, nodes: worker, calls: [{}] }}", outage(4));
    assert_eq!(most_down(&cluster.apply("", &[puppet(&["allow: requested"], &stage)], 0), "wk"), 4);
}

#[test]
fn a_rollout_stops_at_the_first_failure() {
    let restart = "{ exec: 'echo $NAME >> $RECORD; test $NAME != wk-2', check: true }";
    for keep_going in [false, true] {
        let cluster = Cluster::new();
        let stage = format!(
            "- {{ name: restart, nodes: worker, disruptive: true, keep_going: {keep_going}, calls: [{restart}] }}"
        );
        assert_eq!(cluster.apply("", &[puppet(&["allow: requested"], &stage)], 1), ["wk-1", "wk-2"]);
    }
}

#[test]
fn a_step_inside_a_rolling_group_runs_while_its_node_is_drained_and_can_stop_the_rollout() {
    let stages = "
- { name: drain, group: roll, nodes: worker, disruptive: true, calls: [{ exec: 'echo drain $NAME >> $RECORD' }] }
- { name: uncordon, group: roll, nodes: worker, calls: [{ exec: 'echo uncordon $NAME >> $RECORD' }] }";
    let rolling = puppet(&["allow: requested"], stages) + "      rolling: [{ group: roll, batch: 4 }]\n";
    let gate = "  - use: builtin:steps
    after: puppet/drain
    with: { steps: [{ name: patch, run: 'echo patch $NAME >> $RECORD; test $NAME != wk-2' }] }\n";
    assert_eq!(
        Cluster::new().apply("", &[rolling, gate.into()], 1),
        ["drain wk-1", "patch wk-1", "uncordon wk-1", "drain wk-2", "patch wk-2"]
    );
}
