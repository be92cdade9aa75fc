//! An inventory that is read once a stage has made the machines.

use garboard_bed::{sshd::SshNodes, tools};
use serde_json::json;

use crate::harness::Project;

/// `machines/create` runs `create`; `site/greet` then writes a file on each worker.
fn project(top: &str, command: &str, create: &str) -> Project {
    Project::new(&format!(
        "name: lab
inventory: {{ command: {command}, after: machines/create }}
nodes: {{ here: {{ local: true }} }}
{top}
workflows:
  - id: machines
    use: builtin:steps
    with: {{ steps: [{{ name: create, nodes: here, run: {create:?}, unless: test -e made }}] }}
  - id: site
    use: builtin:steps
    nodes: worker
    overrides: {{ wk-2: {{ rolling: {{}} }} }}
    with:
      steps:
        - {{ name: greet, run: echo hello >> greeted, unless: test -e greeted }}
        - {{ name: tidy, action: tidy, run: rm greeted }}
"
    ))
}

fn local_project() -> Project {
    let project = project("", "[cat, made]", "cp listed made");
    project.write("listed", "nodes: { wk-2: { local: true, groups: worker } }");
    project
}

#[test]
fn one_apply_makes_the_machines_with_opentofu_and_then_uses_them() {
    let (bed, tofu) = (SshNodes::with_nodes(["wk-1", "wk-2"]).unwrap(), tools::find("tofu").unwrap());
    let project = project(
        &format!("ssh: {{ config: {} }}", json!(bed.ssh_config())),
        &json!([tofu, "output", "-json"]).to_string(),
        &format!("{} apply -auto-approve && touch made", tofu.display()),
    );
    project.write(
        "main.tf",
        r#"resource "terraform_data" "vm" {
             for_each = toset(["wk-1", "wk-2"])
             input    = each.key
           }
           output "nodes" {
             value = { for name, vm in terraform_data.vm : name => { address = vm.output, groups = ["worker"] } }
           }"#,
    );
    let plan = project.run(&["plan", "--json"]).exits(0).counts([1, 0, 0]);
    assert_eq!(plan.tasks("after-apply"), ["site/greet -"]);
    project.run(&["inventory"]).exits(0).says("machines/create may have yet to make").never_says("wk-1");

    let apply = project.run(&["apply", "--json"]).exits(0);
    assert_eq!(apply.tasks("changed"), ["machines/create here", "site/greet wk-1", "site/greet wk-2"]);
    assert_eq!(apply.events("run-started").len(), 1);
    assert_eq!(std::fs::read_to_string(bed.node("wk-2").home().join("greeted")).unwrap(), "hello\n");

    project.run(&["plan", "--check", "--json"]).exits(0).counts([0, 3, 0]);
    project.run(&["inventory"]).exits(0).says("wk-2");
    project.run(&["exec", "--nodes", "wk-1", "--", "cat", "greeted"]).exits(0).says("wk-1 | hello");
}

#[test]
fn a_run_that_leaves_out_that_stage_reads_it_at_once() {
    let project = local_project();
    for arguments in [&["apply", "--skip", "create"][..], &["run", "tidy"]] {
        project.run(arguments).exits(2).says("the inventory's command `cat` failed");
    }
    let apply = project.run(&["apply", "--json", "--nodes", "here,wk-2"]).exits(0);
    assert_eq!(apply.tasks("changed"), ["machines/create here", "site/greet wk-2"]);
    assert_eq!(project.run(&["run", "tidy", "--json"]).exits(0).tasks("changed"), ["site/tidy wk-2"]);
    project.run(&["apply", "--from", "site", "--json"]).exits(0).counts([1, 0, 0]);
}

#[test]
fn a_mistake_in_it_stops_the_run_once_the_machines_are_made() {
    let project = local_project();
    project.write("listed", "nodes: { wk-3: { local: true, groups: worker } }");
    project.run(&["apply", "--json"]).exits(1).counts([1, 0, 0]).says("there is no node or group `wk-2`");
    assert!(!project.has("greeted"));
    // With nothing left to make, a plan can't blame it on the machines.
    project.run(&["plan"]).exits(1).says("there is no node or group `wk-2`");
}

#[test]
fn an_early_step_is_warned_of_and_a_misspelt_group_ends_the_run() {
    let project = local_project();
    let early =
        "steps: [{ name: early, nodes: worker, run: 'true' }, { name: slip, nodes: wroker, run: 'true' }, {";
    project.edit("steps: [{", early);
    project.run(&["apply"]).exits(1).says("there is no node or group `wroker`");
    project.append("groups: [wroker]\n");
    project.run(&["apply"]).exits(0).says("machines/early ran on no node").never_says("none of its");
}

#[test]
fn it_is_not_read_if_only_that_stage_is_run() {
    project("", "[false]", "true").run(&["apply", "--only", "create"]).exits(0);
}

#[test]
fn it_is_not_read_after_a_failure() {
    let project = project("", "[touch, read]", "false");
    project.run(&["apply", "--json"]).exits(1).counts([0, 0, 1]);
    assert!(!project.has("read"));
}

#[test]
fn consent_is_asked_for_the_nodes_that_it_brings() {
    let project = local_project();
    project.edit("greet,", "greet, destructive: true,");
    project.run(&["apply"]).exits(4).says("site/greet on wk-2");
    assert!(project.has("made") && !project.has("greeted"));
}

#[test]
fn kubeadm_is_checked_before_the_machines_and_its_nodes_after() {
    let project = local_project();
    let with_version = |version| {
        let file = project.read("garboard.yaml");
        let head = file.split("  - id: site").next().unwrap();
        project.write(
            "cluster.yaml",
            format!("{head}  - {{ use: 'builtin:kubeadm', with: {{ version: {version} }} }}\n"),
        );
        project.run(&["apply", "-f", "cluster.yaml"])
    };
    with_version("1.2.3").exits(2).says("1.2.3 is not supported");
    assert!(!project.has("made"));
    with_version("1.34.3").exits(1).says("no node is a control plane");
    assert!(project.has("made"));
}
