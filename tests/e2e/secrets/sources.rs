//! Where declared secrets come from, and when.

use garboard_bed::tools;

use super::TOKEN;
use crate::harness::{Finished, Project};

fn apply(project: &Project, variables: &[(&str, &str)]) -> Finished {
    let sops = tools::find("sops").unwrap();
    let path = format!("{}:{}", sops.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let variables = [&[("PATH", path.as_str())], variables].concat();
    project.run_with(&variables, &["--json", "-vv", "apply"]).as_expected().exits(0)
}

/// Leaves `sealed.yaml`, and the key that opens it in `age.key`.
fn seal_with_sops(project: &Project, document: &str) {
    project.write("sealed.yaml", document);
    project.tool("sops", &["--encrypt", "--in-place", "--age", &project.age_key("age.key"), "sealed.yaml"]);
}

#[test]
fn each_source_gives_its_text() {
    let secrets = "secrets:
  variable: { env: LAB_TOKEN }
  file: { file: token.txt }
  part: { sops: sealed.yaml, key: db.users.0 }
  whole: { sops: sealed.yaml }
  printed: { command: [cat, printed.txt] }";
    let stages = r#"
- name: use
  calls:
    - { write: out/variable, local: true, content: { secret: variable } }
    - { write: out/file, local: true, content: { secret: file } }
    - { write: out/part, local: true, content: { secret: part } }
    - { transform: { secret: whole }, how: "pointer:/other", as: other }
    - { write: out/whole, local: true, content: { result: other } }
    - { write: out/printed, local: true, content: { secret: printed } }
    - { program: [sh, -c, 'tail -n 9 out/*'], intent: observe, show_output: true }
    - { program: [sh, -c, 'echo "[$LAB_TOKEN]"'], intent: observe, gives: { stdout: "[]\n" } }
"#;
    let project = Project::with_puppet(secrets, stages);
    let texts = [TOKEN, "Fi1e9kWq3ZtR7uXb", "Pa2t8sLm4QvN6yHc", "Wh0l5eJd7GpS1xKf", "Pr1n6tBz8MwC3aVe"];
    project.write("token.txt", format!("\u{feff}{}\r\n", texts[1]));
    seal_with_sops(&project, &format!("db: {{ users: [{}] }}\nother: {}\n", texts[2], texts[3]));
    project.write("printed.txt", format!("{}\n", texts[4]));
    let run =
        apply(&project, &[("LAB_TOKEN", TOKEN), ("SOPS_AGE_KEY_FILE", "age.key")]).hides(&project, &texts);
    for (name, text) in ["variable", "file", "part", "whole", "printed"].into_iter().zip(texts) {
        assert_eq!(project.read(&format!("out/{name}")), text);
    }
    run.says("[secret variable]").says("[secret file]").says("[secret whole]").says("[secret printed]");
}

#[test]
fn a_run_asks_each_program_once_and_goes_on_without_what_it_does_not_need() {
    let top = "nodes: { a: { local: true }, b: { local: true }, c: { local: true } }
secrets:
  used: { command: [sh, -c, 'echo used >>asked; echo some-text'] }
  broken: { command: [sh, -c, 'echo broken >>asked; exit 1'] }
  unused: { command: [sh, -c, 'echo unused >>asked'] }
  silent: { command: [sleep, '600'] }";
    let stages = "
- name: use
  nodes: all
  calls:
    - { echo: { secret: unused } }
    - { exec: [cat], stdin: { secret: used } }
    - { exec: [cat], stdin: { secret: used } }
    - { exec: [cat], stdin: { secret: broken }, try: true }";
    let project = Project::with_puppet(top, stages);
    for command in ["stages", "inventory", "config"] {
        project.run(&[command]).exits(0);
        assert!(!project.has("asked"), "{command} read a secret");
    }
    project.play(&["apply"]).says("secret `silent`: its program gave nothing").says("so it can't be hidden");
    let mut asked: Vec<_> = project.read("asked").lines().map(str::to_owned).collect();
    asked.sort();
    assert_eq!(asked, ["broken", "unused", "used"]);
}

#[test]
fn a_missing_or_empty_secret_is_named_and_nothing_gets_it() {
    let cases = [
        ("{ env: UNSET }", "the variable UNSET is not set"),
        ("{ env: EMPTY }", "it is empty"),
        ("{ file: absent.txt }", "absent.txt"),
        ("{ file: blank.txt }", "it is empty"),
        ("{ file: large.txt }", "larger than 1 MiB"),
        ("{ sops: sealed.yaml }", "sops failed"),
        ("{ command: [no-such-vault] }", "is it installed?"),
        ("{ command: [sh, -c, 'echo locked >&2; exit 4'] }", "locked"),
    ];
    let (mut secrets, mut stages) = ("secrets:\n".to_owned(), "- name: use\n  calls:\n".to_owned());
    for (number, (source, _)) in cases.iter().enumerate() {
        secrets += &format!("  s{number}: {source}\n");
        stages += &format!(
            "    - {{ program: [touch, ran], stdin: {{ secret: s{number} }}, try: true, as: s{number} }}\n"
        );
        stages +=
            &format!("    - {{ check_secret: {{ secret: s{number} }}, try: true, as: checked{number} }}\n");
    }
    let project = Project::with_puppet(&secrets, &stages);
    project.write("blank.txt", "\r\n");
    project.write("large.txt", "x".repeat(2 << 20));
    seal_with_sops(&project, "key: value\n");
    let run = apply(&project, &[("EMPTY", "")]);
    for (number, (_, cause)) in cases.iter().enumerate() {
        let message = run.result(&format!("s{number}"))["error"]["message"].to_string();
        assert!(message.contains(&format!("secret `s{number}`")) && message.contains(cause), "{message}");
        assert_eq!(run.result(&format!("checked{number}"))["error"]["message"].to_string(), message);
    }
    assert!(!project.has("ran"));
}

#[test]
fn a_secret_cannot_take_the_name_of_a_kind() {
    let project = Project::new("name: lab\nsecrets: { kubernetes: { env: TOKEN } }\n");
    project.run(&["stages"]).exits(2).says("garboard.yaml:2").says("choose another name");
}
