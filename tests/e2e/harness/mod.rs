//! A temporary project, and ways to run garboard in it.

mod files;
mod finished;
mod puppet;
mod running;
mod servers;
mod site;
mod source;
mod terminal;
mod tunnels;

use std::{
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

pub use files::{chmod, mode_of, put, put_with_mode};
pub use finished::Finished;
use garboard_bed::{sshd::output_of, tools};
use garboard_runtime::builtin_names;
pub use puppet::{HERE, fits, nodes_of, puppet};
pub use running::Running;
use serde_json::Value as Json;
pub use servers::{other_address, shared_cluster};
pub use site::{Site, sudoer};
pub use source::{ROOT, assert_current, built};
use tempfile::TempDir;
pub use terminal::Terminal;
pub use tunnels::{tunnelling_node, tunnels};

pub const GARBOARD: &str = env!("CARGO_BIN_EXE_garboard");

/// The one `GARBOARD_CACHE` of all projects.
pub const CACHE: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/garboard-cache");

/// Generous, since a loaded machine may have a module to compile.
const PATIENCE: Duration = Duration::from_secs(240);

/// A folder with an environment, beside a private home. Only the compile cache is shared.
pub struct Project {
    root: TempDir,
}

impl Project {
    /// With this text as its garboard.yaml.
    pub fn new(environment: &str) -> Self {
        let project = Self { root: tempfile::Builder::new().prefix("garboard-e2e-").tempdir().unwrap() };
        fs::create_dir(project.home()).unwrap();
        project.write("garboard.yaml", environment);
        project
    }

    /// An environment named `lab` with these local nodes, and `builtin:steps` with these steps.
    pub fn with_steps(nodes: &[&str], steps: &[&str]) -> Self {
        let nodes: String = nodes.iter().map(|node| format!("  {node}: {{ local: true }}\n")).collect();
        let steps: String = steps.iter().map(|step| format!("        - {step}\n")).collect();
        Self::new(&format!(
            "name: lab\nnodes:\n{nodes}workflows:\n  - use: builtin:steps\n    with:\n      steps:\n{steps}"
        ))
    }

    /// An environment named `lab` with this workflow, the local node `here`, and this text as the secret `token`.
    pub fn with_workflow(workflow: &Json, token: &str) -> Self {
        let top = format!("name: lab\n{HERE}secrets: {{ token: {{ file: token }} }}");
        let project = Self::new(&format!("{top}\nworkflows: [{workflow}]\n"));
        project.write("token", token);
        project
    }

    pub fn home(&self) -> PathBuf {
        self.root.path().join("home")
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.root.path().join("project").join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        put(self.path(relative), content);
    }

    #[track_caller]
    pub fn read(&self, relative: &str) -> String {
        match fs::read_to_string(self.path(relative)) {
            Ok(text) => text,
            Err(cause) => panic!("reading {relative}: {cause}"),
        }
    }

    /// Replaces text in garboard.yaml, which must hold it.
    #[track_caller]
    pub fn edit(&self, old: &str, new: &str) {
        let file = self.read("garboard.yaml");
        assert!(file.contains(old), "{old} is not in\n{file}");
        self.write("garboard.yaml", file.replace(old, new));
    }

    /// Adds text to the end of garboard.yaml.
    pub fn append(&self, text: &str) {
        self.write("garboard.yaml", self.read("garboard.yaml") + text);
    }

    pub fn has(&self, relative: &str) -> bool {
        self.path(relative).exists()
    }

    /// Garboard with nothing of the tester's environment but its PATH, to adjust before [`Running::start`].
    pub fn command(&self, arguments: &[&str]) -> Command {
        let environment = fs::read_to_string(self.path("garboard.yaml")).unwrap_or_default();
        let bundled = builtin_names().into_iter().map(|name| format!("builtin:{name}"));
        bundled.filter(|module| environment.contains(module)).for_each(|module| source::compile(&module));
        let mut command = self.program(GARBOARD);
        command.args(arguments);
        command
    }

    /// Any program, in the surroundings that garboard gets.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.isolate(&mut command);
        command
    }

    /// A script in which `"$0"` is garboard.
    pub fn shell(&self, script: &str) -> Command {
        let mut shell = self.program("/bin/sh");
        shell.args(["-c", script, GARBOARD]);
        shell
    }

    /// The trimmed output of a real program, which must succeed.
    #[track_caller]
    pub fn tool(&self, name: &str, arguments: &[&str]) -> String {
        output_of(self.program(tools::find(name).unwrap()).args(arguments)).unwrap()
    }

    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        self.tool("sh", &["-ec", script])
    }

    /// Makes an age key in this file, and gives its recipient.
    pub fn age_key(&self, file: &str) -> String {
        self.tool("age-keygen", &["-o", file]);
        self.tool("age-keygen", &["-y", file])
    }

    pub fn spawn(&self, arguments: &[&str]) -> Running {
        Running::start(self.command(arguments))
    }

    pub fn run(&self, arguments: &[&str]) -> Finished {
        self.run_with(&[], arguments)
    }

    /// With these variables too.
    pub fn run_with(&self, variables: &[(&str, &str)], arguments: &[&str]) -> Finished {
        let mut command = self.command(arguments);
        command.envs(variables.iter().copied());
        Running::start(command).finish()
    }

    fn isolate(&self, command: &mut Command) {
        command.current_dir(self.path("")).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap_or_default()).env("HOME", self.home());
        command.env("GARBOARD_NOTES", self.root.path().join("notes"));
        command.env("GARBOARD_CACHE", CACHE);
    }
}

/// Returns once `is_met`. If that takes too long, it panics with what `explain` says.
#[track_caller]
pub fn wait_until(mut is_met: impl FnMut() -> bool, explain: impl FnOnce() -> String) {
    let started = Instant::now();
    while !is_met() {
        if started.elapsed() > PATIENCE {
            panic!("waited in vain for {}", explain());
        }
        std::thread::sleep(Duration::from_millis(15));
    }
}

/// A line of shell that makes `started`, and ends once `go` exists or the project is deleted.
pub const UNTIL_GO: &str = "touch started; while test -e started && ! test -e go; do sleep 0.1; done";
