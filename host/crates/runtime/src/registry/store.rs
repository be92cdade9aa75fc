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

    /// Whether the content with this digest has ever come from this reference.
    pub fn has_link(&self, reference: &str, sha256: &str) -> bool {
        self.link(reference, sha256).exists()
    }

    fn link(&self, reference: &str, sha256: &str) -> PathBuf {
        self.0.join(sha256_of(format!("{reference} {sha256}").as_bytes())).with_extension("link")
    }

    pub fn put(&self, reference: &str, bytes: &[u8]) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        file.write_all(bytes)?;
        let sha256 = sha256_of(bytes);
        file.persist(self.0.join(&sha256))?;
        fs::write(self.link(reference, &sha256), "")
    }
}
