//! Modules that garboard builds from source, and files of the checkout that tests make.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, Once},
};

use garboard_bed::{sshd::output_of, tools};

use super::{Finished, Project, Running};

pub const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

impl Project {
    /// Gives a command the tester's own variables and home, by which compilers and their packages are found.
    pub fn with_toolchains(&self, mut command: Command) -> Command {
        let mut path = vec![tools::cache().join("tools/bin")];
        path.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
        let is_the_tests = |name: &str| {
            name.starts_with("CARGO_")
                && !["CARGO_HOME", "CARGO_HTTP", "CARGO_NET", "CARGO_REG"]
                    .iter()
                    .any(|kept| name.starts_with(kept))
        };
        command
            .envs(std::env::vars().filter(|(name, _)| !is_the_tests(name) && !name.starts_with("GARBOARD_")));
        command.env("PATH", std::env::join_paths(path).unwrap());
        // Rust modules share their compiled dependencies, and each still gets its own `target`.
        command.env("CARGO_BUILD_BUILD_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust-modules"));
        command
    }

    /// Runs garboard with the compilers, and with the patience that they need.
    #[track_caller]
    pub fn run_building(&self, arguments: &[&str]) -> Finished {
        Running::start(self.with_toolchains(self.command(arguments))).finish_building()
    }
}

/// Does the work of this name once in this process. Whoever else needs it meanwhile waits.
fn once(name: &str, work: impl FnOnce()) {
    static DONE: Mutex<BTreeMap<String, Arc<Once>>> = Mutex::new(BTreeMap::new());
    let done = DONE.lock().unwrap().entry(name.to_owned()).or_insert_with(|| Arc::new(Once::new())).clone();
    // After a failure, each test tries for itself, and so shows the cause.
    done.call_once_force(|_| work());
}

/// Fills the shared cache. Garboard doesn't wait for another process that is compiling the same module, so
/// tests that start together would each compile it.
pub(super) fn compile(module: &str) {
    once(module, || drop(Project::new("").run(&["inspect", module]).exits(0)));
}

/// The .wasm file of a source folder of the checkout. A copy is kept, and built again only once it differs.
pub fn built(folder: &str) -> PathBuf {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("modules").join(folder);
    once(folder, || build(folder, &copy));
    copy.join("module.wasm")
}

fn build(folder: &str, copy: &Path) {
    fs::create_dir_all(copy).unwrap();
    let lock = fs::File::create(copy.join(".lock")).unwrap();
    lock.lock().unwrap();
    // A file that has left the checkout must leave the copy.
    let script = r#"find . -type f ! -path './.*' ! -path './node_modules/*' ! -name module.wasm -delete
        cp -R "$0/." ."#;
    output_of(Command::new("sh").args(["-ec", script, &format!("{ROOT}/{folder}")]).current_dir(copy))
        .unwrap();
    Project::new("").run_building(&["inspect", "--build", copy.to_str().unwrap()]).exits(0);
}

/// `make docs` writes the file again.
#[track_caller]
pub fn assert_current(file: &str, made: &str) {
    let path = Path::new(ROOT).join(file);
    if std::env::var_os("GARBOARD_WRITE_DOCS").is_some() {
        fs::write(&path, made).unwrap();
    }
    let kept = fs::read_to_string(path).unwrap_or_default();
    let difference = similar::TextDiff::from_lines(&kept, made).unified_diff().to_string();
    assert!(kept == made, "{file} is stale; if this is meant, run `make docs`:\n{difference}");
}
