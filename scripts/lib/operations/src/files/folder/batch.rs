//! Sends many new files as one archive. A file change takes the node several processes and two syncs, which for
//! thousands of files would be most of the run. What replaces or removes anything is always a file change.

use std::collections::BTreeSet;

use tar::{Builder, EntryType, Header};

use super::{Folder, copy, differences::Pending};
use crate::{files::staging, prelude::*};

const SCRIPT: &str = concat!(include_str!("../staging.sh"), include_str!("batch.sh"));
const FEWEST_ENTRIES: usize = 100;
/// The node's shell holds a command's input in memory.
const LARGEST_ARCHIVE: u64 = 4 << 20;
const READS_AT_ONCE: usize = 16;

/// A file with one of these may hold a private key, plainly or in base64. The host decides, and closes it to others.
const SIGNS_OF_A_KEY: [&str; 9] = [
    "PRIVATE KEY",
    "UFJJVkFURSBLR",
    "BSSVZBVEUgS0V",
    "QUklWQVRFIEtF",
    "Private-Lines",
    "AGE-SECRET-KEY",
    "QUdFLVNFQ1JFV",
    "FHRS1TRUNSRVQ",
    "BR0UtU0VDUkVU",
];

/// Takes what it has sent out of `pending`, and gives whether there was anything. A plan shows each file instead.
pub fn send_new(call: &Call, folder: &Folder, pending: &mut Vec<Pending>) -> Result<bool> {
    // Built for wasm, the tar crate takes a backslash for a slash.
    let new = pending.iter().filter(|pending| pending.is_new && !pending.entry.name.contains('\\'));
    let folders: Vec<_> = new.clone().filter(|new| new.entry.is(FileKind::Directory)).collect();
    // Setting the owner afterwards would clear a file's setuid and setgid bits.
    let is_plain =
        |new: &&Pending| copy::is_small_file(new.entry) && new.mode.is_none_or(|mode| mode.0 <= 0o777);
    let files: Vec<_> = new.filter(is_plain).collect();
    if run::is_plan() || folders.len() + files.len() < FEWEST_ENTRIES {
        return Ok(false);
    }

    let mut archive = Archive::default();
    let mut sent = BTreeSet::new();
    for new in folders {
        archive.add(new, EntryType::Directory, 0o755, &[])?;
        sent.insert(new.entry.name.clone());
    }
    for group in files.chunks(READS_AT_ONCE) {
        for (new, content) in group.iter().zip(copy::read(group.iter().map(|new| new.entry))?) {
            if new.mode.is_some() || !may_hold_key(&content) {
                archive.add(new, EntryType::Regular, 0o644, &content)?;
                sent.insert(new.entry.name.clone());
            }
        }
        if archive.size() >= LARGEST_ARCHIVE {
            std::mem::take(&mut archive).send(call, folder)?;
        }
    }
    archive.send(call, folder)?;
    pending.retain(|pending| !sent.contains(&pending.entry.name));
    Ok(!sent.is_empty())
}

fn may_hold_key(content: &[u8]) -> bool {
    let text = String::from_utf8_lossy(content);
    SIGNS_OF_A_KEY.iter().any(|sign| text.contains(sign))
}

/// Much of a tar archive is NULs, and each would travel to the node as four characters.
fn swap_nul(byte: u8) -> u8 {
    match byte {
        0 => b'~',
        b'~' => 0,
        other => other,
    }
}

struct Archive {
    builder: Builder<Vec<u8>>,
    entries: usize,
}

impl Default for Archive {
    fn default() -> Self {
        Self { builder: Builder::new(Vec::new()), entries: 0 }
    }
}

impl Archive {
    fn add(&mut self, new: &Pending, kind: EntryType, usual_mode: u32, content: &[u8]) -> Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(new.mode.map_or(usual_mode, u32::from));
        header.set_size(content.len() as u64);
        header.set_uid(0);
        header.set_gid(0);
        self.entries += 1;
        self.builder.append_data(&mut header, &new.entry.name, content).context(&new.entry.local_path)
    }

    fn size(&self) -> u64 {
        self.builder.get_ref().len() as u64
    }

    fn send(self, call: &Call, folder: &Folder) -> Result<()> {
        if self.entries > 0 {
            staging::change(call, SCRIPT, &folder.path, "new files")?
                .arg(folder.attributes(None).ownership())
                .label(format!("copy {} new files and folders into {}", self.entries, folder.path))
                .stdin(self.builder.into_inner()?.into_iter().map(swap_nul).collect::<Vec<_>>())
                .run()?;
        }
        Ok(())
    }
}
