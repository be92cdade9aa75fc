//! The parts of docs/ that the program makes. `make docs` writes them again.

use garboard_runtime::builtin_names;
use wit_bindgen_core::wit_parser::Resolve;

use crate::harness::{Project, ROOT, assert_current};

#[test]
fn each_bundled_workflow_has_its_settings_reference() {
    let project = Project::new("");
    for name in builtin_names() {
        let page = project.run(&["inspect", &format!("builtin:{name}"), "--markdown"]).exits(0).stdout;
        assert_current(&format!("docs/settings/{name}.md"), &page);
    }
}

#[test]
fn the_readmes_picture_is_of_a_real_plan() {
    let steps = [
        r#"{ name: chrony, file: { path: chrony.conf, content: "server ntp.example.com iburst\nmakestep 1 3\n" },
             then: systemctl restart chrony }"#,
        "{ name: enrol, nodes: wk-2, run: ./enrol --site north, unless: test -e enrolled }",
    ];
    let project = Project::with_steps(&["cp-1", "wk-1", "wk-2"], &steps);
    project.write("chrony.conf", "pool pool.ntp.org iburst\nmakestep 1 3\n");
    let plan = project.run_with(&[("CLICOLOR_FORCE", "1")], &["plan"]).exits(0).steady();
    // Before this, the nodes report in any order.
    let start = plan[..plan.find("Would change").unwrap()].rfind('\n').unwrap();
    let screen = format!("$ garboard plan{}", plan[start..].replace(" in TIME", ""));
    let picture = anstyle_svg::Term::new().palette(anstyle_svg::WIN10_CONSOLE).render_svg(&screen);
    assert_current("docs/plan.svg", &picture);
}

#[test]
fn the_wit_has_its_reference() {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_dir(format!("{ROOT}/wit")).unwrap();
    let source: String =
        ["world", "types", "exec", "files", "kubectl", "http", "state", "secrets", "stage", "operations"]
            .map(|name| std::fs::read_to_string(format!("{ROOT}/wit/{name}.wit")).unwrap())
            .concat();
    let mut page = format!(
        "# The WIT\n\n`{}`, made from [wit/](../wit). [Modules](modules.md) has the JSON documents, and how to bring another language.\n",
        resolve.packages[package].name
    );
    let mut interfaces: Vec<_> = resolve.interfaces.iter().map(|(_, interface)| interface).collect();
    let start =
        |name: &Option<String>| source.find(&format!("\ninterface {} {{\n", name.as_ref().unwrap())).unwrap();
    interfaces.sort_by_key(|interface| start(&interface.name));
    for interface in interfaces {
        let body = source[start(&interface.name) + 1..].lines().skip(1).take_while(|line| *line != "}");
        let body: Vec<_> = body
            .map(|line| line.strip_prefix("    ").unwrap_or(line))
            .filter(|line| !line.starts_with("use "))
            .collect();
        let (name, about) = (interface.name.as_ref().unwrap(), interface.docs.contents.as_ref().unwrap());
        page += &format!("\n## `{name}`\n\n{about}\n\n```wit\n{}\n```\n", body.join("\n").trim());
    }
    assert_current("docs/wit.md", &page);
}
