//! The notes that each released format left on a node are still understood.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use garboard_bed::sshd::{SshNodes, output_of};
use garboard_effect::Code;
use garboard_environment::Transport;
use garboard_shell::{Cause, Config, EarlierResult, Invocation, NodeShell, Note, Recovered};

use crate::logins::{FREELY, account, link, root};
use crate::machine::*;

/// The node's name is no plain file name, so its folder has a hash.
fn login(bed: &SshNodes, run: &str) -> NodeShell {
    NodeShell::new(link(bed, Transport::Builtin), Config { node: "2001:db8::1".into(), ..config(run) })
}

/// What a sample holds: after this, the login's `.garboard` is its `user`, and root's notes are its `root`.
async fn leave_notes(bed: &SshNodes) {
    let node = login(bed, "old");
    let owing = Note { owes: vec!["restart".into(), "reload".into()], ..note("1") };
    node.change(&owing, &root("true"), false).await.unwrap();
    node.settle("reload").await.unwrap();
    node.owe("uncordon", &Cause::default()).await.unwrap();
    let slow = Invocation { timeout: Some(Duration::from_millis(100)), ..sh("sleep 100") };
    node.change(&note("2"), &slow, false).await.unwrap_err();

    // The host dies, and so collects neither of these.
    let home = bed.node("node").home();
    let waiting = |name, end| format!("touch {name}; until [ -e go ]; do sleep 0.05; done; {end}");
    let (failing, cut_off) =
        (root(&waiting("a", "echo out; echo err >&2; exit 3")), sh(&waiting("b", "kill -9 $PPID")));
    let (third, fourth) = (note("3"), note("4"));
    tokio::select! {
        _ = node.change(&third, &failing, false) => panic!("it ended early"),
        _ = node.change(&fourth, &cut_off, false) => panic!("it ended early"),
        () = until("both start", || home.join("a").exists() && home.join("b").exists()) => {}
    }
    drop(node);
    std::fs::write(home.join("go"), "").unwrap();
    let is_running = |left: Recovered| left.changes.iter().any(|it| it.result == EarlierResult::Running);
    let plan = login(bed, "plan");
    while is_running(plan.recover(false, &|_| {}).await.unwrap()) {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn carry_on(bed: &SshNodes) {
    let node = login(bed, "new");
    let Recovered { changes, owed, .. } = node.recover(true, &|_| {}).await.unwrap();
    assert_eq!(owed, BTreeSet::from(["restart".into(), "uncordon".into()]));
    assert!(changes.iter().all(|it| it.run == "old" && it.summary == format!("summary of {}", it.id)));
    let (ids, results): (Vec<_>, Vec<_>) = changes.into_iter().map(|it| (it.id, it.result)).unzip();
    assert_eq!(ids, ["1", "2", "3", "4"]);
    let exited = |status, output: &str| EarlierResult::Exited(status, output.into());
    assert_eq!(results, [exited(0, ""), exited(124, ""), exited(3, "out\nerr\n"), EarlierResult::Unknown]);
    assert_eq!(node.change(&note("3"), &root("true"), false).await.unwrap_err().code, Code::Conflict);

    node.forget(&ids).await.unwrap();
    for follow_up in owed {
        node.settle(&follow_up).await.unwrap();
    }
    assert_eq!(node.recover(false, &|_| {}).await.unwrap(), Recovered::default());
}

#[tokio::test]
async fn todays_notes_are_understood_needs_root() {
    let bed = account("/bin/sh", &[FREELY]);
    patiently(leave_notes(&bed)).await;
    patiently(carry_on(&bed)).await;
}

#[tokio::test]
async fn format_1_is_understood_needs_root() {
    let bed = account("/bin/sh", &[FREELY]);
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests/released/1/node");
    let (home, notes) = (bed.node("node").home(), bed.node("node").notes());
    let copy = r#"cp -R user "$0/.garboard" && chown -R --reference="$0" "$0" && cp -R root/nodes "$1""#;
    output_of(Command::new("sh").args(["-c", copy]).args([home, notes]).current_dir(sample)).unwrap();
    patiently(carry_on(&bed)).await;
}

#[tokio::test]
async fn a_newer_format_that_another_login_left_is_refused_needs_root() {
    let bed = account("/bin/sh", &[FREELY]);
    let roots = bed.node("node").notes().join("nodes/test/node");
    std::fs::create_dir_all(&roots).unwrap();
    std::fs::write(roots.join("holder"), "2 future\n").unwrap();
    let node = NodeShell::new(link(&bed, Transport::Builtin), config("run"));
    for claims in [false, true] {
        let error = node.recover(claims, &|_| {}).await.unwrap_err();
        assert!(error.code == Code::Invalid && error.message.contains("newer Garboard"), "{error}");
    }
    assert!(names(&roots) == ["holder"] && names(&bed.node("node").home()).is_empty());
}
