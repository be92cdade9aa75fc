//! Today's build against what each release left in tests/released, whose README has the rules.

mod answers;
mod freeze;
mod input;
mod modules;
mod names;
mod sources;
mod stored;
mod wit;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use crate::harness::{Project, ROOT};

struct Release {
    number: String,
}

impl Release {
    fn all() -> Vec<Self> {
        let entries = fs::read_dir(format!("{ROOT}/tests/released")).unwrap();
        let names = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let all: Vec<_> =
            names.filter(|name| name.parse::<u32>().is_ok()).map(|number| Self { number }).collect();
        assert!(!all.is_empty());
        all
    }

    fn path(&self, relative: &str) -> PathBuf {
        Path::new(ROOT).join("tests/released").join(&self.number).join(relative)
    }

    fn read(&self, relative: &str) -> String {
        fs::read_to_string(self.path(relative)).unwrap_or_else(|cause| panic!("reading {relative}: {cause}"))
    }

    /// A copy of one of its written folders, with its own build of the puppet.
    fn project(&self, folder: &str) -> Project {
        let project = Project::new("");
        copy(&self.path("written").join(folder), &project.path(""));
        fs::copy(self.path("made/puppet.wasm"), project.path("puppet.wasm")).unwrap();
        project
    }
}

/// Each file's content, by its path from `folder`.
fn files(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), PathBuf::from(entry.file_name()));
        if path.is_dir() {
            found.extend(files(&path).into_iter().map(|(inner, content)| (name.join(inner), content)));
        } else {
            found.insert(name, fs::read(path).unwrap());
        }
    }
    found
}

fn write(path: &Path, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

fn copy(from: &Path, to: &Path) {
    files(from).iter().for_each(|(name, content)| write(&to.join(name), content));
}
