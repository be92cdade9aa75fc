//! One running shell: sends it requests, and gives each reply to whoever waits for it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use garboard_effect::{Channel, Code, Error, OrCode, Result};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::{OnceCell, mpsc, oneshot};
use tokio::task::AbortHandle;

use crate::frame::{Frame, Reply, Splitter};
use crate::quote::{self, Script};

const GREETING_PATIENCE: Duration = Duration::from_secs(60);
/// What any reply may hold, beyond the content or output that was asked for.
const REPLY_LIMIT: usize = 64 << 20;
const BULK_CHUNK: usize = 256 * 1024;

static SERVER: LazyLock<String> = LazyLock::new(|| {
    let files = [
        include_str!("sh/server.sh"),
        include_str!("sh/commands.sh"),
        include_str!("sh/notes.sh"),
        include_str!("sh/files.sh"),
    ];
    let lines = files.iter().flat_map(|file| file.lines()).map(str::trim_start);
    lines.filter(|line| !line.starts_with('#')).flat_map(|line| [line, "\n"]).collect()
});

pub fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[derive(Debug, Clone)]
pub struct Greeting {
    pub root: bool,
    pub home: String,
    pub boot: String,
    pub user_base: String,
    pub root_base: String,
}

pub type Source = Box<dyn AsyncRead + Send + Unpin>;

pub enum Outgoing {
    Text(Vec<u8>),
    /// So many raw bytes, and then the end of input if the shell waits for that.
    Bulk {
        source: Source,
        length: u64,
        then_end: bool,
    },
}

struct Waiter {
    reply: Reply,
    room: usize,
    /// Takes the part `stream`.
    sink: Option<tokio::fs::File>,
    done: oneshot::Sender<Result<Reply>>,
}

#[derive(Default)]
struct Waiters {
    next_id: u64,
    by_id: HashMap<u64, Waiter>,
    ended: Option<Error>,
}

/// A reply that is yet to come. Its error is `unreachable` if the shell is lost first.
pub struct Expected {
    pub id: u64,
    receiver: oneshot::Receiver<Result<Reply>>,
}

impl Expected {
    pub async fn reply(&mut self) -> Result<Reply> {
        (&mut self.receiver).await.unwrap_or_else(|_| Err(lost()))
    }

    pub fn has_come(&mut self) -> bool {
        matches!(self.receiver.try_recv(), Ok(Ok(_)))
    }
}

