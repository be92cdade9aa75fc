//! The operator's machine: a simulated disk, over a real folder that is only read.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, MetadataExt};
use garboard_effect::{Attributes, Code, FileKind, OrCode, Result};
use garboard_gate::LocalPath;
use garboard_shell::Edit;

use crate::disk::LARGEST_DISK;
use crate::{File, ROOT, World};

#[doc(hidden)]
impl<Info> World<Info> {
    /// Lets a real folder show through the operator's home.
    pub fn show_folder(&mut self, folder: PathBuf) {
        self.real_folder = Some(folder);
    }

    /// With no real folder it stays as it was written, since a test looks for it by that name.
    pub(crate) fn local_path<'p>(&self, path: &'p LocalPath) -> Cow<'p, str> {
        if self.real_folder.is_some() { path.full.to_string_lossy() } else { path.written.as_str().into() }
    }

    /// cap-std keeps links and `..` from leading out of the folder.
    fn real<'p>(&self, resolved: &'p str) -> Option<(Dir, &'p Path)> {
        let path = Path::new(resolved);
        let inside = path.strip_prefix(&self.operator.login.home).ok()?;
        let root = Dir::open_ambient_dir(self.real_folder.as_ref()?, cap_std::ambient_authority()).ok()?;
        let is_removed = self.removed_locally.iter().any(|removed| path.starts_with(removed));
        (!is_removed).then_some((root, if inside.as_os_str().is_empty() { Path::new(".") } else { inside }))
    }

    pub fn local_file(&self, path: &str, follow: bool) -> Result<Option<File>> {
        if let Some(file) = self.operator.get(path, follow) {
            return Ok(Some(file.into_owned()));
        }
        let resolved = self.operator.resolve(path, follow);
        let Some((root, inside)) = self.real(&resolved) else { return Ok(None) };
        let (mut file, found) = match root.metadata(inside) {
            Ok(found) if found.is_dir() => (File::folder(ROOT), found),
            Ok(found) if found.len() > LARGEST_DISK as u64 => {
                let (name, most) = (inside.display(), LARGEST_DISK >> 20);
                return Err(Code::Limit
                    .with(format!("{name} is over a scenario's {most} MiB; use a smaller stand-in")));
            }
            Ok(found) if found.is_file() => {
                let content = root.read(inside).or_code(Code::Failed, inside.display())?;
                (File::new(FileKind::File, content, ROOT), found)
            }
            _ => return Ok(None),
        };
        file.mode = found.mode() & 0o7777;
        Ok(Some(file))
    }

    pub(crate) fn local_entries(&self, path: &str) -> Vec<String> {
        let resolved = self.operator.resolve(path, true);
        let real = self.real(&resolved).and_then(|(root, inside)| root.read_dir(inside).ok());
        let real =
            real.into_iter().flatten().flatten().map(|it| it.file_name().to_string_lossy().into_owned());
        let real = real.filter(|name| !self.removed_locally.contains(&format!("{resolved}/{name}")));
        BTreeSet::from_iter(real.chain(self.operator.entries(path))).into_iter().collect()
    }

    pub(crate) fn edit_locally(
        &mut self,
        path: &LocalPath,
        attributes: &Attributes,
        edit: Edit,
    ) -> Result<()> {
        let (path, is_removal) = (&*self.local_path(path), matches!(edit, Edit::Remove { .. }));
        if let Some(real) = self.local_file(path, false)?.filter(|_| !self.operator.exists(path)) {
            self.operator.put(path, &self.operator.resolve(path, false), real, ROOT);
        }
        self.operator.edit(path, true, attributes, edit)?;
        if is_removal {
            self.remove_locally(path);
        }
        Ok(())
    }

    pub fn remove_locally(&mut self, path: &str) {
        self.removed_locally.extend(self.real_folder.as_ref().map(|_| self.operator.resolve(path, false)));
        self.operator.remove(path);
    }
}
