//! Finds and ends the processes that a node has started, and no others.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::process::{Pid, Signal, kill_process};

/// A script that cleans up when its input ends: when this is dropped, or when this process dies.
pub(super) struct Watchdog(Child);

impl Watchdog {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        // In a group of its own, Ctrl-C doesn't end it before it has done its work.
        command.stdin(Stdio::piped()).stdout(Stdio::null()).process_group(0);
        let child = command.spawn().with_context(|| format!("run {}", command.get_program().display()))?;
        Ok(Self(child))
    }

    pub fn has_ended(&mut self) -> bool {
        !matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        // `wait` closes the script's input first.
        let _ = self.0.wait();
    }
}

fn all() -> impl Iterator<Item = i32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The sshd processes below `listener`, one list for each connection.
pub(super) fn connections(listener: i32) -> Vec<Vec<i32>> {
    let with_parent = |pid: i32| {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
        let mut fields = rest.split(' ');
        let live = (name.starts_with("sshd") || name == "dropbear") && fields.next()? != "Z";
        live.then_some((pid, fields.next()?.parse::<i32>().ok()?))
    };
    let sshds: Vec<_> = all().filter_map(with_parent).collect();
    let children = |of: i32| sshds.iter().filter(move |(_, parent)| *parent == of).map(|(pid, _)| *pid);
    children(listener).map(|monitor| children(monitor).chain([monitor]).collect()).collect()
}

/// The processes that inherited exactly this `NAME=VALUE`.
pub(super) fn with_variable(variable: &str) -> Vec<i32> {
    let has_it = |pid: &i32| {
        let environ = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        environ.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes())
    };
    all().filter(has_it).collect()
}

pub(super) fn kill(pids: impl IntoIterator<Item = i32>) {
    for pid in pids.into_iter().filter_map(Pid::from_raw) {
        // It may have ended meanwhile.
        let _ = kill_process(pid, Signal::KILL);
    }
}
