//! Where the real programs are. `tools/setup` puts them there.

use std::env;
use std::path::PathBuf;

use anyhow::{Context, Result};

/// Garboard's folder in the user's cache.
pub fn cache() -> PathBuf {
    let base = env::var_os("XDG_CACHE_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
    base.unwrap_or_else(|| env::home_dir().unwrap_or_default().join(".cache")).join("garboard")
}

/// Looks in the cache, then on PATH, then where daemons are kept.
pub fn find(name: &str) -> Result<PathBuf> {
    let cached = ["tools/bin", "venv/bin"].map(|folder| cache().join(folder));
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = cached.into_iter().chain(env::split_paths(&path)).chain(["/usr/sbin".into()]);
    let found = folders.map(|folder| folder.join(name)).find(|program| program.is_file());
    found.with_context(|| format!("{name} is neither in {} nor on PATH: run `make setup`", cache().display()))
}
