//! A node on this machine, with a chosen shell and tools, and a link that can be cut.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use async_trait::async_trait;
use garboard_effect::{ByteStream, Channel, Dialer, Link, Result};
use garboard_shell::{Config, Invocation, LocalLink, NodeShell, Note};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

/// Makes a test of each named function for dash, bash and busybox, and for dash with uutils.
macro_rules! on_each_shell {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            $crate::machine::on_each_shell!(@one $test dash);
            $crate::machine::on_each_shell!(@one $test bash);
            $crate::machine::on_each_shell!(@one $test busybox);
            $crate::machine::on_each_shell!(@one $test uutils);
        }
    )*};
    (@one $test:ident $shell:ident) => {
        #[tokio::test]
        async fn $shell() {
            $crate::machine::patiently(super::$test($crate::machine::Machine::new(stringify!($shell)))).await;
        }
    };
}
pub(crate) use on_each_shell;

pub async fn patiently(test: impl Future<Output = ()>) {
    tokio::time::timeout(Duration::from_secs(90), test).await.expect("the test hung");
}

/// After how many bytes a channel breaks.
#[derive(Debug, Clone, Copy)]
pub enum Cut {
    Requests(u64),
    Replies(u64),
}

pub struct Machine {
    dir: TempDir,
    path: String,
    /// Each new channel takes the next, if there is one.
    pub cuts: Arc<Mutex<VecDeque<Cut>>>,
    /// Bytes that went to the node, and bytes that came back, on channels that have ended.
    pub traffic: Arc<[AtomicU64; 2]>,
}

impl Machine {
    pub fn new(shell: &str) -> Self {
        let dir = TempDir::new().unwrap();
        ["bin", "home", "tmp"].iter().for_each(|name| std::fs::create_dir(dir.path().join(name)).unwrap());
        let bin = dir.path().join("bin");
        let tools = if shell == "uutils" { format!("{}:", uutils().display()) } else { String::new() };
        let shell = if shell == "uutils" { "dash" } else { shell };
        let found = Command::new("sh").args(["-c", "command -v $0", shell]).output().unwrap();
        assert!(found.status.success(), "install {shell}");
        let program = String::from_utf8(found.stdout).unwrap().trim().to_owned();
        let mut path = bin.display().to_string();
        if shell == "busybox" {
            assert!(Command::new(program).args(["--install", "-s", &path]).status().unwrap().success());
        } else {
            std::os::unix::fs::symlink(program, bin.join("sh")).unwrap();
            path = format!("{path}:{tools}{}", std::env::var("PATH").unwrap());
        }
        Self { dir, path, cuts: Arc::default(), traffic: Arc::default() }
    }

    pub fn dir(&self) -> PathBuf {
        self.dir.path().canonicalize().unwrap()
    }

    pub fn at(&self, name: &str) -> PathBuf {
        self.dir().join("home").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.at(name)).unwrap_or_default()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.at(name), content).unwrap();
    }

    /// Puts a script in the place of one of the node's programs.
    pub fn replace_tool(&self, name: &str, script: &str) {
        let (text, tool) = (self.dir().join(name), self.dir().join("bin").join(name));
        std::fs::write(&text, format!("#!/bin/sh\n{script}\n")).unwrap();
        // Another process writes it, or another test's fork could hold it open, and busy.
        let _ = std::fs::remove_file(&tool);
        assert!(Command::new("install").arg(text).arg(tool).status().unwrap().success());
    }

    pub fn node(&self, run: &str) -> NodeShell {
        let text = |name: &str| self.dir().join(name).display().to_string();
        let local = LocalLink::new(self.at("")).env("PATH", &self.path).env("TMPDIR", text("tmp"));
        // Root's notes are the login's own only if the login is root.
        let roots = if rustix::process::geteuid().is_root() { "home/.garboard" } else { "roots-notes" };
        let local = local.env("HOME", text("home")).env("GARBOARD_NOTES", text(roots));
        let link = TestLink { local, cuts: self.cuts.clone(), traffic: self.traffic.clone() };
        NodeShell::new(Arc::new(link), config(run))
    }

    pub fn notes(&self) -> PathBuf {
        self.at(".garboard/nodes/test/node")
    }
}

/// The folder of uutils' programs.
pub fn uutils() -> PathBuf {
    let folder = garboard_bed::tools::cache().join("tools/uutils/bin");
    assert!(folder.exists(), "{} is missing: run `make setup`", folder.display());
    folder
}

pub fn config(run: &str) -> Config {
    Config { environment: "test".into(), node: "node".into(), run: run.into(), ..Config::default() }
}

struct TestLink {
    local: LocalLink,
    cuts: Arc<Mutex<VecDeque<Cut>>>,
    traffic: Arc<[AtomicU64; 2]>,
}

#[async_trait]
impl Dialer for TestLink {
    async fn dial(&self, host: &str, port: u16) -> Result<Box<dyn ByteStream>> {
        self.local.dial(host, port).await
    }
}

#[async_trait]
impl Link for TestLink {
    async fn open(&self, command: &str, pty: bool) -> Result<Channel> {
        let Channel { mut stdin, stdout, stderr } =
            self.local.open(&command.replace("/bin/sh", "sh"), pty).await?;
        let (up, down) = match self.cuts.lock().unwrap().pop_front() {
            Some(Cut::Requests(bytes)) => (bytes, u64::MAX),
            Some(Cut::Replies(bytes)) => (u64::MAX, bytes),
            None => (u64::MAX, u64::MAX),
        };
        let ((requests, sent), (mut received, replies)) =
            (tokio::io::duplex(1 << 16), tokio::io::duplex(1 << 16));
        let traffic = self.traffic.clone();
        tokio::spawn(async move {
            let (mut sent, mut stdout) = (sent.take(up), stdout.take(down));
            let forward = async {
                let copied = tokio::io::copy(&mut sent, &mut stdin).await;
                let _ = stdin.shutdown().await;
                drop(stdin);
                if copied.ok() != Some(up) {
                    std::future::pending::<()>().await;
                }
            };
            tokio::select! {
                () = forward => {}
                _ = tokio::io::copy(&mut stdout, &mut received) => {}
            }
            traffic[0].fetch_add(up - sent.limit(), Ordering::SeqCst);
            traffic[1].fetch_add(down - stdout.limit(), Ordering::SeqCst);
        });
        Ok(Channel { stdin: Box::new(requests), stdout: Box::new(replies), stderr })
    }

    async fn close(&self) {}
}

pub fn sh(script: &str) -> Invocation {
    Invocation::new(["sh", "-c", script])
}

pub fn note(id: &str) -> Note {
    Note { id: id.into(), summary: format!("summary of {id}"), ..Note::default() }
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(outcome: Result<T>, words: &str) {
    let error = outcome.unwrap_err();
    assert!(error.message.contains(words), "{error}");
}

pub fn names(dir: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        dir.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

pub async fn until(what: &str, condition: impl Fn() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

pub fn is_running(pid: &str) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", pid.trim())).is_ok_and(|stat| !stat.contains(") Z "))
}

pub fn every_byte(times: usize) -> Vec<u8> {
    (0..=255).collect::<Vec<u8>>().repeat(times)
}

/// The same values in every run.
pub fn samples<S: proptest::strategy::Strategy>(strategy: S, count: usize) -> Vec<S::Value> {
    use proptest::strategy::ValueTree;
    let mut runner = proptest::test_runner::TestRunner::deterministic();
    (0..count).map(|_| strategy.new_tree(&mut runner).unwrap().current()).collect()
}
