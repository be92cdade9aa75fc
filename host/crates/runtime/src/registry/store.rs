//! What was fetched from registries, by digest. Each read is checked, so a damaged file is only a miss.

use std::{
    fs::{self, DirBuilder},
    io::{self, Write},
    os::unix::fs::DirBuilderExt,
    path::PathBuf,
};

use crate::origin::sha256_of;

#[derive(Clone)]
pub(crate) struct Store(pub PathBuf);

impl Store {
    pub fn get(&self, sha256: &str) -> Option<Vec<u8>> {
        let is_digest = sha256.len() == 64 && sha256.bytes().all(|byte| byte.is_ascii_hexdigit());
        let bytes = is_digest.then(|| fs::read(self.0.join(sha256)))?.ok()?;
        (sha256_of(&bytes) == sha256).then_some(bytes)
    }

    pub fn put(&self, bytes: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(bytes)?;
        file.persist(self.0.join(sha256_of(bytes)))?;
        Ok(())
    }
}
