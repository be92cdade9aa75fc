//! Where a module's bytes come from, and their digest.

use std::{
    borrow::Cow,
    fmt, fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use garboard_effect::{Code, OrCode, Result};
use ring::digest::{SHA256, digest};

use crate::registry::{self, Store};

pub(crate) const MAX_MODULE_MIB: u64 = 128;

struct Bundled {
    name: &'static str,
    sha256: &'static str,
    bytes: &'static [u8],
}

static BUNDLED: &[Bundled] = include!(concat!(env!("OUT_DIR"), "/bundled.rs"));

/// The bundled workflows, sorted.
pub fn builtin_names() -> Vec<&'static str> {
    BUNDLED.iter().map(|bundled| bundled.name).collect()
}

/// Where a module comes from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The name after `builtin:`.
    Builtin(String),
    Path(PathBuf),
    /// The whole reference, `oci://` included.
    Oci(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Builtin(name) => write!(f, "builtin:{name}"),
            Self::Path(path) => path.display().fmt(f),
            Self::Oci(reference) => write!(f, "oci://{}", reference.trim_start_matches("oci://")),
        }
    }
}

/// A .wasm file's content.
pub(crate) struct Binary {
    pub bytes: Cow<'static, [u8]>,
    pub sha256: String,
}

impl Origin {
    /// Bytes with another digest than `pin` are refused.
    pub(crate) async fn fetch(
        &self,
        pin: Option<&str>,
        store: &Store,
        tell: impl Fn(&str),
    ) -> Result<Binary> {
        let pin = pin.map(|pin| pin.trim_start_matches("sha256:").to_ascii_lowercase());
        let binary = match self {
            Self::Builtin(name) => builtin(name),
            Self::Path(path) => {
                let path = path.clone();
                tokio::task::spawn_blocking(move || read(&path)).await.or_code(Code::Invalid, "read it")?
            }
            Self::Oci(reference) => registry::pull(reference, pin.as_deref(), store, tell).await,
        }?;
        pin.map_or(Ok(()), |pin| check_pin(&binary.sha256, &pin))?;
        Ok(binary)
    }
}

fn builtin(name: &str) -> Result<Binary> {
    let bundled = BUNDLED.iter().find(|bundled| bundled.name == name).ok_or_else(|| {
        Code::Invalid.with(format!("no such workflow is bundled; use one of: {}", builtin_names().join(", ")))
    })?;
    Ok(Binary { bytes: bundled.bytes.into(), sha256: bundled.sha256.into() })
}

fn read(path: &Path) -> Result<Binary> {
    let refuse = |why: &str| Err(Code::Invalid.with(why));
    let metadata = match fs::metadata(path) {
        Err(cause) if cause.kind() == ErrorKind::NotFound => {
            return refuse("there is no such file: build the module, or correct the path");
        }
        found => found.or_code(Code::Invalid, "read it")?,
    };
    if metadata.is_dir() {
        return refuse("it is a folder: build the module, and give the path of its .wasm file");
    }
    if !metadata.is_file() {
        return refuse("it is not a regular file: give the path of a .wasm file");
    }
    if metadata.len() > MAX_MODULE_MIB << 20 {
        return refuse(&format!(
            "it is larger than {MAX_MODULE_MIB} MiB: build it without debug information"
        ));
    }
    let bytes = fs::read(path).or_code(Code::Invalid, "read it")?;
    Ok(Binary { sha256: sha256_of(&bytes), bytes: bytes.into() })
}

pub(crate) fn sha256_of(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

pub(crate) fn check_pin(sha256: &str, pin: &str) -> Result<()> {
    if pin == sha256 {
        return Ok(());
    }
    Err(Code::Invalid.with(format!(
        "its sha256 is {sha256}, but {pin} is pinned: get the pinned module, or review this one and change `sha256:`"
    )))
}
