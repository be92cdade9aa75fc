//! What must change for a folder to become a copy of its source. All refusals come from here, before any change.

use std::collections::BTreeSet;

use super::{
    Folder,
    source::Entry,
    survey::{Found, Survey},
};
use crate::{
    files::{attributes::denies_others, paths},
    prelude::*,
};

/// An entry that the look didn't show to be right. The host compares it again before it writes.
pub struct Pending<'a> {
    pub entry: &'a Entry,
    pub is_new: bool,
    /// `None` leaves it to the host.
    pub mode: Option<Mode>,
}

#[derive(Default)]
pub struct Differences<'a> {
    /// Names to remove first, since the source has another kind of thing there.
    pub in_the_way: Vec<&'a str>,
    pub pending: Vec<Pending<'a>>,
    /// Names that the source lacks, if they are to be pruned.
    pub extra: Vec<&'a str>,
    /// The mount points for whose sake something isn't pruned.
    pub spared: BTreeSet<&'a str>,
}

/// `digests` has one item for each entry.
pub fn between<'a>(
    folder: &Folder,
    entries: &'a [Entry],
    digests: &[Option<String>],
    survey: &'a Survey,
) -> Result<Differences<'a>> {
    let mut differences = Differences::default();
    let mount_near = |name: &str| {
        survey.mounts.iter().find(|mount| paths::is_within(mount, name) || paths::is_within(name, mount))
    };
    // What the look found below anything else, it found through a symlink.
    let mut real_folders = BTreeSet::from(["."]);
    for (entry, digest) in entries.iter().zip(digests) {
        let name = entry.name.as_str();
        let mut old = survey.found.get(name).filter(|_| real_folders.contains(paths::split(name).0));
        if let Some(other) = old.take_if(|old| !entry.is(old.kind)) {
            let [here, there] = [other.kind, entry.metadata.kind].map(paths::kind_name);
            let clash = format!("{} is {here}, and its source is {there}", paths::join(&folder.path, name));
            ensure!(folder.prune, "{clash}; remove it, or let `prune: true` replace it");
            ensure!(
                mount_near(name).is_none(),
                "{clash}; `prune` never crosses a mount, so remove it yourself"
            );
            differences.in_the_way.push(name);
        }
        if old.is_some() && entry.is(FileKind::Directory) {
            real_folders.insert(name);
        }
        let mode = wanted_mode(folder, entry, old.map(|old| old.mode));
        let is_right = |old: &Found| match entry.metadata.kind {
            FileKind::Symlink => old.content == entry.metadata.target,
            _ => old.content == *digest && has_attributes(folder, mode, old, survey),
        };
        if !old.is_some_and(is_right) {
            differences.pending.push(Pending { entry, is_new: old.is_none(), mode });
        }
    }

    if folder.prune {
        let wanted: BTreeSet<_> = entries.iter().map(|entry| entry.name.as_str()).collect();
        let is_extra = |name: &&str| !wanted.contains(name) && real_folders.contains(paths::split(name).0);
        for name in survey.found.keys().map(String::as_str).filter(is_extra) {
            match mount_near(name) {
                Some(mount) => differences.spared.extend([mount.as_str()]),
                None if name.contains(char::REPLACEMENT_CHARACTER) => {
                    bail!(
                        "{} can't be pruned, since its name is not UTF-8; remove it yourself",
                        paths::join(&folder.path, name)
                    )
                }
                None => differences.extra.push(name),
            }
        }
    }
    Ok(differences)
}

pub fn has_attributes(folder: &Folder, mode: Option<Mode>, found: &Found, survey: &Survey) -> bool {
    // Looking up a name for each file is slow, so the number comes from the top folder, which has the same owner.
    let is_owned = |(index, wanted): (usize, &Option<String>)| {
        let number = |name: &String| {
            let top = survey.top.as_ref().filter(|_| survey.top_names[index] == *name);
            top.map(|top| top.ids[index]).or(name.parse().ok())
        };
        wanted.as_ref().is_none_or(|name| number(name) == Some(found.ids[index]))
    };
    mode.is_none_or(|mode| mode.0 == found.mode)
        && [&folder.owner, &folder.group].into_iter().enumerate().all(is_owned)
}

/// A new folder is as closed as its source.
pub fn folder_mode(folder: &Folder, source_mode: u32, is_new: bool) -> Option<Mode> {
    let is_closed = source_mode & 0o005 == 0;
    folder.mode.or((is_new && is_closed).then_some(Mode(0o700)))
}

/// Of a file's mode, only two things are taken from its source: whether it is executable, and whether it is private.
fn wanted_mode(folder: &Folder, entry: &Entry, old: Option<u32>) -> Option<Mode> {
    let source_mode = entry.metadata.mode;
    if entry.is(FileKind::Directory) {
        return folder_mode(folder, source_mode, old.is_none());
    }
    let usual = old.unwrap_or(0o644);
    let mut mode = match (source_mode & 0o100 != 0, usual & 0o100 != 0) {
        (true, false) => usual | ((usual & 0o444) >> 2),
        (false, true) => usual & !0o111,
        _ => usual,
    };
    if denies_others(source_mode) && !denies_others(mode) {
        mode &= !0o077;
    }
    folder.file_mode.or((mode != usual).then_some(Mode(mode)))
}
