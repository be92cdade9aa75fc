//! Builds every workflow under scripts/ for wasm, and embeds it with its digest.
//!
//! With GARBOARD_BUNDLED=DIR it embeds DIR/*.wasm and builds nothing.

use std::{
    collections::BTreeSet,
    env,
    error::Error,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use sha2::{Digest, Sha256};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const TARGET: &str = "wasm32-wasip2";

/// Of cargo's variables, those that say where crates come from and how many jobs may run.
const KEPT: [&str; 6] =
    ["CARGO_HOME", "CARGO_HTTP_", "CARGO_MAKEFLAGS", "CARGO_NET_", "CARGO_REGISTR", "CARGO_SOURCE_"];

fn main() {
    if let Err(error) = bundle() {
        println!("cargo::error={error}");
    }
}

fn bundle() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=GARBOARD_BUNDLED");
    let modules = match env::var_os("GARBOARD_BUNDLED").filter(|folder| !folder.is_empty()) {
        Some(folder) => prebuilt(Path::new(&folder))?,
        None => build(&out)?,
    };

    let mut table = String::from("&[\n");
    for (name, path) in modules {
        // A copy is embedded, so that no other build can change the bytes after they are hashed.
        let bytes = fs::read(&path).map_err(|cause| format!("read {}: {cause}", path.display()))?;
        let copy = out.join(format!("{name}.wasm"));
        fs::write(&copy, &bytes)?;
        let sha256: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        writeln!(
            table,
            "Bundled {{ name: {name:?}, sha256: {sha256:?}, bytes: include_bytes!({copy:?}) }},"
        )?;
    }
    Ok(fs::write(out.join("bundled.rs"), table + "]")?)
}

fn prebuilt(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    println!("cargo::rerun-if-changed={}", folder.display());
    let modules = names_in(folder)?.into_iter();
    Ok(modules
        .filter_map(|file| Some((file.strip_suffix(".wasm")?.to_owned(), folder.join(&file))))
        .collect())
}

fn build(out: &Path) -> Result<Vec<(String, PathBuf)>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../..");
    let mut names = names_in(&root.join("scripts"))?;
    names.retain(|name| root.join("scripts").join(name).join("Cargo.toml").exists());

    // Beside debug/ and release/, with a lock of its own. All profiles share it, as do tests and tools/lint.
    let build = out.ancestors().find(|folder| folder.ends_with("build"));
    let target_folder = build.and_then(|build| build.ancestors().nth(2)).unwrap_or(out).join("bundled");

    let mut cargo = Command::new(env::var("CARGO")?);
    for name in env::vars_os().filter_map(|(name, _)| name.into_string().ok()) {
        let outer = name.starts_with("CARGO_") && !KEPT.iter().any(|kept| name.starts_with(kept));
        if outer || name.starts_with("CLIPPY_") || name.ends_with("_WRAPPER") || name == "RUSTFLAGS" {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(&root).env("CARGO_ENCODED_RUSTFLAGS", sysroot_flags()?);
    cargo.args(["build", "--locked", "--profile", "guest", "--target", TARGET, "--target-dir"]);
    cargo.arg(&target_folder).args(names.iter().map(|name| format!("--package=garboard-{name}")));
    if !cargo.status()?.success() {
        return Err("the workflows under scripts/ did not build".into());
    }

    let built = target_folder.join(TARGET).join("guest");
    let file = |name: &str| built.join(format!("garboard_{}.wasm", name.replace('-', "_")));
    // A new workflow shows in Cargo.lock.
    let mut inputs = BTreeSet::from(["wit", "Cargo.toml", "Cargo.lock"].map(|input| root.join(input)));
    for name in &names {
        inputs.extend(inputs_of(&file(name))?);
    }
    inputs.iter().for_each(|input| println!("cargo::rerun-if-changed={}", input.display()));
    Ok(names.iter().map(|name| (name.clone(), file(name))).collect())
}

/// The source files that cargo lists beside a module, and their crates' manifests. Tests are not among them.
fn inputs_of(module: &Path) -> Result<Vec<PathBuf>> {
    let list = module.with_extension("d");
    let rule = fs::read_to_string(&list).map_err(|cause| format!("read {}: {cause}", list.display()))?;
    // It is a rule for make, in which a space within a path has a backslash before it.
    let rule = rule.replace("\\ ", "\0");
    let mut inputs = Vec::new();
    for source in rule.trim_end().split(' ').skip(1).map(|word| PathBuf::from(word.replace('\0', " "))) {
        inputs.extend(source.ancestors().map(|folder| folder.join("Cargo.toml")).find(|path| path.exists()));
        inputs.push(source);
    }
    Ok(inputs)
}

/// Nothing if rustc has the target, or else the sysroot that `make setup` builds.
fn sysroot_flags() -> Result<String> {
    let rustc =
        Command::new(env::var("RUSTC")?).args(["--print=target-libdir", "--target", TARGET]).output()?;
    if Path::new(String::from_utf8(rustc.stdout)?.trim_end()).is_dir() {
        return Ok(String::new());
    }
    let cache = env::var_os("XDG_CACHE_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let cache = cache.or_else(|| Some(env::home_dir()?.join(".cache"))).unwrap_or_default();
    let sysroot = cache.join("garboard/wasm-sysroot");
    if !sysroot.join("lib/rustlib").join(TARGET).is_dir() {
        return Err(format!("rustc has no {TARGET} target for the bundled workflows: run make setup").into());
    }
    Ok(format!("--sysroot\x1f{}", sysroot.display()))
}

fn names_in(folder: &Path) -> Result<Vec<String>> {
    let entries = fs::read_dir(folder).map_err(|cause| format!("list {}: {cause}", folder.display()))?;
    let mut names = Vec::new();
    for entry in entries {
        names.push(entry?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    Ok(names)
}
