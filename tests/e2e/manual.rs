//! The parts of docs/ that the program makes. `make docs` writes them again.

use garboard_runtime::builtin_names;

use crate::harness::{Project, Running, assert_current};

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
    let mut command = project.command(&["plan"]);
    command.env("CLICOLOR_FORCE", "1");
    let plan = Running::start(command).finish().exits(0).steady();
    // Before this, the nodes report in any order.
    let start = plan[..plan.find("Would change").unwrap()].rfind('\n').unwrap();
    let screen = format!("$ garboard plan{}", plan[start..].replace(" in TIME", ""));
    let picture = anstyle_svg::Term::new().palette(anstyle_svg::WIN10_CONSOLE).render_svg(&screen);
    assert_current("docs/plan.svg", &picture);
}
