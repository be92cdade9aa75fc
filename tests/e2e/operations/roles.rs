//! examples/roles: how long the roles are, and that they load. The cluster bed's scenario `roles` runs them.

use crate::harness::{Project, ROOT};

fn read(file: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/examples/roles/{file}")).unwrap()
}

/// Its lines and words, without blank lines and comments. Ansible names its tasks by sentences, so the words
/// leave out the names of tasks and handlers.
fn size(yaml: &str) -> (usize, usize) {
    let lines = yaml.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
    let unnamed = lines.clone().filter(|line| !line.starts_with("- name:") && !line.starts_with("notify:"));
    let words = unnamed.flat_map(str::split_whitespace).filter(|word| word.contains(char::is_alphanumeric));
    (lines.count(), words.count())
}

#[test]
fn each_role_is_no_longer_than_ansibles() {
    let (environment, playbook) = (read("garboard.yaml"), read("site.yml"));
    for role in ["hardened", "database", "web"] {
        let is_the_role = |entry: &&str| entry.starts_with(&format!("id: {role}\n"));
        let workflow = environment.split("\n  - ").find(is_the_role).unwrap();
        let play = playbook.split("\n\n").find(|play| play.contains(&format!("roles: [{role}]"))).unwrap();
        let [tasks, handlers] =
            ["tasks", "handlers"].map(|part| read(&format!("roles/{role}/{part}/main.yml")));
        let (ours, theirs) = (size(workflow), size(&[play, &tasks, &handlers].join("\n")));
        assert!(ours.0 <= theirs.0 && ours.1 <= theirs.1, "{role} has {ours:?} against {theirs:?}");
        let row = format!("| `{role}` | {} | {} | {} | {} |", theirs.0, ours.0, theirs.1, ours.1);
        assert!(read("README.md").contains(&row), "README.md needs the row {row}");
    }
}

#[test]
fn the_web_role_takes_under_30_lines_in_python_and_typescript() {
    for file in ["web-python/app.py", "web-typescript/src/index.ts"] {
        assert!(read(file).lines().count() < 30, "{file} is too long");
    }
}

#[test]
fn the_roles_load_with_ansibles_inventory_and_templates() {
    let project = Project::new("");
    project.tool("cp", &["-R", &format!("{ROOT}/examples/roles/."), "."]);
    project
        .run(&["stages"])
        .exits(0)
        .says("hardened/sudoers")
        .says("database/config")
        .says("web/reload-nginx");

    // The templates were rendered, for each node and item.
    project.write("group_vars/web.yml", "sites: [{ name: shop }]");
    project.run(&["stages"]).exits(2).says("site.conf.j2:3").says("app-1");
}
