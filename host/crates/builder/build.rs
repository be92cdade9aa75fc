//! Embeds the SDKs, so that an installed binary needs no checkout and nothing has to be published.

use std::{
    collections::BTreeMap,
    env,
    error::Error,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::Value as Json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Rust expressions for the files' bytes, by their paths in the copy.
type Files = BTreeMap<String, String>;

const LEFT_OUT: [&str; 4] = ["tests", "target", "node_modules", "__pycache__"];

fn main() {
    if let Err(error) = embed() {
        println!("cargo::error={error}");
    }
}

fn embed() -> Result<()> {
    let (root, metadata) = (Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../.."), metadata()?);
    let mut files = Files::new();
    add(&mut files, "", &root.join("guest-sdk"))?;
    add(&mut files, "wit/", &root.join("wit"))?;
    // The package that Go's bindings import ships in their generator's crate. With it, a Go module builds offline.
    add(&mut files, "go/support/", &source_of(package(&metadata, "wit-bindgen-go")?).join("pkg"))?;
    add_host_crates(&mut files, &metadata, package(&metadata, "garboard-sdk")?)?;
    let manifest = fs::read_to_string(root.join("guest-sdk/rust/Cargo.toml"))?;
    files
        .insert("rust/Cargo.toml".into(), literal(&manifest.replace("../../host/crates/", "host/garboard-")));
    println!("cargo::rerun-if-changed={}", root.join("Cargo.toml").display());

    let table: String = files.iter().map(|(path, bytes)| format!("({path:?}, {bytes}),\n")).collect();
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), format!("&[\n{table}]"))?)
}

fn literal(text: &str) -> String {
    format!("{text:?}.as_bytes()")
}

fn add(files: &mut Files, prefix: &str, folder: &Path) -> Result<()> {
    let entries = fs::read_dir(folder)?.collect::<std::io::Result<Vec<_>>>()?;
    // Cargo watches all that is below a folder, so one with tests is watched by its other entries.
    let has_tests =
        |entry: &fs::DirEntry| entry.file_name() == "tests" || entry.path().join("tests").is_dir();
    if !entries.iter().any(has_tests) {
        println!("cargo::rerun-if-changed={}", folder.display());
    }
    for entry in entries {
        let (name, kind, path) =
            (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?, entry.path());
        match () {
            () if name.starts_with('.') || LEFT_OUT.contains(&name.as_str()) || kind.is_symlink() => {}
            () if kind.is_dir() => add(files, &format!("{prefix}{name}/"), &path)?,
            () => {
                println!("cargo::rerun-if-changed={}", path.display());
                files.insert(prefix.to_owned() + &name, format!("include_bytes!({path:?})"));
            }
        }
    }
    Ok(())
}

/// The Rust test kit runs the host's own engine and gate, so their crates go with it. Their manifests are
/// written anew, since a copy has no workspace to inherit from.
fn add_host_crates(files: &mut Files, metadata: &Json, user: &Json) -> Result<()> {
    for name in dependencies(user).filter(|it| it["path"].is_string()).filter_map(|it| it["name"].as_str()) {
        let (it, manifest_path) = (package(metadata, name)?, format!("rust/host/{name}/Cargo.toml"));
        if files.contains_key(&manifest_path) {
            continue;
        }
        let mut manifest = format!(
            "[package]\nname = {}\nversion = {}\nedition = {}\n\n[lib]\ntest = false\ndoctest = false\n\n[dependencies]\n",
            it["name"], it["version"], it["edition"]
        );
        for dependency in dependencies(it) {
            let [name, version, features, defaults] =
                ["name", "req", "features", "uses_default_features"].map(|key| &dependency[key]);
            let source = match name.as_str().filter(|_| dependency["path"].is_string()) {
                Some(name) => format!("path = \"../{name}\""),
                None => format!("version = {version}"),
            };
            manifest +=
                &format!("{name} = {{ {source}, features = {features}, default-features = {defaults} }}\n");
        }
        files.insert(manifest_path, literal(&manifest));
        println!("cargo::rerun-if-changed={}", source_of(it).with_file_name("Cargo.toml").display());
        add(files, &format!("rust/host/{name}/src/"), &source_of(it))?;
        add_host_crates(files, metadata, it)?;
    }
    Ok(())
}

fn dependencies(package: &Json) -> impl Iterator<Item = &Json> {
    package["dependencies"].as_array().into_iter().flatten().filter(|dependency| dependency["kind"].is_null())
}

fn source_of(package: &Json) -> PathBuf {
    Path::new(package["manifest_path"].as_str().unwrap_or_default()).with_file_name("src")
}

fn package<'a>(metadata: &'a Json, name: &str) -> Result<&'a Json> {
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    Ok(packages.find(|package| package["name"] == name).ok_or(format!("cargo lists no {name}"))?)
}

fn metadata() -> Result<Json> {
    let arguments = ["metadata", "--locked", "--format-version=1", "--filter-platform", &env::var("TARGET")?];
    let output = Command::new(env::var("CARGO")?).args(arguments).output()?;
    if !output.status.success() {
        let why = String::from_utf8_lossy(&output.stderr).replace('\n', " ");
        return Err(format!("cargo metadata: {why}").into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}
