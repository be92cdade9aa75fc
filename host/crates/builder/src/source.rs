//! What a module was built from, to tell when it must be built again.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Result, ensure};
use ring::digest::{SHA256, digest};

use crate::MODULE_FILE;

const MOST_FILES: usize = 20_000;
const MOST_MIB: u64 = 256;

/// At the top of the folder.
const NOT_SOURCE: [&str; 3] = [MODULE_FILE, "garboard.yaml", "node_modules"];

/// A build may write these itself.
pub const LOCK_FILES: [&str; 3] = ["Cargo.lock", "package-lock.json", "go.sum"];

/// Each file's digest, less those that are hidden or that the folder's .gitignore names.
pub struct Source(BTreeMap<String, String>);

impl Source {
    pub fn of(folder: &Path) -> Result<Self> {
        let mut walk = ignore::WalkBuilder::new(folder);
        walk.parents(false).git_global(false).git_exclude(false).require_git(false).follow_links(true);
        walk.filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            // Cargo tags its own folder, whatever that is called.
            let is_cache = name == "__pycache__" || entry.path().join("CACHEDIR.TAG").exists();
            !(is_cache
                || name.ends_with(".scenario.yaml")
                || entry.depth() == 1 && NOT_SOURCE.contains(&&*name))
        });
        let (mut files, mut bytes) = (BTreeMap::new(), 0);
        for entry in walk.build() {
            let entry = entry?;
            if entry.file_type().is_some_and(|kind| kind.is_file()) {
                bytes += entry.metadata()?.len();
                ensure!(
                    files.len() < MOST_FILES && bytes <= MOST_MIB << 20,
                    "it has over {MOST_FILES} files or {MOST_MIB} MiB; list what is not source in its .gitignore"
                );
                let name = entry.path().strip_prefix(folder)?.to_string_lossy().into_owned();
                files.insert(name, hex::encode(digest(&SHA256, &fs::read(entry.path())?)));
            }
        }
        Ok(Self(files))
    }

    /// Any other file that changed during the build may not be in the module.
    pub fn with_lock_files_of(mut self, later: Self) -> Self {
        self.0.extend(later.0.into_iter().filter(|(name, _)| LOCK_FILES.contains(&name.as_str())));
        self
    }

    pub fn listing(&self) -> String {
        self.0.iter().map(|(name, digest)| format!("{digest} {name:?}\n")).collect()
    }
}
