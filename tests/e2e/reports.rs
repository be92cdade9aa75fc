//! JUnit files, Markdown plans, and the examples for CI.

use std::{fs, path::Path};

use garboard_bed::guests;

use crate::harness::{HERE, Project, Running, puppet};

const NODES: &str = "nodes:\n  a: { local: true }\n  b: { local: true }\n";

/// Each case's name and verdict, as Python's parser reads them.
fn cases(project: &Project, file: &str) -> Vec<String> {
    const LIST: &str = "import sys, xml.etree.ElementTree as tree
for case in tree.parse(sys.argv[1]).iter('testcase'):
    print(case.get('name'), *(f'{e.tag}: {e.get(\"message\")}' for e in case if e.get('message')), sep=' | ')";
    project.tool("python3", &["-c", LIST, file]).lines().map(str::to_owned).collect()
}

#[test]
fn junit_has_a_case_for_each_task() {
    let project = Project::with_puppet(
        NODES,
        r#"
- { name: first, nodes: all, calls: [{ exec: "true", on: a }] }
- { name: second, action: backup, calls: [{ fail: "</testcase> & \"more\"" }] }"#,
    );
    project.run(&["plan", "--check", "--junit", "out/plan.xml"]).exits(3);
    assert_eq!(
        cases(&project, "out/plan.xml"),
        ["puppet/first on a | failure: to change", "puppet/first on b"]
    );
    project.run(&["apply", "--junit", "apply.xml"]).exits(0);
    assert_eq!(cases(&project, "apply.xml"), ["puppet/first on a", "puppet/first on b"]);
    project.run(&["run", "backup", "--junit", "run.xml"]).exits(1);
    assert_eq!(cases(&project, "run.xml"), ["puppet/second | failure: failed: </testcase> & \"more\""]);
}

#[test]
fn bad_input_is_reported_too_and_a_report_that_cant_be_written_stops_the_run() {
    let project = Project::with_puppet(HERE, "- { name: s, nodes: all, calls: [{ exec: touch touched }] }");
    project.run(&["apply", "--junit", "garboard.yaml/report.xml"]).exits(2).says("--junit");
    assert!(!project.has("touched"));
    project.run(&["plan", "--markdown", "--json"]).exits(2).says("choose one");
    project.write("garboard.yaml", "nmae: lab");
    let plan = project.run(&["plan", "--markdown", "--junit", "plan.xml"]).exits(2);
    assert!(plan.stdout.contains("### Error") && plan.stdout.contains("nmae"), "{plan}");
    assert!(cases(&project, "plan.xml")[0].starts_with("the run | failure: garboard.yaml:1"));
}

#[test]
fn a_markdown_plan_shows_a_shared_change_once() {
    let project = Project::with_puppet(
        NODES,
        r#"
- { name: files, nodes: all, calls: [{ write: /garboard-absent/motd, content: "hello @all\n```\n" }] }
- { name: commands, nodes: b, calls: [{ exec: "echo `id` <b>" }, { warn: "::error::made up" }] }
- { name: broken, calls: [{ fail: "no good\n# Approved", code: invalid }] }"#,
    );
    let plan = project.run(&["plan", "--markdown"]).exits(1);
    assert!(plan.stderr.contains("Would change: puppet/files"), "{plan}");
    insta::assert_snapshot!(plan.stdout);
}

#[test]
fn the_examples_commands_work() {
    let examples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../examples/ci");
    let read = |file: &str| fs::read_to_string(examples.join(file)).unwrap();
    let github = read("github/workflows/apply.yaml") + &read("github/workflows/plan.yaml");
    for text in [github, read("gitlab/gitlab-ci.yml")] {
        let project = Project::new("");
        let site = |content: &str| {
            let stages =
                format!("- {{ name: motd, nodes: all, calls: [{{ write: motd, content: {content} }}] }}");
            project.set_workflows(HERE, &[puppet(&["id: site", "allow: { exec: [here] }"], &stages)]);
        };
        let wasm = fs::read(guests::build("puppet").unwrap()).unwrap();
        project.write("site.wasm", &wasm);
        project.write("proposed/site.wasm", &wasm);
        let lines = text.lines().map(|line| line.trim_start_matches([' ', '-']));
        let (plans, others): (Vec<_>, Vec<_>) =
            lines.filter(|line| line.starts_with("garboard ")).partition(|line| line.contains("--against"));
        assert_eq!((plans.len(), others.len()), (1, 2));
        let run = |line: &str| {
            let mut shell = project.shell(&format!("garboard() {{ \"$0\" \"$@\"; }}; {line}"));
            shell.envs(["RUNNER_TEMP", "CI_PROJECT_DIR"].map(|name| (name, project.path(""))));
            Running::start(shell).finish().exits(0);
        };
        site("merged");
        others.into_iter().for_each(run);
        site("proposed");
        run(plans[0]);
        assert!(project.read("plan.md").contains("+proposed"));
        assert_eq!(project.read("motd"), "merged");
        assert_eq!([cases(&project, "apply.xml"), cases(&project, "plan.xml")], [["site/motd on here"]; 2]);
    }
}
