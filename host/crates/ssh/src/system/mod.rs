//! Connections made with the system's `ssh`: one ControlMaster, and a short-lived client for each channel.

mod invocation;
mod process;

use std::path::PathBuf;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use garboard_effect::{ByteStream, Channel};
use parking_lot::Mutex;
use russh::keys::PublicKey;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};

pub use invocation::Invocation;
use process::Client;

use crate::failure::{Failure, Kind, Refusal, printable, tells_of_a_drop};
use crate::passwords::Fate;
use crate::shared::Attempt;
use crate::sign_in;
use crate::stderr::Tail;
use crate::target::Proxy;

/// Runs the master until our end of its input closes, so that it can't outlive this process.
/// Ctrl-C lets running changes end, so it must not cut their connection.
const WATCHDOG: &str = r#"trap '' INT
exec 3<&0
ssh "$@" </dev/null 3<&- &
master=$!
{ read -r _ <&3; kill "$master"; } 2>/dev/null &
reader=$!
wait "$master"
status=$?
kill "$reader" 2>/dev/null
exit "$status""#;

/// An interactive login's settings that would get in our way, or lend the operator's agent to a node.
const PLAIN: [&str; 8] = [
    "-oForwardAgent=no",
    "-oForwardX11=no",
    "-oClearAllForwardings=yes",
    "-oRemoteCommand=none",
    "-oPermitLocalCommand=no",
    "-oControlPersist=no",
    "-oEscapeChar=none",
    "-oLogLevel=INFO",
];

/// Printed once the terminal is raw. Until then it would echo and change what we send.
const RAW: &str = "garboard-terminal-is-raw";
const LOGIN_PATIENCE: Duration = Duration::from_secs(120);

pub struct Master {
    invocation: Invocation,
    socket: PathBuf,
    /// `None` for a master of the operator's own, which is theirs to end.
    process: Option<Mutex<Child>>,
    log: Option<Tail>,
}

impl Master {
    pub async fn start(attempt: &Attempt, invocation: &Invocation) -> Result<Arc<Self>, Failure> {
        let Attempt { shared, target, .. } = attempt;
        if let Some(socket) = target.control_path.clone().filter(|path| path.exists()) {
            let theirs = Self { invocation: invocation.clone(), socket, process: None, log: None };
            let check = theirs.through_socket().args(["-O", "check", "node"]).output().await;
            if check.is_ok_and(|output| output.status.success()) {
                return Ok(theirs.into());
            }
        }
        // Each node's `ssh` makes its own connection to every jump host.
        let first_hop = target.chain().last().unwrap_or(target);
        shared.startups.start(first_hop, || async { Ok(()) }, |()| Self::log_in(attempt, invocation)).await
    }

