//! Real sshd: login shells, noisy rc files, and sudo in its many moods.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use garboard_bed::sshd::{Spec, SshNodes};
use garboard_effect::{Attributes, Code, LazyText, Link, Node, Result};
use garboard_environment::{Ssh, Transport};
use garboard_shell::{Config, EarlierResult, Edit, Invocation, NodeShell, Note};
use garboard_ssh::Connector;

use crate::files::{WHOLE, edit_as, mode, write};
use crate::machine::*;

pub fn link(bed: &SshNodes, transport: Transport) -> Arc<dyn Link> {
    let connector = Connector::new(Arc::new(|_| Arc::new(Password(PASSWORD))), Arc::new(|_| {}));
    let node = Node { name: "node".into(), address: "node".into(), ..Node::default() };
    let ssh = Ssh {
        config: Some(bed.ssh_config()),
        connect_timeout: Some(Duration::from_secs(90)),
        transport: Some(transport),
        ..Ssh::default()
    };
    connector.with_prompt(None).link(&node, &ssh)
}

struct Password(&'static str);

#[async_trait]
impl LazyText for Password {
    async fn text(&self) -> Result<Vec<u8>> {
        Ok(self.0.into())
    }
}

pub const PASSWORD: &str = "it's a $ecret";
pub const FREELY: &str = "bed-ops ALL=(ALL) NOPASSWD: ALL";
pub const BY_PASSWORD: &str = "bed-ops ALL=(ALL) ALL";

pub fn account(shell: &str, sudoers: &[&str]) -> SshNodes {
    SshNodes::start([Spec::new("node").account("bed-ops", shell, Some(PASSWORD), sudoers)]).unwrap()
}

pub fn login(bed: &SshNodes, run: &str, password: Option<&'static str>) -> NodeShell {
    let sudo_password = password.map(|password| Arc::new(Password(password)) as _);
    NodeShell::new(link(bed, Transport::Builtin), Config { sudo_password, ..config(run) })
}

pub fn root(script: &str) -> Invocation {
    Invocation { sudo: true, ..sh(script) }
}

#[tokio::test]
async fn any_login_shell_and_noise_will_do() {
    for shell in ["bash", "zsh", "fish", "tcsh"] {
        let spec =
            Spec::new("node").shell(shell).rc("printf 'welcome\\0'; echo oops >&2").env("LC_ALL", "C.UTF-8");
        let bed = SshNodes::start([spec.banner("hello")]).unwrap();
        let node = login(&bed, "run", None);
        let exit = node.change(&note("1"), &sh("echo $LC_ALL é"), false).await.unwrap();
        assert_eq!((exit.stdout, exit.stderr), ("C.UTF-8 é\n".into(), vec![]), "{shell}");
    }
}

#[tokio::test]
async fn a_login_that_is_refused_says_why() {
    let bed = SshNodes::start([Spec::new("node").rc("echo This account is not available.; exit 1")]).unwrap();
    let error = login(&bed, "run", None).home().await.unwrap_err();
    assert!(error.code == Code::Unreachable && error.message.contains("not available"), "{error}");
}

async fn works_as_root(shell: &str, sudoers: &[&str]) {
    patiently(works_as_root_on(account(shell, sudoers))).await;
}

/// Binary data passes both ways as root, and a change survives a cut connection.
pub async fn works_as_root_on(bed: SshNodes) {
    let (node, home) = (login(&bed, "run", Some(PASSWORD)), bed.node("node").home());
    let command = Invocation { stdin: Some(every_byte(40)), ..root("id -u; pwd; echo ${LC_ALL-unset}; cat") };
    let expected = [format!("0\n{}\nunset\n", home.display()).into_bytes(), every_byte(40)].concat();
    assert!(node.observe(&command).await.unwrap().stdout == expected);
    write(&node, true, "big", &mode(0o600), &every_byte(2000)).await.unwrap();
    assert!(node.look("big", true, WHOLE).await.unwrap().unwrap().content == Some(every_byte(2000)));

    let (command, note) =
        (root("echo once >>started; until [ -e go ]; do sleep 0.05; done; echo done"), note("cut"));
    let cut = async {
        until("it starts", || home.join("started").exists()).await;
        let logins = bed.node("node").logins();
        bed.node("node").cut().unwrap();
        until("it is back", || bed.node("node").logins() > logins).await;
        std::fs::write(home.join("go"), "").unwrap();
    };
    assert_eq!(tokio::join!(node.change(&note, &command, false), cut).0.unwrap().stdout, b"done\n");
    assert_eq!(std::fs::read(home.join("started")).unwrap(), b"once\n");
    node.close().await;
}

#[tokio::test]
async fn sudo_from_fish_needs_root() {
    works_as_root("/usr/bin/fish", &["Defaults env_reset, secure_path=\"/usr/bin:/bin\", umask=077", FREELY])
        .await;
}

#[tokio::test]
async fn sudo_with_a_password_from_tcsh_needs_root() {
    works_as_root("/usr/bin/tcsh", &["Defaults lecture=always, use_pty", BY_PASSWORD]).await;
}

#[tokio::test]
async fn sudo_with_requiretty_needs_root() {
    works_as_root("/bin/bash", &["Defaults requiretty, !use_pty", FREELY]).await;
}

#[tokio::test]
async fn sudo_with_requiretty_use_pty_and_a_password_needs_root() {
    works_as_root("/bin/sh", &["Defaults requiretty, use_pty, lecture=always", BY_PASSWORD]).await;
}

#[tokio::test]
async fn sudo_with_log_output_needs_root() {
    works_as_root("/bin/sh", &["Defaults log_output, iolog_dir=/run/sudo/io", BY_PASSWORD]).await;
}

#[tokio::test]
async fn sudo_refusals_name_their_cause_needs_root() {
    let (asks, forbids) =
        (account("/bin/sh", &[BY_PASSWORD]), account("/bin/sh", &["bed-ops ALL=(ALL) /bin/ls"]));
    is_denied(&asks, None, "set ssh.sudo_password").await;
    is_denied(&asks, Some("wrong"), "refused the password").await;
    is_denied(&forbids, Some(PASSWORD), "not allowed").await;
}

pub async fn is_denied(bed: &SshNodes, password: Option<&'static str>, cause: &str) {
    let error = login(bed, "run", password).observe(&root("true")).await.unwrap_err();
    assert!(error.code == Code::Denied && error.message.contains(cause), "{error}");
}

#[tokio::test]
async fn a_wrong_sudo_password_is_tried_once_needs_root() {
    tries_a_wrong_password_once(|sudoers| account("/bin/sh", sudoers)).await;
}

pub async fn tries_a_wrong_password_once(with_sudoers: fn(&[&str]) -> SshNodes) {
    for tries in ["Defaults passwd_tries=1", "Defaults passwd_tries=3"] {
        let bed = with_sudoers(&[tries, BY_PASSWORD]);
        let node = login(&bed, "run", Some("wrong"));
        for _ in 0..2 {
            let error = node.observe(&root("true")).await.unwrap_err();
            assert!(error.message.contains("refused the password"), "{tries}: {error}");
        }
        // The user's shell, and one sudo.
        assert_eq!(bed.node("node").log().matches("Starting session").count(), 2, "{tries}");
    }
}

#[tokio::test]
async fn user_and_root_share_claims_and_follow_ups_needs_root() {
    let bed = account("/bin/sh", &[FREELY]);
    let (old, new) = (login(&bed, "old", None), login(&bed, "new", None));
    old.change(&Note { owes: vec!["restart".into()], ..note("1") }, &root("echo hello"), false)
        .await
        .unwrap();
    let recovered = new.recover(true, &|_| {}).await.unwrap();
    assert!(matches!(recovered.changes[0].result, EarlierResult::Exited(0, _)));
    assert_eq!(recovered.owed, BTreeSet::from(["restart".into()]));
    assert_eq!(old.change(&note("2"), &root("true"), false).await.unwrap_err().code, Code::Stopped);
    new.forget(&["1".into()]).await.unwrap();

    // With only a follow-up among root's notes, no sudo is needed to see or to settle it.
    let third = login(&bed, "third", None);
    let shells = || bed.node("node").log().matches("Starting session").count();
    let before = shells();
    assert_eq!(third.recover(true, &|_| {}).await.unwrap().owed.len(), 1);
    third.change(&Note { settles: vec!["restart".into()], ..note("3") }, &sh("true"), false).await.unwrap();
    assert_eq!(third.recover(false, &|_| {}).await.unwrap().owed.len(), 0);
    assert_eq!(shells(), before + 1);
    assert_eq!(new.change(&note("4"), &root("true"), false).await.unwrap_err().code, Code::Stopped);

    // Another login has notes of its own, and fences this one out through root's.
    third.change(&note("5"), &root("true"), false).await.unwrap();
    let same_machine = format!("export GARBOARD_NOTES='{}'", bed.node("node").notes().display());
    let other = SshNodes::start([Spec::new("node").rc(&same_machine)]).unwrap();
    let colleague = NodeShell::new(link(&other, Transport::System), config("colleague"));
    colleague.recover(true, &|_| {}).await.unwrap();
    for (id, command) in [("6", sh("true")), ("7", root("true"))] {
        assert_eq!(third.change(&note(id), &command, false).await.unwrap_err().code, Code::Stopped);
    }
    login(&bed, "back", None).change(&note("8"), &root("true"), false).await.unwrap();
}

#[tokio::test]
async fn owners_permissions_mounts_and_a_full_disk_needs_root() {
    let bed = account("/bin/sh", &[FREELY]);
    let node = login(&bed, "run", None);
    // The mounts exist only in the node's own namespace.
    let setup = "mkdir -p -m 700 private 'a b/small' 'c d/bound' kept && touch kept/file && \
                 mount -n -t tmpfs -o size=64k tmpfs 'a b/small' && mount -n --bind kept 'c d/bound'";
    assert_eq!(node.observe(&root(setup)).await.unwrap().status, 0);
    assert_fails(node.look("private/none", false, WHOLE).await, "Permission denied");
    assert!(node.entries("private", false).await.is_err() && node.resolve("private/x", false).await.is_err());

    let owned =
        Attributes { owner: Some("bed-ops".into()), group: Some("bed-ops".into()), mode: Some(0o640) };
    write(&node, true, "a b/small/file", &owned, b"first").await.unwrap();
    write(&node, true, "a b/small/file", &Attributes::default(), b"old").await.unwrap();
    for size in [100_000, 3_000_000] {
        let error = write(&node, true, "a b/small/file", &owned, &vec![b'x'; size]).await.unwrap_err();
        assert!(error.message.contains("disk full") || error.message.contains("No space"), "{error}");
    }
    let seen = node.look("a b/small/file", true, WHOLE).await.unwrap().unwrap();
    assert_eq!((seen.content.unwrap(), seen.metadata.mode), (b"old".into(), 0o640));
    assert_eq!([seen.metadata.owner, seen.metadata.group], ["bed-ops"; 2]);
    assert_eq!(node.entries("a b/small", true).await.unwrap().unwrap(), ["file"]);

    let removal = edit_as(&node, true, "c d", &Attributes::default(), Edit::Remove { recursive: true }).await;
    assert_fails(removal, "mount point");
    assert!(bed.node("node").home().join("kept/file").exists());
}

#[tokio::test]
async fn a_change_may_end_the_connection() {
    let bed = SshNodes::start([Spec::new("node")]).unwrap();
    let (node, sshd) = (login(&bed, "run", None), bed.node("node"));
    // Its output proves that the host has had all that the node sent before.
    let seen = sshd.home().join("seen");
    let mut command = sh("echo going down; sleep 100");
    command.on_output = Some(Arc::new(move |_, _| std::fs::write(&seen, "").unwrap()));
    let power_off = async {
        until("it starts", || sshd.home().join("seen").exists()).await;
        sshd.stop().unwrap();
    };
    let note = note("off");
    assert_eq!(tokio::join!(node.change(&note, &command, true), power_off).0.unwrap().status, 0);
}
