//! What fails a test by itself.

use garboard_sdk::{
    prelude::*,
    testing::{Bed, Reply},
};

use crate::each;

fn token(node: &Node) -> Result<String> {
    node.file("token").write(secrets::random_hex(16)?)?;
    node.file("token").read_text()?.context("no token")
}

#[test]
#[should_panic(expected = r#"bed.on(["uname", "-r"], |_| Reply::ok());"#)]
fn an_unanswered_command_gives_the_line_to_add() {
    bed!(each("a", |node| node.observe(["uname", "-r"]).run())).apply();
}

#[test]
#[should_panic(expected = "a secret's text reached an argv")]
fn a_secret_in_an_argv() {
    bed!(each("a", |node| node.change(["do", &format!("--token={}", token(node)?)]).run())).apply();
}

#[test]
#[should_panic(expected = "a secret's text reached a report")]
fn a_secret_in_a_report() {
    bed!(each("a", |node| token(node).map(report::note))).apply();
}

#[test]
#[should_panic(expected = "`do` is declared as an observation")]
fn an_observation_that_changes() {
    let mut bed = bed!(each("a", |node| node.observe(["do"]).run()));
    bed.on(["do"], |call| {
        call.node().set("touched", true);
        Reply::ok()
    });
    bed.apply();
}

#[test]
#[should_panic(expected = "can add wk-1 under `sudo` to the permissions that it asks for, by `.wants")]
fn a_permission_that_was_not_asked_for() {
    fn workflow() -> Workflow<NoSettings> {
        let stages =
            [each("a", |node| node.file("x").read()), each("b", |node| node.file("x").sudo().read())];
        Workflow::new("test", "1")
            .wants(Permission::Exec, ["worker"])
            .action(Action::new("apply", "").stages(stages))
    }
    let mut bed = Bed::new(workflow, json!({}));
    bed.add_node("wk-1", ["worker"]);
    bed.apply();
}
