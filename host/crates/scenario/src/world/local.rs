//! The operator's machine: the scenario's folder, which is only read, under a simulated disk.

use std::path::Path;

use cap_std::fs::{Dir, MetadataExt};
use garboard_effect::{Code, FileKind, OrCode, Result};

use super::disk::{Disk, File, LARGEST_DISK, ROOT};

pub struct Local<'a> {
    pub folder: &'a Path,
    pub disk: &'a Disk,
    /// Resolved paths below which the folder no longer shows through.
    pub removed: &'a [String],
}

impl Local<'_> {
    /// cap-std keeps links and `..` from leading out of the folder.
    fn real<'p>(&self, resolved: &'p str) -> Option<(Dir, &'p Path)> {
        let path = Path::new(resolved);
        let inside = path.strip_prefix(&self.disk.home).ok()?;
        let root = Dir::open_ambient_dir(self.folder, cap_std::ambient_authority()).ok()?;
        let is_removed = self.removed.iter().any(|removed| path.starts_with(removed));
        (!is_removed).then_some((root, if inside.as_os_str().is_empty() { Path::new(".") } else { inside }))
    }

    pub fn get(&self, path: &str, follow: bool) -> Result<Option<File>> {
        let resolved = self.disk.resolve(path, follow);
        if let Some(file) = self.disk.files.get(&resolved) {
            return Ok(Some(file.clone()));
        }
        let Some((root, inside)) = self.real(&resolved) else { return Ok(None) };
        let (file, found) = match root.metadata(inside) {
            Ok(found) if found.is_dir() => (File::new(FileKind::Directory, b"", ROOT), found),
            Ok(found) if found.len() > LARGEST_DISK as u64 => {
                let (name, most) = (inside.display(), LARGEST_DISK >> 20);
                return Err(Code::Limit
                    .with(format!("{name} is over a scenario's {most} MiB; use a smaller stand-in")));
            }
            Ok(found) if found.is_file() => (
                File::new(FileKind::File, &root.read(inside).or_code(Code::Failed, inside.display())?, ROOT),
                found,
            ),
            _ => return Ok(None),
        };
        Ok(Some(File { mode: found.mode() & 0o7777, ..file }))
    }

    pub fn entries(&self, path: &str) -> Result<Option<Vec<String>>> {
        match self.get(path, true)?.map(|file| file.kind) {
            None => return Ok(None),
            Some(FileKind::Directory) => {}
            Some(_) => return Err(Code::Failed.with("that is not a folder")),
        }
        let resolved = self.disk.resolve(path, true);
        let real = self.real(&resolved).and_then(|(root, inside)| root.read_dir(inside).ok());
        let real = real
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name().to_string_lossy().into_owned());
        let mut names = self.disk.names(&resolved);
        names.extend(real.filter(|name| !self.removed.contains(&format!("{resolved}/{name}"))));
        names.sort();
        names.dedup();
        Ok(Some(names))
    }
}
