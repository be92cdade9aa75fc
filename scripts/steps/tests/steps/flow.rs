//! `when`, `for_each`, `read`, results, handlers and other modules' operations.

use garboard_sdk::{
    operations::{Call, Changed, Operation},
    prelude::*,
    testing::{Bed, Reply},
};
use garboard_steps::{LOCAL_PATHS, workflow};

fn bed(settings: Json) -> Bed {
    let mut bed = Bed::new(workflow, settings);
    bed.add_node("db-1", ["db"]).write("id", "c7\n");
    bed.add_node("web-1", ["web"]).write("id", "w1\n");
    bed.add_node("web-2", ["web"]).write("id", "w2\n");
    bed.secret("token", "s3cret-text");
    bed.on(["sh", "-c"], |_| Reply::ok());
    bed.on(["sh", "-c", "-e", "cat id"], |call| Reply::out(call.node().text("id").unwrap()));
    bed
}

fn render(text: &str) -> Json {
    json!({ "render": text })
}

fn file(path: impl Into<Json>, content: &str) -> Json {
    json!({ "path": path.into(), "content": render(content) })
}

#[test]
fn a_role_with_loops_results_and_handlers_survives_any_interruption() {
    let mut bed = bed(json!({
        "vars": { "sites": ["a", "b", "skip"], "port": 80 },
        "steps": [
            { "name": "id", "nodes": "db-1", "read": "cat id", "as": "cluster" },
            { "name": "own", "read": "cat id", "as": "own" },
            { "name": "sites", "for_each": "sites", "when": ["'web' in node.groups", "item != 'skip'"], "notify": "reload",
              "file": file(render("sites/{{ item }}"), "{{ cluster.stdout }} {{ own.stdout }} {{ port }}") },
            { "name": "port", "nodes": "web-1", "file": file("port", "{{ port }}"), "notify": ["reload", "log"] },
        ],
        "handlers": [
            { "name": "reload", "run": "reload", "notify": "log" },
            { "name": "log", "file": file("reloaded", "{{ node.name }}") },
            { "name": "unused", "run": "never" },
        ],
    }));
    bed.node("web-2").info.vars.insert("port".into(), 8080.into());

    let planned = bed.plan("apply").ok().changed();
    assert_eq!(bed.sweep("apply").changed(), planned);
    let reloads: Vec<_> = planned.iter().filter(|change| change.contains("sh -c")).collect();
    assert_eq!(reloads, ["web-1: sh -c -e reload", "web-2: sh -c -e reload"]);
    assert_eq!(bed.node("web-1").text("sites/b").unwrap(), "c7 w1 80");
    assert_eq!(bed.node("web-2").text("sites/a").unwrap(), "c7 w2 8080");
    assert_eq!(bed.node("web-2").text("reloaded").unwrap(), "web-2");
    assert!(!bed.node("web-1").exists("sites/skip") && !bed.node("db-1").exists("sites"));
    bed.plan("apply").assert_unchanged();
}

#[test]
fn a_read_runs_whatever_nodes_are_chosen() {
    let mut bed = bed(json!({ "steps": [
        { "name": "id", "nodes": "db", "read": "cat id", "as": "cluster" },
        { "name": "own", "read": "cat id", "as": "own" },
        { "name": "use", "file": file("out", "{{ cluster.stdout }}{{ own.stdout }}") },
    ] }));
    bed.chosen = Some(vec!["web-2".into()]);
    assert_eq!(
        bed.apply().ok().order(),
        ["id on db-1", "own on db-1", "own on web-1", "own on web-2", "use on web-2"]
    );
    assert_eq!(bed.node("web-2").text("out").unwrap(), "c7w2");
}

