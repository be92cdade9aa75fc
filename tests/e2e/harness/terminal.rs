//! Garboard on a real terminal: a private tmux server, whose screen can be read.

use std::process::Command;

use tempfile::TempDir;

use super::{GARBOARD, Project, wait_until};

/// Its server is ended when it is dropped.
pub struct Terminal {
    /// Holds the socket. A server outlives `kill-server` by a moment, and fails any client that comes then.
    folder: TempDir,
}

impl Terminal {
    /// Runs a line of shell in which `"$GARBOARD"` is the binary, and then prints `exit status N`.
    pub fn open(project: &Project, (columns, rows): (u16, u16), line: &str) -> Self {
        let terminal = Self { folder: tempfile::tempdir().unwrap() };
        let mut command = terminal.tmux();
        project.isolate(&mut command);
        command.env("GARBOARD", GARBOARD);
        command.args([
            "new-session",
            "-d",
            "-x",
            &columns.to_string(),
            "-y",
            &rows.to_string(),
            "/bin/sh",
            "-c",
        ]);
        command.arg(format!("trap : INT; {line}; echo \"exit status $?\"; read -r _"));
        let output = command.output().expect("starting tmux, which these tests need");
        assert!(output.status.success(), "tmux: {}", String::from_utf8_lossy(&output.stderr));
        terminal
    }

    /// Keys by tmux's names, such as `Enter` and `C-c`; anything else is typed as it is.
    pub fn press(&self, keys: &[&str]) {
        assert!(self.tmux().arg("send-keys").args(keys).status().unwrap().success());
    }

    /// All that is on the screen or has scrolled off it, once that shows this text.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        let mut screen = String::new();
        let is_met = || {
            screen = self.capture(&[]);
            screen.contains(text) || screen.contains("exit status")
        };
        wait_until(is_met, || format!("{text:?} in:\n{}", self.capture(&[])));
        assert!(screen.contains(text), "{text:?} is missing from:\n{screen}");
        screen
    }

    pub fn has_colour(&self) -> bool {
        self.capture(&["-e"]).contains('\x1b')
    }

    fn capture(&self, flags: &[&str]) -> String {
        let output = self.tmux().args(["capture-pane", "-p", "-S", "-"]).args(flags).output().unwrap();
        assert!(output.status.success(), "tmux: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    fn tmux(&self) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-f", "/dev/null", "-S"]).arg(self.folder.path().join("tmux"));
        command
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = self.tmux().arg("kill-server").output();
    }
}
