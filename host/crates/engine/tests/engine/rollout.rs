//! Rolling groups and the disruption limits.

use std::sync::Arc;

use garboard_effect::Code;
use garboard_engine::Selection;
use serde_json::{Value as Json, json};

use crate::fakes::{World, module};

const ONE: &str = "  - use: a.wasm";
const TWO_WORKERS: &str = "  - use: a.wasm\ndisruption: { workers: 2 }";

fn rolling(batch: usize, disruptive: bool) -> Json {
    let drain = json!({ "name": "drain", "group": "g", "nodes": ["worker"], "disruptive": disruptive });
    let stages = json!([drain, { "name": "up", "group": "g", "nodes": ["worker"] }]);
    json!({ "name": "a", "actions": { "apply": { "stages": stages, "rolling": [{ "group": "g", "batch": batch }] } } })
}

async fn timeline(world: World, yaml: &str, modules: &[Json]) -> String {
    world.run(yaml, modules, &Selection::default()).await.1.timeline()
}

#[tokio::test(start_paused = true)]
async fn a_batch_passes_every_stage_and_is_no_larger_than_the_limit() {
    let in_twos = "0: drain@wk-1 drain@wk-2 | 1: up@wk-1 up@wk-2 | 2: drain@wk-3 | 3: up@wk-3";
    assert_eq!(timeline(World::default(), ONE, &[rolling(2, false)]).await, in_twos);
    assert_eq!(timeline(World::default(), TWO_WORKERS, &[rolling(50, true)]).await, in_twos);
}

#[tokio::test(start_paused = true)]
async fn a_rolling_group_stops_at_the_first_failure() {
    let world = World::scripted(&[("drain@wk-2", "failed")]);
    let (summary, seen) = world.run(ONE, &[rolling(1, false)], &Selection::default()).await;
    assert_eq!(seen.timeline(), "0: drain@wk-1 | 1: up@wk-1 | 2: drain@wk-2");
    assert_eq!((summary.failed, summary.skipped), (1, 3));
}

#[tokio::test(start_paused = true)]
async fn a_stage_put_inside_joins_the_group_and_one_put_after_it_does_not() {
    let modules =
        [rolling(2, false), module("b", json!([{ "name": "patch", "nodes": ["cp-1", "wk-1", "wk-3"] }]))];
    assert_eq!(
        timeline(World::default(), "  - use: a.wasm\n  - { use: b.wasm, after: drain }", &modules).await,
        "0: drain@wk-1 drain@wk-2 | 1: patch@wk-1 | 2: up@wk-1 up@wk-2 | 3: drain@wk-3 | 4: patch@wk-3 | 5: up@wk-3"
    );
    let after_group =
        timeline(World::default(), "  - use: a.wasm\n  - { use: b.wasm, after: g }", &modules).await;
    assert!(after_group.ends_with("3: up@wk-3 | 4: patch@cp-1 patch@wk-1 patch@wk-3"), "{after_group}");
}

#[tokio::test(start_paused = true)]
async fn control_planes_and_workers_are_counted_apart() {
    let modules = [module("a", json!([{ "name": "a", "nodes": ["all"], "disruptive": true }]))];
    let seen = timeline(World::default(), TWO_WORKERS, &modules).await;
    assert_eq!(seen, "0: a@cp-1 | 1: a@cp-2 a@wk-1 a@wk-2 | 2: a@wk-3");
    let plan = timeline(World { plan: true, ..World::default() }, ONE, &modules).await;
    assert_eq!(plan, "0: a@cp-1 a@cp-2 a@wk-1 a@wk-2 a@wk-3");
}

#[tokio::test(start_paused = true)]
async fn a_failed_nodes_place_is_not_given_out_again() {
    let stages =
        json!([{ "name": "a", "nodes": ["all"], "disruptive": true, "keep_going": true }, { "name": "b" }]);
    let (summary, seen) = World::scripted(&[("a@cp-1", "failed")]).apply(stages).await;
    assert_eq!((seen.timeline().as_str(), summary.skipped), ("0: a@cp-1", 5));
}

#[tokio::test(start_paused = true)]
async fn a_guest_that_asks_to_disrupt_waits_its_turn() {
    let stages = json!([{ "name": "a", "nodes": ["worker"] }]);
    let (summary, _) = World::scripted(&[("a", "disrupt work")]).apply(stages.clone()).await;
    assert_eq!((summary.unchanged, summary.milliseconds), (3, 4000));
    let (summary, _) = World::scripted(&[("a", "disrupt work failed")]).apply(stages).await;
    assert_eq!((summary.failed, summary.skipped), (1, 2));
}

