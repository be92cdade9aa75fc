//! Files on the operator's machine, each reached through its granted folder.

mod replacement;

use std::io::{self, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};

use cap_std::fs::{Dir, MetadataExt, Permissions, PermissionsExt};
use garboard_effect::{Code, FileKind, Metadata, OrCode, Result};
use garboard_gate::LocalPath;
use garboard_shell::{Edit, Look, Seen};

pub use replacement::Replacement;

/// A file up to this size is read in less time than another thread takes to wake.
const LARGEST_READ_AT_ONCE: u64 = 64 << 10;

/// Runs `work` with the granted folder, and the path inside it.
fn inside<T>(path: &LocalPath, work: impl FnOnce(Dir, &Path) -> io::Result<T>) -> Result<T> {
    let relative = path.full.strip_prefix(&path.root).ok().filter(|rest| !rest.as_os_str().is_empty());
    Dir::open_ambient_dir(&path.root, cap_std::ambient_authority())
        .and_then(|root| work(root, relative.unwrap_or(Path::new("."))))
        .map_err(|error| error.to_string().split(" (os error ").next().unwrap_or_default().to_owned())
        .or_code(Code::Failed, format_args!("{} on this machine", path.written))
}

async fn off_thread<T: Send + 'static>(
    path: &LocalPath,
    work: impl FnOnce(Dir, &Path) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let path = path.clone();
    tokio::task::spawn_blocking(move || inside(&path, work))
        .await
        .or_code(Code::Failed, "using a local file")?
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some),
    }
}

pub fn open(path: &LocalPath) -> Result<std::fs::File> {
    inside(path, |root, path| Ok(root.open(path)?.into_std()))
}

pub async fn look(path: &LocalPath, look: Look) -> Result<Option<Seen>> {
    // It lets other tasks run now and then, while a guest walks a large folder.
    tokio::task::coop::consume_budget().await;
    let with_content = move |root: &Dir, path: &Path, metadata: Metadata| -> io::Result<Option<Seen>> {
        let is_file = metadata.kind == FileKind::File;
        let is_wanted = look.content_up_to.is_some_and(|limit| metadata.size <= limit);
        Ok(Some(Seen {
            sha256: (is_file && look.digest).then(|| digest(root.open(path)?)).transpose()?,
            content: (is_file && is_wanted).then(|| root.read(path)).transpose()?,
            resolved: None,
            metadata,
        }))
    };
    let mut large = None;
    let small = inside(path, |root, path| match metadata(&root, path, look.follow)? {
        Some(found) if found.size <= LARGEST_READ_AT_ONCE => with_content(&root, path, found),
        found => {
            large = found;
            Ok(None)
        }
    })?;
    match large {
        Some(found) => off_thread(path, move |root, path| with_content(&root, path, found)).await,
        None => Ok(small),
    }
}

fn metadata(root: &Dir, path: &Path, follow: bool) -> io::Result<Option<Metadata>> {
    let found = if follow { root.metadata(path) } else { root.symlink_metadata(path) };
    let Some(found) = unless_missing(found)? else { return Ok(None) };
    let kinds = [
        (found.is_file(), FileKind::File),
        (found.is_dir(), FileKind::Directory),
        (found.is_symlink(), FileKind::Symlink),
    ];
    let target = found.is_symlink().then(|| root.read_link_contents(path)).transpose()?;
    Ok(Some(Metadata {
        kind: kinds.into_iter().find(|(is, _)| *is).map_or(FileKind::Other, |(_, kind)| kind),
        size: found.len(),
        mode: found.mode() & 0o7777,
        owner: found.uid().to_string(),
        group: found.gid().to_string(),
        uid: found.uid(),
        gid: found.gid(),
        target: target.map(|target| target.to_string_lossy().into_owned()),
    }))
}

/// The size and digest of an open file, which is left at its start.
pub async fn describe(mut file: std::fs::File) -> Result<Seen> {
    let describing = tokio::task::spawn_blocking(move || {
        let metadata = Metadata { size: file.metadata()?.len(), ..Metadata::new(FileKind::File, 0o600) };
        file.rewind()?;
        let sha256 = Some(digest(&file)?);
        file.rewind().map(|()| Seen { metadata, sha256, content: None, resolved: None })
    });
    let attempt = "reading a temporary file";
    describing.await.or_code(Code::Failed, attempt)?.or_code(Code::Failed, attempt)
}

fn digest(mut file: impl Read) -> io::Result<String> {
    let (mut hash, mut buffer) = (ring::digest::Context::new(&ring::digest::SHA256), [0; 32 << 10]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(hash.finish())),
            length => hash.update(&buffer[..length]),
        }
    }
}

pub async fn entries(path: &LocalPath) -> Result<Option<Vec<String>>> {
    off_thread(path, |root, path| {
        let Some(_) = unless_missing(root.metadata(path))? else { return Ok(None) };
        let names = root.read_dir(path)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
        let mut names = names.collect::<io::Result<Vec<_>>>()?;
        names.sort();
        Ok(Some(names))
    })
    .await
}

pub async fn edit(path: &LocalPath, mode: Option<u32>, edit: Edit) -> Result<()> {
    off_thread(path, move |root, path| {
        let set_mode =
            |root: &Dir| mode.map_or(Ok(()), |mode| root.set_permissions(path, Permissions::from_mode(mode)));
        match edit {
            Edit::Write { content, .. } => Replacement::beside(root, path, mode)?.write(content.as_slice()),
            Edit::Upload { file, .. } => Replacement::beside(root, path, mode)?.write(file),
            Edit::SetAttributes => set_mode(&root),
            Edit::MakeDirectory => root.create_dir_all(path).and_then(|()| set_mode(&root)),
            Edit::Link { target } => {
                let temporary = temporary_name(&root, path)?;
                root.symlink(target, &temporary)?;
                root.rename(&temporary, &root, path).inspect_err(|_| drop(root.remove_file(&temporary)))
            }
            Edit::Remove { recursive } => match root.symlink_metadata(path)? {
                found if !found.is_dir() => root.remove_file(path),
                found if recursive => remove_tree(&root, path, found.dev()),
                _ => root.remove_dir(path),
            },
        }
    })
    .await
}

fn remove_tree(root: &Dir, path: &Path, device: u64) -> io::Result<()> {
    for entry in root.read_dir(path)? {
        let entry = entry?;
        let (inner, found) = (path.join(entry.file_name()), entry.metadata()?);
        match found.is_dir() {
            true if found.dev() != device => {
                return Err(io::Error::other(format!("{} is a mount point", inner.display())));
            }
            true => remove_tree(root, &inner, device)?,
            false => root.remove_file(&inner)?,
        }
    }
    root.remove_dir(path)
}

/// An unused name in the same folder, which is made if it is missing.
fn temporary_name(root: &Dir, path: &Path) -> io::Result<PathBuf> {
    path.parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .map_or(Ok(()), |folder| root.create_dir_all(folder))
        .map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => io::Error::other("a file stands where a folder above it should be"),
            _ => error,
        })?;
    let random = ring::rand::generate::<[u8; 8]>(&ring::rand::SystemRandom::new());
    let random = random.map_err(|_| io::Error::other("the system gave no random bytes"))?;
    Ok(path.with_file_name(format!(".garboard-{}", hex::encode(random.expose()))))
}
