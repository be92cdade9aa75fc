//! An interrupted run keeps every promise that a whole one does. All nodes are real sshd processes.

mod cancel;
mod disruption;
mod drops;
mod follow_ups;
mod logins;

use garboard_bed::sshd::{Spec, SshNodes};

use crate::harness::{Project, Site, UNTIL_GO, nodes_of};

const SUDOER: &str = "ops ALL=(ALL) NOPASSWD: ALL";

fn site(specs: impl IntoIterator<Item = Spec>) -> Site {
    Site { project: Project::new(""), bed: SshNodes::start(specs).unwrap() }
}

/// `settings` are those of `builtin:steps`, as one line. `UNTIL_GO` stands for that line of shell.
fn set_steps(site: &Site, top: &str, settings: &str) {
    let workflow =
        format!("  - {{ use: builtin:steps, with: {} }}\n", settings.replace("UNTIL_GO", UNTIL_GO));
    site.project.set_workflows(&format!("{}{top}", nodes_of(&site.bed)), &[workflow]);
}
