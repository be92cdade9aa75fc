//! Scripts that act on the control plane's containers.

use garboard_sdk::prelude::*;

use crate::{Settings, prepare};

/// A change as root, in which the functions of containers.sh can be used.
pub fn change(node: &Node, label: &str, script: &str, settings: &Settings) -> Command {
    let command = node.change_sh(&format!("eval \"$(cat \"$FUNCTIONS\")\"\n{script}"));
    let command = command.scratch_file("FUNCTIONS", include_str!("containers.sh"));
    command.env("SOCKET", prepare::socket(settings)).sudo().label(label)
}
