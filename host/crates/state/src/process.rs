//! Telling whether a run's process still lives.

use std::{fs, process::Command, sync::LazyLock};

use rustix::{
    io::Errno,
    process::{Pid, getuid, test_kill_process},
};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Process {
    pub user: String,
    pub machine: String,
    pub pid: u32,
    /// Where `pid` means this process: one boot of one machine, and one pid namespace.
    pid_space: Option<String>,
    /// Tells it from a later process with the same pid.
    birth: Option<String>,
}

impl Process {
    pub fn current() -> &'static Self {
        static CURRENT: LazyLock<Process> = LazyLock::new(|| Process {
            user: ["USER", "LOGNAME"]
                .into_iter()
                .find_map(|name| std::env::var(name).ok())
                .or_else(|| output("id", &["-un"]))
                .unwrap_or_else(|| format!("uid {}", getuid().as_raw())),
            machine: rustix::system::uname().nodename().to_string_lossy().into_owned(),
            pid: std::process::id(),
            pid_space: pid_space(),
            birth: inspect(std::process::id()).map(|(_, birth)| birth),
        });
        &CURRENT
    }

    /// `None` if it can't be seen from here.
    pub fn is_alive(&self) -> Option<bool> {
        let here = Self::current();
        if self.machine != here.machine || self.pid_space.as_ref()? != here.pid_space.as_ref()? {
            return None;
        }
        if test_kill_process(Pid::from_raw(self.pid.try_into().ok()?)?) == Err(Errno::SRCH) {
            return Some(false);
        }
        let (state, birth) = inspect(self.pid)?;
        Some(!state.starts_with(['Z', 'X']) && birth == *self.birth.as_ref()?)
    }
}

fn pid_space() -> Option<String> {
    if cfg!(target_os = "linux") {
        let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
        Some(format!("{} {}", boot.trim(), fs::read_link("/proc/self/ns/pid").ok()?.display()))
    } else {
        output("/usr/sbin/sysctl", &["-n", "kern.bootsessionuuid"])
    }
}

/// A process's state and start time.
fn inspect(pid: u32) -> Option<(String, String)> {
    if cfg!(target_os = "linux") {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
        // The program's name comes first, in brackets, and may hold anything. These are fields 3 and 22.
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        Some((fields.next()?.into(), fields.nth(18)?.into()))
    } else {
        let line = output("/bin/ps", &["-o", "state=", "-o", "lstart=", "-p", &pid.to_string()])?;
        let (state, birth) = line.split_once(' ')?;
        Some((state.into(), birth.trim().into()))
    }
}

fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).env("LC_ALL", "C").env("TZ", "UTC").output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
