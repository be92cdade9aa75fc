//! Keys, certificates, agents and passwords.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use futures::future::join_all;
use garboard_bed::sshd::{Spec, output_of};
use garboard_effect::Code;
use garboard_environment::Ssh;
use tokio::process::{Child, Command};

use crate::rig::{Rig, TRANSPORTS, eventually, public, read, run, ssh_keygen};

fn with_key(rig: &Rig, key: &Path) -> Ssh {
    Ssh { key: vec![key.into()], ..rig.keyless("") }
}

struct Agent {
    socket: PathBuf,
    _process: Child,
}

impl Agent {
    async fn start(rig: &Rig) -> Self {
        let socket = rig.dir().join("agent");
        let mut agent = Command::new("ssh-agent");
        let process = agent.arg("-Da").arg(&socket).stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
        eventually(|| std::os::unix::net::UnixStream::connect(&socket).is_ok()).await;
        Self { socket, _process: process }
    }

    fn add(&self, args: &[&str], key: &Path) {
        let mut add = std::process::Command::new("ssh-add");
        output_of(add.env("SSH_AUTH_SOCK", &self.socket).args(args).arg(key)).unwrap();
    }

    fn settings(&self, rig: &Rig, more: &str) -> Ssh {
        rig.keyless(&format!("{more}\nIdentityAgent {}\nIdentitiesOnly no", self.socket.display()))
    }
}

#[tokio::test]
async fn every_kind_of_key_logs_in() {
    let rig = Rig::plain(&["a"]);
    for (kind, format, passphrase) in [
        ("ed25519", "RFC4716", ""),
        ("ed25519", "RFC4716", "pass"),
        ("ecdsa", "RFC4716", ""),
        ("ecdsa-384", "PEM", ""),
        ("ecdsa-521", "RFC4716", ""),
        ("ecdsa", "PKCS8", "horse"),
        ("ecdsa", "PEM", "horse"),
        ("rsa", "RFC4716", ""),
        ("rsa", "PEM", ""),
        ("rsa", "PEM", "horse"),
    ] {
        let key = rig.key(&format!("{kind}-{format}-{passphrase}"), kind, "");
        ssh_keygen(&["-p", "-a1", "-m", format, "-N", passphrase, "-f"], &key);
        rig.authorize(&public(&key));
        fs::remove_file(key.with_extension("pub")).unwrap();
        rig.reaches("a", &Ssh { passphrase: Some(passphrase.into()), ..with_key(&rig, &key) }).await;
    }
    rig.authorize(&public(&rig.client_key()));
    let from_windows = rig.file(&format!("\u{feff}{}", read(rig.client_key()).replace('\n', "\r\n")));
    rig.reaches("a", &with_key(&rig, &from_windows)).await;
}

#[tokio::test]
async fn a_refusal_says_what_was_offered_and_what_could_not_be() {
    let rig =
        Rig::new([Spec::new("a").banner("Still \x1b[2Jbooting\n"), Spec::new("b").config("MaxAuthTries 1")]);
    let (wrong, locked) = (rig.key("wrong", "ed25519", ""), rig.key("locked", "ed25519", "pass"));
    rig.authorize(&public(&locked));
    let ssh = Ssh { key: vec![wrong, rig.dir().join("absent"), locked.clone()], ..rig.keyless("") };
    let words = [
        "refused",
        "wrong",
        "absent: No such file",
        "locked needs its passphrase",
        "accepts publickey",
        "booting",
    ];
    assert!(!rig.refuses("a", &ssh, Code::Unreachable, &words).await.contains('\x1b'));
    rig.refuses("b", &ssh, Code::Unreachable, &["Too many authentication failures"]).await;
    let ssh = Ssh { passphrase: Some("bad".into()), ..with_key(&rig, &locked) };
    rig.refuses("a", &ssh, Code::Unreachable, &["`bad` doesn't unlock"]).await;
}

#[tokio::test]
async fn a_passphrase_is_asked_once_and_only_for_a_key_that_would_work() {
    let rig = Rig::plain(&["a", "b", "c"]);
    let (useless, key) = (rig.key("useless", "ed25519", "other"), rig.key("good", "ed25519", "pass"));
    rig.authorize(&public(&key));
    let questions = rig.answer(&["typo", "pass"]);
    let ssh = Ssh { key: vec![useless, key.clone()], ..rig.keyless("") };
    join_all(["a", "b", "c"].map(|name| rig.reaches(name, &ssh))).await;
    assert_eq!(*questions.lock().unwrap(), vec![format!("Passphrase for {}: ", key.display()); 2]);
}

