//! The flags that narrow a run.

use crate::harness::Project;

fn project() -> Project {
    Project::with_steps(
        &["n1", "n2"],
        &["{ name: a, run: 'true' }", "{ name: b, run: 'true' }", "{ name: c, run: 'true' }"],
    )
}

fn changed(project: &Project, arguments: &[&str]) -> Vec<String> {
    project.run(&[arguments, &["--json"]].concat()).exits(0).tasks("changed")
}

#[test]
fn stages_and_nodes_are_chosen_alike_by_each_command() {
    let project = project();
    assert_eq!(changed(&project, &["apply", "--only", "steps/b"]), ["steps/b n1", "steps/b n2"]);
    assert_eq!(
        changed(&project, &["plan", "--from", "steps/b", "--nodes", "n2"]),
        ["steps/b n2", "steps/c n2"]
    );
    let skipping = ["run", "apply", "--skip", "steps/a,steps/b", "--nodes", "n1,n2"];
    assert_eq!(changed(&project, &skipping), ["steps/c n1", "steps/c n2"]);
}

#[test]
fn a_plan_suggests_the_same_selection() {
    let project = project();
    project.write("my lab.yaml", project.read("garboard.yaml"));
    let plan = project.run(&["plan", "-f", "my lab.yaml", "--only", "steps/b", "--nodes", "n1,n2", "--yes"]);
    plan.exits(0).says("garboard -f 'my lab.yaml' apply --only steps/b --nodes n1,n2\n");
}

#[test]
fn an_unreachable_node_fails_the_run_unless_it_is_skipped() {
    let project = Project::with_steps(&["here"], &["{ name: a, run: 'true' }"]);
    // Bound but not listening, so the port is ours and refuses connections.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let port = closed.local_addr().unwrap().port();
    let gone =
        format!("nodes:\n  gone: {{ address: 127.0.0.1, ssh: {{ port: {port}, config: ssh_config }} }}\n");
    project.write("ssh_config", "");
    project.edit("nodes:\n", &gone);

    project.run(&["apply"]).exits(1).says("gone").says("refused");
    let skipped = project.run(&["apply", "--skip-unreachable", "--json"]).exits(0).counts([1, 0, 0]);
    assert_eq!(skipped.summary()["unreachable"], serde_json::json!(["gone"]));
}
