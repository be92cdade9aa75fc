//! Modules that each try one way out of the sandbox. Each is stopped with a message that says why,
//! and what it aimed at, always a test's own file or server, is untouched.

mod files;
mod network;
mod sandbox;
mod secrets;

use crate::harness::{Finished, Project, puppet};

impl Project {
    /// A puppet with `allow: { allow }` makes these calls, each of which must end as it says.
    #[track_caller]
    fn attempt(&self, top: &str, allow: &str, calls: &str) -> Finished {
        let calls: String = calls.lines().map(|line| format!("    {line}\n")).collect();
        let stage = format!("- name: attempt\n  calls:\n{calls}");
        self.set_workflows(top, &[puppet(&[&format!("allow: {{ {allow} }}")], &stage)]);
        self.play(&["apply"])
    }
}
