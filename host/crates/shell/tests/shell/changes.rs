use std::collections::BTreeSet;
use std::time::Duration;

use garboard_effect::Code;
use garboard_shell::{Cause, EarlierResult, Invocation, NodeShell, Note, Recovered};

use crate::machine::*;

on_each_shell!(
    a_change_outlives_its_host,
    a_timeout_holds_without_a_host,
    an_older_run_is_fenced_out,
    a_live_run_that_is_fenced_out_takes_no_result_away,
    follow_ups_last_until_a_change_succeeds,
    a_follow_up_is_owed_without_a_change,
    a_lost_supervisor_is_unknown,
    notes_are_deleted_and_an_id_starts_once,
    a_newer_format_is_refused,
);

async fn look_back(node: &NodeShell) -> Recovered {
    node.recover(false, &|_| {}).await.unwrap()
}

/// Starts a change and drops everything, as a killed host does, once the file `started` is there.
async fn start_and_die(machine: &Machine, note: &Note, command: &Invocation) {
    let node = machine.node("old");
    tokio::select! {
        outcome = node.change(note, command, false) => panic!("it ended early: {outcome:?}"),
        () = until("it starts", || !machine.read("started").is_empty()) => {}
    }
}

async fn a_change_outlives_its_host(machine: Machine) {
    let command = sh("echo once >>started; until [ -e go ]; do sleep 0.05; done; echo done; exit 3");
    start_and_die(&machine, &Note { owes: vec!["restart".into()], ..note("one") }, &command).await;
    let node = machine.node("new");
    assert_eq!(look_back(&node).await.changes[0].result, EarlierResult::Running);
    let recovered = node.recover(true, &|summary| machine.write("go", summary)).await.unwrap();
    let [earlier] = recovered.changes.as_slice() else { panic!("{recovered:?}") };
    assert_eq!((earlier.id.as_str(), earlier.run.as_str()), ("one", "old"));
    assert_eq!(earlier.result, EarlierResult::Exited(3, b"done\n".into()));
    assert_eq!((machine.read("started"), machine.read("go")), ("once\n".into(), "summary of one".into()));
    assert_eq!(recovered.owed, BTreeSet::from(["restart".into()]));
    node.forget(&["one".into()]).await.unwrap();
    assert_eq!(look_back(&node).await.changes, []);
}

async fn a_timeout_holds_without_a_host(machine: Machine) {
    let command = Invocation { timeout: Some(Duration::from_secs(3)), ..sh("echo $$ >started; sleep 100") };
    start_and_die(&machine, &note("one"), &command).await;
    until("it is ended", || !is_running(&machine.read("started"))).await;
    let recovered = machine.node("new").recover(true, &|_| {}).await.unwrap();
    assert_eq!(recovered.changes[0].result, EarlierResult::Exited(124, vec![]));
}

async fn an_older_run_is_fenced_out(machine: Machine) {
    let (old, new) = (machine.node("a-longer-old-name"), machine.node("new"));
    old.change(&note("1"), &sh("echo old >>log"), false).await.unwrap();
    new.recover(true, &|_| {}).await.unwrap();
    old.recover(true, &|_| {}).await.unwrap();
    assert_eq!(old.change(&note("2"), &sh("echo old >>log"), false).await.unwrap_err().code, Code::Stopped);
    new.change(&note("3"), &sh("echo new >>log"), false).await.unwrap();
    machine.node("unlock").fence().await.unwrap();
    assert_eq!(new.change(&note("4"), &sh("echo new >>log"), false).await.unwrap_err().code, Code::Stopped);
    assert_eq!(machine.read("log"), "old\nnew\n");
    let ids: Vec<_> =
        look_back(&machine.node("next")).await.changes.into_iter().map(|change| change.id).collect();
    assert_eq!(ids, ["1", "3"]);
}

async fn a_live_run_that_is_fenced_out_takes_no_result_away(machine: Machine) {
    let (old, new) = (machine.node("old"), machine.node("new"));
    // The note of 2 is listed after that of 4.
    old.change(&note("2"), &sh("exit 2"), false).await.unwrap();
    let notes = || names(&machine.notes()).into_iter().filter(|name| name.starts_with("change."));
    let finished = machine.notes().join(notes().next().unwrap());
    let (slow, command) = (note("4"), sh("echo >started; until [ -e go ]; do sleep 0.05; done; exit 4"));
    let finishing = async {
        assert_eq!(old.change(&slow, &command, false).await.unwrap().status, 4);
        old.close().await;
    };
    // As a deletion does that began just before the claim.
    let on_wait = |_: &str| {
        std::fs::remove_file(&finished).unwrap();
        machine.write("go", "");
    };
    let taking_over = async {
        until("it starts", || machine.at("started").exists()).await;
        new.recover(true, &on_wait).await.unwrap()
    };
    let results: Vec<_> =
        tokio::join!(finishing, taking_over).1.changes.into_iter().map(|it| it.result).collect();
    assert_eq!(results, [EarlierResult::Exited(2, vec![]), EarlierResult::Exited(4, vec![])]);
    assert_eq!(notes().count(), 1);
}

