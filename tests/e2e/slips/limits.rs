//! Input far past real use is refused, with the limit and the line.

use crate::harness::Project;

#[test]
fn a_file_that_is_too_large_or_has_too_many_values() {
    let project = Project::new(&format!("name: lab\nvars:\n  many: [{}]\n", "1,".repeat(600_000)));
    project.run(&["config"]).exits(2).says("garboard.yaml:3:").says("limit of 500000 values");
    let vars = format!("vars: {{ large: {} }}", "x".repeat(14_000_000));
    project.write("garboard.yaml", format!("name: lab\n{vars}\n"));
    project.run(&["config"]).exits(2).says("garboard.yaml: this is over the limit of 8 MiB");
    project.write("s.scenario.yaml", format!("use: builtin:steps\nnodes: {{ a: {{ {vars} }} }}\n"));
    project.run(&["test"]).exits(2).says("s.scenario.yaml: this is over the limit of 4 MiB");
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
