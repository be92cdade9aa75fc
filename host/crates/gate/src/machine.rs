//! What the gate asks of the operator's machine before it lets an effect through.

use std::path::{Path, PathBuf};

use async_trait::async_trait;
use garboard_effect::Result;
use garboard_environment::SecretSource;

/// The folder beside the environment file that holds local state.
pub const STATE_FOLDER: &str = ".garboard";

/// It is apart from the [`World`](crate::World), whose own connections need secrets. By default the
/// machine has no symlinks and no home folder.
#[async_trait]
pub trait OperatorMachine: Send + Sync {
    /// Called at most once for each declared secret. `folder` is the environment's.
    async fn read_secret(&self, name: &str, source: &SecretSource, folder: &Path) -> Result<Vec<u8>>;

    /// The text, if reading it can neither prompt anybody nor use it up, as it would a pipe's.
    fn peek_secret(&self, name: &str, source: &SecretSource) -> Option<Vec<u8>>;

    /// An existing path, with every symlink resolved.
    fn canonicalize(&self, _path: &Path) -> Option<PathBuf> {
        None
    }
    fn read_link(&self, _path: &Path) -> Option<PathBuf> {
        None
    }
    fn is_folder(&self, _path: &Path) -> bool {
        false
    }
    fn home_folder(&self) -> Option<PathBuf> {
        None
    }
}
