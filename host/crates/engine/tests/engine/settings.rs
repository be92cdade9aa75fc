//! Settings against their schema, and what each task gets of them.

use std::sync::Arc;

use garboard_engine::Selection;
use serde_json::{Value as Json, json};

use crate::fakes::{World, module};

fn schema() -> Json {
    let form = |key: &str| json!({ "type": "object", "properties": { key: { "type": "string" } }, "required": [key], "additionalProperties": false });
    json!({
        "type": "object",
        "additionalProperties": false,
        "properties": {
            "version": { "type": "string" },
            "token": { "anyOf": [{ "type": "string" }, form("secret"), { "type": "null" }] },
            "mode": { "oneOf": [{ "type": "string", "const": "fast" }, { "type": "string", "const": "safe" }] },
            "steps": { "type": "array", "items": { "$ref": "#/$defs/Step" } },
        },
        "$defs": { "Step": { "anyOf": [form("run"), form("probe")] } },
    })
}

/// Each line of the error, from its line number on.
async fn problems(mut module: Json, schema: Option<Json>, entry: &str) -> Vec<String> {
    module.as_object_mut().unwrap().extend(schema.map(|schema| ("settings".to_owned(), schema)));
    let (world, yaml) = (Arc::new(World::default()), format!("  - use: a.wasm\n{entry}"));
    let error = world.build(&yaml, &[module], "apply", &Selection::default()).await.err();
    let shorten = |line: &str| {
        let parts: Vec<_> = line.split_once("garboard.yaml:").unwrap().1.splitn(3, ':').collect();
        format!("{}{}", parts[0], parts[2])
    };
    error.map(|error| error.message.lines().map(shorten).collect()).unwrap_or_default()
}

#[tokio::test]
async fn every_problem_is_named_once_with_its_line() {
    let entry = "    with:
      verison: x
      token: [1]
      mode: quick
      steps:
        - { run: a, prbe: b }
        - {}
    overrides:
      worker: { version: 1.31 }
      cp-1: { version: fine }";
    let expected = [
        "11 a: setting `verison`: unknown key; did you mean `version`?",
        "12 a: setting `token`: expected text or a map",
        "13 a: setting `mode`: expected `fast` or `safe`",
        "15 a: setting `steps.0.prbe`: unknown key; the keys here are run",
        "16 a: setting `steps.1`: add `run` or `probe`",
        "18 a: setting `version`: expected text; quote it, as in \"1.31\"",
    ];
    assert_eq!(problems(module("a", json!([])), Some(schema()), entry).await, expected);
}

#[tokio::test]
async fn a_secret_and_a_key_with_nothing_after_it_are_valid() {
    let entry = "    with:\n      token: { secret: t }\n      steps:\nsecrets: { t: { env: T } }";
    assert_eq!(problems(module("a", json!([])), Some(schema()), entry).await, [""; 0]);
}

#[tokio::test]
async fn a_module_without_a_schema_takes_no_settings() {
    let found = problems(module("a", json!([])), None, "    with: { x: 1 }").await;
    assert_eq!(found, ["10 a: setting `x`: the module takes no settings"]);
}

#[tokio::test]
async fn a_schema_may_not_reach_out_or_multiply_the_work() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("schema.json"), "{}").unwrap();
    let level = |n: usize| json!({ "$ref": format!("#/$defs/{n}") });
    let mut doubling: Json =
        (0..40).map(|n| (n.to_string(), json!({ "allOf": [level(n + 1), level(n + 1)] }))).collect();
    doubling["40"] = json!({ "type": "object" });
    for schema in [
        json!({ "$ref": format!("file://{}/schema.json", folder.path().display()) }),
        json!({ "allOf": [{ "$ref": "#" }] }),
        json!({ "$ref": "#/$defs/0", "$defs": doubling }),
    ] {
        let found = problems(module("a", json!([])), Some(schema), "").await;
        assert!(found[0].starts_with("9 a: the module's schema can't be used"), "{found:?}");
    }
}

#[tokio::test]
async fn the_modules_own_complaint_gets_a_line() {
    let picky = json!({ "name": "a", "actions": { "apply": { "error": "/steps/1/run" } } });
    let entry = "    with:\n      steps:\n        - run: a\n        - run: b";
    assert_eq!(problems(picky, Some(schema()), entry).await, ["13 a: no good"]);
}

#[tokio::test(start_paused = true)]
async fn a_task_gets_its_nodes_part_of_the_settings() {
    let mut a =
        module("a", json!([{ "name": "s", "nodes": ["all"], "concurrency": 1, "settings_at": "/version" }]));
    a["settings"] = schema();
    let yaml = "  - use: a.wasm
    nodes: [cp-1, worker]
    with: { version: base }
    overrides: { wk-2: { version: own }, worker: { version: group } }";
    let (_, seen) = World::default().run(yaml, &[a], &Selection::default()).await;
    assert_eq!(*seen.settings.lock().unwrap(), ["base", "group", "own", "group"]);
}
