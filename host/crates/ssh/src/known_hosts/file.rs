//! The format of known_hosts, and the only two ways in which we change such a file.

use std::fmt;
use std::fs::{self, DirBuilder, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use ring::hmac::{self, HMAC_SHA1_FOR_LEGACY_USE_ONLY};
use ring::rand::SystemRandom;
use russh::keys::PublicKey;

use crate::pattern::list_matches;
use crate::target::Trust;

const MAX_BYTES: u64 = 64 << 20;
const BOM: &str = "\u{feff}";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    None,
    Authority,
    Revoked,
}

enum Hosts {
    /// In lower case, apart by commas.
    Patterns(String),
    Hashed {
        salt: Vec<u8>,
        hash: Vec<u8>,
    },
}

pub struct Entry {
    pub file: Arc<Path>,
    pub line: usize,
    pub marker: Marker,
    hosts: Hosts,
    pub algorithm: String,
    /// Empty if damaged. The host then counts as known, and no key matches.
    pub key: Vec<u8>,
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}

impl Entry {
    fn parse(text: &str, file: &Arc<Path>, line: usize) -> Option<Self> {
        let mut words = text.trim_start_matches(BOM).split_ascii_whitespace();
        let (marker, hosts) = match words.next()? {
            "@cert-authority" => (Marker::Authority, words.next()?),
            "@revoked" => (Marker::Revoked, words.next()?),
            word if word.starts_with(['#', '@']) => return None,
            hosts => (Marker::None, hosts),
        };
        let hosts = match hosts.strip_prefix("|1|").and_then(|rest| rest.split_once('|')) {
            Some((salt, hash)) => Hosts::Hashed {
                salt: BASE64_STANDARD.decode(salt).ok()?,
                hash: BASE64_STANDARD.decode(hash).ok()?,
            },
            None => Hosts::Patterns(hosts.to_ascii_lowercase()),
        };
        // A number in place of the type is a key for protocol 1.
        let algorithm = words.next().filter(|word| word.parse::<u32>().is_err())?.into();
        let key = BASE64_STANDARD.decode(words.next().unwrap_or_default()).unwrap_or_default();
        Some(Self { file: file.clone(), line, marker, hosts, algorithm, key })
    }

    pub fn names(&self, host: &str) -> bool {
        match &self.hosts {
            Hosts::Patterns(patterns) => list_matches(patterns.split(','), host),
            Hosts::Hashed { salt, hash } => hash_name(salt, host).as_ref() == hash,
        }
    }

    pub fn fingerprint(&self) -> String {
        if self.key.is_empty() {
            return "(damaged)".into();
        }
        format!(
            "SHA256:{}",
            BASE64_STANDARD_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, &self.key))
        )
    }
}

fn hash_name(salt: &[u8], host: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(HMAC_SHA1_FOR_LEGACY_USE_ONLY, salt), host.as_bytes())
}

fn line_for(trust: &Trust, key: &PublicKey) -> io::Result<String> {
    let key = PublicKey::from(key.key_data().clone()).to_openssh().map_err(io::Error::other)?;
    if !trust.hash {
        return Ok(format!("{} {key}\n", trust.name));
    }
    let salt = ring::rand::generate::<[u8; 20]>(&SystemRandom::new());
    let salt = salt.map_err(|_| io::Error::other("the system gives no random numbers"))?.expose();
    let hash = BASE64_STANDARD.encode(hash_name(&salt, &trust.name));
    Ok(format!("|1|{}|{hash} {key}\n", BASE64_STANDARD.encode(salt)))
}

/// Inode, size and time of change.
type Stamp = (u64, u64, i64, i64);

fn stamp(metadata: &Metadata) -> Stamp {
    (metadata.ino(), metadata.len(), metadata.ctime(), metadata.ctime_nsec())
}

#[derive(Default)]
pub(super) struct File {
    stamp: Option<Stamp>,
    lines: usize,
    entries: Vec<Arc<Entry>>,
}

