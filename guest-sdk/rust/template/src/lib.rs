use garboard_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// What to say.
    greeting: String,
}

/// Runs for each node. It may run again after any interruption, so it changes only what differs.
fn greet(node: &Node, settings: &Settings) -> Result<()> {
    let system = node.observe(["uname", "-s"]).text()?;
    node.file("out/greeting.txt").write(format!("{} from {system}\n", settings.greeting))?;
    Ok(())
}

fn workflow() -> Workflow<Settings> {
    Workflow::new("my-module", "0.1.0")
        .wants(Permission::Exec, ["all"])
        .action(Action::new("apply", "Leave a greeting").stages([Stage::each("greet", greet)]))
}

garboard_sdk::export!(workflow);
