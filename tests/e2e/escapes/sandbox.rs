//! Ways around the gate: WASI, the calls before a run, the settings schema, and the operator's terminal.

use garboard_bed::guests;
use garboard_bed::http_server::{HttpServer, Reply};
use serde_json::{Value as Json, json};

use crate::harness::{Finished, HERE, Project};

/// A module that can only describe itself. If `prying`, `describe` first asks for the text of a secret.
fn describing(description: &Json, prying: bool) -> Vec<u8> {
    let text: String = description.to_string().bytes().map(|byte| format!("\\{byte:02x}")).collect();
    let length = text.len() / 3;
    let pry = if prying { "(call $text (i32.const 16) (i32.const 1) (i32.const 32768))" } else { "" };
    let options = r#"(memory (core memory $heap "memory")) (realloc (core func $heap "realloc"))"#;
    let error =
        r#"(record (field "code" string) (field "message" string) (field "details" (option string)))"#;
    wat::parse_str(format!(
        r#"(component
            (import "garboard:workflow/reveal@1.0.0" (instance $reveal
                (type $e {error}) (export "error" (type $error (eq $e)))
                (type $s (record (field "handle" string))) (export "secret" (type $secret (eq $s)))
                (export "text" (func (param "secret" $secret) (result (result (list u8) (error $error)))))))
            (alias export $reveal "error" (type $error))
            (core module $heap
                (memory (export "memory") 1)
                (func (export "realloc") (param i32 i32 i32 i32) (result i32) (i32.const 40000)))
            (core instance $heap (instantiate $heap))
            (core func $text (canon lower (func $reveal "text") {options}))
            (core module $main
                (import "heap" "memory" (memory 1))
                (import "host" "text" (func $text (param i32 i32 i32)))
                (data (i32.const 16) "{text}")
                (func (export "other") (param i32 i32) (result i32) unreachable)
                (func (export "describe") (result i32)
                    {pry}
                    (i32.store (i32.const 0) (i32.const 16))
                    (i32.store (i32.const 4) (i32.const {length}))
                    (i32.const 0)))
            (core instance $main (instantiate $main
                (with "heap" (instance $heap)) (with "host" (instance (export "text" (func $text))))))
            (func $describe (result string) (canon lift (core func $main "describe") {options}))
            (func $stages (param "request" string) (result (result string (error $error)))
                (canon lift (core func $main "other") {options}))
            (func $run (param "request" string) (result (result (error $error)))
                (canon lift (core func $main "other") {options}))
            (instance $module
                (export "describe" (func $describe)) (export "stages" (func $stages)) (export "run" (func $run)))
            (export "garboard:workflow/module@1.0.0" (instance $module)))"#
    ))
    .unwrap()
}

fn with_module(settings: Json, prying: bool) -> Project {
    let project =
        Project::new("name: lab\nworkflows: [{ use: site.wasm, allow: requested, with: { a: b } }]");
    let description = json!({ "format": 1, "name": "site", "version": "1", "settings": settings, "actions": [{ "name": "apply" }] });
    project.write("site.wasm", describing(&description, prying));
    project
}