#[tokio::test(start_paused = true)]
async fn a_wait_that_could_never_end_fails_at_once() {
    let a = module("a", json!([{ "name": "a", "nodes": ["wk-1", "wk-2"], "disruptive": true }]));
    let (summary, _) =
        World::scripted(&[("a", "disrupt-wk-3")]).run(TWO_WORKERS, &[a], &Selection::default()).await;
    assert_eq!((summary.failed, summary.skipped, summary.milliseconds), (1, 1, 1000));

    let world = World::scripted(&[("drain", "disrupt")]);
    let (summary, _) = world.run(ONE, &[rolling(2, false)], &Selection::default()).await;
    assert_eq!((summary.failed, summary.milliseconds), (1, 1000));
}

#[tokio::test(start_paused = true)]
async fn a_control_plane_that_was_left_out_uses_up_a_slot() {
    let selection = Selection { skip_unreachable: true, ..Selection::default() };
    let reboot = [module("a", json!([{ "name": "reboot", "nodes": ["control-plane"], "disruptive": true }]))];
    let world = || World { dead: vec![("cp-2", Code::Unreachable)], ..World::default() };

    let (summary, seen) = world().run(ONE, &reboot, &selection).await;
    assert_eq!((summary.failed, seen.timeline().as_str()), (1, ""));

    let (summary, seen) =
        world().run("  - use: a.wasm\ndisruption: { control_planes: 2 }", &reboot, &selection).await;
    assert_eq!(summary.failed, 0);
    assert!(
        seen.timeline().starts_with("10: reboot@cp-1") && !seen.timeline().contains("cp-1 reboot"),
        "{}",
        seen.timeline()
    );
}

#[tokio::test(start_paused = true)]
async fn no_batch_takes_a_control_plane_and_a_worker_out_together() {
    let mut module = rolling(50, true);
    module["actions"]["apply"]["stages"] =
        json!([{ "name": "drain", "group": "g", "nodes": ["all"], "disruptive": true }]);
    let seen = timeline(World::default(), TWO_WORKERS, &[module]).await;
    assert_eq!(seen, "0: drain@cp-1 | 1: drain@cp-2 | 2: drain@wk-1 drain@wk-2 | 3: drain@wk-3");
}

#[tokio::test(start_paused = true)]
async fn a_node_with_no_role_is_a_control_plane_by_its_name() {
    let head = "name: test
nodes: { cp-1: { local: true }, lab-cp-2: { local: true }, cp-3: { local: true, groups: [worker] }, n4: { local: true } }
workflows:
";
    let modules = [module("a", json!([{ "name": "a", "nodes": ["cp-1", "lab-cp-2"], "disruptive": true }]))];
    let world = || World { head: Some(head), ..World::default() };
    assert_eq!(timeline(world(), TWO_WORKERS, &modules).await, "0: a@cp-1 | 1: a@lab-cp-2");
    let modules = [module("a", json!([{ "name": "a", "nodes": ["cp-3", "n4"], "disruptive": true }]))];
    assert_eq!(timeline(world(), TWO_WORKERS, &modules).await, "0: a@cp-3 a@n4");
}

#[tokio::test(start_paused = true)]
async fn a_stopped_rollout_stays_stopped_once_a_late_inventory_is_read() {
    let stages = json!([
        { "name": "early", "nodes": ["wk-1"], "disruptive": true, "keep_going": true },
        { "name": "make" },
        { "name": "late", "nodes": ["wk-2"], "disruptive": true },
    ]);
    let (world, modules) = (Arc::new(World::scripted(&[("early", "failed")])), [module("a", stages)]);
    let (late, all) = (format!("{ONE}\ninventory: {{ command: [list], after: make }}"), Selection::default());
    let whole = world.build(ONE, &modules, "apply", &all).await;
    let first = world.build(&late, &modules, "apply", &all).await.unwrap();
    let summary = first.run(world.clone(), world.clone(), "run-1", async { whole }).await;
    assert_eq!((world.shared.timeline().as_str(), summary.skipped), ("0: early@wk-1 | 1: make", 1));
}

#[tokio::test]
async fn the_list_of_stages_tells_the_real_batch_and_nodes_and_what_is_replaced() {
    let mut base = rolling(50, true);
    let stages = base["actions"]["apply"]["stages"].as_array_mut().unwrap();
    stages.iter_mut().for_each(|stage| stage["nodes_from"] = "picked".into());
    let modules = [base, module("b", json!([{ "name": "patch", "nodes": ["all"] }]))];
    let yaml = "  - use: a.wasm\n  - { use: b.wasm, replaces: up }\ndisruption: { workers: 2 }";
    let built = Arc::new(World::default()).build(yaml, &modules, "apply", &Selection::default()).await;
    let stages = json!(built.unwrap().stages());
    let facts = ["replaces", "batch", "nodes", "picked_at_run_time"].map(|key| &stages[1][key]);
    assert_eq!(json!(facts), json!(["a/up", 2, ["wk-1", "wk-2", "wk-3"], true]));
    assert!(stages[0]["replaces"].is_null());
}
