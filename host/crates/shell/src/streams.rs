//! The two tasks that write a shell's input and read its output.

use std::sync::Arc;

use garboard_effect::{Code, Result};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::frame::{Frame, Splitter};
use crate::waiters::{Waiter, Waiters, end, lost};

const BULK_CHUNK: usize = 256 * 1024;
pub const NO_SHELL: &str = "/bin/sh did not start";
const KILLED: &str = "a process of Garboard's was killed on the node; is it out of memory?";

pub type Source = Box<dyn AsyncRead + Send + Unpin>;

pub enum Outgoing {
    Text(Vec<u8>),
    /// Text that all shells get, with no copy for each.
    Shared(&'static str),
    /// So many raw bytes, and then the end of input if the shell waits for that.
    Bulk {
        source: Source,
        length: u64,
        then_end: bool,
    },
}

/// A failed write only closes the input: the reader learns why, and may still get replies.
pub async fn write(
    mut stdin: Box<dyn AsyncWrite + Send + Unpin>,
    mut queue: mpsc::UnboundedReceiver<Outgoing>,
    waiters: Arc<Mutex<Waiters>>,
) -> std::io::Result<()> {
    while let Some(outgoing) = queue.recv().await {
        match outgoing {
            Outgoing::Text(text) => stdin.write_all(&text).await?,
            Outgoing::Shared(text) => stdin.write_all(text.as_bytes()).await?,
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

pub async fn read(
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
            if said.is_empty() { lost() } else { Code::Unreachable.with(format!("{NO_SHELL}: {said}")) }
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
    let (mut current, mut current_id, mut greeted) = (None::<Waiter>, 0, false);
    while let Ok(1..) = stdout.read_buf(&mut buffer).await {
        let mut used = 0;
        while let Some((frame, length)) = splitter.next(buffer.split_at(used).1)? {
            used += length;
            match frame {
                // It is written without the token, so it may break into any reply.
                Frame::Header { id, name: "killed" } => {
                    let own = current.filter(|_| current_id == id);
                    if let Some(waiter) = own.or_else(|| waiters.lock().by_id.remove(&id)) {
                        waiter.fail(Code::Failed.with(KILLED));
                    }
                    return Err(Code::Unreachable.with(format!("the shell gave up, since {KILLED}")));
                }
                Frame::Header { id, name } => {
                    (greeted, current_id) = (true, id);
                    current = current.or_else(|| waiters.lock().by_id.remove(&id));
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
                    waiter.fail(error.clone());
                }
                return Err(error);
            }
        }
        if buffer.len() == buffer.capacity() && buffer.len() < BULK_CHUNK {
            buffer.reserve(buffer.len());
        }
        buffer.drain(..used);
    }
    if let Some(waiter) = current {
        waiter.abandon().await;
    }
    noise.append(&mut buffer);
    Ok(greeted)
}
