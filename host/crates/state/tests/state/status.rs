//! What a colleague learns from `status`.

use garboard_effect::{Code, Event, Outcome};
use garboard_state::{Ending, Record, Run};

use crate::fixture::*;

on_both!(status_says_where_each_node_stands);

fn ended(run: &Run, stage: &str, node: &str, outcome: Outcome) {
    let error = (outcome == Outcome::Failed).then(|| Code::Exited.with("status 1"));
    run.record(Record::Event(Event::TaskEnded { task: task(stage, node), outcome, milliseconds: 1, error }));
}

async fn status_says_where_each_node_stands(fixture: Fixture) {
    let run = begin(&fixture.storage).await;
    ended(&run, "steps/one", "cp-1", Outcome::Failed);
    ended(&run, "steps/two", "cp-1", Outcome::Skipped);
    run.record(Record::Event(Event::TaskStarted { task: task("steps/one", "wk-1") }));
    let id = intend(&run, "join").await.unwrap();
    let colleague = fixture.colleague();
    let status = colleague.status().await.unwrap();
    assert_eq!(status.runs[0].ending, Ending::Running);

    colleague.unlock(run.id()).await.unwrap();
    let status = colleague.status().await.unwrap();
    assert_eq!(status.runs[0].ending, Ending::NeverEnded);
    let (failed, cut_off) = (status.nodes["cp-1"].last.clone().unwrap(), &status.nodes["wk-1"]);
    assert_eq!(
        (&*failed.stage, failed.outcome, failed.error),
        ("steps/one", Some(Outcome::Failed), Some("status 1".into()))
    );
    assert_eq!((cut_off.last.clone().unwrap().outcome, &cut_off.unfinished[0].id), (None, &id));

    let next = begin(&colleague).await;
    resolve(&next, &id);
    ended(&next, "steps/two", "wk-1", Outcome::Changed);
    end(&next).await;
    let status = colleague.status().await.unwrap();
    assert_eq!((status.unfinished, status.runs.len()), (Vec::new(), 2));
    assert_eq!(status.nodes["wk-1"].last.clone().unwrap().outcome, Some(Outcome::Changed));
}

#[tokio::test]
async fn local_state_that_a_move_to_a_node_left_behind_is_named() {
    let local = Fixture::new(Kind::Local);
    end(&begin(&local.storage).await).await;
    let moved = Fixture::at(Kind::Node, &local.root, "first");
    let warnings = moved.storage.status().await.unwrap().warnings;
    for place in [local.path(""), moved.path("")] {
        assert!(warnings[0].contains(place.to_str().unwrap()), "{warnings:?}");
    }
    let run = begin(&moved.storage).await;
    assert_eq!(run.warnings(), warnings);
    end(&run).await;

    std::fs::remove_dir_all(local.path("journal")).unwrap();
    assert_eq!(begin(&moved.storage).await.warnings(), [""; 0]);
}
