//! What a colleague learns from `status`.

use garboard_effect::{Code, Event, Outcome, Summary};
use garboard_state::{Ending, Record, Run, new_run_id};

use crate::bed::*;

on_both!(status_says_where_each_node_stands, only_a_whole_run_makes_up_for_a_failed_one);

fn ended(run: &Run, stage: &str, node: &str, outcome: Outcome) {
    let error = (outcome == Outcome::Failed).then(|| Code::Exited.with("status 1"));
    run.record(Record::Event(Event::TaskEnded { task: task(stage, node), outcome, milliseconds: 1, error }));
}

async fn status_says_where_each_node_stands(bed: Bed) {
    let run = begin(&bed.storage).await;
    ended(&run, "steps/one", "cp-1", Outcome::Failed);
    ended(&run, "steps/two", "cp-1", Outcome::Skipped);
    run.record(Record::Event(Event::TaskStarted { task: task("steps/one", "wk-1") }));
    let id = intend(&run, "join").await.unwrap();
    let colleague = bed.colleague();
    let status = colleague.status().await.unwrap();
    assert_eq!((&status.runs[0].ending, &status.resume), (&Ending::Running, &None));

    colleague.unlock(run.id()).await.unwrap();
    let status = colleague.status().await.unwrap();
    assert_eq!(status.runs[0].ending, Ending::NeverEnded);
    assert_eq!(status.resume.unwrap(), ["garboard", "apply"]);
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
    assert_eq!((status.resume, status.unfinished, status.runs.len()), (None, Vec::new(), 2));
    assert_eq!(status.nodes["wk-1"].last.clone().unwrap().outcome, Some(Outcome::Changed));
}

async fn only_a_whole_run_makes_up_for_a_failed_one(bed: Bed) {
    for (action, line, failed, resume) in [
        ("apply", "apply", 1, Some("apply")),
        ("backup", "run backup", 0, Some("apply")),
        ("apply", "apply --nodes=wk-1", 0, Some("apply")),
        ("apply", "apply --json", 0, None),
    ] {
        let run = bed
            .storage
            .begin(&new_run_id(), action, line.split(' ').map(Into::into).collect())
            .await
            .unwrap();
        run.end(&Summary { failed, ..Summary::default() }).await.unwrap();
        assert_eq!(
            bed.storage.status().await.unwrap().resume.map(|words| words.join(" ")).as_deref(),
            resume
        );
    }
}
