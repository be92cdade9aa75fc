//! Connections that end before the login does.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::join_all;
use garboard_bed::sshd::Spec;
use garboard_effect::Code;
use garboard_environment::{Ssh, Transport};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::rig::{Rig, TRANSPORTS, list};

/// The port of a relay to the node `a`, which cuts its first connections once the client has sent
/// so many bytes. Also how many connections it has had.
async fn cutting(rig: &Rig, connections: usize, bytes: u64) -> (u16, Arc<AtomicUsize>) {
    let (listener, node) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), rig.node("a").socket_addr());
    let (port, count) = (listener.local_addr().unwrap().port(), Arc::<AtomicUsize>::default());
    let seen = count.clone();
    tokio::spawn(async move {
        while let Ok((mut near, _)) = listener.accept().await {
            let limit = if seen.fetch_add(1, Ordering::SeqCst) < connections { bytes } else { u64::MAX };
            tokio::spawn(async move {
                let mut far = TcpStream::connect(node).await.unwrap();
                let _ = (near.set_nodelay(true), far.set_nodelay(true));
                let ((sent, mut to_near), (mut answers, mut to_far)) = (near.split(), far.split());
                let mut sent = sent.take(limit);
                tokio::select! {
                    _ = tokio::io::copy(&mut sent, &mut to_far) => {}
                    _ = tokio::io::copy(&mut answers, &mut to_near) => {}
                }
                let _ = near.shutdown().await;
            });
        }
    });
    (port, count)
}

#[tokio::test]
async fn a_drop_at_any_point_of_the_login_is_tried_again_and_never_blamed_on_the_key() {
    let rig = Rig::plain(&["a"]);
    for transport in TRANSPORTS {
        let by = |port| Ssh {
            port: Some(port),
            transport: Some(transport),
            ..rig.with("KexAlgorithms curve25519-sha256")
        };
        let mut last_cut = 0;
        for bytes in (0..).step_by(150) {
            let (port, connections) = cutting(&rig, 1, bytes).await;
            rig.link("a", &by(port)).connect().await.unwrap_or_else(|error| panic!("{bytes}: {error}"));
            if connections.load(Ordering::SeqCst) == 1 {
                break;
            }
            last_cut = bytes;
        }
        let (port, _) = cutting(&rig, usize::MAX, last_cut).await;
        let message = rig.refuses("a", &by(port), Code::Unreachable, &["closed", "tries"]).await;
        assert!(!message.contains("refused"), "{message}");
        assert!(transport == Transport::System || message.contains("during the login"), "{message}");
    }
}

#[tokio::test]
async fn thirty_nodes_pass_a_stock_bastion_however_it_is_used() {
    let names: Vec<_> = (0..30).map(|index| format!("n{index}")).collect();
    let rig = Rig::new(names.iter().map(|name| Spec::new(name)).chain([Spec::new("gate")]));
    let by_command = rig.with(&format!("ProxyCommand {}", rig.through("gate")));
    for ssh in [by_command, Ssh { jump: list(&["gate"]), ..rig.by(Transport::System) }] {
        join_all(names.iter().map(|name| rig.reaches(name, &ssh))).await;
    }
}

#[tokio::test]
async fn a_bastion_that_drops_a_proxy_command_is_tried_again() {
    let rig =
        Rig::new([Spec::new("gate").config("MaxStartups 1"), Spec::new("a"), Spec::new("b"), Spec::new("c")]);
    let ssh = rig.with(&format!("ProxyCommand {}", rig.through("gate")));
    join_all(["a", "b", "c"].map(|name| rig.reaches(name, &ssh))).await;
    assert!(rig.node("gate").log().contains("MaxStartups"));

    rig.node("a").stop().unwrap();
    let before = rig.node("gate").logins();
    rig.refuses("a", &ssh, Code::Unreachable, &["open failed"]).await;
    assert_eq!(rig.node("gate").logins(), before + 1);
}
