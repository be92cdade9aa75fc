//! Modules for tests, built on first use and kept in the user's cache.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};

use crate::tools;

const TARGET: &str = "wasm32-wasip2";

/// The .wasm file of tests/guests/NAME, which is a Rust crate or holds an app.py.
pub fn build(name: &str) -> Result<PathBuf> {
    let source = checkout().join("tests/guests").join(name);
    if source.join("app.py").exists() {
        once(name, || python(name, &source))
    } else {
        package(&format!("garboard-guest-{name}"))
    }
}

/// The .wasm file of any of the workspace's Rust modules, such as an example.
pub fn package(name: &str) -> Result<PathBuf> {
    once(name, || rust(name))
}

/// Builds once in this process, and never beside another build.
fn once(name: &str, build: impl FnOnce() -> Result<PathBuf>) -> Result<PathBuf> {
    static BUILT: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let built = || BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    // A module that is ready doesn't wait for another's build.
    if let Some(path) = built().get(name) {
        return Ok(path.clone());
    }
    fs::create_dir_all(folder())?;
    let lock = File::create(folder().join("lock"))?;
    lock.lock()?;
    let meanwhile = built().get(name).cloned();
    let path = meanwhile.map_or_else(build, Ok).with_context(|| format!("build the module {name}"))?;
    built().insert(name.to_owned(), path.clone());
    Ok(path)
}

fn rust(package: &str) -> Result<PathBuf> {
    let libraries = run(Command::new("rustc").args(["--print=target-libdir", "--target", TARGET]))?;
    let flags = if Path::new(libraries.trim_end()).is_dir() {
        String::new()
    } else {
        format!("--sysroot\x1f{}", tools::cache().join("wasm-sysroot").display())
    };
    let target_folder = target_folder()?;
    let mut cargo = Command::new(env!("CARGO"));
    cargo.env_remove("CARGO_BUILD_RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_INCREMENTAL");
    cargo.args(["build", "--profile", "guest", "--target", TARGET, "--package", package, "--target-dir"]);
    run(cargo.arg(&target_folder).env("CARGO_ENCODED_RUSTFLAGS", flags))?;

    // Tests get a copy, as the next build replaces cargo's file.
    let file = format!("{}.wasm", package.replace('-', "_"));
    let bytes = fs::read(target_folder.join(TARGET).join("guest").join(file))?;
    keep(package, &bytes, |path| Ok(fs::write(path, &bytes)?))
}

/// Where the runtime's build script compiles the bundled workflows, and so the dependencies that modules share.
fn target_folder() -> Result<PathBuf> {
    let program = std::env::current_exe()?;
    let profile = program.ancestors().find(|folder| folder.join("deps").is_dir());
    Ok(profile.context("this program is not in cargo's target folder")?.with_file_name("bundled"))
}

fn python(name: &str, source: &Path) -> Result<PathBuf> {
    let (compiler, wit) = (tools::find("componentize-py")?, checkout().join("wit"));
    let mut inputs = BTreeMap::new();
    for file in fs::read_dir(source)?.chain(fs::read_dir(&wit)?) {
        let file = file?;
        if file.file_type()?.is_file() {
            inputs.insert(file.file_name(), fs::read(file.path())?);
        }
    }
    let version = run(Command::new(&compiler).arg("--version"))?;
    keep(name, &(inputs, version), |path| {
        // The compiler leaves bytecode beside the source, so it gets a copy.
        let copy = tempfile::tempdir()?;
        fs::copy(source.join("app.py"), copy.path().join("app.py"))?;
        let mut compile = Command::new(&compiler);
        compile.arg("--wit-path").arg(&wit).args([
            "--world",
            "workflow",
            "componentize",
            "app",
            "--python-path",
        ]);
        run(compile.arg(copy.path()).arg("--output").arg(path)).map(drop)
    })
}

/// Makes the file for these inputs, unless it is there.
fn keep(name: &str, inputs: &impl Hash, make: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let mut key = DefaultHasher::new();
    inputs.hash(&mut key);
    let path = folder().join(format!("{name}-{:016x}.wasm", key.finish()));
    if !path.exists() {
        let partial = path.with_extension("partial");
        make(&partial)?;
        fs::rename(partial, &path)?;
    }
    Ok(path)
}

fn run(command: &mut Command) -> Result<String> {
    let output = command.current_dir(checkout()).output().with_context(|| format!("start {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8(output.stdout)?)
}

fn checkout() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn folder() -> PathBuf {
    tools::cache().join("test-guests")
}
