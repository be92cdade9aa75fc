//! The module that `garboard new` writes, in each language, on nodes that are all this machine.

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Result, ensure};
use garboard_bed::{sshd::output_of, tools};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

pub const ALL: [&str; 5] = ["rust", "python", "typescript", "go", "c"];

pub struct Module {
    garboard: PathBuf,
    folder: TempDir,
}

impl Module {
    pub fn build(garboard: &Path, language: &str) -> Result<Self> {
        let module = Self { garboard: garboard.into(), folder: tempfile::tempdir()? };
        output_of(module.command().args(["new", "greeter", "--lang", language]))?;
        let path = format!("{}:{}", tools::cache().join("tools/bin").display(), std::env::var("PATH")?);
        output_of(
            module
                .command()
                .args(["build", "greeter"])
                .env("PATH", path)
                .env("GARBOARD_CACHE", tools::cache()),
        )?;
        Ok(module)
    }

    pub fn mib(&self) -> Result<f64> {
        Ok(fs::metadata(self.folder.path().join("greeter/module.wasm"))?.len() as f64 / f64::from(1 << 20))
    }

    /// An apply with an empty compile cache.
    pub fn first_start(&self) -> Result<Vec<Command>> {
        ensure!(!self.folder.path().join("cache").exists(), "the module has been compiled already");
        self.apply(1)
    }

    pub fn apply(&self, nodes: u32) -> Result<Vec<Command>> {
        let nodes: serde_json::Map<_, _> =
            (0..nodes).map(|n| (format!("n{n}"), json!({ "local": true }))).collect();
        let workflow = json!({ "use": "greeter", "allow": "requested", "with": { "greeting": "hello" } });
        let environment = json!({ "name": "bench", "nodes": nodes, "workflows": [workflow] });
        fs::write(self.folder.path().join("garboard.yaml"), environment.to_string())?;
        let mut command = self.command();
        command
            .args(["apply", "--json"])
            .stdout(fs::File::create(self.folder.path().join("events"))?)
            .stderr(Stdio::null());
        Ok(vec![command])
    }

    /// The last apply must have run the stage for each node.
    pub fn check(&self, nodes: u32) -> Result<()> {
        let events = fs::read_to_string(self.folder.path().join("events"))?;
        let summary: Json = serde_json::from_str(events.lines().last().unwrap_or_default())?;
        ensure!(summary["unchanged"] == nodes, "not every node had its greeting: {summary}");
        Ok(())
    }

    fn command(&self) -> Command {
        let (mut command, folder) = (Command::new(&self.garboard), self.folder.path());
        command
            .current_dir(folder)
            .env("GARBOARD_CACHE", folder.join("cache"))
            .env("GARBOARD_NOTES", folder.join("notes"));
        command
    }
}
