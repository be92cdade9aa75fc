//! Changes: noted on the node, started at most once, and collected after a lost connection.

use std::time::Duration;

use garboard_effect::{Code, Error, Result};

use crate::follow_up::{owe_call, settle_call};
use crate::frame::Reply;
use crate::node::note_files;
use crate::quote::{self, Script};
use crate::session::Session;
use crate::watcher::Watcher;
use crate::{Exit, Invocation, NodeShell, Note, command};

/// How often a change is sent, when each time it is proven not to have started.
pub(crate) const ATTEMPTS: u32 = 3;
const SUMMARY_CHARS: usize = 300;
/// Notes are deleted in batches. The newest stay, since the caller may not have journalled them yet.
const DELETED_AT_ONCE: usize = 48;
const KEPT: usize = 32;

/// One try at a change.
pub(crate) struct Attempt {
    pub name: String,
    /// Defines `owes` and `settles`.
    pub functions: String,
    /// The name, kind and label, as arguments for sh/notes.sh.
    pub arguments: String,
}

impl Attempt {
    fn spool(&self) -> String {
        format!(r#""$_notes"/spool.{}"#, self.name)
    }
}

pub(crate) fn never_started() -> Error {
    Code::Unreachable.with("the connection was lost again and again, and the change did not start")
}

fn unknown(cause: impl std::fmt::Display) -> Error {
    Code::Unknown.with(format!("the change may or may not have been made: {cause}"))
}

impl NodeShell {
    /// Runs a command that outlives the connection and the host, at most once.
    ///
    /// `unreachable`: it did not start. `unknown`: can't tell. `timeout`: its process tree was ended.
    /// `stopped`: another run holds the node. The first change claims the node if `recover` has not.
    pub async fn change(&self, note: &Note, invocation: &Invocation, ends_connection: bool) -> Result<Exit> {
        let kind = match (ends_connection, invocation.stdout_limit) {
            (true, _) => "last",
            (false, Some(_)) => "captured",
            (false, None) => "plain",
        };
        let definition = command::define(invocation)?;
        let reply = self.noted(note, kind, invocation, &definition, None).await;
        self.umask_works.lock().clear();
        command::exit(reply?, invocation)
    }

    /// Makes the change that `definition` defines: a command, or a call of `edit` with these arguments.
    pub(crate) async fn noted(
        &self,
        note: &Note,
        kind: &str,
        invocation: &Invocation,
        definition: &Script,
        edit: Option<&Script>,
    ) -> Result<Reply> {
        self.claim().await?;
        let mut watcher = Watcher::new(invocation);
        for number in 0..ATTEMPTS {
            let attempt = self.attempt(note, kind, number);
            let session = self.ready(invocation.sudo).await?;
            let boot = &session.greeting().await?.boot;
            let mut started = (kind == "last").then(|| session.expect(0, None));

            let mut body = definition.clone();
            body.code(&attempt.functions);
            match (edit, &started) {
                (Some(edit), _) => body.code(format!("edit {} ", attempt.arguments)).code(&edit.0),
                (None, Some(started)) => {
                    body.code(format!("last_change {} {}", started.id, attempt.arguments))
                }
                (None, None) => body.code(format!("change {}", attempt.arguments)),
            };
            let first = if edit.is_some() { "" } else { "tick;" };
            let expected = session.request(first, &body, invocation.stdout_limit.unwrap_or(0));
            match watcher.wait(&session, expected, &attempt.spool()).await {
                Ok(reply) => return self.collected(&session, invocation.sudo, attempt, reply),
                Err(error) if error.code == Code::Unknown => return Err(error),
                // The node is still there, so its note must tell.
                Err(error) if error.code == Code::Failed => {}
                Err(_) if started.as_mut().is_some_and(|started| started.has_come()) => {
                    self.shell(invocation.sudo).collected.lock().push(attempt.name);
                    self.abandon().await;
                    return Ok(Reply(vec![("result".into(), b"0".into())]));
                }
                Err(_) => {}
            }
            if let Some(reply) = self.collect(attempt, boot, invocation, &mut watcher).await? {
                return Ok(reply);
            }
        }
        Err(never_started())
    }

    pub(crate) fn attempt(&self, note: &Note, kind: &str, number: u32) -> Attempt {
        let name = format!("{}-{number}", quote::hashed(&note.id));
        let owes: String =
            note.owes.iter().map(|text| format!(" && {}", owe_call(text, &note.cause, &name))).collect();
        let settles: String = note.settles.iter().map(|text| format!("; {}", settle_call(text))).collect();
        let summary: String = note.summary.chars().take(SUMMARY_CHARS).collect();
        let label = [&note.id, &self.config.run, &summary].map(hex::encode).join(":");
        Attempt {
            functions: format!("owes() {{ true{owes}; }}; settles() {{ true{settles}; }}; "),
            arguments: format!("{name} {kind} {label}"),
            name,
        }
    }

    /// Reconnects and waits for a change whose reply was lost. `None`: it never started, and now can't.
    pub(crate) async fn collect(
        &self,
        attempt: Attempt,
        boot: &str,
        invocation: &Invocation,
        watcher: &mut Watcher,
    ) -> Result<Option<Reply>> {
        tracing::debug!(node = self.config.node, "collecting a change after a lost connection");
        let mut body = Script::default();
        body.code(command::limit_setting(invocation)).code("collect").words([&attempt.name, boot]);
        loop {
            let session = self.reconnect(invocation.sudo).await.map_err(unknown)?;
            let expected = session.request("", &body, invocation.stdout_limit.unwrap_or(0));
            let reply = match watcher.wait(&session, expected, &attempt.spool()).await {
                Ok(reply) => reply.checked().map_err(unknown)?,
                Err(error) if error.code == Code::Unreachable => {
                    tokio::time::sleep(Duration::from_millis(50)).await;
                    continue;
                }
                Err(error) => return Err(unknown(error)),
            };
            return match reply.text("result").as_deref() {
                // The tombstone stays until another run has fenced this one out.
                Some("void") => Ok(None),
                Some("unknown") | None => {
                    Err(unknown("the node rebooted, or killed the process that watched it, before it ended"))
                }
                Some(_) => self.collected(&session, invocation.sudo, attempt, reply).map(Some),
            };
        }
    }

    /// Queues the note for deletion. One that another change with the same id owns is left alone.
    pub(crate) fn collected(
        &self,
        session: &Session,
        sudo: bool,
        attempt: Attempt,
        reply: Reply,
    ) -> Result<Reply> {
        let reply = reply.checked()?;
        let mut collected = self.shell(sudo).collected.lock();
        collected.push(attempt.name);
        if collected.len() >= DELETED_AT_ONCE + KEPT {
            let oldest: Vec<_> = collected.drain(..DELETED_AT_ONCE).collect();
            session.spawn(&format!("drop_notes{}", note_files(&oldest)));
        }
        Ok(reply)
    }
}
