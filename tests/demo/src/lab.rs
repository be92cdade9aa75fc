//! The nodes, the folder of environments, and the means to run Garboard and tell of it.

use std::{
    env,
    fmt::Display,
    fs,
    io::{self, BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::{fs::symlink, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::{
        atomic::Ordering,
        mpsc::{self, RecvTimeoutError},
    },
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use garboard_bed::{guests, sshd::SshNodes, tools};
use serde_json::json;

use crate::{
    Options,
    daemons::{self, Daemons},
};

/// As examples/demo names them. The first runs the API server.
pub const NODES: [&str; 3] = ["cp-1", "etcd-1", "etcd-2"];
pub const PROGRAMS: [&str; 2] = ["etcd", "kube-apiserver"];

const ENVIRONMENTS: [(&str, &str); 5] = [
    ("garboard.yaml", include_str!("../../../examples/demo/garboard.yaml")),
    ("site.yaml", include_str!("../../../examples/demo/site.yaml")),
    ("migration.yaml", include_str!("../../../examples/demo/migration.yaml")),
    ("denied.yaml", include_str!("../../../examples/demo/denied.yaml")),
    ("allowed.yaml", include_str!("../../../examples/demo/allowed.yaml")),
];
const MODULES: [(&str, &str); 2] =
    [("control-plane", "control_plane.wasm"), ("site-workloads", "site_workloads.wasm")];
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Lab<'a> {
    options: Options,
    out: &'a mut dyn Write,
    started: Instant,
    // Dropped in this order: the pid files are in the bed.
    daemons: Daemons,
    bed: SshNodes,
}

/// How a command ended, and all that it printed.
pub struct Ran {
    pub status: Option<i32>,
    pub output: String,
}

impl<'a> Lab<'a> {
    pub fn start(mut options: Options, out: &'a mut dyn Write) -> Result<Self> {
        ensure!(cfg!(target_os = "linux"), "the demo's nodes are this machine, and they need Linux");
        options.garboard = options
            .garboard
            .canonicalize()
            .with_context(|| format!("find {}", options.garboard.display()))?;
        let mut modules = Vec::new();
        for (package, file) in MODULES {
            let built = match &options.modules {
                Some(folder) => folder.join(file),
                None => {
                    writeln!(out, "Building examples/modules/{package} as {file}.")?;
                    guests::package(package)?
                }
            };
            modules.push((file, built));
        }

        let started = Instant::now();
        let bed = SshNodes::with_nodes(NODES)?;
        let pid_files = NODES.map(|node| PROGRAMS.map(|program| pid_file(&bed.node(node).home(), program)));
        let daemons = Daemons::watch(bed.dir(), pid_files.concat())?;
        let mut lab = Self { options, out, started, daemons, bed };
        lab.furnish(&modules)?;
        let listening =
            lab.bed.nodes().iter().map(|node| format!("{} on {}", node.name(), node.socket_addr()));
        lab.say(format!("Started three sshd nodes: {}.", listening.collect::<Vec<_>>().join(", ")))?;
        lab.say(format!("Everything is in {}, which goes at the end.", lab.bed.dir().display()))?;
        Ok(lab)
    }

    fn furnish(&self, modules: &[(&str, PathBuf)]) -> Result<()> {
        let (folder, programs) = (self.folder(), self.bed.dir().join("programs"));
        fs::create_dir(&folder)?;
        fs::create_dir(&programs)?;
        for program in PROGRAMS {
            symlink(tools::find(program)?.canonicalize()?, programs.join(program))?;
        }
        for (name, text) in ENVIRONMENTS {
            fs::write(folder.join(name), text)?;
        }
        for (name, built) in modules {
            fs::copy(built, folder.join(name)).with_context(|| format!("copy {}", built.display()))?;
        }
        fs::copy(self.bed.ssh_config(), folder.join("ssh_config"))?;
        // Outgoing connections start from 127.0.0.1, so they can't take these ports on the nodes' addresses.
        let listeners = [(); 3].map(|()| TcpListener::bind("127.0.0.11:0"));
        let ports = listeners.map(|listener| listener?.local_addr().map(|address| address.port()));
        let [api, etcd, peer] = ports;
        let ports = json!({ "api": api?, "etcd": etcd?, "peer": peer? });
        let machine = json!({ "vars": { "programs": programs, "ports": ports } });
        Ok(fs::write(folder.join("machine.yaml"), machine.to_string())?)
    }

    /// Where the environments are, and commands run.
    pub fn folder(&self) -> PathBuf {
        self.bed.dir().join("project")
    }

    pub fn home(&self, node: &str) -> PathBuf {
        self.bed.node(node).home()
    }

    pub fn say(&mut self, text: impl Display) -> Result<()> {
        Ok(writeln!(self.out, "{text}")?)
    }

    /// Says a thing only if it is true.
    pub fn claim(&mut self, is_true: bool, claim: &str) -> Result<()> {
        ensure!(is_true, "this should be so, and is not: {claim}");
        self.say(format!("checked: {claim}"))
    }

    pub fn cat(&mut self, file: &str) -> Result<String> {
        Ok(self.show(&["cat", file], Command::new("cat"), |_| false)?.expect(0)?.output)
    }

    pub fn ssh(&mut self, node: &str, line: &str) -> Result<()> {
        let mut ssh = Command::new("ssh");
        ssh.args(["-F", "ssh_config", node, line]);
        self.say(format!("\n$ ssh {node} '{line}'"))?;
        self.relay(ssh, |_| false)?.expect(0).map(drop)
    }

    /// Runs Garboard with these words, and fails unless it exits with `status`.
    pub fn garboard(&mut self, words: &str, status: i32) -> Result<Ran> {
        self.garboard_until(words, |_| false)?.expect(status)
    }

    /// Gives Garboard a SIGKILL as soon as `is_time`.
    pub fn garboard_until(&mut self, words: &str, is_time: impl Fn(&Self) -> bool) -> Result<Ran> {
        let mut garboard = Command::new(&self.options.garboard);
        let cache = self.options.cache.clone().unwrap_or_else(|| self.bed.dir().join("cache"));
        garboard.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default());
        garboard.env("HOME", self.folder()).env("GARBOARD_CACHE", cache);
        let words: Vec<_> = ["garboard"].into_iter().chain(words.split(' ')).collect();
        self.show(&words, garboard, is_time)
    }

    fn show(&mut self, words: &[&str], mut command: Command, is_time: impl Fn(&Self) -> bool) -> Result<Ran> {
        self.say(format!("\n$ {}", words.join(" ")))?;
        command.args(words.iter().skip(1));
        self.relay(command, is_time)
    }

    /// Passes a command's output on as it comes.
    fn relay(&mut self, mut command: Command, is_time: impl Fn(&Self) -> bool) -> Result<Ran> {
        let (reader, writer) = io::pipe()?;
        // In a group of its own, so that Ctrl-C reaches only the demo, which then ends things in order.
        command.current_dir(self.folder()).process_group(0);
        let mut child =
            Running(command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer).spawn()?);
        drop(command);
        self.daemons.add(child.0.id())?;
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || BufReader::new(reader).lines().try_for_each(|line| sender.send(line).ok()));

        let (started, mut output) = (Instant::now(), String::new());
        loop {
            self.daemons.record()?;
            ensure!(!self.options.stop.load(Ordering::Relaxed), "interrupted");
            ensure!(started.elapsed() < PATIENCE, "the command did not end");
            if is_time(self) {
                child.0.kill()?;
            }
            match lines.recv_timeout(Duration::from_millis(20)) {
                Ok(line) => {
                    let line = line?;
                    self.say(format!("  {line}").trim_end())?;
                    output += &(line + "\n");
                }
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => break,
            }
        }
        Ok(Ran { status: child.0.wait()?.code(), output })
    }

    pub fn finish(self) -> Result<()> {
        let Self { out, started, daemons, bed, .. } = self;
        let (pids, folder) = (daemons.current(), bed.dir().to_owned());
        drop(daemons);
        let left: Vec<_> = pids.into_iter().filter(|pid| daemons::is_alive(*pid)).collect();
        drop(bed);
        ensure!(left.is_empty(), "these processes did not end by their recorded ids: {left:?}");
        ensure!(!folder.exists(), "{} is still there", folder.display());
        let seconds = started.elapsed().as_secs();
        Ok(writeln!(out, "\nDone in {seconds} s. The processes have ended, and the folder is gone.")?)
    }
}

impl Ran {
    fn expect(self, status: i32) -> Result<Self> {
        let ended = self.status.map_or("a signal".into(), |status| format!("status {status}"));
        ensure!(self.status == Some(status), "the command ended with {ended}, not with status {status}");
        Ok(self)
    }
}

pub fn pid_file(home: &Path, program: &str) -> PathBuf {
    home.join(format!("control-plane/{program}.pid"))
}

/// Killed if it is still running when dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
