//! Makes a folder on the node a copy of a local one.

use garboard_sdk::Reach;

use super::{
    Folder, batch,
    differences::{self, Pending},
    protected,
    source::{self, Entry},
    survey::{self, Survey},
};
use crate::{
    files::{attributes::denies_others, paths},
    prelude::*,
};

/// A larger file is streamed by the host, and never enters the guest's memory.
const LARGEST_HELD: u64 = 256 << 10;
/// Each write that is under way is a process on the node.
const WRITES_AT_ONCE: usize = 64;

pub fn converge(call: &Call, folder: &Folder, source: &str) -> Result<bool> {
    let path = &folder.path;
    let (source_mode, entries) = source::walk(source)?;
    let has_files = entries.iter().any(|entry| !entry.is(FileKind::Directory));
    ensure!(
        has_files || !folder.prune,
        Code::Invalid,
        "{source} holds no file, so `prune` would empty {path}; if that is meant, put a file such as .keep in it"
    );
    // Both sides hash their files at the same time.
    let looking = survey::start(call, path, &entries, folder.prune)?;
    let digests = entries.iter().map(Entry::sha256).collect::<Result<Vec<_>>>()?;
    let survey = as_planned(call, path, looking.finish()?)?;
    if folder.prune {
        protected::check_on_node(path, &survey)?;
        if call.node()?.reach == Reach::Local {
            protected::check_source(call, source, &survey)?;
        }
    }

    let differences = differences::between(folder, &entries, &digests, &survey)?;
    for mount in &differences.spared {
        report::note(format!("{} is a mount point, so `prune` leaves it alone", paths::join(path, mount)));
    }
    let mode = differences::folder_mode(folder, source_mode, survey.top.is_none());
    let is_top_right =
        survey.top.as_ref().is_some_and(|top| differences::has_attributes(folder, mode, top, &survey));
    if is_top_right && differences.pending.is_empty() && differences.extra.is_empty() {
        return Ok(false);
    }

    // Also where it is right, since the host then checks the symlinks that lead to it.
    let mut changed = folder.attributes(mode).file(call, path)?.make_directory()?;
    changed |= remove(call, path, &differences.in_the_way)?;
    let mut pending = differences.pending;
    if survey.can_extract {
        changed |= batch::send_new(call, folder, &mut pending)?;
    }
    changed |= make_each(call, folder, &pending)?;
    // Last, so that no file ever refers to one that has gone.
    Ok(remove(call, path, &differences.extra)? || changed)
}

/// The look saw the node as it is. Only the host knows what earlier steps of a plan remove from it.
fn as_planned(call: &Call, path: &str, mut survey: Survey) -> Result<Survey> {
    if run::is_plan() && survey.top.is_some() {
        let staying = call.file(path)?.entries()?;
        let stays = |name: &str| {
            let first = name.split('/').next().unwrap_or_default();
            staying
                .as_ref()
                .is_some_and(|names| names.binary_search_by(|name| name.as_str().cmp(first)).is_ok())
        };
        survey.found.retain(|name, _| stays(name));
        survey.top.take_if(|_| staying.is_none());
    }
    Ok(survey)
}

fn remove(call: &Call, folder: &str, names: &[&str]) -> Result<bool> {
    names
        .iter()
        .try_fold(false, |changed, name| Ok(call.file(paths::join(folder, name))?.remove_all()? || changed))
}

pub fn is_small_file(entry: &Entry) -> bool {
    entry.is(FileKind::File) && entry.metadata.size <= LARGEST_HELD
}

pub fn read<'a>(entries: impl Iterator<Item = &'a Entry> + Clone) -> Result<Vec<Vec<u8>>> {
    let contents = read_all(entries.clone().map(|entry| File::local(&entry.local_path)))?;
    let still_there = |(content, entry): (Option<Vec<u8>>, &Entry)| {
        content.with_context(|| format!("{} has just gone from this machine", entry.local_path))
    };
    contents.into_iter().zip(entries).map(still_there).collect()
}

/// Each is a file change of the host's, with its own diff.
fn make_each(call: &Call, folder: &Folder, pending: &[Pending]) -> Result<bool> {
    let file = |Pending { entry, mode, .. }: &Pending| -> Result<File> {
        let file = folder.attributes(*mode).file(call, &paths::join(&folder.path, &entry.name))?;
        Ok(if denies_others(entry.metadata.mode) { file.hide_diff() } else { file })
    };
    let (small, others): (Vec<_>, Vec<_>) = pending.iter().partition(|pending| is_small_file(pending.entry));
    let mut changed = false;
    // Folders come before their content.
    for pending in others {
        let Entry { local_path, metadata, .. } = pending.entry;
        changed |= match &metadata.target {
            Some(target) => file(pending)?.link(target)?,
            None if metadata.kind == FileKind::Directory => file(pending)?.make_directory()?,
            None => file(pending)?.upload(local_path)?,
        };
    }
    for group in small.chunks(WRITES_AT_ONCE) {
        let files = group.iter().map(|pending| file(pending)).collect::<Result<Vec<_>>>()?;
        let contents = read(group.iter().map(|pending| pending.entry))?;
        changed |= write_all(files.into_iter().zip(contents))?.contains(&true);
    }
    Ok(changed)
}
