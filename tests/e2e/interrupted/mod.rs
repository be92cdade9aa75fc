//! An interrupted run keeps every promise that a whole one does. All nodes are real sshd processes.

mod cancel;
mod disruption;
mod drops;
mod follow_ups;
mod logins;

use crate::harness::{Site, UNTIL_GO, nodes_of};

/// `settings` are those of `builtin:steps`, as one line. `UNTIL_GO` stands for that line of shell.
fn set_steps(site: &Site, top: &str, settings: &str) {
    let workflow =
        format!("  - {{ use: builtin:steps, with: {} }}\n", settings.replace("UNTIL_GO", UNTIL_GO));
    site.project.set_workflows(&format!("{}{top}", nodes_of(&site.bed)), &[workflow]);
}
