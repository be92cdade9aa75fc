//! A garboard process that has not ended yet.

use std::{
    io::Read,
    os::unix::process::CommandExt,
    process::{Child, Command},
    sync::{Arc, Mutex},
    thread::JoinHandle,
};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::{Finished, wait_until};

/// It is killed if it is dropped.
pub struct Running {
    child: Child,
    arguments: String,
    stdout: Collected,
    stderr: Collected,
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let arguments = format!("{:?}", command.get_args().collect::<Vec<_>>());
        let mut child = command.process_group(0).spawn().expect("starting garboard");
        let (stdout, stderr) = (Collected::from(child.stdout.take()), Collected::from(child.stderr.take()));
        Self { child, arguments, stdout, stderr }
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// As a terminal sends it: to garboard's children too.
    pub fn press_ctrl_c(&self) {
        kill_process_group(Pid::from_child(&self.child), Signal::INT).unwrap();
    }

    /// Waits for a condition, and fails at once if garboard ends without it.
    #[track_caller]
    pub fn wait_for(&mut self, what: &str, is_met: impl Fn(&Self) -> bool) {
        wait_until(|| self.child.try_wait().unwrap().is_some() || is_met(self), || what.to_owned());
        if !is_met(self) {
            let finished = self.collect();
            assert!(is_met(self), "garboard ended before {what}\n{finished}");
        }
    }

    #[track_caller]
    pub fn wait_for_output(&mut self, text: &str) {
        self.wait_for(&format!("it printed {text:?}"), |running| running.stdout.text().contains(text));
    }

    /// For a run that may fetch and build packages, or wait for another test's build.
    #[track_caller]
    pub fn finish_building(mut self) -> Finished {
        let started = std::time::Instant::now();
        while started.elapsed() < 4 * super::PATIENCE && self.child.try_wait().unwrap().is_none() {
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        self.finish()
    }

    #[track_caller]
    pub fn finish(mut self) -> Finished {
        let explain =
            || format!("garboard {} to end\n{}{}", self.arguments, self.stdout.text(), self.stderr.text());
        wait_until(|| self.child.try_wait().unwrap().is_some(), explain);
        self.collect()
    }

    fn collect(&mut self) -> Finished {
        let status = self.child.wait().unwrap().code();
        Finished {
            arguments: self.arguments.clone(),
            status,
            stdout: self.stdout.whole(),
            stderr: self.stderr.whole(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

struct Collected {
    bytes: Arc<Mutex<Vec<u8>>>,
    reader: Option<JoinHandle<()>>,
}

impl Collected {
    fn from(pipe: Option<impl Read + Send + 'static>) -> Self {
        let bytes = Arc::new(Mutex::new(Vec::new()));
        let into = bytes.clone();
        let read = move |mut pipe: Box<dyn Read + Send>| {
            let mut piece = [0; 8192];
            while let Ok(length @ 1..) = pipe.read(&mut piece) {
                into.lock().unwrap().extend(&piece[..length]);
            }
        };
        Self { bytes, reader: pipe.map(|pipe| std::thread::spawn(move || read(Box::new(pipe)))) }
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock().unwrap()).into_owned()
    }

    fn whole(&mut self) -> String {
        if let Some(reader) = self.reader.take() {
            wait_until(
                || reader.is_finished(),
                || "a process that garboard left behind to close its output".into(),
            );
        }
        self.text()
    }
}
