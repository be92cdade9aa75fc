//! Input far past real use is refused, with the limit and the line.

use crate::harness::Project;

#[test]
fn a_file_with_too_many_values() {
    let project = Project::new(&format!("name: lab\nvars:\n  many: [{}]\n", "1,".repeat(7_000_000)));
    project.run(&["config"]).exits(2).says("garboard.yaml:3:").says("limit of 500000 values");
}

#[test]
fn a_scenario_with_a_deep_path_or_too_much_in_its_files() {
    let (project, deep) = (Project::new(""), "/d".repeat(20_000));
    let nodes: Vec<_> = (0..999).map(|number| format!("n{number}: {{}}")).collect();
    for (rest, words) in [
        (format!("files:\n  ? {deep}\n  : text"), "64 levels"),
        (format!("files: {{ /l: {{ link: {deep} }} }}"), "64 levels"),
        (format!("commands: [{{ run: x, writes: {{ ? {deep} : text }} }}]"), "64 levels"),
        (format!("files: {{ /f: {} }}\nnodes: {{ {} }}", "x".repeat(1 << 20), nodes.join(", ")), "64 MiB"),
        ("commands:\n- run: x\n  nodes:\n  # - a".into(), "nothing after it"),
    ] {
        project.write("s.scenario.yaml", format!("use: builtin:steps\n{rest}\n"));
        project.run(&["test"]).exits(2).says("s.scenario.yaml:").says(words);
    }
}
