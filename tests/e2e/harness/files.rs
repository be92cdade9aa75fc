//! Files and their modes, wherever they are.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

/// Makes its folder too.
#[track_caller]
pub fn put(path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

#[track_caller]
pub fn put_with_mode(path: impl AsRef<Path>, mode: u32, content: impl AsRef<[u8]>) {
    put(&path, content);
    chmod(path, mode);
}

#[track_caller]
pub fn chmod(path: impl AsRef<Path>, mode: u32) {
    fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
}

#[track_caller]
pub fn mode_of(path: impl AsRef<Path>) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o7777
}