async fn follow_ups_last_until_a_change_succeeds(machine: Machine) {
    let (node, odd) = (machine.node("run"), "../it's\n$odd ".repeat(40));
    node.change(&Note { owes: vec![odd.clone(), "b".into()], ..note("1") }, &sh("exit 1"), false)
        .await
        .unwrap();
    let settling = |id| Note { settles: vec![odd.clone()], ..note(id) };
    node.change(&settling("2"), &sh("exit 1"), false).await.unwrap();
    node.change(&settling("3"), &sh("exit 1"), true).await.unwrap();
    assert_eq!(look_back(&node).await.owed, BTreeSet::from([odd.clone(), "b".into()]));
    node.change(&settling("4"), &sh("true"), false).await.unwrap();
    assert_eq!(look_back(&node).await.owed, BTreeSet::from(["b".into()]));
    node.settle("b").await.unwrap();
    assert_eq!(look_back(&node).await.owed, BTreeSet::new());
}

async fn a_follow_up_is_owed_without_a_change(machine: Machine) {
    let (old, new) = (machine.node("old"), machine.node("new"));
    old.owe("it's", &Cause::default()).await.unwrap();
    assert_eq!(new.recover(true, &|_| {}).await.unwrap().owed, BTreeSet::from(["it's".into()]));
    assert_eq!(old.owe("late", &Cause::default()).await.unwrap_err().code, Code::Stopped);
    assert_eq!(old.settle("it's").await.unwrap_err().code, Code::Stopped);
    assert_eq!(look_back(&new).await.owed, BTreeSet::from(["it's".into()]));

    // A reset may delete the notes under a running shell.
    std::fs::remove_dir_all(machine.notes()).unwrap();
    new.owe("again", &Cause::default()).await.unwrap();
    assert_eq!(look_back(&new).await.owed, BTreeSet::from(["again".into()]));
}

async fn a_lost_supervisor_is_unknown(machine: Machine) {
    start_and_die(&machine, &note("one"), &sh("kill -9 $PPID; echo yes >started")).await;
    let recovered = machine.node("new").recover(true, &|_| {}).await.unwrap();
    assert_eq!(recovered.changes[0].result, EarlierResult::Unknown);
}

async fn notes_are_deleted_and_an_id_starts_once(machine: Machine) {
    let node = machine.node("run");
    for number in 0..90 {
        node.change(&note(&number.to_string()), &Invocation::new(["true"]), false).await.unwrap();
    }
    assert_eq!(node.change(&note("89"), &sh("echo >twice"), false).await.unwrap_err().code, Code::Conflict);
    node.close().await;
    let kept = || names(&machine.notes()).into_iter().filter(|name| name != "holder").collect::<Vec<_>>();
    until("only the claim is left", || kept() == ["claim"]).await;
    assert!(!machine.at("twice").exists());

    // A reset may delete the notes under a running shell.
    node.change(&note("reset"), &sh("rm -r .garboard"), false).await.unwrap();
    assert_eq!(node.change(&note("after"), &sh("exit 4"), false).await.unwrap().status, 4);
}

async fn a_newer_format_is_refused(machine: Machine) {
    let (running, claim) = (machine.node("running"), machine.notes().join("claim"));
    running.recover(true, &|_| {}).await.unwrap();
    std::fs::write(&claim, "2 future\n").unwrap();
    let before = names(&machine.notes());
    let node = machine.node("run");
    for error in [
        node.recover(false, &|_| {}).await.unwrap_err(),
        node.recover(true, &|_| {}).await.unwrap_err(),
        node.change(&note("1"), &sh("echo >made"), false).await.unwrap_err(),
        node.owe("restart", &Cause::default()).await.unwrap_err(),
        node.fence().await.unwrap_err(),
    ] {
        assert!(error.code == Code::Invalid && error.message.contains("newer Garboard"), "{error}");
    }
    assert_eq!(names(&machine.notes()), before);
    // To a run that was there first, it is a takeover.
    assert_eq!(running.change(&note("2"), &sh("echo >made"), false).await.unwrap_err().code, Code::Stopped);
    assert_eq!(std::fs::read(claim).unwrap(), b"2 future\n");
    assert!(!machine.at("made").exists());
}
