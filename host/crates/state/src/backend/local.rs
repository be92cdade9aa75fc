//! A state folder on this machine.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, Permissions},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use garboard_effect::{Code, OrCode, Result};
use jiff::Timestamp;

use super::{Backend, Disk, Fsync, Lock, journal_file, lease_file};
use crate::new_run_id;

#[derive(Clone)]
pub(crate) struct Local {
    root: Arc<Path>,
}

impl Local {
    pub fn new(root: PathBuf) -> Self {
        Self { root: root.into() }
    }

    /// Runs `operation` on the folder, off the async threads.
    async fn work<T: Send + 'static>(
        &self,
        verb: &str,
        name: &str,
        operation: impl FnOnce(&Path, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (root, path) = (self.root.clone(), self.root.join(name));
        let done = tokio::task::spawn_blocking(move || operation(&root, &path)).await;
        done.or_code(Code::Failed, verb)?.map_err(|cause| {
            let hint = match cause.kind() {
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded | ErrorKind::FileTooLarge => {
                    "; free some space there and run again"
                }
                _ => "",
            };
            Code::Failed.with(format!("{verb} {}: {cause}{hint}", self.location(name)))
        })
    }
}

#[async_trait]
impl Disk for Local {
    async fn prepare(&self) -> Result<()> {
        self.work("making", "", |root, _| prepare(root)).await
    }

    async fn holds(&self, run: &str) -> Result<bool> {
        self.work("checking", &format!("lock/{run}"), |_, path| path.try_exists()).await
    }

    async fn read_from(&self, name: &str, offset: u64) -> Result<Vec<u8>> {
        self.work("reading", name, move |_, path| {
            let (mut file, mut bytes) = (File::open(path)?, Vec::new());
            file.seek(SeekFrom::Start(offset))?;
            file.read_to_end(&mut bytes)?;
            Ok(bytes)
        })
        .await
    }

    async fn write_journal(&self, run: &str, offset: u64, bytes: Vec<u8>, sync: Fsync) -> Result<()> {
        self.work("writing", &journal_file(run), move |root, path| {
            let file = private().create(offset == 0).open(path)?;
            if file.metadata()?.len() < offset {
                return Err(io::Error::other("something else has cut it short"));
            }
            file.write_all_at(&bytes, offset)?;
            match sync {
                Fsync::None => Ok(()),
                Fsync::Content => file.sync_data(),
                Fsync::ContentAndName => file.sync_data().and_then(|()| sync_folder(&root.join("journal"))),
            }
        })
        .await
    }

    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.work("writing", name, move |root, path| put(root, path, &bytes)).await
    }
}

#[async_trait]
impl Backend for Local {
    fn location(&self, name: &str) -> String {
        self.root.join(name).display().to_string()
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        self.work("reading", name, |_, path| present(fs::read(path))).await
    }

    async fn journal_names(&self) -> Result<Vec<String>> {
        self.work("listing", "journal", |_, path| names(path)).await
    }

    async fn lock(&self, may_write: bool) -> Result<Option<Lock>> {
        self.work("reading", "lock", move |root, path| {
            let Some(run) = names(path)?.pop() else { return Ok(None) };
            let now = if may_write { clock(root)? } else { Timestamp::now() };
            let Some(renewed) = present(modified(&path.join(&run)))? else { return Ok(None) };
            let lease = match fs::read(root.join(lease_file(&run))) {
                Err(cause) if cause.kind() == ErrorKind::NotADirectory => Vec::new(),
                other => present(other)?.unwrap_or_default(),
            };
            Ok(Some(Lock { run, lease, renewed, now }))
        })
        .await
    }

    // Nothing is synced: a power cut that loses the lock ends its holder too.
    async fn acquire(&self, run: &str, lease: &[u8]) -> Result<bool> {
        let (run, lease) = (run.to_owned(), lease.to_vec());
        self.work("taking", "lock", move |root, path| {
            prepare(root)?;
            let staging = root.join(format!("tmp-{}", new_run_id()));
            let taken = make_folder(&staging.join(&run))
                .and_then(|()| create(&staging.join(&run).join("lease.json"))?.write_all(&lease))
                .and_then(|()| fs::rename(&staging, path));
            let Err(cause) = taken else { return Ok(true) };
            let _ = fs::remove_dir_all(&staging);
            if is_occupied(&cause) { Ok(false) } else { Err(cause) }
        })
        .await
    }

    async fn evict(&self, run: &str) -> Result<()> {
        self.work("removing", &format!("lock/{run}"), |_, path| {
            if path.is_file() {
                return present(fs::remove_file(path)).map(drop);
            }
            // The holder may be staging a write in there at this moment.
            let mut tries = 0;
            loop {
                match present(fs::remove_dir_all(path)) {
                    Err(cause) if is_occupied(&cause) && tries < 100 => tries += 1,
                    done => return done.map(drop),
                }
            }
        })
        .await
    }

    async fn replace(&self, holder: &str, name: &str, bytes: &[u8]) -> Result<bool> {
        let (staging, bytes) = (self.root.join("lock").join(holder), bytes.to_vec());
        self.work("writing", name, move |_, path| Ok(present(put(&staging, path, &bytes))?.is_some())).await
    }

    async fn touch(&self, names: &[String]) -> Result<()> {
        for name in names {
            self.work("making", name, |_, path| private().create(true).open(path).map(drop)).await?;
        }
        Ok(())
    }

    async fn remove(&self, names: &[String]) -> Result<()> {
        for name in names {
            self.work("removing", name, |_, path| present(fs::remove_file(path))).await?;
        }
        Ok(())
    }
}

fn prepare(root: &Path) -> io::Result<()> {
    let root = std::path::absolute(root)?;
    let top = root.ancestors().take(3).find(|folder| folder.ends_with(".garboard")).unwrap_or(&root);
    if !root.join("journal").is_dir() {
        let new = root.ancestors().take_while(|folder| !folder.is_dir()).count();
        make_folder(&root.join("journal"))?;
        fs::set_permissions(&root, Permissions::from_mode(0o700))?;
        root.ancestors().take(new + 1).try_for_each(sync_folder)?;
    }
    let ignore = top.join(".gitignore");
    if fs::metadata(&ignore).is_ok_and(|file| file.len() > 0) {
        return Ok(());
    }
    private().create(true).open(ignore)?.write_all(b"*\n")
}

fn put(staging: &Path, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let staged = staging.join(format!("tmp-{}", new_run_id()));
    let mut file = create(&staged)?;
    let moved =
        file.write_all(bytes).and_then(|()| file.sync_data()).and_then(|()| fs::rename(&staged, path));
    if moved.is_err() {
        let _ = fs::remove_file(&staged);
    }
    moved?;
    path.parent().map_or(Ok(()), sync_folder)
}

/// The time that the file system gives a new file.
fn clock(root: &Path) -> io::Result<Timestamp> {
    let probe = root.join(format!("tmp-{}", new_run_id()));
    create(&probe)?;
    let now = modified(&probe);
    fs::remove_file(&probe)?;
    now
}

fn modified(path: &Path) -> io::Result<Timestamp> {
    Timestamp::try_from(fs::metadata(path)?.modified()?).map_err(io::Error::other)
}

fn names(folder: &Path) -> io::Result<Vec<String>> {
    let entries = present(fs::read_dir(folder))?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn is_occupied(cause: &io::Error) -> bool {
    matches!(cause.kind(), ErrorKind::DirectoryNotEmpty | ErrorKind::AlreadyExists)
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).mode(0o600);
    options
}

fn create(path: &Path) -> io::Result<File> {
    private().create_new(true).open(path)
}

fn make_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