#[test]
fn a_plan_never_guesses_the_output_of_a_change() {
    let mut bed = bed(json!({ "steps": [
        { "name": "make", "nodes": "db-1", "run": "cat id", "as": "made" },
        { "name": "needs", "nodes": "db-1", "file": file("out", "{{ made.stdout }}") },
        { "name": "knows", "nodes": "db-1", "when": "made.changed", "file": file("mark", "x") },
    ] }));
    let planned = bed.plan("apply").ok();
    assert_eq!(planned.known_after_apply(), ["needs on db-1"]);
    assert_eq!(planned.changed(), ["db-1: sh -c -e cat id", "db-1: write mark"]);
    bed.apply().ok();
    assert_eq!(bed.node("db-1").text("out").unwrap(), "c7");
}

#[test]
fn statuses_skips_and_loops_show_in_results() {
    let mut bed = bed(json!({ "steps": [
        { "name": "a", "nodes": "db-1", "read": "absent", "status": [0, 3], "as": "a" },
        { "name": "b", "nodes": "db-1", "run": "x", "when": "a.rc == 0", "as": "b" },
        { "name": "c", "nodes": "db-1", "read": "cat id", "for_each": [1, 2], "as": "c" },
        { "name": "d", "nodes": "db-1",
          "file": file("out", "{{ a.status }} {{ b.skipped }} {% for r in c.results %}{{ r.item }}{{ r.stdout }}{% endfor %}") },
    ] }));
    bed.on(["sh", "-c", "-e", "absent"], |_| Reply::fail(3, ""));
    assert_eq!(bed.apply().ok().changed(), ["db-1: write out"]);
    assert_eq!(bed.node("db-1").text("out").unwrap(), "3 True 1c72c7");
    bed.on(["sh", "-c", "-e", "absent"], |_| Reply::fail(4, ""));
    assert_eq!(bed.apply().failure().code, Code::Exited);
}

#[test]
fn a_handler_in_a_rolling_group_runs_for_each_batch() {
    let mut bed = bed(json!({
        "rolling": { "g": 1 },
        "steps": [
            { "name": "conf", "nodes": "web", "group": "g", "file": file("conf", "x"), "notify": "restart" },
            { "name": "last", "nodes": "db", "run": "x" },
        ],
        "handlers": [{ "name": "restart", "group": "g", "run": "restart" }],
    }));
    let expected = ["conf on web-1", "restart on web-1", "conf on web-2", "restart on web-2", "last on db-1"];
    assert_eq!(bed.apply().ok().order(), expected);
}

#[test]
fn a_rendered_value_takes_the_type_that_stands_there() {
    let mut bed = bed(json!({
        "vars": { "n": 7, "no_mode": null, "token": { "secret": "token" }, "codes": [0, 1] },
        "steps": [
            { "name": "a", "nodes": "db-1",
              "file": { "path": render("{{ n }}"), "content": render("{{ n > 1 }}"), "mode": render("{{ no_mode }}") } },
            { "name": "b", "nodes": "db-1", "run": "keep", "status": render("{{ codes }}"),
              "env": { "T": render("t={{ token }}") } },
            { "name": "c", "nodes": "db-1", "run": "keep", "env": { "render": "{{ plain }}" } },
        ],
    }));
    bed.on(["sh", "-c", "-e", "keep"], |call| {
        let (name, value) =
            call.env.first_key_value().map(|(name, value)| (name.clone(), value.clone())).unwrap();
        call.node().write(&name, value);
        Reply::ok()
    });
    bed.apply().ok();
    let texts = ["7", "T", "render"].map(|path| bed.node("db-1").text(path).unwrap());
    assert_eq!(texts, ["True", "t=s3cret-text", "{{ plain }}"]);
}

