//! etcd and kube-apiserver outlive the sshd that started them, so they are ended by their recorded ids.

use std::{
    collections::BTreeSet,
    fs,
    io::Write,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};

/// Reads process ids until its input ends, which it also does if the demo is killed. An id may have been
/// reused, so a process must still be working below the demo's folder.
const WATCHDOG: &str = r#"
ours() { case $(readlink "/proc/$pid/cwd") in "$1"/*) ;; *) return 1 ;; esac }
for pid in $(cat); do
    while ours "$1" && kill -KILL "$pid"; do sleep 0.05; done
done
"#;

pub struct Daemons {
    pid_files: Vec<PathBuf>,
    recorded: BTreeSet<u32>,
    watchdog: Child,
}

impl Daemons {
    pub fn watch(folder: &Path, pid_files: Vec<PathBuf>) -> Result<Self> {
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "watchdog"]).arg(folder.canonicalize()?);
        // In a group of its own, Ctrl-C doesn't reach it.
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self { pid_files, recorded: BTreeSet::new(), watchdog: watchdog.spawn()? })
    }

    /// Tells the watchdog of the processes that have started since the last call.
    pub fn record(&mut self) -> Result<()> {
        self.current().into_iter().try_for_each(|pid| self.add(pid))
    }

    /// Any other process that works in the demo's folder, and must not outlive it.
    pub fn add(&mut self, pid: u32) -> Result<()> {
        if self.recorded.insert(pid) {
            writeln!(self.watchdog.stdin.as_ref().context("the watchdog is gone")?, "{pid}")?;
        }
        Ok(())
    }

    /// The daemons that the nodes' pid files name now.
    pub fn current(&self) -> Vec<u32> {
        self.pid_files.iter().filter_map(|file| pid_in(file)).collect()
    }
}

impl Drop for Daemons {
    fn drop(&mut self) {
        let _ = self.record();
        // Waiting closes the watchdog's input first.
        let _ = self.watchdog.wait();
    }
}

pub fn pid_in(file: &Path) -> Option<u32> {
    fs::read_to_string(file).ok()?.strip_suffix('\n')?.parse().ok()
}

/// A process that has ended, even one that nobody has reaped, has no working directory.
pub fn is_alive(pid: u32) -> bool {
    fs::read_link(format!("/proc/{pid}/cwd")).is_ok()
}
