//! A child process's streams.

use std::io;
use std::pin::Pin;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use garboard_effect::Channel;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, ReadBuf};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio_util::sync::CancellationToken;

use super::Master;
use crate::builtin::{Refusal, STDERR_BUFFER, write_what_fits};
use crate::lock;

const TAIL_BYTES: usize = 8 << 10;

/// The end of a program's error output, which is read all the time so that it never blocks.
pub struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    ended: CancellationToken,
}

impl Tail {
    pub fn of(stderr: ChildStderr) -> Self {
        let tail = Self { bytes: Arc::default(), ended: CancellationToken::new() };
        let (bytes, ended) = (tail.bytes.clone(), tail.ended.clone().drop_guard());
        drain(stderr, move |more| {
            let _until_the_end = &ended;
            let mut bytes = lock(&bytes);
            bytes.extend(more);
            let excess = bytes.len().saturating_sub(TAIL_BYTES);
            bytes.drain(..excess);
        });
        tail
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&lock(&self.bytes)).into_owned()
    }

    /// For a program that is ending. Its children may hold the pipe open for longer than we wait.
    pub async fn finished(&self) -> String {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.ended.cancelled()).await;
        self.text()
    }
}

fn drain(mut stderr: ChildStderr, mut take: impl FnMut(&[u8]) + Send + 'static) {
    tokio::spawn(async move {
        let mut buffer = Vec::with_capacity(1024);
        while let Ok(1..) = stderr.read_buf(&mut buffer).await {
            take(&buffer);
            buffer.clear();
        }
    });
}

/// The `ssh` of one channel. It is killed, and lets go of its master, with the last of its streams.
pub struct Client {
    stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
    owner: Owner,
}

type Owner = Arc<(Child, Arc<Master>)>;

impl Client {
    pub fn spawn(ssh: &mut Command, master: Arc<Master>) -> Result<Self, Refusal> {
        ssh.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = ssh.spawn().map_err(|cause| Refusal::Other(format!("start ssh: {cause}")))?;
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => {
                Ok(Self { stdin, stdout, stderr, owner: (child, master).into() })
            }
            _ => Err(Refusal::Lost),
        }
    }

    pub fn into_channel(self) -> Channel {
        let (mut sink, stderr) = tokio::io::duplex(STDERR_BUFFER);
        drain(self.stderr, move |bytes| write_what_fits(&mut sink, bytes));
        Channel {
            stdin: Box::new(Pipe { end: Some(self.stdin), _owner: self.owner.clone() }),
            stdout: Box::new(Pipe { end: Some(self.stdout), _owner: self.owner.clone() }),
            stderr: Box::new(Pipe { end: Some(stderr), _owner: self.owner }),
        }
    }
}

struct Pipe<T> {
    /// `None` once shut down: only closing a pipe tells its reader so.
    end: Option<T>,
    _owner: Owner,
}

impl<T: Unpin> Pipe<T> {
    fn end(&mut self) -> io::Result<Pin<&mut T>> {
        self.end.as_mut().map(Pin::new).ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}

impl<T: AsyncRead + Unpin> AsyncRead for Pipe<T> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.end()?.poll_read(cx, buf)
    }
}

impl<T: AsyncWrite + Unpin> AsyncWrite for Pipe<T> {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.end()?.poll_write(cx, buf)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.end().map_or(Poll::Ready(Ok(())), |end| end.poll_flush(cx))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.as_mut().poll_flush(cx))?;
        self.end = None;
        Poll::Ready(Ok(()))
    }
}
