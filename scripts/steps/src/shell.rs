//! `run`, `unless` and `then`.

use garboard_sdk::{prelude::*, script};

use crate::settings::Step;

pub fn converge(node: &Node, step: &Step, script: &str) -> Result<()> {
    if !is_left_out(node, step)? {
        change(node, step, script).run()?;
    }
    Ok(())
}

pub fn is_left_out(node: &Node, step: &Step) -> Result<bool> {
    let Some(unless) = &step.unless else { return Ok(false) };
    script::guard("`unless`", with_options(node.observe(["sh", "-c", unless]), step))
}

pub fn change(node: &Node, step: &Step, text: &str) -> Command {
    with_options(script::change(node, text), step)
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
