//! A state folder in memory, for simulated runs. No call waits, or needs a runtime.

use std::collections::BTreeMap;

use async_trait::async_trait;
use garboard_effect::Result;
use jiff::Timestamp;
use parking_lot::Mutex;

use super::{Backend, Disk, Fsync, Lock, journal_file, lease_file};

type Files = BTreeMap<String, Vec<u8>>;

pub(crate) struct Memory(pub Mutex<Files>);

fn names<'a>(files: &'a Files, folder: &'a str) -> impl Iterator<Item = &'a str> {
    files.keys().filter_map(move |name| name.strip_prefix(folder))
}

fn holder(files: &Files) -> Option<&str> {
    names(files, "lock/").find_map(|name| Some(name.split_once('/')?.0))
}

#[async_trait]
impl Backend for Memory {
    fn location(&self, name: &str) -> String {
        format!("the simulated state's {name}")
    }

    async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.0.lock().get(name).cloned())
    }

    async fn journal_names(&self) -> Result<Vec<String>> {
        Ok(names(&self.0.lock(), "journal/").map(str::to_owned).collect())
    }

    /// A lease never expires here.
    async fn lock(&self, _may_write: bool) -> Result<Option<Lock>> {
        let (files, now) = (self.0.lock(), Timestamp::now());
        let lease = |run| files.get(&lease_file(run)).cloned().unwrap_or_default();
        Ok(holder(&files).map(|run| Lock { run: run.into(), lease: lease(run), renewed: now, now }))
    }

    async fn acquire(&self, run: &str, lease: &[u8]) -> Result<bool> {
        let mut files = self.0.lock();
        let is_free = holder(&files).is_none();
        files.extend(is_free.then(|| (lease_file(run), lease.to_vec())));
        Ok(is_free)
    }

    async fn evict(&self, run: &str) -> Result<()> {
        self.remove(&[lease_file(run)]).await
    }

    async fn replace(&self, run: &str, name: &str, bytes: &[u8]) -> Result<bool> {
        let mut files = self.0.lock();
        let is_held = holder(&files) == Some(run);
        files.extend(is_held.then(|| (name.to_owned(), bytes.to_vec())));
        Ok(is_held)
    }

    async fn touch(&self, names: &[String]) -> Result<()> {
        for name in names {
            self.0.lock().entry(name.clone()).or_default();
        }
        Ok(())
    }

    async fn remove(&self, names: &[String]) -> Result<()> {
        self.0.lock().retain(|name, _| !names.contains(name));
        Ok(())
    }
}

#[async_trait]
impl Disk for Memory {
    async fn prepare(&self) -> Result<()> {
        Ok(())
    }

    async fn holds(&self, run: &str) -> Result<bool> {
        Ok(holder(&self.0.lock()) == Some(run))
    }

    async fn read_from(&self, name: &str, offset: u64) -> Result<Vec<u8>> {
        Ok(self.0.lock().get(name).and_then(|file| file.get(offset as usize..)).unwrap_or_default().to_vec())
    }

    async fn write_journal(&self, run: &str, offset: u64, bytes: Vec<u8>, _sync: Fsync) -> Result<()> {
        let mut files = self.0.lock();
        let file = files.entry(journal_file(run)).or_default();
        file.truncate(offset as usize);
        file.extend(bytes);
        Ok(())
    }

    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.0.lock().insert(name.to_owned(), bytes);
        Ok(())
    }
}
