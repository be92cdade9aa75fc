//! One node's sshd.

use std::fs::{self, OpenOptions};
use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::net::{self, AddressFamily, SocketFlags, SocketType};

use super::processes::{self, Watchdog};
use super::{Server, Spec, account, keygen, output_of};

const SFTP_SERVERS: [&str; 3] =
    ["/usr/lib/openssh/sftp-server", "/usr/libexec/openssh/sftp-server", "/usr/lib/ssh/sftp-server"];
const PATIENCE: Duration = Duration::from_secs(120);
/// Runs a command until the input ends, and ends when the command does.
const WATCH: &str = r#"exec 3<&0
"$@" </dev/null 3<&- &
sshd=$!
{ read -r _ <&3; kill "$sshd"; } &
reader=$!
wait "$sshd"
kill "$reader" 2>/dev/null"#;

pub struct Sshd {
    spec: Spec,
    dir: PathBuf,
    user: String,
    address: SocketAddr,
    /// Bound and never listening. sshd may share the port, and the kernel gives it to nobody else,
    /// even while the node is stopped.
    _reservation: OwnedFd,
    running: Mutex<Option<Watchdog>>,
}

impl Sshd {
    pub(super) fn create(spec: Spec, parent: &Path, client_key: &str) -> Result<Self> {
        ensure!(spec.ip.is_loopback(), "{} is not a loopback address", spec.ip);
        let family = if spec.ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let socket = net::socket_with(family, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
        net::sockopt::set_socket_reuseaddr(&socket, true)?;
        net::bind(&socket, &SocketAddr::new(spec.ip, 0)).with_context(|| format!("bind {}", spec.ip))?;
        let node = Self {
            dir: parent.join(&spec.name),
            user: spec.account.as_ref().map_or_else(own_user, |account| Ok(account.user.clone()))?,
            address: net::getsockname(&socket)?.try_into()?,
            _reservation: socket,
            running: Mutex::default(),
            spec,
        };
        fs::create_dir_all(node.home())?;
        fs::create_dir(node.notes())?;
        if let Some(account) = &node.spec.account {
            account.create(&node.dir.join("etc"), &node.home(), &node.notes())?;
        }
        fs::write(node.authorized_keys(), client_key)?;
        node.make_host_keys()?;
        node.write_config()?;
        Ok(node)
    }

    fn make_host_keys(&self) -> Result<()> {
        self.spec.host_keys.iter().try_for_each(|kind| keygen(&self.host_key(kind), kind, ""))
    }

    fn write_config(&self) -> Result<()> {
        let Self { spec, address, .. } = self;
        let (dir, home, notes) = (self.dir.display(), self.home(), self.notes());
        let env: String = spec.env.iter().map(|(name, value)| format!(" \"{name}={value}\"")).collect();
        let mut own = vec![
            format!("ListenAddress {address}"),
            format!("PidFile \"{dir}/pid\""),
            format!("AuthorizedKeysFile \"{}\"", self.authorized_keys().display()),
            format!("SetEnv \"HOME={}\" \"GARBOARD_NOTES={}\"{env}", home.display(), notes.display()),
            "StrictModes no\nUsePAM no\nPermitRootLogin yes\nPermitUserRC no\nPrintMotd no".into(),
            "KbdInteractiveAuthentication no\nLogLevel VERBOSE".into(),
        ];
        let has_password = spec.account.as_ref().is_some_and(|account| account.password.is_some());
        own.push(format!("PasswordAuthentication {}", if has_password { "yes" } else { "no" }));
        own.extend(
            spec.host_keys.iter().map(|kind| format!("HostKey \"{}\"", self.host_key(kind).display())),
        );
        let sftp = SFTP_SERVERS.iter().find(|program| Path::new(program).exists());
        own.extend(sftp.map(|program| format!("Subsystem sftp {program}")));
        if let Some(banner) = &spec.banner {
            fs::write(self.dir.join("banner"), banner)?;
            own.push(format!("Banner \"{dir}/banner\""));
        }
        // sshd takes the working directory and the shell from the user database, where only an
        // account of the node's own has the right ones.
        if spec.account.is_none() || spec.shell.is_some() || !spec.rc.is_empty() {
            let account_shell = spec.account.as_ref().map(|account| account.shell.as_str());
            let shell = spec.shell.as_deref().or(account_shell).unwrap_or("/bin/sh");
            let login = format!(
                "cd || exit\nexport SHELL='{shell}'\n{}\n\
                 exec \"$SHELL\" ${{SSH_ORIGINAL_COMMAND:+-c \"$SSH_ORIGINAL_COMMAND\"}}\n",
                spec.rc.join("\n")
            );
            fs::write(self.dir.join("login"), login)?;
            own.push(format!("ForceCommand exec /bin/sh '{dir}/login'"));
        }
        // The first value wins, and a Match block runs to the end of the file.
        let first_match = spec.config.iter().position(|line| line.starts_with("Match"));
        let (lines, blocks) = spec.config.split_at(first_match.unwrap_or(spec.config.len()));
        Ok(fs::write(self.dir.join("sshd_config"), [lines, &own, blocks].concat().join("\n") + "\n")?)
    }

    fn running(&self) -> MutexGuard<'_, Option<Watchdog>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn launch(&self) -> Result<()> {
        let mut running = self.running();
        if running.is_some() {
            return Ok(());
        }
        if rustix::process::geteuid().is_root() {
            // sshd's privilege separation needs it, and its service isn't there to make it.
            fs::create_dir_all(if self.spec.server == Server::OpenSsh10 {
                "/var/empty"
            } else {
                "/run/sshd"
            })?;
        }
        let mut command = Command::new(if self.spec.account.is_some() { "unshare" } else { "/bin/sh" });
        if self.spec.account.is_some() {
            command.args(["--mount", "--propagation", "private", "/bin/sh", "-c", account::ENTER, "enter"]);
            command.arg(self.dir.join("etc")).arg("/bin/sh");
        }
        let log = self.dir.join("log");
        command.args(["-c", WATCH, "watchdog"]).args(self.spec.server.command(self, &self.dir)?);
        command.stderr(OpenOptions::new().create(true).append(true).open(log)?);
        *running = Some(Watchdog::spawn(&mut command)?);
        Ok(())
    }

