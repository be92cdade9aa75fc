//! A child process's streams.

use std::io;
use std::pin::Pin;
use std::process::Stdio;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use garboard_effect::Channel;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

use super::Master;
use crate::failure::Refusal;
use crate::stderr::{STDERR_BUFFER, drain, write_what_fits};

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
        // Out of the reach of Ctrl-C, as its master is. It asks nothing, so it needs no terminal.
        ssh.process_group(0);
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
