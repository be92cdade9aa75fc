//! Three views of one event stream: JSON lines, plain lines for a pipe, and a live view for a terminal.

mod changes;
mod ending;
pub mod json;
pub mod junit;
mod live;
pub mod markdown;
mod page;
mod printer;
mod problems;
mod report;
#[cfg(test)]
mod report_tests;
mod stage;
mod story;
#[cfg(test)]
mod tests;
pub mod text;
pub mod yaml;

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
    mpsc::{self, Sender},
};

use console::Term;
pub use ending::{Hints, verdict};
use garboard_effect::{Error, Event};
pub use page::{Page, Tone};
use printer::{Message, Printer};
pub use printer::{lost_output, note_write, print, print_to_stderr};
pub use report::Report;
pub use stage::label;
pub use story::{Manner, Story};

/// After this much of commands' output, a run waits for its reader, so that memory stays bounded.
const BACKLOG_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Plain,
    Live,
    /// Plain lines on stderr, since stdout is a document.
    Aside,
}

/// Shows events from any thread, without making the run wait for a slow reader.
#[derive(Clone)]
pub struct View {
    messages: Sender<Message>,
    backlog: Arc<AtomicUsize>,
}

impl View {
    /// With `only_output`, people see the nodes' output and failures, and no progress.
    pub fn start(format: Format, only_output: bool, hints: Hints) -> Self {
        let (format, manner) = match format {
            Format::Json => (format, Manner::Plain),
            _ if only_output => (Format::Plain, Manner::Output),
            Format::Plain | Format::Aside => (format, Manner::Plain),
            Format::Live => (format, Manner::Live),
        };
        let stream = if format == Format::Aside { Term::stderr() } else { Term::stdout() };
        let printer = Printer::new(format, Story::new(Page::on(&stream), manner, hints));
        let (messages, inbox) = mpsc::channel();
        std::thread::spawn(move || printer.serve(&inbox));
        Self { messages, backlog: Arc::default() }
    }

    pub fn show(&self, event: Event) {
        let bytes = if let Event::Output { text, .. } = &event { text.len() + size_of::<Event>() } else { 0 };
        let _ = self.messages.send(Message::Event(Box::new(event)));
        if bytes > 0 && self.backlog.fetch_add(bytes, Ordering::Relaxed) > BACKLOG_BYTES {
            self.backlog.store(0, Ordering::Relaxed);
            wait_for_reader(|| self.flush());
        }
    }

    /// Returns once all that was shown has been written.
    pub fn flush(&self) {
        let (waiter, written) = mpsc::channel();
        let _ = self.messages.send(Message::Flush(waiter));
        let _ = written.recv();
    }

    /// Clears the live view, and writes nothing until the guard is dropped.
    pub fn hold(&self) -> Held {
        let _ = self.messages.send(Message::Hold(true));
        self.flush();
        Held(self.clone())
    }
}

/// A reader may pause for any time. The thread's other tasks move on first, since one renews the lease.
fn wait_for_reader<T>(write: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(write)
}

/// Stderr, for the traces of `-v`.
pub struct Traces;

impl std::io::Write for Traces {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        wait_for_reader(|| std::io::stderr().write_all(bytes)).map(|()| bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub struct Held(View);

impl Drop for Held {
    fn drop(&mut self) {
        let _ = self.0.messages.send(Message::Hold(false));
    }
}

/// Tells on stderr why a command could not start or go on.
pub fn print_error(error: &Error) {
    let mut page = Page::on(&Term::stderr());
    page.led(0, (Tone::Bad, "error: "), Tone::Plain, &error.message);
    problems::write_details(&mut page, error, true);
    print_to_stderr(&page.take());
}

/// A remark on stderr, from a command whose stdout is a document.
pub fn print_note(text: &str) {
    let mut page = Page::on(&Term::stderr());
    page.led(0, (Tone::Info, "note: "), Tone::Plain, text);
    print_to_stderr(&page.take());
}

/// Prints a command's answer: as one line of JSON, or as `write` lays it out for people.
pub fn answer<T: serde::Serialize>(json: bool, document: impl FnOnce() -> T, write: impl FnOnce(&mut Page)) {
    if json {
        return print(&json::line(&document()));
    }
    let mut page = Page::on(&Term::stdout());
    write(&mut page);
    print(&page.take());
}