    /// sshd writes its pid file once it listens.
    fn listener(&self) -> Option<i32> {
        fs::read_to_string(self.dir.join("pid")).ok()?.strip_suffix('\n')?.parse().ok()
    }

    pub(super) fn await_listening(&self) -> Result<()> {
        let start = Instant::now();
        while self.listener().is_none() {
            let log = self.log();
            let ended = self.running().as_mut().is_none_or(Watchdog::has_ended);
            ensure!(!ended && start.elapsed() < PATIENCE, "{} didn't start:\n{log}", self.name());
            std::thread::sleep(Duration::from_millis(3));
        }
        Ok(())
    }

    /// Starts a stopped node again, on the same port.
    pub fn start(&self) -> Result<()> {
        self.launch()?;
        self.await_listening()
    }

    /// Cuts the connections and refuses new ones. Detached commands live on.
    pub fn stop(&self) -> Result<()> {
        let connections = self.listener().map(processes::connections).unwrap_or_default();
        drop(self.running().take());
        processes::kill(connections.concat());
        // sshd removes it too, unless it was killed.
        let _ = fs::remove_file(self.dir.join("pid"));
        Ok(())
    }

    /// Restarts with new host keys, as after a reinstall. The bed's known_hosts keeps the old ones.
    pub fn rekey(&self) -> Result<()> {
        self.stop()?;
        self.make_host_keys()?;
        self.start()
    }

    /// Kills the sshd processes of the live connections, and not the commands that they started.
    pub fn cut(&self) -> Result<()> {
        let listener = self.listener().with_context(|| format!("{} is stopped", self.name()))?;
        processes::kill(processes::connections(listener).concat());
        Ok(())
    }

    /// How many connections are open now.
    pub fn connections(&self) -> usize {
        self.listener().map_or(0, |listener| processes::connections(listener).len())
    }

    /// How many logins have succeeded so far.
    pub fn logins(&self) -> usize {
        let log = self.log();
        log.lines().filter(|line| line.starts_with("Accepted ") && line.contains(" ssh2")).count()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir.join("log")).unwrap_or_default()).into_owned()
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn user(&self) -> &str {
        &self.user
    }

    pub fn socket_addr(&self) -> SocketAddr {
        self.address
    }

    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// The sessions' HOME and working directory.
    pub fn home(&self) -> PathBuf {
        self.dir.join("home")
    }

    /// The sessions' GARBOARD_NOTES.
    pub fn notes(&self) -> PathBuf {
        self.dir.join("notes")
    }

    /// Read at each login.
    pub fn authorized_keys(&self) -> PathBuf {
        self.dir.join("authorized_keys")
    }

    /// The private host key of one of the spec's kinds.
    pub fn host_key(&self, kind: &str) -> PathBuf {
        self.dir.join(format!("host_{kind}"))
    }

    /// The present host keys, as known_hosts lines.
    pub fn known_hosts_lines(&self) -> Result<String> {
        let line = |kind: &String| {
            let key = fs::read_to_string(self.host_key(kind).with_extension("pub"))?;
            Ok(format!("[{}]:{} {key}", self.address.ip(), self.port()))
        };
        self.spec.host_keys.iter().map(line).collect()
    }
}

impl Drop for Sshd {
    fn drop(&mut self) {
        let _ = self.stop();
        // What the sessions left running is known by the variable that only this node sets.
        processes::kill(processes::with_variable(&format!("GARBOARD_NOTES={}", self.notes().display())));
    }
}

fn own_user() -> Result<String> {
    static USER: OnceLock<String> = OnceLock::new();
    if let Some(user) = USER.get() {
        return Ok(user.clone());
    }
    let user = output_of(Command::new("id").arg("-un"))?;
    Ok(USER.get_or_init(|| user).clone())
}
