//! `run`, `unless` and `then`.

use garboard_sdk::prelude::*;

use crate::settings::Step;

pub fn converge(node: &Node, step: &Step, script: &str) -> Result<()> {
    if !is_left_out(node, step)? {
        change(node, step, script).run()?;
    }
    Ok(())
}

pub fn is_left_out(node: &Node, step: &Step) -> Result<bool> {
    let Some(script) = &step.unless else { return Ok(false) };
    let Err(error) = with_options(node.observe(["sh", "-c", script]), step).run() else { return Ok(true) };
    let details = error.details.clone().unwrap_or_default();
    match details["status"].as_i64().filter(|_| error.code == Code::Exited) {
        // It is the right answer before an install, and otherwise a slip that repeats the step for ever.
        Some(126 | 127) => {
            report::note(format!("`unless` could not run: {}", json::text(&details["output"]).trim()))
        }
        Some(_) => {}
        None => return Err(error),
    }
    Ok(false)
}

pub fn change(node: &Node, step: &Step, script: &str) -> Command {
    with_options(node.change(["sh", "-c", script]), step)
}

fn with_options(command: Command, step: &Step) -> Command {
    let mut command = command.sudo_if(step.sudo);
    for (name, value) in &step.env {
        command = command.env(name, value);
    }
    match step.timeout {
        Some(timeout) => command.timeout(timeout),
        None => command,
    }
}
