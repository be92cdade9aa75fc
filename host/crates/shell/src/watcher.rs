//! Waiting for a command, and showing its output as it comes.

use std::time::Duration;

use garboard_effect::{Code, OUTPUT_GAP, Result, TAIL_BYTES};

use crate::frame::Reply;
use crate::quote::Script;
use crate::session::Session;
use crate::waiters::Expected;
use crate::{Invocation, OnOutput, Stream};

/// How far a slow link may fall behind output that is being shown.
pub const SHOWN_WINDOW: usize = 128 << 20;
const PEEK_BYTES: usize = 1 << 20;
const PEEK_PAUSE: Duration = Duration::from_millis(200);
const GLIMPSE_PAUSE: Duration = Duration::from_secs(1);
/// How long past its timeout the node may take to report a command.
const REPORT_PATIENCE: Duration = Duration::from_secs(60);

/// Waits for a command's reply, showing its output meanwhile. It outlives a lost connection.
pub struct Watcher {
    on_output: Option<OnOutput>,
    on_latest: Option<OnOutput>,
    patience: Duration,
    /// How much of stdout and of stderr has been shown.
    shown: [usize; 2],
}

const STREAMS: [(Stream, &str, &str); 2] =
    [(Stream::Stdout, "out", "stdout"), (Stream::Stderr, "err", "stderr")];

impl Watcher {
    pub fn new(invocation: &Invocation) -> Self {
        let patience = invocation.timeout.unwrap_or(Duration::MAX).saturating_add(REPORT_PATIENCE);
        let (on_output, on_latest) = (invocation.on_output.clone(), invocation.on_latest.clone());
        Self { on_output, on_latest, patience, shown: [0; 2] }
    }

    /// `spool` is shell text. The spool is emptied once its reply is here.
    pub async fn wait(&mut self, session: &Session, mut expected: Expected, spool: &str) -> Result<Reply> {
        let patience = self.patience;
        let reply = tokio::select! {
            reply = tokio::time::timeout(patience, expected.reply()) => reply,
            never = self.follow(session, spool) => match never {},
        };
        let late = |_| Code::Unknown.with("the command is past its timeout, and the node could not end it");
        let reply = reply.map_err(late)??;
        if let Some(on_output) = self.on_output.clone() {
            for (index, (stream, _, part)) in STREAMS.into_iter().enumerate() {
                let Some((_, output)) = reply.0.iter().find(|found| found.0 == part) else { continue };
                if output.len() > TAIL_BYTES {
                    // A daemon may keep writing, so this stops at the size that it finds first.
                    let size = self.peek(session, spool, index).await;
                    while self.shown[index] < size && self.peek(session, spool, index).await >= size {}
                    if size == 0 || self.shown[index] < size {
                        on_output(Stream::Stderr, OUTPUT_GAP);
                    }
                } else if let Some(rest @ [_, ..]) = output.get(self.shown[index]..) {
                    on_output(stream, rest);
                }
            }
        }
        if reply.0.iter().any(|part| part.0.starts_with("std")) {
            session.send(Script::default().code(format!("wipe {spool}")));
        }
        Ok(reply)
    }

    async fn follow(&mut self, session: &Session, spool: &str) -> std::convert::Infallible {
        if self.on_output.is_none() {
            return self.glimpse(session, spool).await;
        }
        let mut behind = false;
        loop {
            if !behind {
                tokio::time::sleep(PEEK_PAUSE).await;
            }
            let sizes = [self.peek(session, spool, 0).await, self.peek(session, spool, 1).await];
            behind = sizes.iter().zip(self.shown).any(|(&size, shown)| size > shown);
        }
    }

    /// Fetches only the end of each stream, so that a command may print at any rate.
    async fn glimpse(&self, session: &Session, spool: &str) -> std::convert::Infallible {
        let Some(on_latest) = &self.on_latest else { return std::future::pending().await };
        let mut sizes = [0; 2];
        loop {
            tokio::time::sleep(GLIMPSE_PAUSE).await;
            for ((stream, suffix, _), known) in STREAMS.into_iter().zip(&mut sizes).rev() {
                // Nothing stands that far in, so only the size comes back.
                let Some((size, _)) = fetch(session, spool, suffix, 2 * SHOWN_WINDOW).await else { continue };
                let start = size.saturating_sub(TAIL_BYTES);
                if std::mem::replace(known, size) != size
                    && let Some((_, tail)) = fetch(session, spool, suffix, start).await
                {
                    let lines = tail.split_inclusive(|byte| *byte == b'\n').skip(usize::from(start > 0));
                    on_latest(
                        stream,
                        &lines.filter(|line| line.ends_with(b"\n")).collect::<Vec<_>>().concat(),
                    );
                }
            }
        }
    }

    /// Shows the next piece of a stream, and gives the spool's size, or 0 if the shell is lost.
    async fn peek(&mut self, session: &Session, spool: &str, index: usize) -> usize {
        let ((stream, suffix, _), shown) = (STREAMS[index], &mut self.shown[index]);
        let (Some((size, data)), Some(on_output)) =
            (fetch(session, spool, suffix, *shown).await, &self.on_output)
        else {
            return 0;
        };
        // The node trims a spool to one window once it holds two.
        if size > SHOWN_WINDOW + SHOWN_WINDOW.max(*shown) || (1..*shown).contains(&size) {
            on_output(Stream::Stderr, OUTPUT_GAP);
            *shown = size.saturating_sub(PEEK_BYTES);
        } else if data.is_empty() {
            return size.min(*shown);
        } else {
            *shown += data.len();
            on_output(stream, &data);
        }
        size
    }
}

/// A spool's size, and a piece of it from `start`.
async fn fetch(session: &Session, spool: &str, suffix: &str, start: usize) -> Option<(usize, Vec<u8>)> {
    let mut body = Script::default();
    body.code(format!("peek {spool} {suffix} {start}"));
    let mut reply = session.ask(&body, PEEK_BYTES).await.ok()?;
    let size = reply.text("size").and_then(|size| size.parse().ok()).unwrap_or(0);
    Some((size, reply.take("data").unwrap_or_default()))
}