    async fn log_in(attempt: &Attempt, invocation: &Invocation) -> Result<Arc<Self>, Failure> {
        let Attempt { shared, target, ask, .. } = attempt;
        let socket = invocation.new_path("control");
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG, "ssh", "-N", "-oControlMaster=yes", "-S"]).arg(&socket).args(PLAIN);
        let may_ask = shared.prompts.available() && !target.login.batch;
        let has_secrets = invocation.answer_with_secrets(attempt, &mut command).await?;
        let interactive = may_ask && *ask && !has_secrets;
        let _turn = if interactive { Some(shared.prompts.turn.lock().await) } else { None };
        command.arg(if has_secrets || interactive { "-oBatchMode=no" } else { "-oBatchMode=yes" });
        command.args(&invocation.args).args(["--", &target.alias]);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn();
        let mut child = child.map_err(|cause| Kind::Route.because(format!("start ssh: {cause}")))?;
        let log = child
            .stderr
            .take()
            .map(Tail::of)
            .ok_or_else(|| Kind::Route.because("ssh has no error output"))?;

        // ssh makes the socket once it has logged in.
        let ended = async {
            while !socket.exists() {
                if let Ok(Some(status)) = child.try_wait() {
                    return Some(status);
                }
                tokio::time::sleep(Duration::from_millis(5)).await;
            }
            None
        };
        // Behind a proxy `ssh` has no timeout of its own to speak of, so each hop gets one for
        // connecting and one for logging in.
        let limit = match target.proxy {
            Proxy::Command(_) | Proxy::Jump(_) if !interactive => {
                target.chain().map(|hop| hop.timeout * 2).sum()
            }
            _ => LOGIN_PATIENCE + target.timeout,
        };
        let ended = sign_in::attend(attempt, limit, || log.text(), ended).await.map_err(|limit| {
            let said = printable(&log.text());
            Kind::Route
                .because(format!("ssh neither logged in nor gave up within {limit:?}. {said}").trim_end())
        })?;
        if let Some(status) = ended {
            let said = log.finished().await;
            note_new_keys(attempt, &said);
            return Err(explain(attempt, &said, status.code(), may_ask && !interactive && !has_secrets));
        }
        note_new_keys(attempt, &log.text());
        shared.passwords.record(target, Fate::Accepted);
        Ok(Arc::new(Self {
            invocation: invocation.clone(),
            socket,
            process: Some(child.into()),
            log: Some(log),
        }))
    }

    pub fn is_alive(&self) -> bool {
        let running = |child: &Mutex<Child>| {
            let mut child = child.lock();
            child.stdin.is_some() && matches!(child.try_wait(), Ok(None))
        };
        self.process.as_ref().is_none_or(running) && self.socket.exists()
    }

    pub fn close(&self) {
        if let Some(child) = &self.process {
            child.lock().stdin = None;
        }
    }

    /// A client that can use only the master, and never connects by itself.
    fn through_socket(&self) -> Command {
        let mut command = Command::new("ssh");
        command.args(["-F", "/dev/null", "-oProxyCommand=false", "-S"]).arg(&self.socket);
        command
    }

    /// Where the master is out of sessions, this client makes a connection of its own.
    pub async fn open(self: &Arc<Self>, command: &str, pty: bool) -> Result<Channel, Refusal> {
        let mut ssh = Command::new("ssh");
        ssh.args(["-oControlMaster=no", "-oBatchMode=yes", "-oLogLevel=ERROR", "-S"])
            .arg(&self.socket)
            .args(PLAIN);
        ssh.args(&self.invocation.args).args([if pty { "-tt" } else { "-T" }, "--", &self.invocation.alias]);
        ssh.arg(if pty {
            format!("stty raw -echo -iexten && printf {RAW} || exit; {command}")
        } else {
            command.into()
        });
        let mut client = Client::spawn(&mut ssh, self.clone())?;
        if pty {
            let mut before = Vec::new();
            while !before.ends_with(RAW.as_bytes()) {
                let byte = client.stdout.read_u8().await.map_err(|_| Refusal::NoTerminal)?;
                before.drain(..before.len().saturating_sub(RAW.len()));
                before.push(byte);
            }
        }
        Ok(client.into_channel())
    }

    pub async fn dial(self: &Arc<Self>, host: &str, port: u16) -> Result<Box<dyn ByteStream>, Refusal> {
        let mut ssh = self.through_socket();
        ssh.args(["-v", "-W", &format!("[{host}]:{port}"), "node"]);
        let reason = self.log.as_ref().map(|log| log.coming_line("open failed"));
        let mut client = Client::spawn(&mut ssh, self.clone())?;
        // Only its debug output tells that the tunnel is open.
        let mut lines = BufReader::new(&mut client.stderr).lines();
        let mut refused = false;
        while let Ok(Some(line)) = lines.next_line().await {
            if line.contains("master session id") {
                let Channel { stdin, stdout, .. } = client.into_channel();
                return Ok(Box::new(tokio::io::join(stdout, stdin)));
            }
            refused |= line.contains("forwarding request failed");
        }
        if !refused {
            return Err(Refusal::Lost);
        }
        Err(match OptionFuture::from(reason).await.flatten() {
            Some(line) if line.contains("prohibited") => Refusal::NoForwarding,
            Some(_) => Refusal::NoListener,
            None => {
                Refusal::Other("nothing accepts the connection there, or sshd forbids TCP forwarding".into())
            }
        })
    }
}

