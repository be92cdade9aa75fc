//! The conformance module that the other languages follow. ../README.md has the rules.

mod awkward;
mod machines;
mod network;
mod operations;
mod values;

use std::fmt::Display;

use garboard_sdk::{operations::Call, prelude::*};

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// A plain server.
    site: String,
    /// A server that asks for a client's certificate.
    mutual: String,
    /// A server whose certificate nobody trusts.
    open: String,
    /// A namespace of the module's own.
    namespace: String,
    /// Its text is `open sesame`.
    token: Secret,
}

/// `functions` are those of the stage's interface that it took to see this.
fn say(functions: &str, seen: impl Display) {
    report::note(format!("{functions} = {seen}"));
}

fn code<T>(result: Result<T>) -> &'static str {
    result.err().map_or("no error", |error| error.code.as_str())
}

fn stages() -> [Stage; 12] {
    let on_n1 = |stage: Stage| stage.nodes(["n1"]);
    [
        on_n1(Stage::each("exec", machines::exec)),
        on_n1(Stage::each("files", machines::files)),
        on_n1(Stage::each("kubectl", network::kubectl)),
        on_n1(Stage::each("process", machines::process)),
        Stage::once("http", network::http),
        Stage::once("state", values::state),
        Stage::once("secrets", values::secrets),
        Stage::once("reveal", values::reveal),
        Stage::once("inventory", values::inventory),
        on_n1(Stage::each("report", values::report)),
        on_n1(Stage::each("care", values::care)),
        on_n1(Stage::each("operations", operations::calls)),
    ]
}

/// Stages that end in other ways.
fn endings() -> [Stage; 3] {
    [
        Stage::each("host-error", |node: &Node, _: &Settings| {
            node.observe_sh("echo why >&2; exit 3").run().map(drop)
        }),
        Stage::each("own-error", |_: &Node, _: &Settings| Err(Code::Waiting.with("ask a person"))),
        Stage::each("crash", |_: &Node, _: &Settings| panic!("the disk is on fire")),
    ]
    .map(|stage| stage.nodes(["n1"]))
}

/// A plan withholds the change, and so can't know its output.
fn withheld(node: &Node, _: &Settings) -> Result<()> {
    let output = node.change(["echo", "made"]).run()?;
    say("withheld", output.is_withheld());
    say("result", code(garboard_sdk::ops::run("echo made").run(&Call::on(node))?.stdout()));
    say("output", output.text()?);
    Ok(())
}

fn workflow() -> Workflow<Settings> {
    use Permission::*;
    let workflow =
        Workflow::new("conformance", "1.0.0").wants(Process, ["printenv", "rev"]).wants(Reveal, ["token"]);
    [Exec, Sudo, Kubectl, ClusterKinds, Http]
        .into_iter()
        .fold(workflow, |workflow, permission| workflow.wants(permission, [ANY]))
        .wants(Write, ["local"])
        .operations([operations::offer()])
        .action(Action::new("apply", "Call everything").stages(stages()))
        .action(Action::new("end", "End badly").stages(endings()))
        .action(
            Action::new("withhold", "Need a change's output")
                .stages([Stage::each("need", withheld).nodes(["n1"])]),
        )
}

garboard_sdk::export!(workflow);
