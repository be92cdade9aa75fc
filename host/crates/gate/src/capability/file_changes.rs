//! Making a path what a guest wants: look, and change only what differs.

use std::ops::Range;

use garboard_effect::{
    Attributes, Change, ChangeKind, Code, File, FileChange, FileKind, Metadata, Permission, Result, Value,
};
use garboard_shell::{Edit, Invocation, Look, Seen};

use super::comparison::{Comparison, Found, comparing};
use super::files::{Access, Target, confine, learn, locate, locate_local, look, look_at_file};
use crate::change::FollowUps;
use crate::diff::{self, LARGEST_DIFFED};
use crate::instance::Guest;
use crate::plan::{Planned, absolute};
use crate::privacy::{denies_others, is_private};
use crate::world::{GrantedPath, Sensitive};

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

/// New content, and where it comes from.
struct Content<'a> {
    /// With its source's mode.
    seen: Seen,
    source: Option<&'a Target>,
    is_secret: bool,
    /// For a joined secret, the parts that a diff must hide.
    secret_parts: Option<&'a [Range<usize>]>,
}

impl Path<'_> {
    async fn write(&self, content: &Value) -> Result<bool> {
        let origin = match content {
            Value::Secret(secret) => Some(self.guest.run.vault().origin(secret)?),
            Value::Plain(_) => None,
        };
        let content = self.guest.run.vault().bytes(content).await?;
        let size = content.len() as u64;
        let metadata = Metadata { size, ..Metadata::new(FileKind::File, 0o644) };
        let new = Content {
            seen: Seen { content: Some(content.clone()), ..bare(metadata) },
            source: None,
            is_secret: origin.is_some(),
            secret_parts: origin.as_ref().and_then(|origin| origin.secret_parts.as_deref()),
        };
        let wish = Look { digest: size > LARGEST_DIFFED, ..comparing(size) };
        self.replace(new, wish, |existing| Ok(Edit::Write { content, existing })).await
    }

    async fn upload(&self, local_path: &str) -> Result<bool> {
        let local = locate_local(self.guest, local_path, Access::Read, true)?;
        let source = Target::from(local.clone());
        let missing = || Code::NotFound.with(format!("this machine has no file {local_path}"));
        let mut seen = look_at_file(self.guest, &source, comparing(0)).await?.ok_or_else(missing)?;
        let (run, mut filtered) = (&self.guest.run, None);
        if let Some(program) = self.filter().await? {
            let (file, made) = run.world.filtered(&local, program).await?;
            (filtered, seen) = (Some(file), made);
        }
        let wish = comparing(seen.metadata.size);
        let new = Content { seen, source: Some(&source), is_secret: filtered.is_some(), secret_parts: None };
        self.replace(new, wish, |existing| match filtered {
            // A plan opens nothing: the source may itself be only planned.
            _ if run.plan.is_some() => Ok(Edit::SetAttributes),
            Some(file) => Ok(Edit::Upload { file, existing }),
            None => run.world.upload_of(&local, existing),
        })
        .await
    }

    async fn filter(&self) -> Result<Option<Invocation>> {
        match &self.file.filter {
            Some(program) => super::exec::filter(self.guest, program).await.map(Some),
            None => Ok(None),
        }
    }

    async fn replace(
        &self,
        Content { seen: mut new, source, is_secret, secret_parts }: Content<'_>,
        wish: Look,
        edit: impl FnOnce(Option<Metadata>) -> Result<Edit>,
    ) -> Result<bool> {
        let (guest, target, run) = (self.guest, &self.target, &self.guest.run);
        // What a secret replaces is hidden too, since it may be an earlier secret that this run never read.
        let is_hidden = is_secret || self.file.hide_diff;
        let comparison = Comparison { guest, target, source, is_secret, is_hidden };
        let (found, is_same) = comparison.with(&mut new, wish).await?;
        let verb = found.as_ref().map_or("write", |old| if old.is_some() { "update" } else { "create" });
        let old = found.flatten();

        let holds_secret = new.content.as_ref().is_some_and(|it| run.vault().redactor().holds_declared(it));
        let comes_private =
            is_secret || holds_secret || is_private(new.metadata.mode, new.content.as_deref());
        let mut attributes = self.file.attributes.clone();
        let mode = old.as_ref().map_or(0o644, |old| old.metadata.mode);
        if comes_private && !denies_others(mode) {
            attributes.mode.get_or_insert(mode & !0o077);
        }
        let is_private = comes_private
            || attributes.mode.is_some_and(denies_others)
            || old.as_ref().is_some_and(|old| is_private(mode, old.content.as_deref()));
        let is_hidden = is_hidden || is_private && !self.file.show_diff;
        if is_hidden {
            run.world.leave_out(Sensitive::File(&target.granted));
        }
        let existing = old.as_ref().map(|old| old.metadata.clone());
        let base = existing.clone().unwrap_or_else(|| Metadata::new(FileKind::File, mode));
        new.metadata = Metadata { size: new.metadata.size, ..with(base, &attributes) };
        if is_private && !is_secret {
            learn(guest, self.file, &Seen { metadata: Metadata::new(FileKind::File, 0o600), ..new.clone() });
        }
        if let Some(old) = old.as_ref().filter(|_| is_same) {
            return self.set_attributes(old, attributes).await;
        }

        old.iter().for_each(|old| learn(guest, self.file, old));
        let old_content = old.as_ref().map_or(Some(&[][..]), |old| old.content.as_deref());
        let contents = old_content.zip(new.content.as_deref());
        if let Some((old, new)) = contents.filter(|_| is_hidden) {
            run.world.leave_out(Sensitive::ReplacedContent { old, new });
        }
        // A small file comes without its content only from a recording that keeps it out.
        let is_left_out = old_content.is_none() && existing.as_ref().is_some_and(|old| old.size == 0);
        let is_hidden =
            is_hidden && !run.vault().redactor().shows_private || is_left_out && wish.content_up_to.is_some();
        let contents = contents.filter(|(_, new)| new.len() as u64 <= LARGEST_DIFFED);
        let diff = contents.and_then(|(old, new)| match secret_parts {
            _ if !is_hidden => diff::text(&run.vault().redactor(), old, new),
            Some(parts) if !self.file.hide_diff => diff::joined(&run.vault().redactor(), old, new, parts),
            _ => None,
        });
        let mut remarks = differences(existing.as_ref(), &attributes);
        if diff.is_none() {
            remarks.push(if is_hidden {
                "content not shown".into()
            } else {
                format!("{} bytes", new.metadata.size)
            });
        }
        self.make(self.describe(verb, remarks, diff), attributes, edit(existing)?, Some(new)).await
    }

    async fn set_attributes(&self, old: &Seen, attributes: Attributes) -> Result<bool> {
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
        let ours = look_at_file(self.guest, &copy, hashed).await?.filter(|_| filter.is_none());
        let (theirs, is_same) = match ours {
            Some(mut ours) => {
                let (guest, target, source) = (self.guest, &self.target, Some(&copy));
                let comparison = Comparison { guest, target, source, is_secret: false, is_hidden: false };
                comparison.with(&mut ours, hashed).await?
            }
            None => (None, false),
        };
        if is_same {
            return Ok(false);
        }
        let theirs = match theirs {
            Some(theirs) => theirs,
            None => {
                let digest = hashed.digest && !self.guest.run.vault().has_stand_ins();
                look_at_file(self.guest, &self.target, Look { digest, ..hashed }).await?
            }
        };
        let (from, machine) = (&self.target.shown, &self.target.machine);
        let theirs = theirs.ok_or_else(|| Code::NotFound.with(format!("{machine} has no file {from}")))?;
        let program = self.file.filter.as_ref().map(|program| crate::text::shell_words(&program.argv));
        let program = program.map_or_else(String::new, |words| format!(" through `{words}`"));
        let size = match theirs.metadata.size {
            // A recording keeps no private file's size.
            0 if self.guest.run.vault().has_stand_ins() => String::new(),
            size => format!(" ({size} bytes)"),
        };
        let summary = format!("download {from} from {machine}{program} to {local_path}{size}");
        let (change, granted) =
            (Change { kind: ChangeKind::File, on: None, summary, diff: None }, self.target.granted.clone());
        self.guest
            .change(change, FollowUps::default(), |world, _| async move {
                world.download(&granted, &local, filter).await
            })
            .await?;
        if let Some(plan) = &self.guest.run.plan {
            let metadata = Metadata { mode: 0o600, ..theirs.metadata };
            plan.lock().put_file(&copy.machine, &copy.key, Some(Seen { metadata, ..theirs }));
        }
        Ok(true)
    }

    async fn find(&self, follow: bool) -> Result<Found> {
        self.guest.unless_withheld(look(self.guest, &self.target, Look { follow, ..Look::default() }).await)
    }

    async fn make_directory(&self) -> Result<bool> {
        match self.find(true).await?.flatten() {
            Some(old) if old.metadata.kind == FileKind::Directory => {
                self.set_attributes(&old, self.file.attributes.clone()).await
            }
            Some(_) => Err(Code::Failed.with(format!("{} exists, and is not a folder", self.target.shown))),
            None => {
                let attributes = self.file.attributes.clone();
                let new = bare(with(Metadata::new(FileKind::Directory, 0o755), &attributes));
                let change = self.describe("create the folder", differences(None, &attributes), None);
                self.make(change, attributes, Edit::MakeDirectory, Some(new)).await
            }
        }
    }

    async fn link(&self, to: String) -> Result<bool> {
        // A link that led out of the granted folders could be put in the place of one of them.
        let leads_to = absolute(&absolute(&self.target.key, ".."), &to);
        match &self.target.granted {
            GrantedPath::Node { .. }
                if self.guest.workflow.grants.limiting_entries(Permission::Paths).is_none() => {}
            _ if to.split('/').skip_while(|step| *step == "..").any(|step| step == "..") => {
                return Err(Code::Invalid
                    .with(format!("a link's target may have `..` only at its start, unlike {to}")));
            }
            GrantedPath::Node { node, sudo, .. } => {
                drop(confine(self.guest, node, &leads_to, *sudo, true).await?)
            }
            GrantedPath::Local(_) => drop(locate_local(self.guest, &leads_to, Access::Write, true)?),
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
        let new = bare(Metadata { target: Some(to.clone()), ..Metadata::new(FileKind::Symlink, 0o777) });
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

    /// In a plan, where symlinks lead the path, if any do. An apply saves the round trip.
    async fn behind_links(&self, follow: bool) -> Option<String> {
        let (run, Target { granted, machine, key, shown }) = (&self.guest.run, &self.target);
        let plan = run.plan.as_ref()?;
        let planned = plan.lock().resolve(machine, key, follow);
        if planned == *key && matches!(plan.lock().file(machine, key, follow), Planned::Is(None)) {
            return None;
        }
        let (start, real) = match granted {
            GrantedPath::Local(_) => {
                let folder = &run.context.environment().folder;
                (
                    run.context.machine.canonicalize(folder).as_ref().unwrap_or(folder).display().to_string(),
                    planned,
                )
            }
            GrantedPath::Node { node, path, sudo } => {
                let path = if planned == *key { path.trim_end_matches('/') } else { &planned };
                let (folder, name) =
                    if follow { (path, "") } else { path.rsplit_once('/').unwrap_or((".", path)) };
                let folder = run.world.resolve(node, &format!("{folder}/"), *sudo).await.ok()?;
                (run.world.home(node).await.ok()?, absolute(&folder, name))
            }
        };
        (real != absolute(&start, shown)).then_some(real)
    }

    /// `then` is what later reads in a plan will see.
    async fn make(
        &self,
        mut change: Change,
        attributes: Attributes,
        edit: Edit,
        then: Option<Seen>,
    ) -> Result<bool> {
        let follow = !matches!(edit, Edit::Link { .. } | Edit::Remove { .. });
        if let Some(real) = self.behind_links(follow).await {
            change.summary += &format!(", through a link to {real}");
        }
        let (granted, follow_ups) =
            (self.target.granted.clone(), FollowUps { owes: self.file.owes.clone(), ..FollowUps::default() });
        self.guest
            .change(change, follow_ups, |world, note| async move {
                world.edit(&note, &granted, &attributes, edit).await
            })
            .await?;
        if let Some(plan) = &self.guest.run.plan {
            plan.lock().put_file(&self.target.machine, &self.target.key, then);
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