fn note_new_keys(attempt: &Attempt, said: &str) {
    for line in said.lines().filter_map(|line| line.strip_prefix("Warning: Permanently added ")) {
        let host = printable(line.trim_end_matches(" to the list of known hosts."));
        (attempt.shared.notify)(format!("added the host key of {host}"));
    }
}

fn explain(attempt: &Attempt, said: &str, status: Option<i32>, could_ask: bool) -> Failure {
    let lines_with = |words: &[&str]| {
        let lines = said.lines().filter(|line| words.iter().any(|word| line.contains(word)));
        printable(&lines.collect::<Vec<_>>().join(" "))
    };
    if said.contains("Host key verification failed") {
        let facts = lines_with(&["Offending", "SHA256:", "has changed and", "is known for", "revoked"]);
        let hop = attempt.target.chain().skip(1).find(|hop| facts.contains(&format!(" {} ", hop.trust.name)));
        let hint = hop.map_or_else(|| attempt.hint.clone(), |hop| hop.trust.jump_hint());
        let certify = if facts.contains("is known for") {
            "If known_hosts names an authority for it, it needs a certificate. "
        } else {
            ""
        };
        return Kind::HostKey.because(format!("ssh refused the host key: {facts} {certify}{hint}"));
    }
    let kind = if status == Some(127) {
        return Kind::Route.because("this needs OpenSSH's `ssh`, which is not on the PATH");
    } else if said.contains("bad configuration options") {
        Kind::Invalid
    } else if said.contains("Permission denied (") || said.contains("Too many authentication failures") {
        let last_line = said.lines().rfind(|line| line.contains("Permission denied (")).unwrap_or_default();
        let is_the_nodes =
            last_line.starts_with(&format!("{}@{}:", attempt.target.user, attempt.target.host));
        let asked = ["password", "keyboard-interactive"].iter().any(|method| last_line.contains(method));
        if is_the_nodes && asked && attempt.target.login.password.is_some() {
            attempt.shared.passwords.record(&attempt.target, Fate::Refused);
        }
        if could_ask { Kind::WouldAsk } else { Kind::Login }
    } else if tells_of_a_drop(said) {
        Kind::Dropped
    } else {
        Kind::Route
    };
    kind.because(format!("ssh said: {}", printable(said)))
}

/// The host's name in known_hosts and its key, as `ssh` would record them. Nobody logs in.
pub async fn offered_key(attempt: &Attempt, invocation: &Invocation) -> Result<(String, PublicKey), Failure> {
    let record = invocation.new_path("known_hosts");
    let mut ssh = Command::new("ssh");
    ssh.arg(format!("-oUserKnownHostsFile={}", invocation::quoted(&record)));
    ssh.args([
        "-oGlobalKnownHostsFile=/dev/null",
        "-oStrictHostKeyChecking=accept-new",
        "-oHashKnownHosts=no",
    ]);
    ssh.args([
        "-oCheckHostIP=no",
        "-oControlPath=none",
        "-oPreferredAuthentications=none",
        "-oBatchMode=yes",
    ]);
    ssh.args(PLAIN).args(&invocation.args).args(["--", &invocation.alias, "true"]);
    let output = ssh.stdin(Stdio::null()).kill_on_drop(true).output().await;
    let output = output.map_err(|cause| Kind::Route.because(format!("start ssh: {cause}")))?;
    let line = std::fs::read_to_string(record).unwrap_or_default();
    let offered = line.lines().next().and_then(|line| {
        let (name, key) = line.split_once(' ')?;
        Some((name.to_owned(), PublicKey::from_openssh(key).ok()?))
    });
    offered.ok_or_else(|| {
        explain(attempt, &String::from_utf8_lossy(&output.stderr), output.status.code(), false)
    })
}
