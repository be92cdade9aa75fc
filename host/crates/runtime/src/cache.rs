//! Compiled modules on disk. An entry is machine code, KEY.cwasm, and a note about it, KEY.json.
//!
//! The cache only saves time: an entry that can't be read or trusted is a miss.

use std::{
    cmp::Reverse,
    collections::HashMap,
    fs::{self, DirBuilder, File},
    hash::{DefaultHasher, Hash, Hasher},
    io::Write,
    os::unix::fs::{DirBuilderExt, MetadataExt},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use wasmtime::{Engine, component::Component};

use crate::origin::sha256_of;

const FORMAT: u32 = 1;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const KEEP_DAYS: u32 = 30;
const KEEP_BYTES: u64 = 1 << 30;

/// Written after the code, and touched when the entry is used.
#[derive(Serialize, Deserialize)]
struct Note {
    format: u32,
    /// Of the code. While its size and time are as noted, it isn't hashed again.
    sha256: String,
    stamp: (u64, SystemTime),
    description: String,
}

#[derive(Clone)]
pub(crate) struct Cache {
    folder: PathBuf,
    engine: Engine,
}

impl Cache {
    pub fn new(folder: PathBuf, engine: Engine) -> Self {
        Self { folder, engine }
    }

    /// The module with this digest, mapped from its file, and the text of its description.
    pub fn get(&self, sha256: &str) -> Result<(Component, String)> {
        self.check_private()?;
        let (code_path, note_path) = self.paths(sha256);
        let mut note: Note = serde_json::from_slice(&fs::read(&note_path)?)?;
        ensure!(note.format == FORMAT, "the entry has format {}", note.format);

        let stamp = stamp(&code_path)?;
        let is_copy = stamp != note.stamp;
        ensure!(!is_copy || sha256_of(&fs::read(&code_path)?) == note.sha256, "the entry is damaged");
        if is_copy || fs::metadata(&note_path)?.modified()?.elapsed().is_ok_and(|age| age > DAY) {
            note.stamp = stamp;
            // A read-only cache still serves.
            let _ = self.write(&note_path, &serde_json::to_vec(&note)?);
        }

        // SAFETY: only this user can write to the folder, the file is what `put` wrote, and entries
        // are replaced by renaming, never in place.
        #[allow(unsafe_code)]
        let component = unsafe { Component::deserialize_file(&self.engine, &code_path) }?;
        Ok((component, note.description))
    }

    pub fn put(&self, sha256: &str, component: &Component, description: &str) -> Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.folder)?;
        self.check_private()?;
        // Before writing, so that pruning can make room on a full disk.
        self.prune()?;
        let (code_path, note_path) = self.paths(sha256);
        let code = component.serialize()?;
        self.write(&code_path, &code)?;
        let (sha256, stamp) = (sha256_of(&code), stamp(&code_path)?);
        let note = Note { format: FORMAT, sha256, stamp, description: description.into() };
        self.write(&note_path, &serde_json::to_vec(&note)?)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Whoever can write an entry can run code as this user.
    fn check_private(&self) -> Result<()> {
        let folder = fs::metadata(&self.folder)?;
        ensure!(folder.uid() == rustix::process::geteuid().as_raw(), "it belongs to another user");
        ensure!(folder.mode() & 0o022 == 0, "other users can write to it; remove it");
        Ok(())
    }

    fn paths(&self, sha256: &str) -> (PathBuf, PathBuf) {
        let mut engine = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut engine);
        let entry = self.folder.join(format!("{sha256}-{:016x}", engine.finish()));
        (entry.with_extension("cwasm"), entry.with_extension("json"))
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        let _: File = file.persist(path)?;
        Ok(())
    }

    /// Removes what was not used lately, then the least lately used until the rest fits.
    fn prune(&self) -> Result<()> {
        let mut entries: HashMap<PathBuf, Vec<(PathBuf, u64, SystemTime)>> = HashMap::new();
        for path in fs::read_dir(&self.folder)?.flatten().map(|file| file.path()) {
            // Another process may be pruning too.
            if let Ok((size, modified)) = stamp(&path) {
                entries.entry(path.with_extension("")).or_default().push((path, size, modified));
            }
        }
        let last_use = |files: &[(PathBuf, u64, SystemTime)]| files.iter().map(|file| file.2).max();
        let mut entries: Vec<_> = entries.into_values().collect();
        entries.sort_by_key(|files| Reverse(last_use(files)));

        let mut total = 0;
        for files in entries {
            total += files.iter().map(|file| file.1).sum::<u64>();
            if total > KEEP_BYTES || last_use(&files) < SystemTime::now().checked_sub(DAY * KEEP_DAYS) {
                for (path, ..) in files {
                    let _ = fs::remove_file(path);
                }
            }
        }
        Ok(())
    }
}

fn stamp(path: &Path) -> Result<(u64, SystemTime)> {
    let metadata = fs::metadata(path)?;
    Ok((metadata.len(), metadata.modified()?))
}
