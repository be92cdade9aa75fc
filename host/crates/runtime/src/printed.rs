//! A guest's stdout and stderr, which become reports.

use std::{collections::VecDeque, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use garboard_effect::{Host, Report, Result};
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError, StreamResult},
};

const TAIL_BYTES: usize = 4096;
const MAX_WRITE_BYTES: usize = 64 * 1024;

#[derive(Clone)]
pub(crate) struct Printed {
    host: Option<Arc<dyn Host>>,
    tail: Arc<Mutex<VecDeque<u8>>>,
}

impl Printed {
    pub fn new(host: Option<Arc<dyn Host>>) -> Self {
        Self { host, tail: Arc::default() }
    }

    /// The last whole lines. Half a line could hold half a secret, which redaction would not know.
    pub fn tail(&self) -> String {
        let mut tail = self.tail.lock();
        let was_cut = tail.len() == TAIL_BYTES;
        let text = String::from_utf8_lossy(tail.make_contiguous());
        let lines = text.lines().skip(was_cut.into());
        // Rust's advice to set a variable is of no use to a guest, which has none.
        let lines: Vec<_> =
            lines.filter(|line| !line.starts_with("note: run with `RUST_BACKTRACE")).collect();
        lines.join("\n").trim().to_owned()
    }

    fn print(&self, bytes: &[u8]) -> Result<()> {
        let mut tail = self.tail.lock();
        tail.extend(bytes.rchunks(TAIL_BYTES).next().unwrap_or_default());
        let excess = tail.len().saturating_sub(TAIL_BYTES);
        tail.drain(..excess);
        self.host.as_ref().map_or(Ok(()), |host| host.report(Report::Printed(bytes.to_vec())))
    }
}

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and it isn't linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}

impl OutputStream for Printed {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.print(&bytes).map_err(|limit| StreamError::Trap(limit.into()))
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_WRITE_BYTES)
    }
}
