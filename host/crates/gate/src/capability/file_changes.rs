//! Making a path what a guest wants: look, and change only what differs.

use garboard_effect::{
    Attributes, Change, ChangeKind, Code, File, FileChange, FileKind, Metadata, Permission, Result, Value,
};
use garboard_shell::{Edit, Invocation, Look, Seen};

use super::files::{Access, Target, confine, digest_of, locate, locate_local, look, look_at_file};
use crate::change::FollowUps;
use crate::diff::{self, LARGEST_DIFFED};
use crate::instance::Guest;
use crate::lock;
use crate::plan::{absolute, new_metadata};
use crate::world::{Sensitive, Spot, has_marker};

/// Above this, a file is hashed only after its size has turned out to be the same.
const LARGEST_HASHED_ON_SIGHT: u64 = 16 << 20;

pub async fn converge(guest: &Guest, file: &File, change: FileChange) -> Result<bool> {
    if file.attributes.mode.is_some_and(|mode| mode > 0o7777) {
        return Err(Code::Invalid
            .with(format!("{}: a mode is at most 0o7777; was it written in decimal?", file.path)));
    }
    let written = match &change {
        FileChange::Write(_) | FileChange::Upload { .. } => Some(&file.path),
        FileChange::Download { .. } if file.node.is_none() => {
            return Err(Code::Invalid.with(format!("{} is on this machine; upload it to copy it", file.path)));
        }
        FileChange::Download { local_path } => Some(local_path),
        _ => None,
    };
    if let Some(folder) = written.filter(|path| path.ends_with('/')) {
        return Err(Code::Invalid.with(format!("{folder} names a folder; add the file's name to it")));
    }
    let follow = !matches!(change, FileChange::Link { .. } | FileChange::Remove { .. });
    let access = if matches!(change, FileChange::Download { .. }) { Access::Read } else { Access::Write };
    let path = Path { guest, file, target: locate(guest, file, access, follow).await? };
    // A secret is found and hidden in what it is written to, unless that is compared only by its digest.
    if file.hide_diff && !matches!(change, FileChange::Write(Value::Secret(_))) {
        guest.gate.world.leave_out(Sensitive::File(&path.target.spot));
    }
    match change {
        FileChange::Write(content) => path.write(&content).await,
        FileChange::Upload { local_path } => path.upload(&local_path).await,
        FileChange::Download { local_path } => path.download(&local_path).await,
        FileChange::MakeDirectory => path.make_directory().await,
        FileChange::Link { target } => path.link(target).await,
        FileChange::Remove { recursive } => path.remove(recursive).await,
    }
}

struct Path<'a> {
    guest: &'a Guest,
    file: &'a File,
    target: Target,
}

/// What a look found. The outer `None` is a recording that doesn't know.
type Found = Option<Option<Seen>>;

/// The cheapest look that can tell whether a file holds content of this size.
fn comparing(size: u64) -> Look {
    let is_small = size <= LARGEST_DIFFED;
    Look {
        content_up_to: is_small.then_some(LARGEST_DIFFED),
        digest: !is_small && size <= LARGEST_HASHED_ON_SIGHT,
        ..Look::default()
    }
}

