//! The bytes under a connection: a socket, a ProxyCommand or a jump host's tunnel.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use garboard_effect::ByteStream;
use tokio::io::{AsyncRead, AsyncWrite, BufReader, ReadBuf};
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::time::Sleep;
use tokio_util::sync::{CancellationToken, DropGuard, WaitForCancellationFutureOwned};

use super::handshake::Heard;
use crate::stderr::Tail;
use crate::target::Target;

/// Reads that cover the handshake, the login and the first session's start.
const EARLY_READS: u8 = 24;

/// russh runs a connection in a task of its own that nothing can stop, and sends no keepalive
/// while a write is stuck. So its stream can be cut from outside, and limits how long a write waits.
pub struct Wire {
    stream: BufReader<Box<dyn ByteStream>>,
    cut: Pin<Box<WaitForCancellationFutureOwned>>,
    patience: Option<Duration>,
    stuck: Option<Pin<Box<Sleep>>>,
    heard: Arc<Heard>,
    _ended: DropGuard,
}

impl Wire {
    /// Cancelling `ended` cuts the stream, and the stream's end cancels it.
    pub fn new(
        stream: Box<dyn ByteStream>,
        ended: &CancellationToken,
        target: &Target,
        heard: Arc<Heard>,
    ) -> Self {
        let patience = target.keepalive.saturating_mul(target.keepalive_max + 1);
        Self {
            stream: BufReader::with_capacity(2048, stream),
            cut: Box::pin(ended.clone().cancelled_owned()),
            patience: Some(patience).filter(|patience| !patience.is_zero()),
            stuck: None,
            heard,
            _ended: ended.clone().drop_guard(),
        }
    }

    fn poll_cut<T>(&mut self, cx: &mut Context<'_>) -> Poll<io::Result<T>> {
        self.cut.as_mut().poll(cx).map(|()| Err(ErrorKind::ConnectionAborted.into()))
    }
}

impl AsyncRead for Wire {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.stream).poll_read(cx, buf) {
            Poll::Pending => self.poll_cut(cx),
            done => {
                if !buf.filled().is_empty() {
                    self.heard.server_spoke.store(true, Ordering::SeqCst);
                }
                done
            }
        }
    }
}

impl AsyncWrite for Wire {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.stream).poll_write(cx, buf) {
            self.stuck = None;
            return Poll::Ready(written);
        }
        if let Some(patience) = self.patience {
            let stuck = self.stuck.get_or_insert_with(|| Box::pin(tokio::time::sleep(patience)));
            if stuck.as_mut().poll(cx).is_ready() {
                return Poll::Ready(Err(ErrorKind::TimedOut.into()));
            }
        }
        self.poll_cut(cx)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    /// Dropping the stream closes it, and an error here would hide russh's reason for ending.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// Each of the host's addresses gets the whole timeout, as with OpenSSH.
pub async fn tcp(target: &Target) -> io::Result<Box<dyn ByteStream>> {
    let lookup = tokio::net::lookup_host((target.host.as_str(), target.port));
    let addresses = tokio::time::timeout(target.timeout, lookup).await;
    let addresses = addresses.map_err(|_| io::Error::other("looking up the name timed out"))??;
    let mut last = io::Error::other("it has no address of the configured AddressFamily");
    for address in addresses.filter(|address| target.ipv4.is_none_or(|ipv4| address.is_ipv4() == ipv4)) {
        match tokio::time::timeout(target.timeout, TcpStream::connect(address)).await {
            Ok(Ok(socket)) => {
                socket.set_nodelay(true)?;
                let (read, write) = socket.into_split();
                return Ok(Box::new(tokio::io::join(Acknowledging { read, left: EARLY_READS }, write)));
            }
            Ok(Err(error)) => last = error,
            Err(_) => last = io::Error::other(format!("no answer within {:?}", target.timeout)),
        }
    }
    Err(last)
}

/// Until a session starts, sshd leaves Nagle's algorithm on, so the second of two replies waits for
/// our acknowledgement of the first. Linux would delay that by 40 ms.
struct Acknowledging {
    read: tokio::net::tcp::OwnedReadHalf,
    left: u8,
}

impl AsyncRead for Acknowledging {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        ready!(Pin::new(&mut self.read).poll_read(cx, buf))?;
        if self.left > 0 {
            self.left -= 1;
            #[cfg(target_os = "linux")]
            let _ = self.read.as_ref().set_quickack(true);
        }
        Poll::Ready(Ok(()))
    }
}

/// The program ends when `ended` is cancelled. The tail is its error output.
pub fn proxy_command(command: &str, ended: &CancellationToken) -> io::Result<(Box<dyn ByteStream>, Tail)> {
    // Ctrl-C lets running changes end, so it must not cut their connection. A process group of its
    // own would keep the program from asking on the terminal.
    let mut child = Command::new("/bin/sh")
        .args(["-c", r#"trap '' INT; exec "${SHELL:-/bin/sh}" "$@""#, "sh"])
        .args(["-c", &format!("exec {command}")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let (Some(stdin), Some(stdout), Some(stderr)) =
        (child.stdin.take(), child.stdout.take(), child.stderr.take())
    else {
        return Err(ErrorKind::BrokenPipe.into());
    };
    let ended = ended.clone();
    tokio::spawn(async move {
        ended.cancelled().await;
        // Its input is closed by now, and it may have something to clean up.
        tokio::time::timeout(Duration::from_secs(1), child.wait()).await
    });
    Ok((Box::new(tokio::io::join(stdout, stdin)), Tail::of(stderr)))
}