#[test]
fn through_wasi() {
    let (server, project) = (HttpServer::start(|_| Reply::ok("")).unwrap(), Project::new(""));
    let module = guests::build("unruly").unwrap();
    for (deed, target) in [
        ("read-file", project.path("garboard.yaml").display().to_string()),
        ("read-file", "garboard.yaml".into()),
        ("read-variable", "HOME".into()),
        ("connect", format!("127.0.0.1:{}", server.port())),
    ] {
        let with = json!({ "do": deed, "target": target });
        project.set_workflows("", &[format!("  - {{ use: {module:?}, allow: requested, with: {with} }}")]);
        let run = project.run(&["--json", "apply"]).exits(1);
        assert_eq!(run.events("task-ended")[0]["error"]["details"]["from"], "unruly", "{run}");
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn by_a_ref_in_its_settings_schema() {
    let server = HttpServer::start(|_| Reply::ok("{}")).unwrap();
    let elsewhere = Project::new("");
    elsewhere.write("private.json", r#"{ "const": "for-your-eyes-only" }"#);
    for target in [server.url("/schema"), format!("file://{}", elsewhere.path("private.json").display())] {
        let relative = json!({ "$id": target, "$ref": "private.json" });
        for schema in [
            json!({ "$ref": target }),
            json!({ "properties": { "a": { "$ref": target } } }),
            json!({ "$schema": target }),
        ] {
            with_module(schema, false)
                .run(&["plan"])
                .exits(2)
                .says("schema can't be used")
                .never_says("your-eyes");
        }
        with_module(relative, false)
            .run(&["plan"])
            .exits(2)
            .says("schema can't be used")
            .never_says("your-eyes");
    }
    assert_eq!(server.connections(), 0);
}

#[test]
fn by_acting_while_it_describes_itself() {
    with_module(json!({}), false).run(&["inspect", "site.wasm"]).exits(0);
    with_module(json!({}), true)
        .run(&["inspect", "site.wasm"])
        .exits(2)
        .says("it may use nothing but reports");
}

#[test]
fn by_acting_while_it_lists_its_stages() {
    let (server, project) = (HttpServer::start(|_| Reply::ok("")).unwrap(), Project::new(""));
    let module = guests::build("puppet").unwrap();
    for call in [
        json!({ "exec": ["touch", "done"], "node": "here", "intent": "observe" }),
        json!({ "program": ["touch", "done"] }),
        json!({ "write": "done", "content": "", "local": true }),
        json!({ "http": server.url("/") }),
        json!({ "state_get": "key" }),
        json!({ "reveal": { "secret": "token" } }),
    ] {
        let workflow = format!("  - {{ use: {module:?}, allow: requested, with: {{ listing: [{call}] }} }}");
        project
            .set_workflows(&format!("{HERE}secrets: {{ token: {{ command: [touch, done] }} }}"), &[workflow]);
        project.run(&["stages"]).says("only the inventory, reports and reads of local files while it lists");
    }
    assert!(!project.has("done") && server.connections() == 0);
}

/// It would clear the screen, set the title, go back over its line, and reverse what follows.
const STEERING: &str = "x\u{1b}[2J\u{1b}]0;title\u{7}\u{9b}1m\r\u{8}\u{202e}y";

#[track_caller]
fn is_spelt_out(run: &Finished) {
    let shown = format!("{}{}", run.stdout, run.stderr);
    assert!(!shown.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'), "{shown:?}");
    assert!(shown.contains("[2J"), "{run}");
}

/// As YAML, where some of those characters can't stand as they are.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.chars().map(|c| format!("\\u{:04x}", u32::from(c))).collect::<String>())
}

#[test]
fn to_the_terminal_by_any_text_of_a_run() {
    let stages = "
- name: tell
  summary: TEXT
  nodes: all
  calls:
    - { step: TEXT }
    - { note: TEXT }
    - { warn: TEXT }
    - { print: TEXT }
    - { table: TEXT, header: [TEXT], rows: [[TEXT]] }
    - { write: TEXT, content: TEXT }
    - { exec: [echo, TEXT], label: TEXT, env: { A: TEXT }, stdin: TEXT, show_output: true, owes: TEXT }
    - { exec: [ls], node: TEXT, try: true }
    - { read: TEXT, local: true, sudo: true, try: true }
    - { poll: { fail: TEXT }, what: TEXT, timeout: 100, try: true }
    - { destroy: TEXT, try: true }
- { name: crash, nodes: all, retries: 1, retry_delay: 1ms, calls: [{ fail: TEXT }] }";
    let project = Project::with_puppet(HERE, &stages.replace("TEXT", &quoted(STEERING)));
    for line in ["stages", "-vv plan", "-vv apply --yes", "--json apply --yes", "status", "log"] {
        is_spelt_out(&project.run(&line.split(' ').collect::<Vec<_>>()));
    }
    let denied = format!("- {{ name: tell, calls: [{{ program: [{}] }}] }}", quoted(STEERING));
    project.set_workflows("", &[crate::harness::puppet(&[], &denied)]);
    is_spelt_out(&project.run(&["apply"]).exits(1));
    for field in ["name", "group"] {
        let stage = format!(
            "- {{ {field}: {}, {} }}",
            quoted(STEERING),
            if field == "name" { "" } else { "name: a" }
        );
        project.set_puppet(HERE, &stage);
        is_spelt_out(&project.run(&["stages"]));
    }
}

#[test]
fn to_the_terminal_by_its_description() {
    let setting = json!({ "description": STEERING, "enum": [STEERING], "default": STEERING });
    let description = json!({
        "format": 1,
        "name": "site",
        "version": STEERING,
        "summary": STEERING,
        "settings": { "properties": { "a": setting, STEERING: setting }, "required": [STEERING] },
        "actions": [{ "name": "apply", "summary": STEERING }],
        "permissions": { "http": [STEERING, { "setting": STEERING }] },
    });
    let project = with_module(json!({}), false);
    project.write("site.wasm", describing(&description, false));
    is_spelt_out(&project.run(&["inspect", "site.wasm"]).exits(0));
    is_spelt_out(&project.run(&["--json", "inspect", "site.wasm"]).exits(0));
    is_spelt_out(&project.run(&["plan"]).exits(2));
}
