//! Turns a russh channel into three streams that behave like a process's pipes.

use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use garboard_effect::Channel;
use russh::client::Msg;
use russh::{ChannelMsg, ChannelReadHalf, ChannelWriteHalf};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, DuplexStream, ReadBuf};
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::{CancellationToken, DropGuard, WaitForCancellationFutureOwned};

use super::handshake::Established;
use crate::stderr::{STDERR_BUFFER, write_what_fits};

/// russh renews a channel's window whether or not anyone reads, so the only back-pressure stops the
/// whole connection. This much may wait unread before that happens. It is allocated only as used.
const STDOUT_BUFFER: usize = 2 << 20;
/// A tunnel that stops the connection for this long is closed, so that the node's shell can go on.
const TUNNEL_STALL: Duration = Duration::from_secs(20);

pub enum Purpose {
    Session,
    Tunnel(String, u16),
}

pub struct Opened {
    pub streams: Channel,
    pub control: Arc<ChannelWriteHalf<Msg>>,
    /// Whether the server granted each request that wanted a reply. It ends with the channel.
    pub replies: mpsc::Receiver<bool>,
}

impl Opened {
    pub fn start(channel: russh::Channel<Msg>, purpose: &Purpose, server: Arc<Established>) -> Self {
        let (messages, control) = channel.split();
        let control = Arc::new(control);
        let (stdout_sink, stdout) = tokio::io::duplex(STDOUT_BUFFER);
        let (stderr_sink, stderr) = tokio::io::duplex(STDERR_BUFFER);
        // One for the terminal, and one for the command.
        let (reply, replies) = mpsc::channel(2);
        let (end_of_input, input_ended) = oneshot::channel::<()>();
        let (unused, closed) = (CancellationToken::new(), CancellationToken::new());
        let in_use = Arc::new(unused.clone().drop_guard());
        let stdin = Input {
            writer: Box::pin(control.make_writer()),
            closed: Box::pin(closed.clone().cancelled_owned()),
            open: Some(end_of_input),
            _in_use: in_use.clone(),
        };
        let streams = Channel {
            stdin: Box::new(stdin),
            stdout: Box::new(Output { pipe: stdout, _in_use: in_use.clone() }),
            stderr: Box::new(Output { pipe: stderr, _in_use: in_use }),
        };
        let stall = matches!(purpose, Purpose::Tunnel(..)).then_some(TUNNEL_STALL);
        let pump = Pump { stdout: stdout_sink, stderr: stderr_sink, reply, stall };
        let sender = control.clone();
        tokio::spawn(async move {
            let send_eof = async {
                let _ = input_ended.await;
                let _ = sender.eof().await;
                unused.cancelled().await;
            };
            tokio::select! {
                () = pump.run(messages, &server) => {}
                () = send_eof => {}
            }
            closed.cancel();
            let _ = sender.close().await;
        });
        Self { streams, control, replies }
    }
}

struct Pump {
    stdout: DuplexStream,
    stderr: DuplexStream,
    reply: mpsc::Sender<bool>,
    stall: Option<Duration>,
}

impl Pump {
    async fn run(mut self, mut messages: ChannelReadHalf, server: &Established) {
        while let Some(message) = messages.wait().await {
            match message {
                ChannelMsg::Data { data } => {
                    let stalled = async {
                        match self.stall {
                            Some(limit) => tokio::time::sleep(limit).await,
                            None => std::future::pending().await,
                        }
                    };
                    tokio::select! {
                        biased;
                        // It fails only when nobody reads any more.
                        _ = self.stdout.write_all(&data) => {}
                        () = stalled => return,
                        () = server.ended.cancelled(), if server.is_alive() => return,
                    }
                }
                ChannelMsg::ExtendedData { data, .. } => write_what_fits(&mut self.stderr, &data),
                ChannelMsg::Eof => {
                    let _ = self.stdout.shutdown().await;
                    let _ = self.stderr.shutdown().await;
                }
                ChannelMsg::Success | ChannelMsg::Failure => {
                    let granted = matches!(message, ChannelMsg::Success);
                    let _ = self.reply.try_send(granted);
                    if !granted {
                        return write_what_fits(&mut self.stderr, b"sshd refused to start the command\n");
                    }
                }
                ChannelMsg::Close => return,
                _ => {}
            }
        }
    }
}

struct Output {
    pipe: DuplexStream,
    _in_use: Arc<DropGuard>,
}

impl AsyncRead for Output {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buf: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.pipe).poll_read(cx, buf)
    }
}

/// russh's own writer would wait for ever for the window of a channel that has closed.
struct Input {
    writer: Pin<Box<dyn AsyncWrite + Send>>,
    closed: Pin<Box<WaitForCancellationFutureOwned>>,
    /// Dropping it sends the end of input.
    open: Option<oneshot::Sender<()>>,
    _in_use: Arc<DropGuard>,
}

impl AsyncWrite for Input {
    fn poll_write(mut self: Pin<&mut Self>, cx: &mut Context<'_>, buf: &[u8]) -> Poll<io::Result<usize>> {
        if self.open.is_none() || self.closed.as_mut().poll(cx).is_ready() {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        if buf.is_empty() {
            return Poll::Ready(Ok(0));
        }
        self.writer.as_mut().poll_write(cx, buf)
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.open = None;
        Poll::Ready(Ok(()))
    }
}
