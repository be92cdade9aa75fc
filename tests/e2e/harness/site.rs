//! A project whose nodes are real sshd processes, and ways to see what happened on them.

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use garboard_bed::sshd::{Spec, SshNodes};
use serde_json::Value as Json;

use super::{Project, Running, UNTIL_GO, nodes_of, put, wait_until};

pub struct Site {
    pub project: Project,
    pub bed: SshNodes,
}

/// A node whose login, `ops`, may do anything by sudo. It needs root.
pub fn sudoer(name: &str) -> Spec {
    Spec::new(name).account("ops", "/bin/sh", None, &["ops ALL=(ALL) NOPASSWD: ALL"])
}

impl Site {
    /// With an empty environment file.
    pub fn start(specs: impl IntoIterator<Item = Spec>) -> Self {
        Self { project: Project::new(""), bed: SshNodes::start(specs).unwrap() }
    }

    /// `top` has more top-level keys. In `stages`, `UNTIL_GO` stands for that line of shell.
    pub fn new(nodes: &[&str], top: &str, stages: &str) -> Self {
        let site = Self::start(nodes.iter().copied().map(Spec::new));
        site.set(top, stages);
        site
    }

    pub fn set(&self, top: &str, stages: &str) {
        let top = format!("{}{top}", nodes_of(&self.bed));
        self.project.set_puppet(&top, &stages.replace("UNTIL_GO", UNTIL_GO));
    }

    /// Another folder and home, with only the environment file, under another name.
    pub fn colleague(&self, file: &str) -> Project {
        let colleague = Project::new("");
        colleague.write(file, self.project.read("garboard.yaml"));
        colleague
    }

    pub fn path(&self, node: &str, relative: &str) -> PathBuf {
        self.bed.node(node).home().join(relative)
    }

    /// Empty if there is no such file.
    pub fn read(&self, node: &str, relative: &str) -> String {
        fs::read_to_string(self.path(node, relative)).unwrap_or_default()
    }

    pub fn write(&self, node: &str, relative: &str, content: &str) {
        put(self.path(node, relative), content);
    }

    /// Starts garboard, and returns once `node` has reached an `UNTIL_GO`.
    #[track_caller]
    pub fn under_way(&self, node: &str, arguments: &[&str]) -> Running {
        let mut running = self.project.spawn(arguments);
        running.wait_for("its change started", |_| self.path(node, "started").exists());
        running
    }

    pub fn go(&self, node: &str) {
        self.write(node, "go", "");
    }

    #[track_caller]
    pub fn wait_for(&self, node: &str, relative: &str, text: &str) {
        wait_until(
            || self.read(node, relative).contains(text),
            || format!("{text:?} in {relative} on {node}"),
        );
    }

    /// Where a node keeps its notes and state: root's folder, or a user's.
    pub fn notes(&self, node: &str) -> PathBuf {
        if rustix::process::geteuid().is_root() {
            self.bed.node(node).notes()
        } else {
            self.path(node, ".garboard")
        }
    }

    /// Everything on the nodes, in the project and in the operator's home.
    pub fn everything(&self) -> BTreeMap<PathBuf, String> {
        let mut found = BTreeMap::new();
        let on_nodes = self.bed.nodes().iter().flat_map(|node| [node.home(), node.notes()]);
        for root in on_nodes.chain([self.project.path(""), self.project.home()]) {
            describe(&root, &mut found);
        }
        found
    }
}

/// With the time of each inode's last change, which also shows a file that was made and deleted again.
fn describe(path: &Path, found: &mut BTreeMap<PathBuf, String>) {
    let about = path.symlink_metadata().unwrap();
    let content = fs::read_to_string(path).unwrap_or_default();
    let (mode, owner, changed) = (about.mode(), about.uid(), (about.ctime(), about.ctime_nsec()));
    found.insert(path.to_owned(), format!("{mode:o} {owner} {changed:?} {content}"));
    if about.is_dir() {
        fs::read_dir(path).unwrap().for_each(|entry| describe(&entry.unwrap().path(), found));
    }
}

impl Project {
    #[track_caller]
    pub fn status(&self) -> Json {
        self.run(&["status", "--json"]).exits(0).lines().remove(0)
    }

    /// The run that holds the lock.
    #[track_caller]
    pub fn holder(&self) -> String {
        self.status()["holder"]["run"].as_str().expect("a holder").to_owned()
    }
}

impl Running {
    /// By SIGKILL.
    #[track_caller]
    pub fn kill(self) {
        self.signal(rustix::process::Signal::KILL);
        assert_eq!(self.finish().status, None);
    }
}
