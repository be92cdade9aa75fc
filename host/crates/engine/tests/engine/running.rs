//! Plain stages: barriers, failures, retries, timeouts and consent.

use garboard_effect::{Code, Event};
use garboard_engine::Selection;
use serde_json::{Value as Json, json};

use crate::fakes::{World, module};

/// A stage `a` for the workers, with these fields too, then a stage `b` for them.
fn two_stages(mut a: Json) -> Json {
    (a["name"], a["nodes"]) = (json!("a"), json!(["worker"]));
    json!([a, { "name": "b", "nodes": ["worker"] }])
}

#[tokio::test(start_paused = true)]
async fn a_stage_waits_for_the_whole_of_the_one_before() {
    let (summary, seen) =
        World::scripted(&[("a@wk-1", "work work")]).apply(two_stages(json!({ "concurrency": 2 }))).await;
    assert_eq!(seen.timeline(), "0: a@wk-1 a@wk-2 | 1: a@wk-3 | 3: b@wk-1 b@wk-2 b@wk-3");
    assert_eq!((summary.unchanged, summary.milliseconds, summary.run.as_str()), (6, 4000, "run-1"));
    let events = seen.events.lock().unwrap();
    assert!(matches!(
        events[..],
        [Event::RunStarted { .. }, Event::StageStarted { .. }, .., Event::TaskEnded { .. }]
    ));
}

#[tokio::test(start_paused = true)]
async fn a_failure_lets_its_stage_finish_and_then_stops_the_run() {
    for (code, failed, waiting) in [("failed", 1, 0), ("unknown", 1, 0), ("waiting", 0, 1)] {
        let (summary, seen) =
            World::scripted(&[("a@wk-1", code)]).apply(two_stages(json!({ "concurrency": 1 }))).await;
        assert_eq!(seen.timeline(), "0: a@wk-1 | 1: a@wk-2 | 2: a@wk-3");
        assert_eq!(
            (summary.failed, summary.waiting, summary.unchanged, summary.skipped),
            (failed, waiting, 2, 3)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn keep_going_leaves_only_the_failed_node_behind() {
    let (summary, seen) =
        World::scripted(&[("a@wk-2", "failed")]).apply(two_stages(json!({ "keep_going": true }))).await;
    assert_eq!(seen.timeline(), "0: a@wk-1 a@wk-2 a@wk-3 | 1: b@wk-1 b@wk-3");
    assert_eq!((summary.failed, summary.skipped), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn only_a_plain_failure_is_retried() {
    let stages = json!([{ "name": "a", "retries": 2, "retry_delay": "3s" }]);
    let (_, seen) = World::scripted(&[("a", "unreachable")]).apply(stages.clone()).await;
    assert_eq!(seen.timeline(), "0: a | 4: a | 8: a");

    let (summary, _) = World::scripted(&[("a", "change-then-flake")]).apply(stages.clone()).await;
    assert_eq!((summary.changed, summary.failed), (1, 0));

    for words in ["unknown", "denied", "invalid", "waiting", "stopped", "limit", "stop failed"] {
        assert_eq!(
            World::scripted(&[("a", words)]).apply(stages.clone()).await.1.timeline(),
            "0: a",
            "{words}"
        );
    }
    assert_eq!(
        World { plan: true, ..World::scripted(&[("a", "failed")]) }.apply(stages).await.1.timeline(),
        "0: a"
    );
}

#[tokio::test(start_paused = true)]
async fn a_guest_is_dropped_after_its_timeout_and_still_judged() {
    let (summary, seen) =
        World::scripted(&[("a", "hang")]).apply(json!([{ "name": "a", "timeout": "1m" }])).await;
    assert_eq!((summary.failed, summary.milliseconds, *seen.finished.lock().unwrap()), (1, 65_000, 1));
}

#[tokio::test(start_paused = true)]
async fn no_task_starts_once_the_run_is_stopped() {
    let (summary, seen) =
        World::scripted(&[("a@wk-1", "stop")]).apply(two_stages(json!({ "concurrency": 1 }))).await;
    assert_eq!((seen.timeline().as_str(), summary.interrupted, summary.skipped), ("0: a@wk-1", true, 5));
}

#[tokio::test(start_paused = true)]
async fn consent_comes_once_and_before_the_lock() {
    let stages = two_stages(json!({ "destructive": true }));
    let (summary, seen) = World { refuses: true, ..World::default() }.apply(stages.clone()).await;
    assert_eq!((summary.error.unwrap().code, *seen.begun.lock().unwrap()), (Code::Waiting, None));

    let (_, seen) = World::scripted(&[("a", "destroy")]).apply(stages.clone()).await;
    assert_eq!(*seen.questions.lock().unwrap(), ["run the destructive stage a/a on wk-1, wk-2, wk-3"]);

    let (summary, _) =
        World { plan: true, refuses: true, ..World::scripted(&[("b", "destroy")]) }.apply(stages).await;
    assert_eq!(summary.unchanged, 6);

    let (summary, seen) =
        World { refuses: true, ..World::scripted(&[("a", "destroy")]) }.apply(two_stages(json!({}))).await;
    assert_eq!((summary.waiting, seen.questions.lock().unwrap().len()), (3, 1));
}

#[tokio::test(start_paused = true)]
async fn a_held_lock_is_the_runs_error() {
    let (summary, seen) = World { locked: true, ..World::default() }.apply(two_stages(json!({}))).await;
    assert_eq!((summary.error.unwrap().message, seen.timeline()), ("locked".into(), String::new()));
}

#[tokio::test(start_paused = true)]
async fn only_chosen_nodes_that_are_unreachable_are_left_out() {
    let dead = vec![("cp-2", Code::Unreachable), ("wk-1", Code::Unreachable), ("wk-2", Code::Denied)];
    let selection =
        Selection { nodes: vec!["worker".into()], skip_unreachable: true, ..Selection::default() };
    let a = module("a", json!([{ "name": "a", "nodes": ["all"] }, { "name": "once" }]));
    let (summary, seen) = World { dead, ..World::default() }.run("  - use: a.wasm", &[a], &selection).await;
    assert_eq!(seen.timeline(), "10: a@wk-2 a@wk-3 | 11: once");
    assert_eq!(summary.unreachable, ["wk-1"]);
}

#[tokio::test(start_paused = true)]
async fn an_earlier_stage_can_pick_the_nodes() {
    let stages = json!([{ "name": "a" }, { "name": "b", "nodes": ["worker"], "nodes_from": "k", "concurrency": 1 }, { "name": "c" }]);
    let listing = |list| World { run_values: vec![("k", list)], ..World::default() }.apply(stages.clone());
    assert_eq!(
        listing(json!(["wk-3", "cp-1", "wk-1", "wk-3"])).await.1.timeline(),
        "0: a | 1: b@wk-3 | 2: b@wk-1 | 3: c"
    );
    assert_eq!(listing(json!("wk-1")).await.0.failed, 1);
    assert_eq!(World::default().apply(stages.clone()).await.1.timeline(), "0: a | 1: c");

    let (summary, _) = World { plan: true, ..World::scripted(&[("a", "withheld")]) }.apply(stages).await;
    assert_eq!((summary.after_apply, summary.unchanged), (2, 1));
}
