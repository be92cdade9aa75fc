//! The stage `collect-garbage`.

use garboard_sdk::prelude::*;

use crate::{
    Settings,
    survey::{self, Survey},
};

pub fn run(node: &Node, settings: &Settings) -> Result<()> {
    if !settings.collect_garbage || !survey::is_due(node, settings)? {
        return Ok(());
    }
    let command = node.change(["nix-collect-garbage"]).sudo();
    // After a switch that failed, the current generation is the broken one. Before a reboot, it is untried.
    let survey = Survey::of(node)?;
    let may_delete = !node.is_owed(survey::UNFINISHED)? && survey.running == survey.booting;
    match settings.delete_generations.as_deref().filter(|_| may_delete) {
        None => command,
        Some("old") => command.arg("--delete-old"),
        Some(age) => command.args(["--delete-older-than", age]),
    }
    .run()
    .map(drop)
}
