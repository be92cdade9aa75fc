//! Telling the operator what is going on.

use std::time::Duration;

use garboard_effect::{Report, Wait};
use tokio::time::Instant;
use wasmtime::Result;

use super::{Answer, answer, wit::report as wit};
use crate::guest::{Guest, Handle};

impl wit::Host for Guest {
    async fn step(&mut self, text: String) -> Result<()> {
        self.tell(Report::Step(text))
    }

    async fn progress(&mut self, done: u64, total: u64) -> Result<()> {
        self.tell(Report::Progress { done, total })
    }

    async fn note(&mut self, text: String) -> Result<()> {
        self.tell(Report::Note(text))
    }

    async fn warn(&mut self, text: String) -> Result<()> {
        self.tell(Report::Warn(text))
    }

    async fn table(&mut self, title: String, header: Vec<String>, rows: Vec<Vec<String>>) -> Result<()> {
        self.tell(Report::Table { title, header, rows })
    }
}

impl wit::HostWait for Guest {
    async fn new(&mut self, what: String, timeout: u64, interval: u64) -> Result<Handle<Wait>> {
        let (timeout, interval) = (Duration::from_millis(timeout), Duration::from_millis(interval));
        self.open(what.len(), Wait { what, started: Instant::now(), timeout, interval })
    }

    async fn again(&mut self, this: Handle<Wait>, last_seen: String) -> Answer<()> {
        let (host, wait) = self.ask(&this)?;
        answer(host.wait_again(wait, &last_seen).await)
    }

    async fn drop(&mut self, this: Handle<Wait>) -> Result<()> {
        self.close(this)
    }
}
