//! One running shell: its start, and the requests that are sent to it.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use garboard_effect::{Channel, Code, Error, Result};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc};
use tokio::task::AbortHandle;

use crate::frame::{Reply, Splitter};
use crate::quote::{self, Script};
use crate::streams::{Outgoing, read, write};
use crate::waiters::{Expected, Waiters, end, expect, lost};

const GREETING_PATIENCE: Duration = Duration::from_secs(60);

static SERVER: LazyLock<String> = LazyLock::new(|| {
    let files = [
        include_str!("sh/server.sh"),
        include_str!("sh/commands.sh"),
        include_str!("sh/notes.sh"),
        include_str!("sh/files.sh"),
        include_str!("sh/edits.sh"),
        include_str!("sh/drafts.sh"),
        include_str!("sh/rewrites.sh"),
    ];
    let lines = files.iter().flat_map(|file| file.lines()).map(str::trim_start);
    lines.filter(|line| !line.starts_with('#')).flat_map(|line| [line, "\n"]).collect()
});

pub fn silent() -> Error {
    Code::Unreachable.with("/bin/sh did not answer in a minute; does a login script wait for input?")
}

#[derive(Debug, Clone)]
pub struct Greeting {
    pub root: bool,
    pub home: String,
    pub boot: String,
    pub user_base: String,
    pub root_base: String,
    /// An earlier run left the flag that tells other logins of this one's notes.
    flagged: bool,
}

/// Dropping it closes the channel, which ends the shell but not its changes.
pub struct Session {
    outgoing: mpsc::UnboundedSender<Outgoing>,
    waiters: Arc<Mutex<Waiters>>,
    first_reply: tokio::sync::Mutex<Expected>,
    greeting: OnceCell<Result<Greeting>>,
    tasks: [AbortHandle; 2],
    /// Names of observations whose spools can be deleted.
    pub spent: Mutex<Vec<String>>,
}

impl Session {
    /// Sends the server to a shell that reads `channel`. Requests can follow at once.
    pub fn start(channel: Channel, arguments: &[&str]) -> Result<Self> {
        let (mark, temporary) = (quote::random()?, quote::random()?);
        let (left, right) = mark.split_at(mark.len() / 2);
        let mut script = Script::default();
        script.code("{ start").words([left, right, &temporary]).words(arguments).code("; }\n");

        let waiters = Arc::new(Mutex::default());
        let first_reply = expect(&waiters, 0, None).into();
        let (outgoing, queue) = mpsc::unbounded_channel();
        let _ = outgoing.send(Outgoing::Shared(&SERVER));
        let _ = outgoing.send(Outgoing::Text(script.0));
        let writer = tokio::spawn(write(channel.stdin, queue, waiters.clone()));
        let reader =
            tokio::spawn(read(channel.stdout, channel.stderr, Splitter::new(&mark), waiters.clone()));
        let tasks = [writer.abort_handle(), reader.abort_handle()];
        Ok(Self { outgoing, waiters, first_reply, greeting: OnceCell::new(), tasks, spent: Mutex::default() })
    }

    pub async fn greeting(&self) -> Result<&Greeting> {
        let wait = || async {
            let mut expected = self.first_reply.lock().await;
            let Ok(reply) = tokio::time::timeout(GREETING_PATIENCE, expected.reply()).await else {
                self.end();
                return Err(silent());
            };
            let reply = reply?;
            let text = |name| reply.text(name).unwrap_or_default();
            Ok(Greeting {
                root: text("uid") == "0",
                home: text("home"),
                boot: text("boot"),
                user_base: text("user"),
                root_base: text("root"),
                flagged: !text("flagged").is_empty(),
            })
        };
        self.greeting.get_or_init(wait).await.as_ref().map_err(Clone::clone)
    }

    pub fn found_flag(&self) -> bool {
        matches!(self.greeting.get(), Some(Ok(greeting)) if greeting.flagged)
    }

    pub fn is_open(&self) -> bool {
        self.waiters.lock().ended.is_none()
    }

    /// `extra` is how much content or output the reply may hold.
    pub fn expect(&self, extra: usize, sink: Option<std::fs::File>) -> Expected {
        expect(&self.waiters, extra, sink.map(tokio::fs::File::from_std))
    }

    /// Runs text in the shell itself, so it must be quick. The braces keep a part of it from running.
    pub fn send(&self, text: &Script) {
        self.queue(Outgoing::Text([b"{ ", text.0.as_slice(), b"\n}\n"].concat()));
    }

    pub fn queue(&self, outgoing: Outgoing) {
        let _ = self.outgoing.send(outgoing);
    }

    /// Runs `first` in the shell itself, then `body` beside the other requests.
    pub fn request(&self, first: &str, body: &Script, extra: usize) -> Expected {
        let mut expected = self.expect(extra, None);
        let shell = self.outgoing.clone();
        expected.remind = Some(Box::new(move || drop(shell.send(Outgoing::Text(b"{ reap; }\n".into())))));
        let (mut text, id) = (Script::default(), expected.id);
        text.code(format!("{first} {{ begin {id}; ")).code(&body.0).code(format!("; }} & track {id}"));
        self.send(&text);
        expected
    }

    /// Runs one command beside the requests, with no reply.
    pub fn spawn(&self, command: &str) {
        self.send(Script::default().code(format!("{command} & track 0")));
    }

    pub async fn ask(&self, body: &Script, extra: usize) -> Result<Reply> {
        let mut expected = self.request("", body, extra);
        self.greeting().await?;
        expected.reply().await?.checked()
    }

    pub fn end(&self) {
        self.tasks.iter().for_each(AbortHandle::abort);
        end(&self.waiters, lost());
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.end();
    }
}