impl Path<'_> {
    async fn write(&self, content: &Value) -> Result<bool> {
        let is_secret = matches!(content, Value::Secret(_));
        let content = self.guest.gate.vault().bytes(content).await?;
        let size = content.len() as u64;
        if is_secret && size > LARGEST_DIFFED {
            self.guest.gate.world.leave_out(Sensitive::File(&self.target.spot));
        }
        let wish = Look { digest: size > LARGEST_DIFFED, ..comparing(size) };
        let found = self.guest.unless_withheld(look_at_file(self.guest, &self.target, wish).await)?;
        let holds_it = |old: &&Seen| match &old.content {
            Some(old) => *old == content,
            None => old.metadata.size == size && old.sha256 == Some(crate::sha256(&content)),
        };
        if let Some(old) = found.iter().flatten().find(holds_it) {
            return self.set_attributes(old).await;
        }
        let new = Seen {
            metadata: Metadata { size, ..new_metadata(FileKind::File, 0) },
            content: Some(content.clone()),
            sha256: None,
            resolved: None,
        };
        self.replace(found, new, is_secret, |existing| Edit::Write { content, existing }).await
    }

    async fn upload(&self, local_path: &str) -> Result<bool> {
        let local = locate_local(self.guest, local_path, Access::Read, true)?;
        let source = Target::from(local.clone());
        let missing = || Code::NotFound.with(format!("this machine has no file {local_path}"));
        let mut new = look_at_file(self.guest, &source, comparing(0)).await?.ok_or_else(missing)?;
        let (gate, mut filtered) = (&self.guest.gate, None);
        if let Some(program) = self.filter().await? {
            let (file, seen) = gate.world.filtered(&local, program).await?;
            (filtered, new) = (Some(file), seen);
        }
        let size = new.metadata.size;
        let found =
            self.guest.unless_withheld(look_at_file(self.guest, &self.target, comparing(size)).await)?;
        if let Some(old) = found.iter().flatten().find(|old| old.metadata.size == size) {
            let (ours, theirs) =
                tokio::try_join!(self.digest(&source, &new), self.digest(&self.target, old))?;
            if ours.is_some() && ours == theirs {
                return self.set_attributes(old).await;
            }
            new.sha256 = ours;
        }
        // A plan opens nothing: the source may itself be only planned.
        let open = || filtered.map_or_else(|| gate.world.open_local(&local), Ok);
        let file = gate.plan.is_none().then(open).transpose()?;
        self.replace(found, new, self.file.filter.is_some(), |existing| {
            file.map_or(Edit::SetAttributes, |file| Edit::Upload { file, existing })
        })
        .await
    }

    async fn filter(&self) -> Result<Option<Invocation>> {
        match &self.file.filter {
            Some(program) => super::exec::filter(self.guest, program).await.map(Some),
            None => Ok(None),
        }
    }

    async fn digest(&self, target: &Target, seen: &Seen) -> Result<Option<String>> {
        if let Some(digest) = digest_of(seen) {
            return Ok(Some(digest));
        }
        Ok(look_at_file(self.guest, target, Look { digest: true, ..Look::default() })
            .await?
            .and_then(|seen| seen.sha256))
    }

    async fn replace(
        &self,
        found: Found,
        mut new: Seen,
        is_secret: bool,
        edit: impl FnOnce(Option<Metadata>) -> Edit,
    ) -> Result<bool> {
        let verb = found.as_ref().map_or("write", |old| if old.is_some() { "update" } else { "create" });
        let old = found.flatten();
        let mut attributes = self.file.attributes.clone();
        if old.is_none() && is_secret {
            attributes.mode.get_or_insert(0o600);
        }
        let mut remarks = differences(old.as_ref().map(|old| &old.metadata), &attributes);
        let old_content = old.as_ref().map_or(Some(&[][..]), |old| old.content.as_deref());
        // The old content is hidden too, since it may hold an earlier secret that this run never read.
        let is_hidden = is_secret || self.file.hide_diff;
        if is_hidden && old.is_some() {
            let (old, new) = (old_content.unwrap_or_default(), new.content.as_deref().unwrap_or_default());
            self.guest.gate.world.leave_out(Sensitive::ReplacedFile { spot: &self.target.spot, old, new });
        }
        if !is_hidden && self.guest.gate.vault().has_stand_ins() && old_content.is_some_and(has_marker) {
            let doubt = format!("the recording hides a part of {}, so it may not differ", self.target.shown);
            self.guest.unless_withheld::<()>(Err(Code::Withheld.with(doubt)))?;
        }
        let contents = old_content
            .zip(new.content.as_deref())
            .filter(|(_, new)| !is_hidden && new.len() as u64 <= LARGEST_DIFFED);
        let diff = contents.and_then(|(old, new)| diff::text(old, new));
        if diff.is_none() {
            remarks.push(if is_hidden {
                "content not shown".into()
            } else {
                format!("{} bytes", new.metadata.size)
            });
        }
        let existing = old.map(|old| old.metadata);
        let base = existing.clone().unwrap_or_else(|| new_metadata(FileKind::File, 0o644));
        new.metadata = Metadata { size: new.metadata.size, ..with(base, &attributes) };
        self.make(self.describe(verb, remarks, diff), attributes, edit(existing), Some(new)).await
    }

    async fn set_attributes(&self, old: &Seen) -> Result<bool> {
        let attributes = self.file.attributes.clone();
        let remarks = differences(Some(&old.metadata), &attributes);
        if remarks.is_empty() {
            return Ok(false);
        }
        let new = Seen { metadata: with(old.metadata.clone(), &attributes), ..old.clone() };
        self.make(self.describe("update", remarks, None), attributes, Edit::SetAttributes, Some(new)).await
    }

    async fn download(&self, local_path: &str) -> Result<bool> {
        let local = locate_local(self.guest, local_path, Access::Write, true)?;
        let copy = Target::from(local.clone());
        let filter = self.filter().await?;
        let hashed = Look { digest: filter.is_none(), ..Look::default() };
        let (theirs, ours) = tokio::try_join!(
            look_at_file(self.guest, &self.target, hashed),
            look_at_file(self.guest, &copy, hashed)
        )?;
        let (from, machine) = (&self.target.shown, &self.target.machine);
        let theirs = theirs.ok_or_else(|| Code::NotFound.with(format!("{machine} has no file {from}")))?;
        if filter.is_none() && ours.is_some_and(|ours| digest_of(&ours) == digest_of(&theirs)) {
            return Ok(false);
        }
        let program = self.file.filter.as_ref().map(|program| crate::shell_words(&program.argv));
        let program = program.map_or_else(String::new, |words| format!(" through `{words}`"));
        let size = theirs.metadata.size;
        let summary = format!("download {from} from {machine}{program} to {local_path} ({size} bytes)");
        let (change, spot) =
            (Change { kind: ChangeKind::File, on: None, summary, diff: None }, self.target.spot.clone());
        self.guest
            .change(change, FollowUps::default(), |world, _| async move {
                world.download(&spot, &local, filter).await
            })
            .await?;
        if let Some(plan) = &self.guest.gate.plan {
            lock(plan).put_file(&copy.machine, &copy.key, Some(theirs));
        }
        Ok(true)
    }

    async fn find(&self, follow: bool) -> Result<Found> {
        self.guest.unless_withheld(look(self.guest, &self.target, Look { follow, ..Look::default() }).await)
    }

    async fn make_directory(&self) -> Result<bool> {
        match self.find(true).await?.flatten() {
            Some(old) if old.metadata.kind == FileKind::Directory => self.set_attributes(&old).await,
            Some(_) => Err(Code::Failed.with(format!("{} exists, and is not a folder", self.target.shown))),
            None => {
                let attributes = self.file.attributes.clone();
                let new = bare(with(new_metadata(FileKind::Directory, 0o755), &attributes));
                let change = self.describe("create the folder", differences(None, &attributes), None);
                self.make(change, attributes, Edit::MakeDirectory, Some(new)).await
            }
        }
    }

    async fn link(&self, to: String) -> Result<bool> {
        // A link that led out of the granted folders could be put in the place of one of them.
        let leads_to = absolute(&absolute(&self.target.key, ".."), &to);
        match &self.target.spot {
            Spot::Node { .. } if self.guest.workflow.grants.limiting_entries(Permission::Paths).is_none() => {
            }
            _ if to.split('/').skip_while(|step| *step == "..").any(|step| step == "..") => {
                return Err(Code::Invalid
                    .with(format!("a link's target may have `..` only at its start, unlike {to}")));
            }
            Spot::Node { node, sudo, .. } => drop(confine(self.guest, node, &leads_to, *sudo, true).await?),
            Spot::Local(_) => drop(locate_local(self.guest, &leads_to, Access::Write, true)?),
        }
        let remarks = match self.find(false).await?.flatten().map(|old| old.metadata) {
            Some(Metadata { target: Some(old), .. }) if old == to => return Ok(false),
            Some(Metadata { target: Some(old), .. }) => vec![format!("to {to}, not {old}")],
            Some(Metadata { kind: FileKind::Directory, .. }) => {
                return Err(Code::Failed
                    .with(format!("{} is a folder; remove it before making it a link", self.target.shown)));
            }
            Some(_) => vec![format!("to {to}"), "replaces a file".into()],
            None => vec![format!("to {to}")],
        };
        let new = bare(Metadata { target: Some(to.clone()), ..new_metadata(FileKind::Symlink, 0o777) });
        self.make(
            self.describe("link", remarks, None),
            Attributes::default(),
            Edit::Link { target: to },
            Some(new),
        )
        .await
    }

    async fn remove(&self, recursive: bool) -> Result<bool> {
        if self.target.key == "/" {
            return Err(Code::Invalid
                .with(format!("{} is the root folder, which is never removed", self.target.shown)));
        }
        let remarks = match self.find(false).await? {
            Some(None) => return Ok(false),
            Some(Some(old)) if recursive && old.metadata.kind == FileKind::Directory => {
                vec!["with all that is in it".into()]
            }
            _ => Vec::new(),
        };
        self.make(
            self.describe("remove", remarks, None),
            Attributes::default(),
            Edit::Remove { recursive },
            None,
        )
        .await
    }

    fn describe(&self, verb: &str, mut remarks: Vec<String>, diff: Option<String>) -> Change {
        if self.file.node.is_none() {
            remarks.insert(0, "on this machine".into());
        }
        let remarks = if remarks.is_empty() { String::new() } else { format!(" ({})", remarks.join(", ")) };
        let summary = format!("{verb} {}{remarks}", self.target.shown);
        Change { kind: ChangeKind::File, on: self.file.node.clone(), summary, diff }
    }

    /// `then` is what later reads in a plan will see.
    async fn make(
        &self,
        change: Change,
        attributes: Attributes,
        edit: Edit,
        then: Option<Seen>,
    ) -> Result<bool> {
        let (spot, follow_ups) =
            (self.target.spot.clone(), FollowUps { owes: self.file.owes.clone(), ..FollowUps::default() });
        self.guest
            .change(change, follow_ups, |world, note| async move {
                world.edit(&note, &spot, &attributes, edit).await
            })
            .await?;
        if let Some(plan) = &self.guest.gate.plan {
            lock(plan).put_file(&self.target.machine, &self.target.key, then);
        }
        Ok(true)
    }
}

