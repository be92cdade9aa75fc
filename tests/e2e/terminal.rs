//! The live view and consent, on a real terminal.

use crate::harness::{Project, Terminal, UNTIL_GO};

const APPLY: &str = "\"$GARBOARD\" apply";

#[test]
fn the_live_view_fits_a_small_screen_and_leaves_only_results() {
    let nodes: Vec<String> = (1..=12).map(|number| format!("wk-{number}")).collect();
    let nodes: Vec<&str> = nodes.iter().map(String::as_str).collect();
    let slow = format!("{{ name: slow, run: '{UNTIL_GO}' }}");
    let project = Project::with_steps(&nodes, &["{ name: quick, run: 'true' }", &slow]);
    let terminal = Terminal::open(&project, (40, 8), APPLY);

    terminal.wait_for("[2/2] steps/slow 0/12");
    let screen = terminal.wait_for("and 7 more");
    assert!(screen.contains("changed     steps/quick (12 nodes;"), "{screen}");
    project.write("go", "");
    let screen = terminal.wait_for("exit status 0");
    assert!(!screen.contains("[2/2]") && !screen.contains("[1/2]") && !screen.contains(" more"), "{screen}");
    assert!(screen.contains("24 changed"), "{screen}");
    assert!(terminal.has_colour());
}

#[test]
fn no_color_is_honoured() {
    let project = Project::with_steps(&["n1"], &["{ name: a, run: 'true' }"]);
    let terminal = Terminal::open(&project, (80, 24), &format!("NO_COLOR=1 {APPLY}"));
    terminal.wait_for("exit status 0");
    assert!(!terminal.has_colour());
}

fn destructive() -> Project {
    Project::with_steps(&["n1"], &["{ name: wipe, run: touch wiped, destructive: true }"])
}

#[test]
fn consent_is_the_environments_name_and_nothing_else() {
    for (keys, status) in [(&["yes", "Enter"][..], 4), (&["C-d"], 4), (&["C-c"], 1), (&["lab", "Enter"], 0)] {
        let project = destructive();
        let terminal = Terminal::open(&project, (80, 24), APPLY);
        assert!(terminal.wait_for("Type lab to go on").contains("steps/wipe"));
        terminal.press(keys);
        terminal.wait_for(&format!("exit status {status}"));
        assert_eq!(project.has("wiped"), status == 0);
    }
}

#[test]
fn without_a_terminal_only_the_flag_is_consent() {
    let project = destructive();
    project.run(&["apply"]).exits(4).says("--yes");
    Terminal::open(&project, (80, 24), &format!("echo lab | {APPLY}")).wait_for("exit status 4");
    project.run(&["plan"]).exits(0);
    assert!(!project.has("wiped"));
    project.run(&["apply", "--yes"]).exits(0);
    assert!(project.has("wiped"));
}
