//! Error output, which is bounded and never makes its writer wait.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, DuplexStream};
use tokio::process::ChildStderr;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

pub const STDERR_BUFFER: usize = 64 << 10;
const TAIL_BYTES: usize = 8 << 10;

/// The end of a program's error output, which is read all the time so that it never blocks.
pub struct Tail {
    bytes: Arc<Mutex<Vec<u8>>>,
    /// How many bytes there have been in all.
    total: watch::Receiver<usize>,
    ended: CancellationToken,
}

impl Tail {
    pub fn of(stderr: ChildStderr) -> Self {
        let (count, total) = watch::channel(0);
        let tail = Self { bytes: Arc::default(), total, ended: CancellationToken::new() };
        let (bytes, ended) = (tail.bytes.clone(), tail.ended.clone().drop_guard());
        drain(stderr, move |more| {
            let _until_the_end = &ended;
            let mut bytes = bytes.lock();
            bytes.extend(more);
            let excess = bytes.len().saturating_sub(TAIL_BYTES);
            bytes.drain(..excess);
            count.send_modify(|total| *total += more.len());
        });
        tail
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }

    /// Gives the last line from now on that holds the text. What a program has written may not have been
    /// read yet, so the future waits a little for one.
    pub fn coming_line(&self, text: &str) -> impl Future<Output = Option<String>> {
        let mut total = self.total.clone();
        let start = *total.borrow();
        let find = async move {
            loop {
                let line = {
                    let bytes = self.bytes.lock();
                    let new = &bytes[bytes.len().saturating_sub(*total.borrow_and_update() - start)..];
                    String::from_utf8_lossy(new).lines().rfind(|line| line.contains(text)).map(String::from)
                };
                if line.is_some() || total.changed().await.is_err() {
                    return line;
                }
            }
        };
        async { tokio::time::timeout(Duration::from_secs(2), find).await.ok()? }
    }

    /// For a program that is ending. Its children may hold the pipe open for longer than we wait.
    pub async fn finished(&self) -> String {
        let _ = tokio::time::timeout(Duration::from_secs(2), self.ended.cancelled()).await;
        self.text()
    }
}

pub fn drain(mut stderr: ChildStderr, mut take: impl FnMut(&[u8]) + Send + 'static) {
    tokio::spawn(async move {
        let mut buffer = Vec::with_capacity(1024);
        while let Ok(1..) = stderr.read_buf(&mut buffer).await {
            take(&buffer);
            buffer.clear();
        }
    });
}

pub fn write_what_fits(pipe: &mut DuplexStream, bytes: &[u8]) {
    let _ = tokio::task::unconstrained(pipe.write(bytes)).now_or_never();
}
