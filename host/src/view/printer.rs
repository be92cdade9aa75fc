//! The thread that owns stdout while a run lasts.

use std::{
    io::{self, ErrorKind, Write},
    sync::{
        OnceLock,
        mpsc::{Receiver, RecvTimeoutError, Sender},
    },
    time::{Duration, Instant},
};

use console::Term;
use garboard_effect::Event;

use super::{Format, json, live, story::Story};

/// The live view is drawn no more often than this.
const FRAME: Duration = Duration::from_millis(100);
/// Lines wait this long for others, so that a busy run makes few writes.
const LINGER: Duration = Duration::from_millis(10);

pub enum Message {
    Event(Box<Event>),
    /// Write all that came before, and then hang up on the sender.
    Flush(Sender<()>),
    /// Whether somebody else is using the terminal, so that nothing may be written.
    Hold(bool),
}

pub struct Printer {
    format: Format,
    story: Story,
    started: Instant,
    json: String,
    /// The lines of the live view that are on the screen.
    drawn: usize,
    held: bool,
    ended: bool,
}

impl Printer {
    pub fn new(format: Format, story: Story) -> Self {
        Self {
            format,
            story,
            started: Instant::now(),
            json: String::new(),
            drawn: 0,
            held: false,
            ended: false,
        }
    }

    pub fn serve(mut self, messages: &Receiver<Message>) {
        let mut due = self.next_frame();
        loop {
            let message = match due {
                Some(due) => messages.recv_timeout(due.saturating_duration_since(Instant::now())),
                None => messages.recv().map_err(RecvTimeoutError::from),
            };
            match message {
                Ok(Message::Event(event)) => {
                    self.take(*event);
                    due = due.or_else(|| Some(Instant::now() + LINGER));
                }
                Ok(Message::Flush(_waiter)) => self.write(false),
                Ok(Message::Hold(held)) => {
                    self.write(false);
                    self.held = held;
                    due = Some(Instant::now());
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.write(false),
            }
            if due.is_some_and(|due| due <= Instant::now()) {
                self.write(true);
                due = self.next_frame();
            }
        }
    }

    fn next_frame(&self) -> Option<Instant> {
        (self.format == Format::Live && !self.ended).then(|| Instant::now() + FRAME)
    }

    fn take(&mut self, event: Event) {
        // The summary is the last line, even if a task that was abandoned speaks after it.
        if self.ended {
            return;
        }
        if matches!(event, Event::Summary(_)) {
            (self.ended, self.held) = (true, false);
        }
        match self.format {
            Format::Json => self.json += &json::line(&event),
            _ => self.story.tell(event),
        }
    }

    fn write(&mut self, with_frame: bool) {
        if self.held {
            return;
        }
        let mut text = match std::mem::take(&mut self.drawn) {
            0 => String::new(),
            // Line by line: tmux copies the screen to its history if all of it is cleared at once.
            lines => format!("\r\x1b[2K{}", "\x1b[A\x1b[2K".repeat(lines)),
        };
        text += &std::mem::take(&mut self.json);
        text += &self.story.page.take();
        if self.format == Format::Live && !self.ended && with_frame {
            let (rows, columns) = Term::stdout().size();
            self.story.page.width = Some(columns.into());
            for line in live::frame(&self.story, self.started.elapsed(), (rows.into(), columns.into())) {
                text += &line;
                text.push('\n');
                self.drawn += 1;
            }
        }
        if self.format == Format::Aside { print_to_stderr(&text) } else { print(&text) }
    }
}

/// The first error in writing to stdout.
static LOST_OUTPUT: OnceLock<io::Error> = OnceLock::new();

/// No error stops a run: a change must not depend on who is watching. See [`lost_output`].
pub fn print(text: &str) {
    note_write(write_whole(&mut io::stdout().lock(), text.as_bytes()));
}

/// Takes the result of a write to stdout. A reader that has gone wanted no more, so that is no loss.
pub fn note_write(written: io::Result<()>) {
    if let Err(cause) = written
        && cause.kind() != ErrorKind::BrokenPipe
    {
        let _ = LOST_OUTPUT.set(cause);
    }
}

/// Why stdout doesn't have all that was printed.
pub fn lost_output() -> Option<&'static io::Error> {
    LOST_OUTPUT.get()
}

/// Another process may have made the pipe or terminal non-blocking, so a full one is waited for.
fn write_whole(stream: &mut impl Write, mut bytes: &[u8]) -> io::Result<()> {
    loop {
        let written = match bytes {
            [] => stream.flush().map(|()| 0),
            _ => stream.write(bytes),
        };
        match written {
            Ok(0) if bytes.is_empty() => return Ok(()),
            Ok(0) => return Err(ErrorKind::WriteZero.into()),
            Ok(length) => bytes = &bytes[length..],
            Err(cause) if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {
                std::thread::sleep(LINGER);
            }
            Err(cause) => return Err(cause),
        }
    }
}

pub fn print_to_stderr(text: &str) {
    let _ = write_whole(&mut io::stderr().lock(), text.as_bytes());
}
