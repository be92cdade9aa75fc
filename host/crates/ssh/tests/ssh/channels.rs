//! Sessions and tunnels, by both transports.

use std::time::Duration;

use futures::future::join_all;
use garboard_bed::relay::Relay;
use garboard_bed::sshd::Spec;
use garboard_effect::{Channel, Code, Dialer, Link};
use garboard_environment::Ssh;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;

use crate::rig::{Rig, TRANSPORTS, echoes, eventually, run};

#[tokio::test(flavor = "multi_thread")]
async fn bytes_pass_unchanged_both_ways_across_new_keys() {
    let rig = Rig::new([Spec::new("a").banner("Authorised use only\n").config("RekeyLimit 4M")]);
    let sent: Vec<u8> = (0..12u32 << 20).map(|index| (index ^ (index >> 11)) as u8).collect();
    for transport in TRANSPORTS {
        let link = rig.link("a", &rig.by(transport));
        let Channel { mut stdin, mut stdout, mut stderr } =
            link.open("cat; echo end >&2", false).await.unwrap();
        let (mut received, mut errors) = (Vec::new(), String::new());
        let send = async {
            stdin.write_all(&sent).await.unwrap();
            stdin.shutdown().await.unwrap();
        };
        tokio::join!(send, stdout.read_to_end(&mut received)).1.unwrap();
        stderr.read_to_string(&mut errors).await.unwrap();
        assert!(received == sent, "{transport:?}: got {} bytes", received.len());
        assert_eq!(errors, "end\n");
    }
}

#[tokio::test]
async fn unread_output_holds_up_nothing_else() {
    let rig = Rig::plain(&["a"]);
    for transport in TRANSPORTS {
        let link = rig.link("a", &rig.by(transport));
        let mut unread = link.open("head -c 1000000 /dev/zero", false).await.unwrap();
        assert_eq!(run(&link, "head -c 9000000 /dev/zero >&2; echo done").await, "done");
        assert_eq!(unread.stdout.read_to_end(&mut Vec::new()).await.unwrap(), 1_000_000);
    }
}

#[tokio::test]
async fn writing_to_a_command_that_has_ended_fails() {
    let rig = Rig::plain(&["a"]);
    for transport in TRANSPORTS {
        let link = rig.link("a", &rig.by(transport));
        let mut channel = link.open("sleep 0.3", false).await.unwrap();
        assert!(channel.stdin.write_all(&vec![0; 32 << 20]).await.is_err());
        assert_eq!(run(&link, "echo fine").await, "fine");
    }
}

#[tokio::test]
async fn dropping_a_channel_ends_its_input() {
    let rig = Rig::plain(&["a"]);
    for transport in TRANSPORTS {
        let link = rig.link("a", &rig.by(transport));
        let mut channel = link.open(&format!("cat; touch {transport:?}"), false).await.unwrap();
        echoes(&mut channel, b"x").await;
        drop(channel);
        eventually(|| rig.node("a").home().join(format!("{transport:?}")).exists()).await;
    }
}

#[tokio::test]
async fn a_terminal_is_raw() {
    let rig = Rig::new([Spec::new("a"), Spec::new("b").config("PermitTTY no")]);
    let every_byte: Vec<u8> = (0..=255).cycle().take(2048).collect();
    for transport in TRANSPORTS {
        let link = rig.link("a", &rig.by(transport));
        let mut channel = link.open("test -t 0 && cat", true).await.unwrap();
        echoes(&mut channel, &every_byte).await;
        echoes(&mut channel, b"\n~.\r\n").await;
        let error = rig.link("b", &rig.by(transport)).open("touch ran; cat", true).await.err().unwrap();
        assert!(error.message.contains("PermitTTY"), "{error}");
        assert!(!rig.node("b").home().join("ran").exists());
    }
}

#[tokio::test]
async fn concurrent_callers_share_one_connection_and_close_ends_it() {
    for transport in TRANSPORTS {
        let rig = Rig::plain(&["a"]);
        let link = rig.link("a", &rig.by(transport));
        assert_eq!(join_all((0..6).map(|_| run(&link, "echo hi"))).await, ["hi"; 6]);
        assert_eq!(rig.node("a").logins(), 1);
        link.close().await;
        eventually(|| rig.node("a").connections() == 0).await;
        assert_eq!(run(&link, "echo again").await, "again");
        drop(link);
        eventually(|| rig.node("a").connections() == 0).await;
    }
}

