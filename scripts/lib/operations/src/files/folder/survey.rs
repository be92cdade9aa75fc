//! One look at a whole folder on the node.

use std::collections::BTreeMap;

use garboard_sdk::Job;

use super::source::Entry;
use crate::{files::paths, prelude::*};

const SCRIPT: &str = include_str!("survey.sh");

/// Something in the folder, or the folder itself.
pub struct Found {
    pub kind: FileKind,
    pub mode: u32,
    /// The owner's number, and the group's.
    pub ids: [u32; 2],
    /// A file's digest, or a symlink's target, if the look got it.
    pub content: Option<String>,
}

#[derive(Default)]
pub struct Survey {
    /// Where relative paths start, and the acting user's home.
    pub homes: Vec<String>,
    pub can_extract: bool,
    /// With symlinks resolved. `None` if there is no folder.
    pub real_path: Option<String>,
    pub top: Option<Found>,
    /// The names of its owner and group.
    pub top_names: [String; 2],
    /// By name from the top. A name may lead through a symlink.
    pub found: BTreeMap<String, Found>,
    /// The mount points in it, by name from the top. They are looked for only to prune.
    pub mounts: Vec<String>,
}

pub struct Looking(Job);

/// Looks at the source's names. With `prune`, it also lists what else is in the source's folders. It reads
/// no other file, and enters no other folder.
pub fn start(call: &Call, path: &str, entries: &[Entry], prune: bool) -> Result<Looking> {
    let list = |kind: Option<FileKind>| -> String {
        let chosen = entries.iter().filter(|entry| kind.is_none_or(|kind| entry.is(kind)));
        chosen.flat_map(|entry| ["./", &entry.name, "\0"]).collect()
    };
    let folders = if prune { format!(".\0{}", list(Some(FileKind::Directory))) } else { String::new() };
    // A recording of a plan must not hold a private file's digest.
    let which_files = if run::is_plan() { "-004" } else { "-000" };
    let command = call
        .observe(["sh", "-c", SCRIPT, "sh", &paths::as_argument(path), which_files])?
        .scratch_file("NAMES", list(None))
        .scratch_file("FOLDERS", folders)
        .scratch_file("LINKS", list(Some(FileKind::Symlink)));
    Ok(Looking(command.label(format!("look at {path}")).capture().start()))
}

impl Looking {
    pub fn finish(self) -> Result<Survey> {
        let output = self.0.wait()?;
        parse(&String::from_utf8_lossy(output.stdout()?))
            .context("the node described a folder in an unknown form")
    }
}

fn parse(output: &str) -> Option<Survey> {
    let parts: Vec<_> = output.split_terminator('\0').collect();
    let (&[start, home, tools], rest) = parts.split_first_chunk::<3>()?;
    let mut survey = Survey {
        homes: vec![start.into(), home.into()],
        can_extract: !tools.is_empty(),
        ..Survey::default()
    };
    if rest.is_empty() {
        return Some(survey);
    }
    let (&[real_path, top, mounts, described, digests], links) = rest.split_first_chunk::<5>()?;

    let (top, names) = parse_stat(top.trim_end())?;
    let (owner, group) = names.split_once(':')?;
    (survey.real_path, survey.top, survey.top_names) =
        (Some(real_path.into()), Some(top), [owner.into(), group.into()]);
    let prefix = paths::join(real_path, "");
    survey.mounts = mounts
        .lines()
        .filter_map(|mount| Some(unescape_mount(mount).strip_prefix(&prefix)?.to_owned()))
        .collect();

    for record in described.split_terminator("//\n") {
        let (found, name) = parse_stat(record)?;
        survey.found.insert(name.strip_prefix("./")?.into(), found);
    }
    // sha256sum escapes some names. Those stay without a digest.
    let digests = digests
        .split('\n')
        .filter_map(|line| line.split_once("  ./"))
        .filter(|(digest, _)| digest.len() == 64);
    let targets = (links.as_chunks::<2>().0.iter())
        .filter_map(|[name, target]| Some((target.strip_suffix('\n')?, name.strip_prefix("./")?)));
    for (content, name) in digests.chain(targets) {
        if let Some(found) = survey.found.get_mut(name) {
            found.content = Some(content.into());
        }
    }
    Some(survey)
}

/// `MODE:UID:GID:REST`, with the mode and kind in hex.
fn parse_stat(record: &str) -> Option<(Found, &str)> {
    let mut fields = record.splitn(4, ':');
    let bits = u32::from_str_radix(fields.next()?, 16).ok()?;
    let kind = match bits & 0o170_000 {
        0o100_000 => FileKind::File,
        0o040_000 => FileKind::Directory,
        0o120_000 => FileKind::Symlink,
        _ => FileKind::Other,
    };
    let ids = [fields.next()?.parse().ok()?, fields.next()?.parse().ok()?];
    Some((Found { kind, mode: bits & 0o7777, ids, content: None }, fields.next()?))
}

/// The kernel's table spells four characters in octal.
fn unescape_mount(mount: &str) -> String {
    mount.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", r"\")
}
