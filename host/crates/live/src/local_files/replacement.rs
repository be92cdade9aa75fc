//! New content for a local file, which keeps all else that it has.

use std::collections::BTreeMap;
use std::fs::{File, Permissions};
use std::io::{self, Seek};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use garboard_effect::{Code, OrCode, Result};
use garboard_gate::LocalPath;
use rustix::fs::{XattrFlags, fgetxattr, flistxattr, fremovexattr, fsetxattr};

use super::{inside, temporary_name, unless_missing};

/// Linux's limit, for one extended attribute and for the list of their names.
const LARGEST_ATTRIBUTE: usize = 64 << 10;

/// A draft that takes a file's place whole, or is removed. Where a rename would change more than the
/// content, or can't be done, the full draft is copied into the file.
pub struct Replacement {
    root: Dir,
    draft: File,
    /// `None` if the file's folder takes no draft.
    draft_path: Option<PathBuf>,
    path: PathBuf,
    mode: Option<u32>,
}

impl Replacement {
    /// With no `mode`, a file keeps its own. A new one gets 0644, or what its folder's default ACL gives.
    pub(super) fn beside(root: Dir, path: &Path, mut mode: Option<u32>) -> io::Result<Self> {
        let (name, exists) = (temporary_name(&root, path)?, root.is_file(path));
        let follows_folder = mode.is_none() && !exists && has_default_acl(&root, path);
        if !exists && !follows_folder {
            mode.get_or_insert(0o644);
        }
        let mut options = OpenOptions::new();
        options.read(true).write(true).create_new(true).mode(if follows_folder { 0o666 } else { 0o600 });
        let (draft, draft_path) = match root.open_with(&name, &options) {
            Ok(draft) => (draft.into_std(), Some(name)),
            Err(_) if exists => (tempfile::tempfile()?, None),
            Err(error) => return Err(error),
        };
        Ok(Self { root, draft, draft_path, path: path.to_owned(), mode })
    }

    /// Also gives the file to fill.
    pub fn begin(path: &LocalPath, mode: u32) -> Result<(Self, File)> {
        inside(path, |root, path| {
            let replacement = Self::beside(root, path, Some(mode))?;
            let draft = replacement.draft.try_clone()?;
            Ok((replacement, draft))
        })
    }

    pub async fn commit(self) -> Result<()> {
        let attempt = format!("saving {}", self.path.display());
        let saved = tokio::task::spawn_blocking(|| self.save()).await.or_code(Code::Failed, &attempt)?;
        saved.or_code(Code::Failed, attempt)
    }

    pub(super) fn write(mut self, mut content: impl io::Read) -> io::Result<()> {
        io::copy(&mut content, &mut self.draft)?;
        self.save()
    }

    fn save(self) -> io::Result<()> {
        let old = unless_missing(self.root.open(&self.path))?.map(cap_std::fs::File::into_std);
        let (Some(draft_path), Ok(())) = (&self.draft_path, self.give_attributes(old.as_ref())) else {
            return self.copy_into(&old.ok_or_else(|| io::Error::other("its mode could not be set"))?);
        };
        self.draft.sync_all()?;
        if let Err(error) = self.root.rename(draft_path, &self.root, &self.path) {
            return self.copy_into(&old.ok_or(error)?);
        }
        // A module may next delete the only other copy, so the name must outlast a power cut too, as must
        // those of the folders that were made for it.
        let mut folders = self.path.ancestors().skip(1);
        folders.try_for_each(|folder| self.root.open(Path::new(".").join(folder))?.sync_all())
    }

