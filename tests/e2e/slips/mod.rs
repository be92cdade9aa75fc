//! A slip is refused or reported, and never does something else in silence.

mod limits;
mod names;
mod output;
mod placement;
mod private;
mod shell;

use garboard_bed::sshd::Spec;

use crate::harness::Site;

/// Real sshd nodes: `a` in the group `rocky`, and `b`. What `rest` holds starts on line 4.
fn site(rest: &str) -> Site {
    let site = Site::start(["a", "b"].map(Spec::new));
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

/// A workflow with these steps, each on a line of its own from line 8.
fn steps(steps: &[&str]) -> String {
    let steps: String = steps.iter().map(|step| format!("\n    - {step}")).collect();
    format!("workflows:\n- use: builtin:steps\n  with:\n    steps:{steps}")
}

/// Exit 2 from a plan and from an apply, with nothing touched here or on a node.
#[track_caller]
fn refused(site: &Site, rest: &str, line: usize, words: &str) {
    rewrite(site, rest);
    let before = site.everything();
    for command in [&["plan", "--check"][..], &["apply"]] {
        site.project.run(command).exits(2).says(&format!("garboard.yaml:{line}:")).says(words);
    }
    assert_eq!(site.everything(), before);
}
