//! Programs and their folder, which go when their owner does, however it ends.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::tools;

const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(50);

/// Reads process ids until its input ends, which it also does when the owner is killed.
const WATCHDOG: &str = r#"
pids=
while read -r pid; do pids="$pids $pid"; done
kill -KILL $pids
rm -rf "$1" || { sleep 1; rm -rf "$1"; }
"#;

pub(crate) struct Daemons {
    folder: PathBuf,
    watchdog: Child,
    running: Vec<(&'static str, Child)>,
}

impl Daemons {
    pub fn new() -> Result<Self> {
        let folder = tempfile::TempDir::with_prefix("garboard-daemons-")?;
        let mut watchdog = Command::new("/bin/sh");
        watchdog.args(["-c", WATCHDOG, "watchdog"]).arg(folder.path());
        // In a group of its own, it survives the Ctrl-C that ends its owner.
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self { watchdog: watchdog.spawn()?, folder: folder.keep(), running: Vec::new() })
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Starts a program in the folder, with its output in `NAME.log` there.
    pub fn start(&mut self, name: &'static str, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<()> {
        let log = File::create(self.folder.join(format!("{name}.log")))?;
        let mut command = Command::new(tools::find(name)?);
        // Proxy and ETCD_ variables would change what the programs do.
        command.args(args).env_clear().current_dir(&self.folder).process_group(0);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        let child = command.spawn().with_context(|| format!("can't start {name}"))?;
        writeln!(self.watchdog.stdin.as_ref().context("the watchdog is gone")?, "{}", child.id())?;
        self.running.push((name, child));
        Ok(())
    }

    /// Waits for the program `name` to be ready, and fails if any has ended.
    pub fn wait_until(&mut self, name: &str, is_ready: impl Fn(&Self) -> bool) -> Result<()> {
        let started = Instant::now();
        while !is_ready(self) {
            self.check()?;
            ensure!(started.elapsed() < PATIENCE, "{name} did not start:\n{}", self.log_tail(name));
            std::thread::sleep(POLL);
        }
        self.check()
    }

    /// Fails, with the end of its log, if a program has ended.
    fn check(&mut self) -> Result<()> {
        for (name, child) in &mut self.running {
            if let Some(status) = child.try_wait()? {
                let name = *name;
                bail!("{name} ended with {status}:\n{}", self.log_tail(name));
            }
        }
        Ok(())
    }

    pub fn log_tail(&self, name: &str) -> String {
        let log = fs::read_to_string(self.folder.join(format!("{name}.log"))).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        lines[lines.len().saturating_sub(20)..].join("\n")
    }
}

impl Drop for Daemons {
    fn drop(&mut self) {
        // Waiting closes the watchdog's input first.
        let _ = self.watchdog.wait();
        for (_, child) in &mut self.running {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn the_end_of_the_watchdogs_input_kills_the_programs_and_removes_the_folder() {
        let mut daemons = Daemons::new().unwrap();
        daemons.start("sleep", ["600"]).unwrap();
        daemons.check().unwrap();
        daemons.watchdog.wait().unwrap();
        assert_eq!(daemons.running[0].1.wait().unwrap().signal(), Some(9));
        assert!(!daemons.folder().exists());
        assert!(daemons.check().unwrap_err().to_string().starts_with("sleep ended"));
    }
}
