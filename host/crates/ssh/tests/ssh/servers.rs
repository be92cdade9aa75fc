//! Servers other than the machine's own OpenSSH.

use garboard_bed::sshd::{Server, Spec};
use garboard_effect::{Code, Dialer, Link};
use garboard_environment::Ssh;
use tokio::io::AsyncReadExt;

use crate::rig::{Rig, TRANSPORTS, echoes, list, run};

/// The nodes are `gate` and `a`.
async fn does_all_that_a_node_must(rig: &Rig, software: &str) {
    for transport in TRANSPORTS {
        let link = rig.link("a", &Ssh { jump: list(&["gate"]), ..rig.by(transport) });
        for pty in [false, true] {
            let mut channel = link.open("cat", pty).await.unwrap();
            echoes(&mut channel, &(0..=255).collect::<Vec<u8>>()).await;
        }
        assert_eq!(run(&link, "head -c 5000000 /dev/zero | tr '\\0' x").await.len(), 5_000_000);

        let mut tunnel = link.dial("127.0.0.1", rig.node("gate").port()).await.unwrap();
        let mut greeting = vec![0; software.len()];
        tunnel.read_exact(&mut greeting).await.unwrap();
        assert_eq!(greeting, software.as_bytes());

        rig.node("a").cut().unwrap();
        let _ = tunnel.read_to_end(&mut Vec::new()).await;
        assert_eq!(run(&link, "echo again").await, "again");
    }
}

#[tokio::test]
async fn openssh_10_serves_as_a_node_and_as_a_jump_host() {
    let rig = Rig::new(["gate", "a"].map(|name| Spec::new(name).server(Server::OpenSsh10)));
    does_all_that_a_node_must(&rig, "SSH-2.0-OpenSSH_10").await;
}

#[tokio::test]
async fn dropbear_serves_as_a_node_and_as_a_jump_host_needs_root() {
    let dropbear =
        |name| Spec::new(name).server(Server::Dropbear).account("ops", "/bin/sh", Some("right"), &[]);
    let rig = Rig::new(["gate", "a"].map(dropbear));
    does_all_that_a_node_must(&rig, "SSH-2.0-dropbear").await;
    rig.reaches(
        "a",
        &Ssh { password: Some("right".into()), user: list(&["absent", "ops"]), ..rig.keyless("") },
    )
    .await;
    let wrong = Ssh { key: vec![rig.key("wrong", "rsa", "")], ..rig.keyless("") };
    rig.refuses("a", &wrong, Code::Unreachable, &["refused", "wrong"]).await;
    // Sessions start while others end.
    let link = rig.link("a", &rig.with(""));
    let several = || async {
        for _ in 0..10 {
            echoes(&mut link.open("cat", false).await.unwrap(), b"started").await;
        }
    };
    tokio::join!(several(), several(), several());
    // It takes only five unauthenticated connections from one address.
    let ssh = rig.with("");
    futures::future::join_all((0..12).map(|_| rig.reaches("a", &ssh))).await;
}