fn lost() -> Error {
    Code::Unreachable.with("the connection was lost")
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
        script.code(&*SERVER).code("{ start").words([left, right, &temporary]).words(arguments).code("; }\n");

        let waiters = Arc::new(Mutex::default());
        let first_reply = expect(&waiters, 0, None).into();
        let (outgoing, queue) = mpsc::unbounded_channel();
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
                let cause = "/bin/sh did not answer in a minute; does a login script wait for input?";
                return Err(Code::Unreachable.with(cause));
            };
            let reply = reply?;
            let text = |name| reply.text(name).unwrap_or_default();
            Ok(Greeting {
                root: text("uid") == "0",
                home: text("home"),
                boot: text("boot"),
                user_base: text("user"),
                root_base: text("root"),
            })
        };
        self.greeting.get_or_init(wait).await.as_ref().map_err(Clone::clone)
    }

    pub fn is_open(&self) -> bool {
        locked(&self.waiters).ended.is_none()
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
        let expected = self.expect(extra, None);
        let mut text = Script::default();
        // `jobs` makes the shell forget the requests that have ended.
        text.code(format!("jobs; {first} {{ begin {}; ", expected.id)).code(&body.0).code("; } &");
        self.send(&text);
        expected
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

fn expect(waiters: &Mutex<Waiters>, extra: usize, sink: Option<tokio::fs::File>) -> Expected {
    let (done, receiver) = oneshot::channel();
    let mut waiters = locked(waiters);
    let id = waiters.next_id;
    waiters.next_id += 1;
    if let Some(error) = &waiters.ended {
        let _ = done.send(Err(error.clone()));
    } else {
        let room = extra.saturating_add(REPLY_LIMIT);
        waiters.by_id.insert(id, Waiter { reply: Reply::default(), room, sink, done });
    }
    Expected { id, receiver }
}

fn end(waiters: &Mutex<Waiters>, error: Error) {
    let mut waiters = locked(waiters);
    let error = waiters.ended.get_or_insert(error).clone();
    for (_, waiter) in waiters.by_id.drain() {
        let _ = waiter.done.send(Err(error.clone()));
    }
}

/// A failed write only closes the input: the reader learns why, and may still get replies.
async fn write(
    mut stdin: Box<dyn AsyncWrite + Send + Unpin>,
    mut queue: mpsc::UnboundedReceiver<Outgoing>,
    waiters: Arc<Mutex<Waiters>>,
) -> std::io::Result<()> {
    while let Some(outgoing) = queue.recv().await {
        match outgoing {
            Outgoing::Text(text) => stdin.write_all(&text).await?,
            Outgoing::Bulk { source, length, then_end } => {
                let mut file = source.take(length);
                let mut chunk = Vec::with_capacity(BULK_CHUNK);
                while file.limit() > 0 {
                    chunk.clear();
                    let cause = match file.read_buf(&mut chunk).await {
                        Ok(1..) => {
                            stdin.write_all(&chunk).await?;
                            continue;
                        }
                        Ok(0) => "it shrank while it was sent".into(),
                        Err(cause) => cause.to_string(),
                    };
                    end(&waiters, Code::Failed.with(format!("reading the local file: {cause}")));
                    return Ok(());
                }
                if then_end {
                    return stdin.shutdown().await;
                }
            }
        }
        stdin.flush().await?;
    }
    Ok(())
}

async fn read(
    stdout: Box<dyn AsyncRead + Send + Unpin>,
    mut stderr: Box<dyn AsyncRead + Send + Unpin>,
    splitter: Splitter,
    waiters: Arc<Mutex<Waiters>>,
) {
    let (mut noise, mut complaints) = (Vec::new(), Vec::new());
    let outcome = {
        let mut replies = std::pin::pin!(dispatch(stdout, &splitter, &waiters, &mut noise));
        let mut drain = std::pin::pin!(async {
            let mut chunk = [0; 512];
            while let Ok(length @ 1..) = stderr.read(&mut chunk).await {
                keep_end(&mut complaints, chunk.split_at(length).0);
            }
        });
        tokio::select! {
            biased;
            () = &mut drain => replies.await,
            outcome = &mut replies => outcome,
        }
    };
    let error = match outcome {
        Ok(true) => lost(),
        Ok(false) => {
            let said = String::from_utf8_lossy(&[noise, complaints].concat()).trim().to_owned();
            if said.is_empty() {
                lost()
            } else {
                Code::Unreachable.with(format!("/bin/sh did not start: {said}"))
            }
        }
        Err(error) => error,
    };
    end(&waiters, error);
}

fn keep_end(kept: &mut Vec<u8>, more: &[u8]) {
    kept.extend_from_slice(more);
    kept.drain(..kept.len().saturating_sub(1024));
}

/// Hands out replies until the output ends, and says whether there was any.
async fn dispatch(
    mut stdout: Box<dyn AsyncRead + Send + Unpin>,
    splitter: &Splitter,
    waiters: &Mutex<Waiters>,
    noise: &mut Vec<u8>,
) -> Result<bool> {
    let mut buffer = Vec::with_capacity(4096);
    let (mut current, mut greeted) = (None::<Waiter>, false);
    while let Ok(1..) = stdout.read_buf(&mut buffer).await {
        let mut used = 0;
        while let Some((frame, length)) = splitter.next(buffer.split_at(used).1)? {
            used += length;
            match frame {
                Frame::Header { id, name } => {
                    greeted = true;
                    current = current.or_else(|| locked(waiters).by_id.remove(&id));
                    if name == "end" {
                        if let Some(waiter) = current.take() {
                            waiter.finish().await;
                        }
                    } else if let Some(waiter) = &mut current {
                        waiter.reply.0.push((name.into(), Vec::new()));
                    }
                }
                Frame::Data(data) if !greeted => keep_end(noise, data),
                Frame::Data(_) => {}
            }
            let Some(waiter) = &mut current else { continue };
            if let Err(error) = waiter.add(&frame, length).await {
                if let Some(waiter) = current.take() {
                    let _ = waiter.done.send(Err(error.clone()));
                }
                return Err(error);
            }
        }
        if buffer.len() == buffer.capacity() && buffer.len() < BULK_CHUNK {
            buffer.reserve(buffer.len());
        }
        buffer.drain(..used);
    }
    noise.append(&mut buffer);
    Ok(greeted)
}

impl Waiter {
    async fn add(&mut self, frame: &Frame<'_>, length: usize) -> Result<()> {
        match (frame, self.reply.0.last_mut(), &mut self.sink) {
            (Frame::Data(data), Some((name, _)), Some(sink)) if name == "stream" => {
                return sink.write_all(data).await.or_code(Code::Failed, "writing the local file");
            }
            (Frame::Data(data), Some((_, part)), _) => part.extend_from_slice(data),
            _ => {}
        }
        let room = self.room.checked_sub(length);
        self.room = room.ok_or_else(|| Code::Limit.with("the node's reply is larger than 64 MiB"))?;
        Ok(())
    }

    async fn finish(mut self) {
        let flushed = match &mut self.sink {
            Some(sink) => sink.flush().await.or_code(Code::Failed, "writing the local file"),
            None => Ok(()),
        };
        let _ = self.done.send(flushed.map(|()| self.reply));
    }
}
