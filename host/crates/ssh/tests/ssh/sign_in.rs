//! Proxies and servers that wait for a person.

use std::fs;
use std::time::Duration;

use garboard_bed::sshd::Spec;
use garboard_effect::Code;
use garboard_environment::Ssh;

use crate::rig::{Rig, TRANSPORTS, eventually};

const LINK: &str = "https://sso.example.com/a1b2";

#[tokio::test]
async fn a_proxy_command_that_asks_a_person_is_shown_and_waited_for() {
    for transport in TRANSPORTS {
        let rig = Rig::plain(&["gate", "a"]);
        let (dir, done) = (rig.dir().display(), rig.dir().join("done"));
        let script = format!(
            "echo 'Open {LINK}' >&2\nwhile test -d {dir} && ! test -e {dir}/done; do sleep 0.1; done\nexec \"$@\""
        );
        let proxy = format!("ProxyCommand sh {} {}", rig.file(&script).display(), rig.through("gate"));
        let connect_timeout = Some(Duration::from_secs(1));
        let ssh = Ssh { transport: Some(transport), connect_timeout, ..rig.with(&proxy) };
        let person = async {
            eventually(|| rig.has_noted(LINK)).await;
            tokio::time::sleep(Duration::from_millis(2200)).await;
            fs::write(&done, "").unwrap();
        };
        tokio::join!(rig.reaches("a", &ssh), person);

        let mute = Ssh { config: rig.with("ProxyCommand sh -c 'cat >/dev/null'").config, ..ssh };
        rig.refuses("a", &mute, Code::Unreachable, &["within"]).await;
    }
}

#[tokio::test]
async fn a_banner_is_shown_while_the_server_holds_the_login_needs_root() {
    for transport in TRANSPORTS {
        let dir = tempfile::tempdir().unwrap();
        let (path, keys) = (dir.path().display(), dir.path().join("keys"));
        let hold = format!(
            "AuthorizedKeysFile none\nAuthorizedKeysCommandUser root\nAuthorizedKeysCommand /bin/sh -c \
             \"while test %t = ssh-ed25519 && test -d {path} && ! cat {path}/keys; do sleep 0.1; done\""
        );
        let rig =
            Rig::new([Spec::new("a").config(&hold).banner(&format!("To authenticate, visit {LINK}\n"))]);
        let person = async {
            eventually(|| rig.has_noted(LINK)).await;
            fs::rename(rig.node("a").authorized_keys(), &keys).unwrap();
        };
        // sshd sends its banner along with its first answer, so that is the refusal of another key.
        let ssh = Ssh { key: vec![rig.key("other", "ecdsa", "")], ..rig.by(transport) };
        tokio::join!(rig.reaches("a", &ssh), person);
    }
}
