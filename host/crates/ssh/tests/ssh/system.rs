//! Handing a node to the system's `ssh`, and lending our settings to it.

use std::fs;
use std::process::{Command, Stdio};

use garboard_bed::sshd::{Spec, output_of};
use garboard_effect::Code;
use garboard_environment::{HostKeys, Ssh, Transport};

use crate::rig::{Rig, builtin, eventually, public, read};

#[tokio::test]
async fn an_option_that_is_not_built_in_hands_the_node_over() {
    let rig = Rig::plain(&["a"]);
    let ssh = rig.with(&format!(
        "KnownHostsCommand /bin/cat {}\nUserKnownHostsFile /dev/null",
        rig.known_hosts().display()
    ));
    rig.reaches("a", &Ssh { host_keys: Some(HostKeys::Strict), ..ssh.clone() }).await;
    rig.refuses("a", &builtin(ssh), Code::Invalid, &[":1: KnownHostsCommand", "transport: builtin"]).await;
    rig.refuses("a", &rig.with("\nPrort 22"), Code::Invalid, &["line 2", "prort"]).await;
}

#[tokio::test]
async fn a_server_with_only_old_algorithms_is_left_to_ssh_and_its_config() {
    let rig = Rig::new([Spec::new("a").config("Ciphers aes128-cbc")]);
    rig.refuses("a", &rig.with(""), Code::Unreachable, &["no algorithm in common", "aes128-cbc"]).await;
    rig.reaches("a", &rig.with("Ciphers +aes128-cbc")).await;
    rig.refuses("a", &builtin(rig.with("Ciphers +aes128-cbc")), Code::Unreachable, &["in common"]).await;
}

#[tokio::test]
async fn a_master_of_the_operators_serves_where_we_cannot_log_in() {
    let rig = Rig::plain(&["a"]);
    let socket = rig.dir().join("master");
    let mut master = tokio::process::Command::new("ssh");
    master.arg("-F").arg(rig.ssh_config()).arg("-MNS").arg(&socket).arg("a").stdin(Stdio::null());
    let _master = master.kill_on_drop(true).spawn().unwrap();
    eventually(|| socket.exists()).await;
    rig.reaches("a", &rig.keyless(&format!("ControlPath {}", socket.display()))).await;
    assert!(rig.node("a").logins() == 1 && socket.exists());
}

#[tokio::test]
async fn ssh_gets_the_passphrase_from_its_secret() {
    let rig = Rig::plain(&["a"]);
    let key = rig.key("locked", "ed25519", "open sesame");
    rig.authorize(&public(&key));
    let ssh = Ssh { key: vec![key], ..rig.by(Transport::System) };
    rig.refuses("a", &ssh, Code::Unreachable, &["Permission denied"]).await;
    rig.reaches("a", &Ssh { passphrase: Some("open sesame".into()), ..ssh }).await;
}

#[tokio::test]
async fn openssh_args_repeat_the_user_route_key_and_policy() {
    let rig = Rig::plain(&["gate", "a"]);
    let (key, known_hosts) = (rig.dir().join("my \"key\""), rig.dir().join("100% known"));
    fs::copy(rig.client_key(), &key).unwrap();
    let ssh = Ssh {
        user: vec!["absent".into(), rig.node("a").user().into()],
        port: Some(rig.node("a").port()),
        jump: vec!["gate".into()],
        key: vec![key],
        known_hosts: Some(known_hosts.clone()),
        ..rig.keyless("Host a\nPort 1\nUser nobody")
    };
    let link = rig.link("a", &ssh);
    link.connect().await.unwrap();
    fs::remove_file(&known_hosts).unwrap();
    let args = link.openssh_args().unwrap();
    assert!(args.iter().all(|arg| !arg.contains(' ')), "{args:?}");
    let home = output_of(Command::new("ssh").arg("-oBatchMode=yes").args(args).args(["a", "pwd"])).unwrap();
    assert_eq!(home, rig.node("a").home().to_str().unwrap());
    assert_eq!((rig.node("gate").logins(), read(known_hosts).lines().count()), (2, 2));
}
