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
    with_options(node.observe(["sh", "-c", script]), step).succeeds()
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