    /// Fails if the draft can't stand for the old file.
    fn give_attributes(&self, old: Option<&File>) -> io::Result<()> {
        let Some(old) = old else { return set_mode(&self.draft, self.mode) };
        let about = old.metadata()?;
        let mode = self.mode.unwrap_or(about.mode() & 0o7777);
        // Copying an ACL would open the draft as far as the old file, if only for a moment.
        let attributes = extended_attributes(old)?;
        let narrows_acl =
            about.mode() & 0o77 & !mode != 0 && attributes.contains_key(&b"system.posix_acl_access"[..]);
        if about.nlink() > 1 || narrows_acl {
            return Err(io::ErrorKind::Unsupported.into());
        }
        fchown(&self.draft, Some(about.uid()), Some(about.gid()))?;
        set_extended_attributes(&self.draft, &attributes)?;
        #[cfg(target_os = "linux")]
        if rustix::fs::ioctl_getflags(old).ok() != rustix::fs::ioctl_getflags(&self.draft).ok() {
            return Err(io::ErrorKind::Unsupported.into());
        }
        set_mode(&self.draft, Some(mode))
    }

    fn copy_into(&self, old: &File) -> io::Result<()> {
        let (about, attributes) = (old.metadata()?, extended_attributes(old)?);
        let old_mode = about.mode() & 0o7777;
        let mode = self.mode.unwrap_or(old_mode);
        // As with a rename, a file's owner needs no write permission.
        let is_own = about.uid() == rustix::process::geteuid().as_raw();
        set_mode(old, Some(mode & old_mode | if is_own { 0o200 } else { 0 }))?;
        let written = self.overwrite(about.len());
        set_mode(old, Some(if written.is_ok() { mode } else { old_mode }))?;
        // Writing clears a program's capabilities.
        let capabilities = attributes.get(&b"security.capability"[..]);
        capabilities
            .map(|value| fsetxattr(old, "security.capability", value, XattrFlags::empty()))
            .transpose()?;
        written
    }

    /// The file grows first, so that a full disk leaves it as it was.
    fn overwrite(&self, old_size: u64) -> io::Result<()> {
        let mut file = self.root.open_with(&self.path, OpenOptions::new().write(true))?.into_std();
        let (mut draft, size) = (&self.draft, self.draft.metadata()?.len());
        for start in [old_size, 0].map(io::SeekFrom::Start) {
            draft.seek(start)?;
            file.seek(start)?;
            io::copy(&mut draft, &mut file).inspect_err(|_| drop(file.set_len(old_size)))?;
        }
        file.set_len(size)?;
        file.sync_all()
    }
}

impl Drop for Replacement {
    fn drop(&mut self) {
        // After the rename there is nothing to remove.
        self.draft_path.iter().for_each(|path| drop(self.root.remove_file(path)));
    }
}

/// Only a mode that differs is set, since the file may be somebody else's.
fn set_mode(file: &File, mode: Option<u32>) -> io::Result<()> {
    match mode {
        Some(mode) if file.metadata()?.mode() & 0o7777 != mode => {
            file.set_permissions(Permissions::from_mode(mode))
        }
        _ => Ok(()),
    }
}

fn has_default_acl(root: &Dir, path: &Path) -> bool {
    let folder = root.open(Path::new(".").join(path.parent().unwrap_or(path)));
    folder.is_ok_and(|folder| fgetxattr(&folder, "system.posix_acl_default", &mut [0u8; 0][..]).is_ok())
}

fn extended_attributes(file: &File) -> io::Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let (mut names, mut value) = (vec![0u8; LARGEST_ATTRIBUTE], vec![0u8; LARGEST_ATTRIBUTE]);
    let length = match flistxattr(file, &mut names[..]) {
        Err(rustix::io::Errno::NOTSUP) => 0,
        length => length?,
    };
    let names = names[..length].split(|byte| *byte == 0).filter(|name| !name.is_empty());
    let read = |name: &[u8]| {
        let length = fgetxattr(file, name, &mut value[..])?;
        Ok((name.to_vec(), value[..length].to_vec()))
    };
    names.map(read).collect()
}

fn set_extended_attributes(file: &File, wanted: &BTreeMap<Vec<u8>, Vec<u8>>) -> io::Result<()> {
    let present = extended_attributes(file)?;
    for name in present.keys().filter(|name| !wanted.contains_key(*name)) {
        fremovexattr(file, name.as_slice())?;
    }
    for (name, value) in wanted.iter().filter(|(name, value)| present.get(*name) != Some(value)) {
        fsetxattr(file, name.as_slice(), value, XattrFlags::empty())?;
    }
    Ok(())
}
