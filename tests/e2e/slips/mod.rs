//! A slip is refused or reported, and never does something else in silence.

mod output;

use garboard_bed::sshd::Bed;

use crate::harness::{Project, Site};

/// Real sshd nodes: `a` in the group `rocky`, and `b`. What `rest` holds starts on line 4.
fn site(rest: &str) -> Site {
    let site = Site { project: Project::new(""), bed: Bed::with_nodes(["a", "b"]).unwrap() };
    rewrite(&site, rest);
    site
}

fn rewrite(site: &Site, rest: &str) {
    let (config, nodes) = (site.bed.ssh_config(), "{ a: { groups: [rocky] }, b: {} }");
    site.project.write(
        "garboard.yaml",
        format!("name: lab\nssh: {{ config: {config:?} }}\nnodes: {nodes}\n{rest}\n"),
    );
}