#[test]
fn mistakes_are_refused_with_their_place_before_anything_connects() {
    let cases = [
        (json!({ "run": "x", "when": "a ==" }), "/when", ""),
        (json!({ "run": "x", "when": "nope" }), "/when", "nope"),
        (json!({ "run": "x", "when": "only_db == 1" }), "/when", "web-1"),
        (json!({ "run": "x", "for_each": "3" }), "/for_each", "no list"),
        (json!({ "run": "x", "for_each": "range(10001) | list" }), "/for_each", "10000"),
        (json!({ "run": render("{{ item.a }}"), "for_each": [{ "a": 1 }, { "b": 2 }] }), "/run", "item 2"),
        (json!({ "run": render("{% if %}"), "when": false }), "/run", ""),
        (json!({ "file": file(render("{{ seen.stdout }}"), "{{ nope }}") }), "/file/content", "nope"),
        (json!({ "file": file(render("~/{{ 1 }}"), "") }), "/file/path", "~"),
        (json!({ "file": { "path": "p", "template": "bad.j2" } }), "/file/template", "bad.j2"),
        (json!({ "file": { "path": "p", "content": null, "mode": "0644" } }), "/file", "nothing after"),
        (json!({ "read": "x", "as": "seen" }), "/as", "earlier"),
        (
            json!({ "file": { "path": "p", "content": "", "mode": render("{{ 420 }}") } }),
            "/file/mode",
            "quote",
        ),
        (json!({ "file": file("p", "{{ none }}") }), "/file/content", "none"),
        (json!({ "run": "x", "notify": "nobody" }), "/notify", "nobody"),
        (json!({ "read": "x", "notify": "h" }), "/notify", "changes nothing"),
        (json!({ "read": "x", "as": "node" }), "/as", "already"),
        (json!({ "read": "x", "as": "a-b" }), "/as", "no name"),
        (json!({ "run": "x", "prune": true }), "/prune", "goes with"),
        (json!({ "apply": render("{{ item }}"), "prune": true, "for_each": ["a"] }), "/for_each", "set"),
        (json!({ "operation": "acme/mark", "with": { "nmae": "x" } }), "/with", "nmae"),
        (json!({ "operation": "acme/other" }), "/operation", "acme/other"),
    ];
    for (mut step, key, words) in cases {
        step["name"] = "x".into();
        let first = json!({ "name": "first", "read": "cat id", "as": "seen" });
        let mut bed = bed(json!({ "steps": [first, step], "handlers": [{ "name": "h", "run": "x" }] }));
        bed.node("db-1").info.vars.insert("only_db".into(), 1.into());
        bed.world.operator.write("bad.j2", "{{ seen.stdout }}\n{{ nope }}\n");
        bed.offer("acme", acme);
        let error = bed.stages("apply").expect_err(key);
        assert_eq!(error.details, Some(json!({ "pointer": format!("/steps/1{key}") })), "{error}");
        assert!(error.message.contains(words), "{error}");
    }
}

#[test]
fn a_secret_is_never_rendered_into_a_script() {
    let steps = json!([{ "name": "a", "run": render("login {{ token }}") }]);
    let mut bed = bed(json!({ "vars": { "token": { "secret": "token" } }, "steps": steps }));
    assert!(bed.stages("apply").unwrap_err().message.contains("under `env`"));
}

#[test]
fn what_only_the_run_can_know_is_never_refused_early() {
    let mut bed = bed(json!({ "steps": [
        { "name": "id", "read": "cat id", "as": "id" },
        { "name": "a", "when": "id.stdout == 'other'", "file": file("a", "{{ nope }}") },
        { "name": "b", "nodes": "web", "file": file("b", "{{ heap }}") },
    ] }));
    bed.overrides.push(("web".into(), json!({ "vars": { "heap": 512 } })));
    assert_eq!(bed.apply().ok().changed(), ["web-1: write b", "web-2: write b"]);
    assert_eq!(bed.node("web-1").text("b").unwrap(), "512");
}