#[tokio::test]
async fn a_refused_session_gets_another_connection() {
    let rig = Rig::new([Spec::new("a").config("MaxSessions 1"), Spec::new("b").config("MaxSessions 0")]);
    for transport in TRANSPORTS {
        let link = rig.link("a", &rig.by(transport));
        for channel in &mut join_all((0..3).map(|_| link.open("cat", false))).await {
            echoes(channel.as_mut().unwrap(), b"x").await;
        }
    }
    assert_eq!(rig.node("a").logins(), 6);
    let error = rig.link("b", &rig.with("")).open("true", false).await.err().unwrap();
    assert!(error.message.contains("MaxSessions"), "{error}");
    assert_eq!(rig.node("b").logins(), 1);
}

#[tokio::test]
async fn a_lost_connection_ends_the_output_and_is_made_again() {
    let rig = Rig::plain(&["a"]);
    for transport in TRANSPORTS {
        let link = rig.link("a", &rig.by(transport));
        let mut channel = link.open("cat", false).await.unwrap();
        echoes(&mut channel, b"x").await;
        rig.node("a").cut().unwrap();
        assert_eq!(channel.stdout.read(&mut [0]).await.unwrap(), 0);
        assert_eq!(run(&link, "echo back").await, "back");
    }
}

#[tokio::test]
async fn keepalives_find_a_link_that_went_silent() {
    let rig = Rig::plain(&["a"]);
    let relay = Relay::start(rig.node("a").socket_addr(), Duration::ZERO).unwrap();
    let ssh = Ssh { port: Some(relay.port()), ..rig.with("ServerAliveInterval 1\nServerAliveCountMax 3") };
    let link = rig.link("a", &ssh);
    let mut channel = link.open("cat", false).await.unwrap();
    echoes(&mut channel, b"x").await;
    relay.set_silent(true);
    assert!(channel.stdin.write_all(&vec![0; 8 << 20]).await.is_err());
    assert_eq!(channel.stdout.read(&mut [0]).await.unwrap(), 0);
    relay.set_silent(false);
    assert_eq!(run(&link, "echo back").await, "back");
}

#[tokio::test]
async fn tunnels_carry_bytes_or_say_why_not() {
    let rig = Rig::new([Spec::new("a"), Spec::new("b").config("AllowTcpForwarding no"), Spec::new("off")]);
    rig.node("off").stop().unwrap();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    for transport in TRANSPORTS {
        let link = rig.link("a", &rig.by(transport));
        let mut near = link.dial("127.0.0.1", port).await.unwrap();
        let (mut far, _) = listener.accept().await.unwrap();
        near.write_all(b"ping").await.unwrap();
        near.shutdown().await.unwrap();
        let mut text = String::new();
        far.read_to_string(&mut text).await.unwrap();
        far.write_all(b" pong").await.unwrap();
        drop(far);
        near.read_to_string(&mut text).await.unwrap();
        assert_eq!(text, "ping pong");

        let error = link.dial("127.0.0.1", rig.node("off").port()).await.err().unwrap();
        assert!(error.code == Code::Unreachable && error.message.contains("nothing accepts"), "{error}");
        let error = rig.link("b", &rig.by(transport)).dial("127.0.0.1", port).await.err().unwrap();
        assert!(error.message.contains("AllowTcpForwarding"), "{transport:?}: {error}");
    }
}

#[tokio::test]
async fn set_env_is_sent_and_an_interactive_logins_settings_are_not() {
    let rig = Rig::new([Spec::new("a").config("AcceptEnv COLOUR")]);
    for transport in TRANSPORTS {
        let config = "SetEnv COLOUR=\"sea green\"\nRequestTTY force\nRemoteCommand tmux\nForwardAgent yes";
        let link = rig.link("a", &Ssh { transport: Some(transport), ..rig.with(config) });
        assert_eq!(run(&link, "test -t 0 || echo $COLOUR$SSH_AUTH_SOCK").await, "sea green");
    }
}
