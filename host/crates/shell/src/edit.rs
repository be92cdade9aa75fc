//! Changing files.

use std::io::Seek;
use std::sync::atomic::Ordering;

use garboard_effect::{Attributes, Code, Metadata, OrCode, Result};

use crate::change::{ATTEMPTS, never_started};
use crate::frame::Reply;
use crate::quote::{self, Script, no_nul};
use crate::streams::{Outgoing, Source};
use crate::watcher::Watcher;
use crate::{Edit, Invocation, NodeShell, Note};

/// Larger content takes a channel of its own, rather than travelling as shell text.
const INLINE_LIMIT: u64 = 128 * 1024;

enum Content {
    Bytes(Vec<u8>),
    File(std::fs::File),
}

impl Content {
    /// From its start, with its length.
    fn open(&self) -> std::io::Result<(Source, u64)> {
        match self {
            Self::Bytes(bytes) => Ok((Box::new(std::io::Cursor::new(bytes.clone())), bytes.len() as u64)),
            Self::File(file) => {
                let mut file = file.try_clone()?;
                file.rewind()?;
                let length = file.metadata()?.len();
                Ok((Box::new(tokio::fs::File::from_std(file)), length))
            }
        }
    }
}

impl NodeShell {
    /// Changes a path, with the guarantees and errors of `change`. A new file is 0644 unless told,
    /// or unless its folder has a default ACL.
    pub async fn edit(
        &self,
        note: &Note,
        path: &str,
        sudo: bool,
        attributes: &Attributes,
        edit: Edit,
    ) -> Result<()> {
        let attempt = match edit {
            Edit::Write { .. } | Edit::Upload { .. } => "writing",
            Edit::SetAttributes => "setting the mode and owner of",
            Edit::MakeDirectory => "making the folder",
            Edit::Link { .. } => "linking",
            Edit::Remove { .. } => "removing",
        };
        let made = async {
            let reply = self.make_edit(note, &quote::path(path)?, sudo, attributes, edit).await?;
            if reply.text("result").as_deref() == Some("0") {
                return Ok(());
            }
            Err(Code::Failed.with(cause(&reply)))
        };
        made.await.map_err(|error| error.context(format!("{attempt} {path}")))
    }

    async fn make_edit(
        &self,
        note: &Note,
        path: &str,
        sudo: bool,
        wanted: &Attributes,
        edit: Edit,
    ) -> Result<Reply> {
        let attributes = match &edit {
            Edit::Write { existing, .. } | Edit::Upload { existing, .. } => {
                for_draft(wanted, existing.as_ref())
            }
            _ => wanted.clone(),
        };
        let mut definition = define(path, &attributes)?;
        let place = (path.rsplit_once('/').unwrap_or_default().0.to_owned(), attributes.mode);
        let known = if self.umask_works.lock().contains(&place) { "1" } else { "" };
        // Several nodes may share a folder, and each deletes only its own leftovers there.
        let node = quote::hashed(&format!("{}/{}", self.config.environment, self.config.node));
        definition.code(format!("_umask_works={known} _draft_prefix=.garboard.{}; ", &node[..12]));
        let invocation = Invocation { sudo, ..Invocation::default() };
        let mut call = Script::default();
        match edit {
            Edit::Write { content, .. } if content.len() as u64 > INLINE_LIMIT => {
                return Box::pin(self.upload(note, &invocation, &definition, Content::Bytes(content))).await;
            }
            Edit::Upload { file, .. } if file.metadata().is_ok_and(|about| about.len() > INLINE_LIMIT) => {
                return Box::pin(self.upload(note, &invocation, &definition, Content::File(file))).await;
            }
            Edit::Write { content, .. } => {
                definition.code("feed() { ").print(&content).code("; }; ");
                call.code("write_file")
            }
            Edit::Upload { mut file, .. } => {
                let mut content = Vec::new();
                let read = file.rewind().and_then(|()| std::io::Read::read_to_end(&mut file, &mut content));
                read.or_code(Code::Failed, "reading the local file")?;
                definition.code("feed() { ").print(&content).code("; }; ");
                call.code("write_file")
            }
            Edit::SetAttributes => call.code("set_attributes"),
            Edit::MakeDirectory => call.code("make_directory"),
            Edit::Link { target } => {
                no_nul("the link's target", &target)?;
                call.code("make_link ").word(target)
            }
            Edit::Remove { recursive } => call.code(if recursive { "remove all" } else { "remove ''" }),
        };
        let reply = self.noted(note, "plain", &invocation, &definition, Some(&call)).await?;
        if reply.text("remark").as_deref() == Some("umask-works") {
            self.umask_works.lock().insert(place);
        } else {
            self.umask_works.lock().clear();
        }
        Ok(reply)
    }

