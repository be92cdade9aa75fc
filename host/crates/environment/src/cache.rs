//! Where Garboard keeps what only saves time.

use std::path::PathBuf;

/// `None` if there is no home folder, and no variable names one.
pub fn cache_folder() -> Option<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let base = || set("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    set("GARBOARD_CACHE").or_else(|| Some(base()?.join("garboard")))
}
