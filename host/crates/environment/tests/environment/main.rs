//! The environment file and its inventories, through the public interface.

mod ansible;
mod bad_input;
mod file;
mod inventories;
mod layers;
mod properties;
mod ssh_arguments;

use std::fs;
use std::path::{Path, PathBuf};

use garboard_effect::{Code, Node};
use garboard_environment::Environment;
use tempfile::TempDir;

fn sample(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/environment/samples").join(name)
}

/// A temporary folder of files, one of which is garboard.yaml.
struct Site(TempDir);

impl Site {
    fn new(environment: impl AsRef<[u8]>) -> Self {
        Self(TempDir::new().unwrap()).with("garboard.yaml", environment)
    }

    fn of_inventory(name: &str, content: impl AsRef<[u8]>) -> Self {
        Self::new(format!("name: lab\ninventory: {name}\n")).with(name, content)
    }

    fn with(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn try_load(&self) -> garboard_effect::Result<Environment> {
        Environment::load(&self.path("garboard.yaml"))
    }

    #[track_caller]
    fn load(&self) -> Environment {
        self.try_load().unwrap()
    }

    /// Text with this folder left out of its paths.
    fn short(&self, text: impl ToString) -> String {
        text.to_string().replace(&format!("{}/", self.0.path().display()), "")
    }

    #[track_caller]
    fn error(&self) -> String {
        let error = self.try_load().map(|environment| environment.nodes).unwrap_err();
        assert_eq!(error.code, Code::Invalid);
        self.short(error)
    }

    /// There is one problem, at `place`, and its message holds `words`.
    #[track_caller]
    fn refuses(&self, place: &str, words: &str) {
        let error = self.error();
        let right = error.starts_with(place) && error.contains(words) && error.lines().count() == 1;
        assert!(right, "wanted {place} … {words}, but got:\n{error}");
    }
}

fn node<'a>(environment: &'a Environment, name: &str) -> &'a Node {
    environment.node(name).unwrap()
}

/// `NAME=ADDRESS:GROUP+GROUP` for each node.
fn summary(environment: &Environment) -> String {
    let line = |node: &Node| format!("{}={}:{}", node.name, node.address, node.groups.join("+"));
    environment.nodes.iter().map(line).collect::<Vec<_>>().join(" ")
}