fn bare(metadata: Metadata) -> Seen {
    Seen { metadata, sha256: None, content: None, resolved: None }
}

fn with(old: Metadata, Attributes { mode, owner, group }: &Attributes) -> Metadata {
    Metadata {
        mode: mode.unwrap_or(old.mode),
        owner: owner.clone().unwrap_or(old.owner),
        group: group.clone().unwrap_or(old.group),
        ..old
    }
}

/// An owner or group is the same by name or by number.
fn differences(old: Option<&Metadata>, wanted: &Attributes) -> Vec<String> {
    let describe = |what: &str, new: Option<String>, old: Option<String>, number: Option<u32>| {
        let new = new.filter(|new| {
            Some(new) != old.as_ref() && number.is_none_or(|number| new.parse() != Ok(number))
        })?;
        Some(match old.filter(|old| !old.is_empty()) {
            Some(old) => format!("{what} {old} -> {new}"),
            None => format!("{what} {new}"),
        })
    };
    let octal = |mode: u32| format!("{mode:04o}");
    let all = [
        describe("mode", wanted.mode.map(octal), old.map(|old| octal(old.mode)), None),
        describe("owner", wanted.owner.clone(), old.map(|old| old.owner.clone()), old.map(|old| old.uid)),
        describe("group", wanted.group.clone(), old.map(|old| old.group.clone()), old.map(|old| old.gid)),
    ];
    all.into_iter().flatten().collect()
}
