//! Jump hosts, candidates, waiting, and what a failure says.

use std::net::Ipv6Addr;
use std::time::Duration;

use futures::future::join_all;
use garboard_bed::relay::Relay;
use garboard_bed::sshd::Spec;
use garboard_effect::Code;
use garboard_environment::Ssh;
use tokio::net::TcpListener;

use crate::rig::{Rig, TRANSPORTS, builtin, eventually, list, run};

#[tokio::test]
async fn nodes_behind_a_chain_share_its_connections() {
    let rig = Rig::plain(&["outer", "inner", "a", "b", "c"]);
    let ssh = rig.with("Host a b c\nProxyJump outer,inner");
    join_all(["a", "b", "c"].map(|name| rig.reaches(name, &ssh))).await;
    assert_eq!((rig.node("outer").logins(), rig.node("inner").logins()), (1, 1));
    rig.node("outer").cut().unwrap();
    rig.reaches("a", &ssh).await;
    assert_eq!((rig.node("outer").logins(), rig.node("inner").logins()), (2, 2));
    rig.reaches("a", &Ssh { jump: list(&["direct"]), ..rig.with("Host a\nProxyJump absent.invalid") }).await;
}

#[tokio::test]
async fn a_jump_hosts_refusals_are_said_to_be_its_own() {
    let rig =
        Rig::new([Spec::new("closed").config("AllowTcpForwarding no"), Spec::new("new"), Spec::new("a")]);
    let ssh = Ssh { jump: list(&["closed"]), ..rig.with("") };
    rig.refuses("a", &ssh, Code::Unreachable, &["jump host", "AllowTcpForwarding"]).await;
    rig.node("new").rekey().unwrap();
    for transport in TRANSPORTS {
        let ssh = Ssh { jump: list(&["new", "direct"]), ..rig.by(transport) };
        rig.refuses("a", &ssh, Code::Denied, &["known_hosts:2", "jump host's own key", "ssh-keygen"]).await;
    }
    assert_eq!(rig.node("a").logins(), 0);
}

#[tokio::test]
async fn a_proxy_command_carries_the_connection_or_is_quoted() {
    let rig = Rig::plain(&["gate", "a"]);
    let command = format!("Host a\nProxyCommand {}", rig.through("gate"));
    rig.reaches("a", &rig.with(&command)).await;
    assert_eq!(rig.node("gate").logins(), 1);
    eventually(|| rig.node("gate").connections() == 0).await;
    let failing = rig.with("ProxyCommand echo no token for %n >&2");
    rig.refuses("a", &failing, Code::Unreachable, &["ProxyCommand", "no token for a"]).await;
}

#[tokio::test]
async fn routes_and_users_are_tried_in_order_and_each_failure_is_listed() {
    for transport in TRANSPORTS {
        let rig = Rig::plain(&["down", "a"]);
        rig.node("down").stop().unwrap();
        let user = rig.node("a").user();
        let ssh = Ssh { jump: list(&["down", "direct"]), user: list(&["absent", user]), ..rig.by(transport) };
        let link = rig.link("a", &ssh);
        assert_eq!(run(&link, "id -un").await, user);
        // The pair that worked now goes first.
        let first = [format!("-oUser={user}"), "-oProxyJump=none".into()];
        assert!(link.openssh_args().unwrap().ends_with(&first));

        let ssh = Ssh { user: list(&["absent", "missing"]), ..ssh };
        let message = rig.refuses("a", &ssh, Code::Unreachable, &["a is unreachable"]).await;
        let lines: Vec<_> = message.lines().skip(1).collect();
        assert_eq!(lines.len(), 3, "{message}");
        assert!(lines[0].contains(" via ") && lines[0].contains("Connection refused"), "{message}");
        assert!(
            lines[1].contains("absent@") && lines[2].contains("missing@") && lines[2].contains("publickey")
        );
    }
}

#[tokio::test]
async fn waiting_callers_share_one_failure() {
    let rig = Rig::plain(&["a"]);
    let link = rig.link("a", &Ssh { user: list(&["absent"]), ..rig.with("") });
    assert!(join_all((0..5).map(|_| link.connect())).await.iter().all(Result::is_err));
    assert_eq!(rig.node("a").log().matches("Connection from").count(), 1);
}

#[tokio::test]
async fn wait_outlasts_a_boot_but_not_its_limit() {
    let rig = Rig::plain(&["a"]);
    rig.node("a").stop().unwrap();
    let brief = Ssh { wait: Some(Duration::from_millis(300)), ..rig.with("") };
    rig.refuses("a", &brief, Code::Unreachable, &["after waiting 300ms", "refused"]).await;
    rig.notes.lock().unwrap().clear();
    let boot = async {
        eventually(|| rig.has_noted("waiting up to")).await;
        rig.node("a").start().unwrap();
    };
    let patient = Ssh { wait: Some(Duration::from_secs(120)), ..rig.with("") };
    tokio::join!(rig.reaches("a", &patient), boot);
}

#[tokio::test]
async fn a_port_that_says_nothing_times_out() {
    let rig = Rig::plain(&["a"]);
    let mute = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = Some(mute.local_addr().unwrap().port());
    let ssh = Ssh { port, connect_timeout: Some(Duration::from_millis(200)), ..rig.with("") };
    rig.refuses("a", &ssh, Code::Unreachable, &["within 200ms"]).await;
}

#[tokio::test]
async fn low_max_startups_drops_no_node() {
    let rig = Rig::new([Spec::new("a").config("MaxStartups 1")]);
    let ssh = rig.with("");
    join_all((0..12).map(|_| rig.reaches("a", &ssh))).await;
    assert!(rig.node("a").log().contains("MaxStartups"));
}

#[tokio::test]
async fn ipv6_and_a_slow_link_work() {
    let rig = Rig::new([Spec::new("a").listen(Ipv6Addr::LOCALHOST.into())]);
    for transport in TRANSPORTS {
        rig.reaches("a", &rig.by(transport)).await;
    }
    assert!(rig.notes.lock().unwrap().is_empty());
    rig.refuses("a", &rig.with("AddressFamily inet"), Code::Unreachable, &["AddressFamily"]).await;
    let relay = Relay::start(rig.node("a").socket_addr(), Duration::from_millis(10)).unwrap();
    rig.reaches("a", &Ssh { port: Some(relay.port()), ..rig.with("HostName 127.0.0.1") }).await;
}

#[tokio::test]
async fn each_offered_algorithm_works_and_ssh_config_narrows_them() {
    let rig = Rig::new([Spec::new("a").config("LogLevel DEBUG1")]);
    for (option, name) in [
        ("", "aes128-gcm@openssh.com"),
        ("Ciphers -aes128*", "aes256-gcm@openssh.com"),
        ("Ciphers chacha*", "chacha20-poly1305@openssh.com"),
        ("Ciphers aes256-ctr", "aes256-ctr MAC: hmac-sha2-256-etm"),
        ("KexAlgorithms ecdh-sha2-nistp256", "algorithm: ecdh-sha2-nistp256"),
        ("KexAlgorithms diffie-hellman-group14-sha256", "algorithm: diffie-hellman-group14-sha256"),
    ] {
        assert!(!rig.node("a").log().contains(name));
        rig.reaches("a", &builtin(rig.with(option))).await;
        assert!(rig.node("a").log().contains(name), "{name}");
    }
}
