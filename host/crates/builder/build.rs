//! Embeds the SDKs, so that an installed binary needs no checkout and nothing has to be published.

use std::{
    env,
    error::Error,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const LEFT_OUT: [&str; 4] = ["tests", "target", "node_modules", "__pycache__"];

fn main() {
    if let Err(error) = embed() {
        println!("cargo::error={error}");
    }
}

fn embed() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../..");
    let mut table = String::from("&[\n");
    let folders = [("", root.join("guest-sdk")), ("wit/", root.join("wit")), ("go/support/", go_support()?)];
    for (prefix, folder) in folders {
        println!("cargo::rerun-if-changed={}", folder.display());
        add(&mut table, prefix, &folder)?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("files.rs"), table + "]")?)
}

fn add(table: &mut String, prefix: &str, folder: &Path) -> Result<()> {
    let mut entries = fs::read_dir(folder)?.collect::<std::io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let (name, kind) = (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
        match () {
            () if name.starts_with('.') || LEFT_OUT.contains(&name.as_str()) || kind.is_symlink() => {}
            () if kind.is_dir() => add(table, &format!("{prefix}{name}/"), &entry.path())?,
            () => writeln!(table, "({:?}, include_bytes!({:?})),", prefix.to_owned() + &name, entry.path())?,
        }
    }
    Ok(())
}

/// The package that Go's bindings import ships in their generator's crate. With it, a Go module builds offline.
fn go_support() -> Result<PathBuf> {
    let arguments = ["metadata", "--locked", "--format-version=1", "--filter-platform", &env::var("TARGET")?];
    let output = Command::new(env::var("CARGO")?).args(arguments).output()?;
    if !output.status.success() {
        return Err(format!(
            "cargo metadata: {}",
            String::from_utf8_lossy(&output.stderr).replace('\n', " ")
        )
        .into());
    }
    let metadata: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    let mut packages = metadata["packages"].as_array().into_iter().flatten();
    let manifest =
        packages.find(|it| it["name"] == "wit-bindgen-go").and_then(|it| it["manifest_path"].as_str());
    Ok(Path::new(manifest.ok_or("cargo lists no wit-bindgen-go")?).with_file_name("src/pkg"))
}
