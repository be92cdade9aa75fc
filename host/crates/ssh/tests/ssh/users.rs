//! Several users for one node, and what wrong ones cost.

use std::time::Duration;

use garboard_bed::sshd::{Server, Spec};
use garboard_effect::Code;
use garboard_environment::Ssh;

use crate::rig::{Rig, TRANSPORTS, list, run};

#[tokio::test]
async fn a_login_that_gives_no_shell_gives_way_to_the_next_user_needs_root() {
    let advice =
        r#"echo 'Please login as the user "ops" rather than the user "root".'; echo; sleep 10; exit 142"#;
    let forcing = |name, command| {
        let spec = Spec::new(name).account("ops", "/bin/sh", None, &[]);
        spec.config(&format!("Match User root\nForceCommand {command}"))
    };
    let quoting = r#"echo "not allowed: $SSH_ORIGINAL_COMMAND" >&2"#;
    let rig = Rig::new([forcing("cloud", advice), forcing("mute", "false"), forcing("quoting", quoting)]);
    for transport in TRANSPORTS {
        let ssh = Ssh { user: list(&["root", "ops"]), ..rig.by(transport) };
        for node in rig.nodes() {
            assert_eq!(run(&rig.link(node.name(), &ssh), "id -un").await, "ops");
        }
        let ssh = Ssh { user: list(&["absent", "root"]), ..ssh };
        rig.refuses("cloud", &ssh, Code::Unreachable, &["no shell", "Please login as"]).await;
    }
}

#[tokio::test]
async fn the_user_that_worked_is_remembered_so_that_no_penalty_builds_up() {
    let rig = Rig::new([Spec::new("a").server(Server::OpenSsh10)]);
    let ssh = Ssh { user: list(&["absent", rig.node("a").user()]), ..rig.with("") };
    for _ in 0..8 {
        rig.reaches("a", &ssh).await;
    }
    assert_eq!(rig.node("a").log().matches("Invalid user absent").count(), 1);
}

#[tokio::test]
async fn a_penalty_for_many_wrong_users_is_waited_out() {
    // A stock server's rule, at a fifth of its times.
    let penalties = "PerSourcePenalties authfail:1 invaliduser:1 min:3";
    let rig = Rig::new([Spec::new("a").server(Server::OpenSsh10).config(penalties)]);
    let users = ["ubuntu-1", "admin-1", "core-1", "rocky-1", "debian-1", "fedora-1", rig.node("a").user()];
    rig.reaches("a", &Ssh { user: list(&users), ..rig.with("") }).await;
}

#[tokio::test]
async fn a_wrong_password_is_sent_once_however_long_the_wait_needs_root() {
    for transport in TRANSPORTS {
        let rig = Rig::new([Spec::new("a").account("ops", "/bin/sh", Some("right"), &[])]);
        let (password, wait) = (Some("wrong".into()), Some(Duration::from_secs(2)));
        let ssh = Ssh { transport: Some(transport), password, wait, ..rig.keyless("") };
        for _ in 0..2 {
            rig.refuses("a", &ssh, Code::Unreachable, &["password"]).await;
        }
        assert_eq!(rig.node("a").log().matches("Failed password").count(), 1);
    }
}