impl File {
    pub fn entries(&mut self, path: &Path) -> io::Result<&[Arc<Entry>]> {
        let stamp = match fs::metadata(path) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => None,
            metadata => Some(stamp(&metadata?)),
        };
        if stamp != self.stamp {
            let bytes = if stamp.is_some() { read(path)? } else { Vec::new() };
            let (text, file) = (String::from_utf8_lossy(&bytes), path.into());
            let entries = text.lines().zip(1..).filter_map(|(text, line)| Entry::parse(text, &file, line));
            *self = Self { stamp, lines: text.lines().count(), entries: entries.map(Arc::new).collect() };
        }
        Ok(&self.entries)
    }

    pub fn append(&mut self, path: &Path, trust: &Trust, key: &PublicKey) -> io::Result<()> {
        let line = line_for(trust, key)?;
        self.lines += 1;
        // Even if the file can't be written, the rest of this run holds the host to this key.
        self.entries.extend(Entry::parse(&line, &path.into(), self.lines).map(Arc::new));

        make_parent(path)?;
        let mut file = OpenOptions::new().read(true).append(true).create(true).open(path)?;
        let before = file.metadata()?;
        let mut last = [b'\n'];
        if let Some(offset) = before.len().checked_sub(1) {
            file.read_exact_at(&mut last, offset)?;
        }
        let text = if last == *b"\n" { line } else { format!("\n{line}") };
        file.write_all(text.as_bytes())?;
        let (after, parsed) = (file.metadata()?, self.stamp.map_or(0, |(_, size, ..)| size));
        if after.len() == parsed + text.len() as u64 {
            self.stamp = Some(stamp(&after));
        }
        Ok(())
    }
}

fn read(path: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it is over the limit of 64 MiB"));
    }
    let lone_cr = bytes.windows(2).any(|pair| matches!(pair, [b'\r', next] if !b"\r\n".contains(next)));
    if lone_cr || bytes.contains(&0) {
        return Err(io::Error::other("it is not plain text; save it as UTF-8 with LF or CRLF line ends"));
    }
    Ok(bytes)
}

fn make_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), |dir| DirBuilder::new().recursive(true).mode(0o700).create(dir))
}

/// Takes the host's name out of the file and adds `key`, atomically. Every other byte stays: other
/// names on the same line, wildcards, markers and comments.
pub(super) fn rewrite(path: &Path, trust: &Trust, key: Option<&PublicKey>) -> io::Result<()> {
    if !path.exists() {
        return key.map_or(Ok(()), |key| File::default().append(path, trust, key));
    }
    // A link stays a link.
    let path: Arc<Path> = fs::canonicalize(path)?.into();
    let metadata = fs::metadata(&path)?;
    if !metadata.is_file() {
        return key
            .map_or(Ok(()), |_| Err(io::Error::other("it is not a regular file; set `ssh.known_hosts`")));
    }
    let old = read(&path)?;
    let mut new = Vec::new();
    for line in old.split_inclusive(|byte| *byte == b'\n') {
        let text = String::from_utf8_lossy(line);
        let entry = Entry::parse(&text, &path, 0);
        match entry.filter(|entry| entry.marker == Marker::None && entry.names(&trust.name)) {
            None => new.extend(line),
            Some(Entry { hosts: Hosts::Hashed { .. }, .. }) => {}
            Some(_) => {
                let names = text.trim_start_matches(BOM).split_ascii_whitespace().next().unwrap_or_default();
                let others: Vec<_> =
                    names.split(',').filter(|name| !name.eq_ignore_ascii_case(&trust.name)).collect();
                if !others.is_empty() {
                    new.extend(text.replacen(names, &others.join(","), 1).bytes());
                }
            }
        }
    }
    if let Some(key) = key {
        if new.last().is_some_and(|last| *last != b'\n') {
            new.push(b'\n');
        }
        new.extend(line_for(trust, key)?.bytes());
    }
    if new != old {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        file.write_all(&new)?;
        file.as_file().set_permissions(metadata.permissions())?;
        // Only root can give a file away, and only root would otherwise take it from its owner.
        let _ = std::os::unix::fs::fchown(file.as_file(), Some(metadata.uid()), Some(metadata.gid()));
        file.as_file().sync_all()?;
        file.persist(&path)?;
    }
    Ok(())
}
