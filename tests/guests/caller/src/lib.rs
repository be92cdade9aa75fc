//! A module for the benchmark, which has a file removed many times, by an operation or by itself.

use garboard_sdk::{operations::Call, prelude::*};

#[derive(Deserialize, JsonSchema)]
struct Settings {
    path: String,
    times: u32,
    by_operation: bool,
}

fn remove(node: &Node, settings: &Settings) -> Result<()> {
    for _ in 0..settings.times {
        if settings.by_operation {
            Call::on(node).run("builtin:steps/file", json!({ "path": settings.path, "absent": true }))?;
        } else {
            node.file(&settings.path).remove()?;
        }
    }
    Ok(())
}

fn workflow() -> Workflow<Settings> {
    Workflow::new("caller", "1.0.0").wants(Permission::Exec, ["all"]).action(
        Action::new("apply", "Remove a file, again and again").stages([Stage::each("remove", remove)]),
    )
}

garboard_sdk::export!(workflow);
