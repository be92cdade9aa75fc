//! Templates in the real binary: what a plan shows of them, and facts from a real shell.

use std::process::Command;

use crate::harness::Project;

fn project(template: &str) -> Project {
    let project = Project::new(
        r#"name: lab
nodes: { here: { local: true, vars: { port: 5433 } } }
secrets: { db: { file: db.txt } }
workflows:
  - use: builtin:steps
    with:
      vars: { pin: { secret: db } }
      steps:
        - { name: first, file: { path: first, content: x } }
        - { name: config, file: { path: app.conf, template: app.j2 } }
"#,
    );
    project.write("db.txt", "New-Secret-1\n");
    project.write("app.j2", template);
    project
}

#[test]
fn a_plan_shows_a_templates_plain_lines_and_neither_its_new_nor_its_old_secrets() {
    let project = project("user = app\nport = {{ port }}\nlink = x:{{ pin }}@db\n");
    project.write("app.conf", "user = app\nport = 5432\nlink = x:Old-Secret-1@db\nOld-Secret-2\n");
    let secrets = ["New-Secret", "Old-Secret"];
    let plan = project.run(&["plan"]).exits(0).hides(&project, &["New-Secret-1"]).never_says(secrets[1]);
    plan.says("-port = 5432").says("+port = 5433").says("-link = (hidden)").says("+link = x:[secret db]@db");

    project.run(&["record", "-o", "recording"]).exits(0);
    let recording = project.read("recording/recording.json");
    assert!(!secrets.iter().chain(&["5432"]).any(|text| recording.contains(text)), "{recording}");
    project.run(&["plan", "--against", "recording"]).exits(0).says("content not shown");

    project.run(&["apply"]).exits(0).never_says(secrets[0]).never_says(secrets[1]);
    assert_eq!(project.read("app.conf"), "user = app\nport = 5433\nlink = x:New-Secret-1@db\n");
    project.run(&["--json", "apply"]).exits(0).counts([0, 2, 0]);
}

#[test]
fn hide_diff_hides_all_of_a_template_and_a_secret_alone_has_no_diff() {
    let project = project("{{ pin }}\n");
    project.run(&["plan"]).exits(0).says("create app.conf (mode 0600, content not shown)");
    project.write("app.j2", "plain {{ pin }}\n");
    project.run(&["plan"]).exits(0).says("+plain [secret db]");
    project.edit("app.j2", "app.j2, hide_diff: true");
    project.run(&["plan"]).exits(0).says("content not shown").never_says("plain");
}

#[test]
fn a_mistake_is_found_before_any_change_though_facts_and_secrets_come_before_it() {
    let project = project("{{ facts.hostname }} {{ pin | b64encode }}\n{{ prot }}\n");
    project.run(&["apply"]).exits(2).says("app.j2:2, on here: `prot` is not defined; did you mean `port`?");
    project.write("app.j2", "one\r\n{%\u{a0}if true %}\r\n");
    project.run(&["apply"]).exits(2).says("app.j2:2: syntax error").says("no-break space");
    assert!(!project.has("first"));
}

#[test]
fn facts_come_from_a_real_shell() {
    let project = project(
        "{{ facts.system }} {{ ansible_kernel }} {{ facts.machine }}\n\
         {{ facts.memtotal_mb > 0 and facts.processor_vcpus > 0 and facts.distribution is string }}\n",
    );
    project.run(&["apply"]).exits(0);
    let uname = Command::new("uname").arg("-srm").output().unwrap().stdout;
    assert_eq!(project.read("app.conf"), String::from_utf8(uname).unwrap() + "True\n");
}

#[test]
fn runaway_templates_are_refused_inside_the_sandboxs_own_limits() {
    for (template, words) in [
        ("{% include 'app.j2' %}", "nest too deeply"),
        ("{% macro m() %}{{ [1] | map('default', m()) }}{% endmacro %}{{ m() }}", "nest too deeply"),
        ("{% for a in range(9999) %}{% for b in range(9999) %}.{% endfor %}{% endfor %}", "2000000 steps"),
        (&format!("{{{{ {}1{} }}}}", "(".repeat(200), ")".repeat(200)), "recursion"),
        (&format!("{{{{ {}1 }}}}", "not ".repeat(990)), "100 operators"),
    ] {
        project(template).run(&["plan"]).exits(2).says(words);
    }
}
