//! The operations on files, on real sshd nodes with GNU's tools, BusyBox and uutils.

mod archives;
mod downloads;
mod edits;
mod folders;

use std::{
    collections::BTreeMap,
    fs,
    os::unix::fs::{MetadataExt, symlink},
    path::{Path, PathBuf},
    process::Command,
};

use garboard_bed::{
    sshd::{Spec, output_of},
    tools,
};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use crate::harness::{Finished, Site, nodes_of};

/// Each is a node's name.
const TOOLS: [&str; 3] = ["gnu", "busybox", "uutils"];

/// A site, and the programs on its nodes' PATH.
struct Lab {
    site: Site,
    programs: TempDir,
}

impl Lab {
    /// `busybox` has nothing but BusyBox, `uutils` has bash and uutils before the system's tools, and `wget` has
    /// GNU's wget and no curl.
    fn new(nodes: &[&str]) -> Self {
        let programs = tempfile::tempdir().unwrap();
        let spec = |name: &&str| {
            let folder = programs.path().join(name);
            fs::create_dir(&folder).unwrap();
            let add = |program: &str, name: &str| {
                let _ = fs::remove_file(folder.join(name));
                symlink(tools::find(program).unwrap(), folder.join(name)).unwrap();
            };
            let mut path = folder.display().to_string();
            if matches!(*name, "busybox" | "wget") {
                output_of(Command::new(tools::find("busybox").unwrap()).args(["--install", "-s", &path]))
                    .unwrap();
            }
            match *name {
                "busybox" => {}
                "wget" => add("wget", "wget"),
                "uutils" => {
                    let uutils = tools::cache().join("tools/uutils/bin");
                    assert!(uutils.exists(), "{} is missing: run `make setup`", uutils.display());
                    add("bash", "sh");
                    path = format!("{path}:{}:/usr/bin:/bin", uutils.display());
                }
                _ => path += ":/usr/bin:/bin:/usr/sbin",
            }
            Spec::new(name).path(&path)
        };
        Self { site: Site::start(nodes.iter().map(spec).collect::<Vec<_>>()), programs }
    }

    fn of(spec: Spec) -> Self {
        Self { site: Site::start([spec]), programs: tempfile::tempdir().unwrap() }
    }

    /// Steps are named by their place. The secret `url` is the project's file of that name.
    fn set(&self, mut steps: Json) {
        for (index, step) in steps.as_array_mut().unwrap().iter_mut().enumerate() {
            step["name"] = format!("step-{index}").into();
        }
        let secrets = if self.site.project.has("url") { "secrets: { url: { file: url } }\n" } else { "" };
        let workflow = json!({ "use": "builtin:steps", "with": { "steps": steps } });
        let nodes = nodes_of(&self.site.bed);
        self.site
            .project
            .write("garboard.yaml", format!("name: lab\n{nodes}{secrets}workflows: [{workflow}]\n"));
    }

    fn run(&self, command: &str) -> Finished {
        self.site.project.run(&["--json", command])
    }

    /// Applies, and requires that neither a plan nor an apply then finds anything to change.
    #[track_caller]
    fn converge(&self) -> Finished {
        let applied = self.run("apply").exits(0);
        for command in ["plan", "apply"] {
            let again = self.run(command).exits(0);
            assert!(again.changes().is_empty() && again.tasks("after-apply").is_empty(), "{again}");
        }
        applied
    }

    /// The path on each node.
    fn paths(&self, relative: &str) -> Vec<PathBuf> {
        self.site.bed.nodes().iter().map(|node| node.home().join(relative)).collect()
    }
}

/// All in a folder but an archive's receipt, by name: a symlink's target, or the mode and a file's content.
fn tree(folder: &Path) -> BTreeMap<String, String> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap() {
        let entry = entry.unwrap();
        let (path, name, about) =
            (entry.path(), entry.file_name().into_string().unwrap(), entry.metadata().unwrap());
        let mode = about.mode() & 0o7777;
        if about.is_symlink() {
            found.insert(name, format!("-> {}", fs::read_link(path).unwrap().display()));
        } else if about.is_dir() {
            found.extend(tree(&path).into_iter().map(|(inner, what)| (format!("{name}/{inner}"), what)));
            found.insert(name, format!("{mode:o}/"));
        } else if !name.starts_with(".garboard-unpacked-") {
            found.insert(name, format!("{mode:o} {}", fs::read(path).unwrap().escape_ascii()));
        }
    }
    found
}

fn sha256(bytes: &[u8]) -> String {
    garboard_shell::sha256(bytes)
}