#[test]
fn a_late_mistake_in_one_item_changes_nothing_for_the_others() {
    let mut bed = bed(json!({ "steps": [
        { "name": "id", "nodes": "db-1", "read": "cat id", "as": "id" },
        { "name": "a", "nodes": "db-1", "for_each": "[{'p': id.stdout}, {}]", "file": file(render("{{ item.p }}"), "") },
    ] }));
    let outcome = bed.apply();
    assert_eq!((outcome.failure().code, outcome.changes.len()), (Code::Invalid, 0));
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Mark {
    name: String,
}

fn acme() -> Workflow<NoSettings> {
    fn mark(call: &Call, mark: &Mark) -> Result<Changed> {
        Ok(call.file(&mark.name)?.write("marked")?.into())
    }
    Workflow::new("acme", "1.0.0").operations([Operation::on_node("mark", "Leaves a mark", mark)])
}

#[test]
fn another_modules_operation_is_a_step_like_any_other() {
    let mut bed = bed(json!({
        "steps": [{ "name": "a", "when": "'db' in node.groups", "for_each": [1], "notify": "h",
                    "operation": "acme/mark", "with": { "name": render("{{ item }}") } }],
        "handlers": [{ "name": "h", "run": "reload" }],
    }));
    bed.offer("acme", acme);
    assert_eq!(bed.sweep("apply").changed(), ["db-1: write 1", "db-1: sh -c -e reload"]);
}

#[test]
fn every_local_path_of_an_operation_is_asked_for() {
    for operation in garboard_operations::all() {
        let (name, schema) = (operation.name(), operation.arguments());
        for (key, _) in
            schema["properties"].as_object().unwrap().iter().filter(|(_, it)| it["x-local"].is_string())
        {
            assert!(LOCAL_PATHS.contains(&&*format!("/*/*/{name}/{key}")), "{name}.{key}");
            assert!(schema["x-short"] != **key || LOCAL_PATHS.contains(&&*format!("/*/*/{name}")), "{name}");
        }
    }
}

#[test]
fn sudo_beside_the_steps_is_their_default() {
    let mut bed = bed(json!({
        "sudo": true,
        "steps": [
            { "name": "a", "nodes": "db-1", "run": "whoami", "notify": "c" },
            { "name": "b", "nodes": "web-1", "run": "whoami", "sudo": false },
        ],
        "handlers": [{ "name": "c", "run": "whoami" }],
    }));
    bed.on(["sh", "-c", "-e", "whoami"], |call| {
        let users = call.node().text("users").unwrap_or_default() + if call.sudo { "root " } else { "ops " };
        call.node().write("users", users);
        Reply::ok()
    });
    bed.apply().ok();
    assert_eq!(bed.node("db-1").text("users").unwrap(), "root root ");
    assert_eq!(bed.node("web-1").text("users").unwrap(), "ops ");

    bed.overrides.push(("web".into(), json!({ "sudo": false })));
    assert!(bed.stages("apply").unwrap_err().message.contains("`overrides` can't change `sudo`"));
}

#[test]
fn a_handler_is_planned_after_an_unknown_change_and_suits_only_the_nodes_that_owe_it() {
    let mut bed = bed(json!({
        "steps": [
            { "name": "make", "nodes": "db-1", "run": "cat id", "as": "made" },
            { "name": "conf", "when": "'db' in node.groups", "file": file("out", "{{ made.stdout }}"), "notify": "h" },
        ],
        "handlers": [{ "name": "h", "run": render("restart {{ unit }}") }],
    }));
    bed.node("db-1").info.vars.insert("unit".into(), "db".into());
    assert_eq!(bed.plan("apply").ok().changed(), ["db-1: sh -c -e cat id", "db-1: sh -c -e restart db"]);
}

#[test]
fn a_handler_is_never_cleared_without_having_succeeded() {
    let steps = json!([{ "name": "a", "nodes": "db-1", "file": file("out", "x"), "as": "a", "notify": "h" }]);
    let mut bed = bed(json!({ "steps": steps, "handlers": [{ "name": "h", "run": "x", "status": 3 }] }));
    bed.apply().failure();
    assert_eq!(bed.apply().failure().code, Code::Exited);
    bed.settings["handlers"][0]["when"] = "a.changed".into();
    assert!(bed.stages("apply").unwrap_err().message.contains("a later run"));
}

#[test]
fn the_host_is_told_to_look_for_a_file_with_a_rendered_name() {
    let mut bed = bed(json!({ "steps": [
        { "name": "first", "run": "x" },
        { "name": "a", "for_each": ["gone"], "file": { "path": "p", "template": render("{{ item }}.j2") } },
    ] }));
    assert_eq!(bed.stages("apply").unwrap()["stages"][1]["reads"], json!(["gone.j2"]));
}
