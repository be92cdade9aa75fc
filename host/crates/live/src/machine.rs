//! The operator's own secrets and paths.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use garboard_effect::Result;
use garboard_environment::SecretSource;
use garboard_gate::OperatorMachine;

use crate::secrets;

pub struct ThisMachine;

#[async_trait]
impl OperatorMachine for ThisMachine {
    async fn read_secret(&self, _name: &str, source: &SecretSource, folder: &Path) -> Result<Vec<u8>> {
        secrets::fetch(source, folder).await
    }

    fn peek_secret(&self, _name: &str, source: &SecretSource) -> Option<Vec<u8>> {
        secrets::peek(source)
    }

    fn canonicalize(&self, path: &Path) -> Option<PathBuf> {
        if is_direct(path) { Some(path.components().collect()) } else { path.canonicalize().ok() }
    }

    fn read_link(&self, path: &Path) -> Option<PathBuf> {
        path.read_link().ok()
    }

    fn is_folder(&self, path: &Path) -> bool {
        path.is_dir()
    }

    fn home_folder(&self) -> Option<PathBuf> {
        std::env::home_dir()
    }
}

/// Whether the path exists, and has no symlink or `..` in it. That takes one lookup, where resolving takes one for
/// each folder above it.
#[cfg(target_os = "linux")]
fn is_direct(path: &Path) -> bool {
    use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
    path.is_absolute()
        && path.components().all(|step| step != std::path::Component::ParentDir)
        && openat2(CWD, path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty(), ResolveFlags::NO_SYMLINKS)
            .is_ok()
}

#[cfg(not(target_os = "linux"))]
fn is_direct(_: &Path) -> bool {
    false
}
