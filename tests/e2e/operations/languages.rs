//! Operations in each language: the generated wrappers, and calls from steps and from one language to another.
//! The modules are those of tests/conformance.

use std::{fs, path::PathBuf};

use garboard_bed::{guests, sshd::SshNodes};
use garboard_builder::{wrapper_languages, wrappers};
use garboard_effect::Operation;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value as Json, json};

use crate::harness::{Project, ROOT, assert_current, built, nodes_of};

const TOKEN: &str = "open sesame";

const REFERENCE: &str = "\
# Operations

An operation looks first, shows its change in a plan, and changes only what differs. `builtin:steps` offers those below, and each is
a key of [a step](steps.md). A module calls the same ones as `ops`, in [Python](python-sdk.md#operations),
[TypeScript](typescript-sdk.md#operations), [Go](go-sdk.md#operations), [Rust](rust-sdk.md#operations) or [C](c-sdk.md#operations).

This page is the reference, made from their schemas by `make docs`. Defaults stand in brackets, and a boolean is otherwise false.
For examples, rules and limits, see [files and folders](operations-files.md), [packages, services and users](operations-system.md),
[the cluster](operations-cluster.md) and [templates](templates.md).

";

const AFTER_REFERENCE: &str = "
## Wrappers for any module

`garboard inspect MODULE` lists the operations that a module offers. With `--wrappers LANGUAGE` it prints one source file with
typed wrappers for them, like the SDK's `ops`; `--wrappers markdown` prints a reference like this one.

```sh
garboard inspect ./acme.wasm --wrappers python > acme.py
```

- The environment lists that module under `workflows`. If it gives it an `id`, pass the same as `--id`.
- An argument that is a keyword of the language gets a final `_`, as in `from_`. In Python and TypeScript, so does one called
  `sudo`, `notify`, `handles` or `vars`.
- Only names of letters, digits, `-`, `_` and `.` become code, and descriptions stay inside comments. An operation with another
  kind of argument name gets no wrapper, and is called by its name. A union, or a type that holds itself, takes any JSON.
";

#[test]
fn the_bundled_wrappers_are_current() {
    let project = Project::new("");
    let made = |language| project.run(&["inspect", "builtin:steps", "--wrappers", language]).exits(0).stdout;
    for (language, file) in [
        ("rust", "src/ops.rs"),
        ("python", "garboard/ops.py"),
        ("typescript", "src/ops.ts"),
        ("go", "ops/ops.go"),
        ("c", "garboard_ops.h"),
    ] {
        assert_current(&format!("guest-sdk/{language}/{file}"), &made(language));
    }
    assert_current("docs/operations.md", &[REFERENCE, &made("markdown"), AFTER_REFERENCE].concat());
}

/// The conformance modules compile these, and tools/lint checks them.
#[test]
fn the_awkward_wrappers_are_current() {
    let described = fs::read_to_string(format!("{ROOT}/tests/conformance/awkward.json")).unwrap();
    let operations: Vec<Operation> = serde_json::from_str(&described).unwrap();
    for (language, file) in [
        ("rust", "src/awkward.rs"),
        ("python", "awkward.py"),
        ("typescript", "src/awkward.ts"),
        ("go", "awkward/awkward.go"),
        ("c", "awkward.h"),
    ] {
        let made = wrappers(language, "conformance", &operations).unwrap();
        assert_current(&format!("tests/conformance/{language}/{file}"), &made);
    }
}

fn taking(arguments: Json) -> [Operation; 1] {
    [Operation { name: "it".into(), arguments, ..Operation::default() }]
}

/// The words of a file that stand outside its comments, by the rules of its language.
fn code_of(language: &str, file: &str) -> Vec<String> {
    let (line, open, close) =
        if language == "python" { ("#", "\"\"\"", "\"\"\"") } else { ("//", "/*", "*/") };
    let (mut code, mut rest) = (String::new(), file);
    while let Some(first) = rest.chars().next() {
        let (start, end) = match () {
            () if rest.starts_with(line) => (line, "\n"),
            () if rest.starts_with(open) => (open, close),
            () => {
                code.push(first);
                rest = &rest[first.len_utf8()..];
                continue;
            }
        };
        rest = &rest[start.len()..];
        while !rest.starts_with(end) {
            let escapes =
                rest.starts_with('\\') && matches!((language, end), ("python", "\"\"\"") | ("c", "\n"));
            rest = &rest[rest.chars().take(1 + usize::from(escapes)).map(char::len_utf8).sum::<usize>()..];
            assert!(!rest.is_empty(), "a comment never ends in\n{file}");
        }
        rest = &rest[end.len()..];
    }
    code.split_whitespace().map(String::from).collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_strangers_text_changes_only_comments(text in r#"(\*|/|"|\\|\?|`|~|'|#|\n|\r|\x00|\u{2028}|\u{202e}| |a|word ){0,150}"#) {
        let made = |language, text: &str| {
            let property = json!({ "type": "string", "description": text, "default": text });
            let schema = json!({ "properties": { "a": property, "b": { "type": "object", "properties": { "c": property } } } });
            let [operation] = taking(schema.clone());
            wrappers(language, "acme", &[Operation { summary: text.into(), result: schema, ..operation }]).unwrap()
        };
        for language in ["rust", "python", "typescript", "go", "c"] {
            let file = made(language, &text);
            prop_assert_eq!(code_of(language, &file), code_of(language, &made(language, "plain")));
            let is_seen = |letter: char| letter.is_ascii_graphic() || " \t\n…’".contains(letter);
            prop_assert!(file.chars().all(is_seen) && !["```", "~~~", "??/"].iter().any(|it| file.contains(it)));
        }
    }
}

#[test]
fn a_schema_that_multiplies_itself_is_refused() {
    let level = |depth: usize| {
        let next = json!({ "$ref": format!("#/$defs/{}", depth + 1) });
        let properties: serde_json::Map<_, _> = ('a'..='z').map(|key| (key.into(), next.clone())).collect();
        json!({ "type": "object", "properties": properties })
    };
    let mut schema = level(0);
    schema["$defs"] = (0..9).map(level).collect();
    for language in wrapper_languages() {
        let error = wrappers(language, "acme", &taking(schema.clone())).unwrap_err();
        assert!(error.message.contains("more than 20000 parts"), "{error}");
    }
}

fn module(language: &str) -> PathBuf {
    match language {
        "rust" => guests::package("garboard-conformance").unwrap(),
        _ => built(&format!("tests/conformance/{language}")),
    }
}

#[test]
fn inspect_lists_operations_and_wraps_anybodys() {
    let (project, module) = (Project::new(""), module("rust"));
    let inspect = |flags: &[&str]| project.run(&[&["inspect", module.to_str().unwrap()], flags].concat());
    inspect(&[]).exits(0).says("mark  Leaves a mark").says("takes: from, notify, path, token");
    assert_eq!(inspect(&["--json"]).exits(0).lines()[0]["operations"][0]["needs_node"], true);
    inspect(&["--wrappers", "Python"]).exits(0).says("from_: str,").says("\"conformance/mark\"");
    inspect(&["--wrappers", "go", "--id", "my-site"])
        .exits(0)
        .says("package mysite")
        .says("\"my-site/mark\"");
    inspect(&["--wrappers", "c", "--id", "a\"b"]).exits(2).says("is not a workflow's id");
    inspect(&["--wrappers", "c", "--json"]).exits(2).says("choose one");
    project.run(&["inspect", "builtin:power", "--wrappers", "c"]).exits(2).says("offers no operations");
}

#[test]
fn a_module_that_uses_no_operation_does_not_import_them() {
    for name in ["certificate-check", "smoke-test", "registry-mirror", "sysctl-hardening"] {
        let module = built(&format!("examples/modules/{name}"));
        let inspected = Project::new("").run(&["inspect", module.to_str().unwrap(), "--json"]).exits(0);
        assert!(
            !inspected.lines()[0]["imports"].as_array().unwrap().contains(&json!("operations")),
            "{name}"
        );
    }
}

/// One module's `mark` serves a step, and then another module's stage.
fn serves(offerer: &str, caller: &str) {
    let (bed, token) = (SshNodes::with_nodes(["n1"]).unwrap(), json!({ "secret": "token" }));
    let listed = |id: &str, language: &str| {
        let with = json!({ "site": "", "open": "", "mutual": "", "namespace": "", "token": token });
        json!({ "id": id, "use": module(language), "allow": "requested", "with": with })
    };
    let with = json!({ "path": "by-step", "token": token, "from": "local/mark.j2" });
    let step =
        json!({ "name": "mark", "operation": "conformance/mark", "with": with, "vars": { "word": "step" } });
    let steps = json!({ "use": "builtin:steps", "with": { "steps": [step] } });
    let workflows = json!([steps, listed("caller", caller), listed("conformance", offerer)]);
    let secrets = "secrets: { token: { file: token } }";
    let project = Project::new(&format!("name: lab\n{}{secrets}\nworkflows: {workflows}\n", nodes_of(&bed)));
    project.write("token", TOKEN);
    project.write("local/mark.j2", "{{ word }} on {{ node.name }}\n");
    let run = |command, stage| project.run(&[command, "--only", stage, "--json"]).never_says(TOKEN);
    let read = |name: &str| fs::read_to_string(bed.node("n1").home().join(name)).ok();

    run("plan", "steps/mark").exits(0).says("+step on n1");
    assert_eq!(read("by-step"), None);
    run("apply", "steps/mark").exits(0).counts([1, 0, 0]);
    run("apply", "steps/mark").exits(0).counts([0, 1, 0]);
    assert_eq!([read("by-step").unwrap(), read("by-step.token").unwrap()], ["step on n1\n", TOKEN]);

    run("apply", "caller/operations")
        .exits(0)
        .says("= exited invalid invalid invalid invalid")
        .says("= true user 0 true");
    assert_eq!([read("mark").unwrap(), read("mark.token").unwrap()], ["two on n1\n", TOKEN]);

    project.edit("\"by-step\"", "\"\"");
    run("apply", "steps/mark").exits(2).says("the path is empty");
    project.edit("\"path\":", "\"pth\":");
    run("apply", "steps/mark").exits(2).says("did you mean `path`?");
}

#[test]
fn rust_serves_steps_and_python_needs_root() {
    serves("rust", "python");
}

#[test]
fn python_serves_steps_and_typescript_needs_root() {
    serves("python", "typescript");
}

#[test]
fn typescript_serves_steps_and_go_needs_root() {
    serves("typescript", "go");
}

#[test]
fn go_serves_steps_and_c_needs_root() {
    serves("go", "c");
}

#[test]
fn c_serves_steps_and_rust_needs_root() {
    serves("c", "rust");
}