#[tokio::test]
async fn the_agent_signs() {
    let rig = Rig::new([Spec::new("a").config("MaxAuthTries 4")]);
    let agent = Agent::start(&rig).await;
    for kind in ["rsa", "ecdsa", "ed25519"] {
        let key = rig.key(kind, kind, "");
        agent.add(&[], &key);
        rig.authorize(&public(&key));
        fs::remove_file(key).unwrap();
        rig.reaches("a", &agent.settings(&rig, "")).await;
    }
    let only = agent.settings(&rig, "IdentitiesOnly yes");
    rig.refuses("a", &only, Code::Unreachable, &["nothing to log in with"]).await;
    rig.reaches("a", &Ssh { key: vec![rig.dir().join("ed25519.pub")], ..only }).await;

    // Past the server's limit of tries in the agent's order, locked on disk, and bound to this host.
    agent.add(&[], &rig.key("filler", "ed25519", ""));
    let last = rig.key("last", "ed25519", "");
    agent.add(&["-H", rig.known_hosts().to_str().unwrap(), "-h", &rig.host("a")], &last);
    ssh_keygen(&["-p", "-a1", "-N", "secret", "-f"], &last);
    rig.authorize(&public(&last));
    rig.reaches("a", &Ssh { key: vec![last], ..agent.settings(&rig, "") }).await;
}

#[tokio::test]
async fn a_user_certificate_logs_in_from_a_file_or_the_agent() {
    let rig = Rig::plain(&["a"]);
    let (authority, agent) = (rig.key("ca", "ed25519", ""), Agent::start(&rig).await);
    rig.authorize(&format!("cert-authority {}", public(&authority)));
    for kind in ["ed25519", "rsa"] {
        let key = rig.key(kind, kind, "");
        let args = ["-qs", authority.to_str().unwrap(), "-I", "id", "-n", rig.node("a").user()];
        ssh_keygen(&args, &key.with_extension("pub"));
        rig.reaches("a", &with_key(&rig, &key)).await;
        agent.add(&[], &key);
        rig.reaches("a", &agent.settings(&rig, "")).await;
        agent.add(&["-d"], &key);
        let moved = rig.dir().join("moved");
        fs::rename(rig.dir().join(format!("{kind}-cert.pub")), &moved).unwrap();
        rig.refuses("a", &with_key(&rig, &key), Code::Unreachable, &["refused"]).await;
        rig.reaches(
            "a",
            &Ssh { key: vec![key], ..rig.keyless(&format!("CertificateFile {}", moved.display())) },
        )
        .await;
    }
}

fn account(name: &str) -> Spec {
    Spec::new(name).account("bed-ops", "/bin/sh", Some("it's $ecret"), &[])
}

#[tokio::test]
async fn a_password_comes_from_a_secret_needs_root() {
    let pam =
        account("pam").config("UsePAM yes\nKbdInteractiveAuthentication yes\nPasswordAuthentication no");
    let rig =
        Rig::new([account("a"), pam, account("both").config("AuthenticationMethods publickey,password")]);
    for transport in TRANSPORTS {
        let with = |ssh| Ssh { transport: Some(transport), password: Some("it's $ecret".into()), ..ssh };
        rig.reaches("a", &with(rig.keyless(""))).await;
        rig.reaches("pam", &with(rig.keyless(""))).await;
        rig.reaches("both", &with(rig.with(""))).await;
    }
    rig.refuses("a", &rig.keyless(""), Code::Unreachable, &["`ssh.password`"]).await;
    let wrong = Ssh { password: Some("wrong".into()), ..rig.keyless("") };
    rig.refuses("a", &wrong, Code::Unreachable, &["refused the password"]).await;
}

#[tokio::test]
async fn a_password_is_asked_once_and_a_typo_reaches_one_node_needs_root() {
    let rig = Rig::new(["a", "b", "c"].map(account));
    let questions = rig.answer(&["typo", "it's $ecret"]);
    let by_key = Ssh { user: vec!["absent".into(), "bed-ops".into()], ..rig.with("") };
    assert_eq!(run(&rig.link("a", &by_key), "id -un").await, "bed-ops");
    rig.refuses("a", &rig.keyless("BatchMode yes"), Code::Unreachable, &["password"]).await;
    assert!(questions.lock().unwrap().is_empty());

    let ssh = rig.keyless("");
    join_all(["a", "b", "c"].map(|name| rig.reaches(name, &ssh))).await;
    assert_eq!(*questions.lock().unwrap(), ["SSH password for bed-ops: "; 2]);
    assert_eq!(rig.nodes().iter().filter(|node| node.log().contains("Failed password")).count(), 1);
}
