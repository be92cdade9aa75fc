//! Limits of the operator's machine.

use crate::harness::{Finished, Project, Running};

fn under_ulimit(project: &Project, limit: &str, arguments: &[&str]) -> Finished {
    let mut shell = project.shell(&format!("ulimit {limit} && exec \"$0\" \"$@\""));
    shell.args(arguments);
    Running::start(shell).finish()
}

/// Each task waits until all have started.
fn meeting(nodes: usize) -> Project {
    let names: Vec<_> = (0..nodes).map(|index| format!("n{index}")).collect();
    let wait =
        format!("echo >>here; while test -e here && test $(wc -l <here) -lt {nodes}; do sleep 0.3; done");
    let step = format!("{{ name: meet, timeout: 2m, run: '{wait}; ulimit -Sn >limit' }}");
    Project::with_steps(&names.iter().map(String::as_str).collect::<Vec<_>>(), &[&step])
}

#[test]
fn a_low_soft_limit_on_open_files_is_raised_within_reason() {
    let project = meeting(12);
    under_ulimit(&project, "-Sn 32", &["apply", "--json"]).exits(0).counts([12, 0, 0]);
    assert!(project.read("limit").trim().parse::<u32>().unwrap() <= 65_536);
}

#[test]
fn modules_run_within_a_limit_on_addresses() {
    under_ulimit(&meeting(12), "-v 2000000", &["apply", "--json"]).exits(0).counts([12, 0, 0]);
}
