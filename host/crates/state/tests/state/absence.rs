//! The node that keeps the state goes away.

use std::{fs, time::Duration};

use garboard_effect::Code;
use garboard_state::{Record, Run, Timing};
use jiff::{SignedDuration, Timestamp};

use crate::fixture::*;

/// A run that has stored and intended something both before and after its node went down.
async fn run_with_its_node_down(fixture: &Fixture) -> Run {
    let run = begin(&fixture.storage).await;
    run.save(&values(&[("same", "0"), ("ours", "0"), ("both", "0"), ("dropped", "0")])).await.unwrap();
    run.before_losing("cp-1").await.unwrap();
    let reboot = intend(&run, "reboot").await.unwrap();
    fixture.go_down().await;
    resolve(&run, &reboot);
    intend(&run, "meanwhile").await.unwrap();
    run.save(&latest()).await.unwrap();
    run
}

fn latest() -> garboard_state::Values {
    values(&[("same", "0"), ("ours", "1"), ("both", "1")])
}

#[tokio::test]
async fn only_the_states_own_node_extends_the_lease() {
    let fixture = Fixture::new(Kind::Node);
    let run = begin(&fixture.storage).await;
    for (node, extended) in [("wk-1", false), ("cp-1", true)] {
        run.before_losing(node).await.unwrap();
        let left = fixture.storage.holder().await.unwrap().unwrap().expires.duration_since(Timestamp::now());
        assert_eq!(left > SignedDuration::from_mins(20), extended);
    }
}

async fn catches_up_when_the_node_is_back(wiped: bool) {
    let fixture = Fixture::new(Kind::Node);
    let run = run_with_its_node_down(&fixture).await;
    if wiped {
        fs::remove_dir_all(fixture.root.join("node/.garboard")).unwrap();
    }
    fixture.come_up();
    let colleague = fixture.colleague();
    until(async || colleague.values().await.unwrap() == latest()).await;
    assert_eq!(refusal(&colleague).await.code, Code::Waiting);
    end(&run).await;
    assert_eq!(unfinished(&begin(&colleague).await), ["meanwhile"]);
    let copy = fixture.root.join(format!("first/.garboard/prod/on-node/journal/{}.jsonl", run.id()));
    assert_eq!(fs::read(copy).unwrap(), fs::read(fixture.journal_path(run.id())).unwrap());
}

#[tokio::test]
async fn a_run_lives_through_a_reboot() {
    catches_up_when_the_node_is_back(false).await;
}

#[tokio::test]
async fn a_run_lives_through_a_wipe() {
    catches_up_when_the_node_is_back(true).await;
}

#[tokio::test]
async fn a_wiped_node_that_another_run_has_used_is_not_taken_back() {
    let fixture = Fixture::new(Kind::Node);
    let run = run_with_its_node_down(&fixture).await;
    fs::remove_dir_all(fixture.root.join("node/.garboard")).unwrap();
    let other = begin(&fixture.colleague()).await;
    other.save(&values(&[("theirs", "2")])).await.unwrap();
    end(&other).await;
    fixture.come_up();
    assert_eq!(soon(run.lost()).await.code, Code::Stopped);
    end(&run).await;
    assert_eq!(fixture.colleague().values().await.unwrap(), values(&[("theirs", "2")]));
    let all = values(&[("same", "0"), ("ours", "1"), ("both", "1"), ("theirs", "2")]);
    assert_eq!(*begin(&fixture.storage).await.values(), all);
}

#[tokio::test]
async fn the_next_run_restores_a_node_that_came_back_wiped() {
    let fixture = Fixture::new(Kind::Node);
    let run = run_with_its_node_down(&fixture).await;
    end(&run).await;
    assert_eq!(fixture.storage.runs().await.unwrap(), [run.id()]);
    let last = fixture.storage.journal(run.id()).await.unwrap().entries.pop().unwrap();
    assert!(matches!(last.record, Record::Ended(_)));

    fs::remove_dir_all(fixture.root.join("node/.garboard")).unwrap();
    fixture.come_up();
    assert_eq!(fixture.storage.values().await.unwrap(), latest());
    end(&begin(&fixture.storage).await).await;
    let next = begin(&fixture.colleague()).await;
    assert_eq!((unfinished(&next), next.values()), (vec!["meanwhile"], &latest()));
}

#[tokio::test]
async fn the_next_run_merges_with_what_a_colleague_did_meanwhile() {
    let fixture = Fixture::new(Kind::Node);
    let run = begin(&fixture.storage).await;
    let early = intend(&run, "early").await.unwrap();
    end(&run).await;
    let run = run_with_its_node_down(&fixture).await;
    end(&run).await;

    let colleague = fixture.colleague();
    colleague.unlock(run.id()).await.unwrap();
    let other = begin(&colleague).await;
    assert_eq!((unfinished(&other), &other.unfinished()[0].id), (vec!["early", "reboot"], &early));
    other.unfinished().iter().for_each(|intent| resolve(&other, &intent.id));
    other.save(&values(&[("same", "2"), ("ours", "0"), ("both", "2"), ("dropped", "0")])).await.unwrap();
    end(&other).await;

    fixture.come_up();
    let next = begin(&fixture.storage).await;
    assert_eq!(unfinished(&next), ["meanwhile"]);
    assert_eq!(colleague.values().await.unwrap(), values(&[("same", "2"), ("ours", "1"), ("both", "2")]));
    assert!(next.warnings()[0].contains("(steps/both)"), "{:?}", next.warnings());
    assert!(fixture.root.join(format!("first/.garboard/prod/on-node/values-of-{}.json", next.id())).exists());
}

#[tokio::test]
async fn an_unexpected_outage_holds_intents_back_until_it_ends() {
    let fixture = Fixture::new(Kind::Node);
    let run = begin(&fixture.storage).await;
    fixture.go_down().await;
    let mut intent = Box::pin(intend(&run, "held back"));
    assert!(tokio::time::timeout(Duration::from_millis(300), &mut intent).await.is_err());
    fixture.come_up();
    let id = intent.await.unwrap();
    assert_eq!(fixture.colleague().status().await.unwrap().unfinished[0].id, id);
}

#[tokio::test]
async fn a_lease_that_cannot_be_renewed_is_lost() {
    let fixture = Fixture::new(Kind::Node);
    let run = begin(&fixture.storage).await;
    fixture.go_down().await;
    tokio::time::pause();
    let error = intend(&run, "never").await.unwrap_err();
    assert_eq!(error.code, Code::Stopped);
    assert!(
        error.message.contains("could not be renewed") && error.message.contains("cp-1 is down"),
        "{error}"
    );
    assert!(run.is_lost());
}

#[tokio::test]
async fn an_absence_outlasts_the_lease_but_has_an_end() {
    let fixture = Fixture::new(Kind::Node);
    let run = run_with_its_node_down(&fixture).await;
    tokio::time::pause();
    tokio::time::sleep(Timing::default().absence / 2).await;
    intend(&run, "still going").await.unwrap();
    tokio::time::sleep(Timing::default().absence / 2 + Timing::default().lease).await;
    assert!(run.is_lost());
}
