//! Users' bytes as shell text, and as names of files.

use garboard_effect::{Code, Result};
use ring::digest::{SHA256, digest};

/// Shell text under construction.
#[derive(Debug, Clone, Default)]
pub struct Script(pub Vec<u8>);

impl Script {
    /// Adds our own text, as it is.
    pub fn code(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(text.as_ref());
        self
    }

    /// Adds one quoted word. The bytes have passed [`no_nul`].
    pub fn word(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.push(b'\'');
        for &byte in bytes.as_ref() {
            match byte {
                b'\'' => self.0.extend_from_slice(br"'\''"),
                _ => self.0.push(byte),
            }
        }
        self.code("'")
    }

    /// Adds a space and a quoted word for each.
    pub fn words(&mut self, words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> &mut Self {
        words.into_iter().fold(self, |script, word| script.code(" ").word(word))
    }

    /// Adds a builtin command that prints any bytes.
    pub fn print(&mut self, bytes: &[u8]) -> &mut Self {
        self.code("printf '");
        for (index, &byte) in bytes.iter().enumerate() {
            let special = matches!(byte, b'%' | b'\\' | b'\'') || (byte == b'-' && index == 0);
            match byte {
                b'%' => self.0.extend_from_slice(b"%%"),
                b' '..=b'~' | b'\n' if !special => self.0.push(byte),
                _ => self.0.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)]),
            }
        }
        self.code("'")
    }
}

pub fn no_nul(what: &str, bytes: impl AsRef<[u8]>) -> Result<()> {
    if bytes.as_ref().contains(&0) {
        return Err(Code::Invalid.with(format!("{what} contains a NUL byte, which no program can be given")));
    }
    Ok(())
}

/// A path that can't be taken for an option, with no slash at its end.
pub fn path(path: &str) -> Result<String> {
    no_nul("the path", path)?;
    match path.trim_end_matches('/') {
        _ if path.is_empty() => Err(Code::Invalid.with("the path is empty")),
        "" => Ok("/".into()),
        absolute if absolute.starts_with('/') => Ok(absolute.into()),
        relative => Ok(format!("./{relative}")),
    }
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

/// A short file name that stands for any text.
pub fn hashed(text: &str) -> String {
    let mut name = sha256(text.as_bytes());
    name.truncate(24);
    name
}

/// The text itself if it is a harmless file name and shell word, else its hash.
pub fn name(text: &str) -> String {
    let harmless = text.len() <= 100
        && text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if harmless { text.into() } else { format!("_{}", hashed(text)) }
}

pub fn unhex(text: &str) -> String {
    String::from_utf8_lossy(&hex::decode(text).unwrap_or_default()).into_owned()
}

pub fn random() -> Result<String> {
    let bytes = ring::rand::generate::<[u8; 12]>(&ring::rand::SystemRandom::new());
    Ok(hex::encode(bytes.map_err(|_| Code::Failed.with("the system gave no random bytes"))?.expose()))
}
