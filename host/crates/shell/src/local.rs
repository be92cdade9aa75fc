//! The link to this machine.

use std::path::PathBuf;
use std::process::Stdio;

use async_trait::async_trait;
use garboard_effect::{ByteStream, Channel, Code, Dialer, Link, OrCode, Result};
use tokio::net::TcpStream;
use tokio::process::Command;

/// Runs commands here, as this user, out of reach of the terminal's Ctrl-C.
pub struct LocalLink {
    cwd: PathBuf,
    env: Vec<(String, String)>,
}

impl LocalLink {
    /// Commands start in `cwd`.
    pub fn new(cwd: impl Into<PathBuf>) -> Self {
        Self { cwd: cwd.into(), env: Vec::new() }
    }

    /// Sets a variable for every command. `HOME` and `GARBOARD_NOTES` say where notes are kept.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }
}

#[async_trait]
impl Dialer for LocalLink {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn ByteStream>> {
        let attempt = format!("connecting to {host}:{port}");
        let stream = TcpStream::connect((host, port)).await.or_code(Code::Unreachable, &attempt)?;
        stream.set_nodelay(true).or_code(Code::Unreachable, &attempt)?;
        Ok(Box::new(stream))
    }
}

#[async_trait]
impl Link for LocalLink {
    async fn open(&self, command: &str, pty: bool) -> Result<Channel> {
        if pty {
            return Err(Code::Failed.with("a local node has no terminal to give; turn sudo's requiretty off"));
        }
        let mut child = Command::new("/bin/sh")
            .args(["-c", command])
            .current_dir(&self.cwd)
            .envs(self.env.iter().cloned())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .or_code(Code::Unreachable, format_args!("starting /bin/sh in {}", self.cwd.display()))?;
        match (child.stdin.take(), child.stdout.take(), child.stderr.take()) {
            (Some(stdin), Some(stdout), Some(stderr)) => {
                Ok(Channel { stdin: Box::new(stdin), stdout: Box::new(stdout), stderr: Box::new(stderr) })
            }
            _ => Err(Code::Unreachable.with("starting /bin/sh: it has no pipes")),
        }
    }

    async fn close(&self) {}
}