    async fn upload(
        &self,
        note: &Note,
        invocation: &Invocation,
        definition: &Script,
        content: Content,
    ) -> Result<Reply> {
        self.claim().await?;
        let sudo = invocation.sudo;
        for number in 0..ATTEMPTS {
            let attempt = self.attempt(note, "plain", number);
            let (source, length) = content.open().or_code(Code::Failed, "reading the local file")?;
            // Nothing can change before the content is sent.
            let open = || async {
                // The shell that will delete the note comes first, so that sudo's ways are known.
                let lasting = self.session(sudo).await?;
                let session = self.own_session(sudo).await?;
                // A terminal has no end of input, so the node counts the bytes.
                let counted = sudo && self.sudo_needs_terminal.load(Ordering::Relaxed);
                let (ready, done) = (session.expect(0, None), session.expect(0, None));
                let reader = if counted { "head" } else { "cat" };
                // `exit` keeps the shell from reading on, into the content.
                let call = format!(
                    "begin {}; upload {} {length} {reader} {}; exit",
                    done.id, ready.id, attempt.arguments
                );
                session.send(definition.clone().code(&attempt.functions).code(call));
                session.greeting().await?;
                Ok((lasting, session, counted, ready, done))
            };
            let (lasting, session, counted, mut ready, mut done) = self.despite_drops(open).await?;
            let boot = &session.greeting().await?.boot;
            if ready.reply().await.is_ok() {
                session.queue(Outgoing::Bulk { source, length, then_end: !counted });
            }
            match done.reply().await {
                Ok(reply) => return self.collected(&lasting, sudo, attempt, reply),
                Err(error) if error.code != Code::Unreachable => return Err(error),
                Err(_) => session.end(),
            }
            if let Some(reply) =
                self.collect(attempt, boot, invocation, &mut Watcher::new(invocation)).await?
            {
                return Ok(reply);
            }
        }
        Err(never_started())
    }
}

fn cause(reply: &Reply) -> String {
    match (reply.text("stderr"), reply.text("remark").as_deref()) {
        (_, Some("disk-full")) => "the disk is full; free some space on the node".into(),
        (Some(said), _) if !said.trim().is_empty() => said.trim().into(),
        _ => format!("it ended with status {}", reply.text("result").unwrap_or_default()),
    }
}

/// What a replacement needs to be as wanted, and otherwise like the file that it replaces.
fn for_draft(wanted: &Attributes, existing: Option<&Metadata>) -> Attributes {
    // Numbers let the node skip `chown` when they are its own.
    let pick = |wanted: &Option<String>, existing: Option<(&String, u32)>| match (wanted, existing) {
        (Some(wanted), Some((name, id))) if wanted == name => Some(id.to_string()),
        (None, Some((_, id))) => Some(id.to_string()),
        _ => wanted.clone(),
    };
    Attributes {
        mode: wanted.mode.or(existing.map(|file| file.mode)),
        owner: pick(&wanted.owner, existing.map(|file| (&file.owner, file.uid))),
        group: pick(&wanted.group, existing.map(|file| (&file.group, file.gid))),
    }
}

/// The variables that sh/edits.sh changes a path from.
fn define(path: &str, attributes: &Attributes) -> Result<Script> {
    if let Some(mode) = attributes.mode.filter(|&mode| mode > 0o7777) {
        return Err(Code::Invalid.with(format!("{mode:#o} is not a mode; the largest is 0o7777")));
    }
    for name in attributes.owner.iter().chain(&attributes.group) {
        if name.is_empty() || name.contains([':', '\0']) {
            return Err(Code::Invalid.with(format!("{name:?} can't name a user or a group")));
        }
    }
    // With fewer than five digits, GNU chmod keeps a folder's setgid bit.
    let mode = attributes.mode.map(|mode| format!("{mode:05o}")).unwrap_or_default();
    let group = attributes.group.as_ref().map(|group| format!(":{group}")).unwrap_or_default();
    let owner = format!("{}{group}", attributes.owner.as_deref().unwrap_or_default());
    let mut script = Script::default();
    script.code("_path=").word(path).code(" _owner=").word(owner);
    script.code(format!(" _mode={mode} _limit=; scratch() {{ true; }}; "));
    Ok(script)
}
