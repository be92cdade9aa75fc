//! An inventory that a program prints.

use std::io::{self, Read};
use std::process::{Child, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use crate::Location;
use crate::problems::Problem;
use crate::source::{MAX_FILE_BYTES, Source, read_bounded};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(120);
const STDERR_TAIL_BYTES: usize = 600;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Command {
    argv: Vec<String>,
    timeout: Duration,
    at: Location,
}

impl Command {
    pub fn new(argv: Vec<String>, timeout: Option<Duration>, at: &Location) -> Self {
        Self { argv, timeout: timeout.unwrap_or(DEFAULT_TIMEOUT), at: at.clone() }
    }

    /// Runs it with no input, in the folder of the file that names it.
    pub fn output(&self) -> Result<Source, Problem> {
        let program = self.argv.first().map_or("", String::as_str);
        let failed = |cause: String| self.at.problem(format!("the inventory's command `{program}` {cause}"));
        let mut child = std::process::Command::new(program)
            .args(self.argv.iter().skip(1))
            .current_dir(self.at.folder())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .map_err(|cause| {
                failed(format!("didn't start: {cause}; check its path and that it is installed"))
            })?;
        let deadline = Instant::now() + self.timeout;
        let stderr = in_background(child.stderr.take(), tail);
        let (stdout, status) = finish(&mut child, deadline).map_err(|cause| {
            // It has ended already if these fail.
            let _ = child.kill();
            let _ = child.wait();
            failed(match cause.kind() {
                io::ErrorKind::TimedOut => {
                    format!("took over {}; raise its `timeout`", humantime::format_duration(self.timeout))
                }
                _ => format!("failed: {cause}"),
            })
        })?;
        if !status.success() {
            let said =
                receive(&stderr, deadline.min(Instant::now() + Duration::from_secs(5))).unwrap_or_default();
            let said = String::from_utf8_lossy(&said).split_whitespace().collect::<Vec<_>>().join(" ");
            let said = if said.is_empty() { said } else { format!(": {said}") };
            return Err(failed(format!("failed ({status}){said}; run it by hand to see why")));
        }
        Source::decode(&stdout, Location::whole(&format!("output of {program}"), self.at.folder()))
    }
}

fn finish(child: &mut Child, deadline: Instant) -> io::Result<(Vec<u8>, ExitStatus)> {
    let stdout = receive(&in_background(child.stdout.take(), read_bounded), deadline)?;
    if stdout.len() > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it printed over the limit of {} MiB", MAX_FILE_BYTES >> 20)));
    }
    // Its output has closed, so it is nearly always gone at the first or second look.
    while Instant::now() < deadline {
        if let Some(status) = child.try_wait()? {
            return Ok((stdout, status));
        }
        thread::sleep(Duration::from_millis(2));
    }
    Err(io::ErrorKind::TimedOut.into())
}

/// The thread is never joined: a program's own children may keep the pipe open after it has been killed.
fn in_background<P: Send + 'static>(
    pipe: Option<P>,
    read: fn(P) -> io::Result<Vec<u8>>,
) -> Receiver<io::Result<Vec<u8>>> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || sender.send(pipe.map_or(Ok(Vec::new()), read)));
    receiver
}

fn receive(bytes: &Receiver<io::Result<Vec<u8>>>, deadline: Instant) -> io::Result<Vec<u8>> {
    let left = deadline.saturating_duration_since(Instant::now());
    bytes.recv_timeout(left).map_err(|_| io::ErrorKind::TimedOut)?
}

fn tail(mut pipe: impl Read) -> io::Result<Vec<u8>> {
    let mut kept = Vec::new();
    while pipe.by_ref().take(1 << 16).read_to_end(&mut kept)? > 0 {
        kept.drain(..kept.len().saturating_sub(STDERR_TAIL_BYTES));
    }
    Ok(kept)
}
