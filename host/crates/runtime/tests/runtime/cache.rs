//! The compile cache saves time, and is never the reason that a module doesn't load.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use crate::loading::{DESCRIPTION, load, tiny};

fn folder_with_module() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("tiny.wasm"), tiny(DESCRIPTION, "1.0.0", "", "")).unwrap();
    folder
}

/// 0 from the cache, 1 if it compiled, and 2 if it then couldn't keep the result.
async fn slow_lines(folder: &TempDir) -> usize {
    let (name, slow) = load(folder.path(), None).await;
    assert_eq!(name.unwrap(), "tiny");
    slow.len()
}

/// Each entry's code, then its note.
fn files(folder: &TempDir) -> Vec<PathBuf> {
    let mut files = Vec::from_iter(
        fs::read_dir(folder.path().join("cache/compiled")).unwrap().map(|it| it.unwrap().path()),
    );
    files.sort();
    files
}

fn age(path: &PathBuf, days: u64) {
    File::open(path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
}

#[tokio::test]
async fn a_module_is_compiled_once_even_if_the_cache_is_copied() {
    let folder = folder_with_module();
    assert_eq!((slow_lines(&folder).await, slow_lines(&folder).await), (1, 0));
    assert_eq!(
        fs::metadata(folder.path().join("cache/compiled")).unwrap().permissions().mode() & 0o777,
        0o700
    );
    files(&folder).iter().for_each(|file| age(file, 2));
    assert_eq!(slow_lines(&folder).await, 0);
}

#[tokio::test]
async fn a_damaged_entry_is_compiled_again() {
    let folder = folder_with_module();
    slow_lines(&folder).await;
    for file in files(&folder) {
        let mut bytes = fs::read(&file).unwrap();
        bytes.iter_mut().skip(40).step_by(4096).for_each(|byte| *byte = !*byte);
        fs::write(&file, bytes).unwrap();
        assert_eq!((slow_lines(&folder).await, slow_lines(&folder).await), (1, 0), "{file:?}");
    }
}

#[tokio::test]
async fn a_cache_that_is_unwritable_or_open_to_others_is_not_used() {
    let folder = folder_with_module();
    fs::write(folder.path().join("cache"), "a file").unwrap();
    assert_eq!(slow_lines(&folder).await, 2);

    let folder = folder_with_module();
    slow_lines(&folder).await;
    fs::set_permissions(folder.path().join("cache/compiled"), Permissions::from_mode(0o777)).unwrap();
    assert_eq!(slow_lines(&folder).await, 2);
}

#[tokio::test]
async fn an_entry_that_is_not_used_for_a_month_goes() {
    for (is_used, files_left) in [(false, 2), (true, 4)] {
        let folder = folder_with_module();
        slow_lines(&folder).await;
        files(&folder).iter().for_each(|file| age(file, 31));
        if is_used {
            slow_lines(&folder).await;
        }
        fs::write(folder.path().join("tiny.wasm"), tiny(DESCRIPTION, "1.0.0", "", "nop")).unwrap();
        slow_lines(&folder).await;
        assert_eq!(files(&folder).len(), files_left);
    }
}
