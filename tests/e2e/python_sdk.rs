//! What is particular to the Python SDK: settings from dataclasses, late imports, and an author's mistakes.

use serde_json::{Value as Json, json};

use crate::harness::{Finished, Project, built};

fn project(kinds: Json) -> Project {
    let token = json!({ "secret": "token" });
    let with =
        json!({ "site": "", "open": "", "mutual": "", "namespace": "", "token": token, "kinds": kinds });
    let workflow = json!({ "use": built("tests/conformance/python"), "allow": "requested", "with": with });
    Project::with_workflow(&workflow, "open sesame")
}

fn run(project: &Project, stage: &str) -> Finished {
    project.run(&["run", "python", "--only", stage])
}

#[test]
fn settings_become_the_declared_types() {
    run(&project(json!({})), "kinds").exits(0).says("Hue.RED 0:05:00 420 '' 22 here {}");
    let project = project(json!({
        "hue": "blue", "span": "1h 30m 500ms", "mode": "0600", "text": { "secret": "token" }, "port": 1,
        "from": [{ "low": 1, "high": 2 }], "sides": { "a": "left" },
    }));
    run(&project, "kinds")
        .exits(0)
        .says("Hue.BLUE 1:30:00.500000 384 <a secret> 1 [Range(low=1, high=2)] {'a': 'left'}");
    let module = built("tests/conformance/python");
    project.run(&["inspect", module.to_str().unwrap()]).says("The colour of the shed.").says("\"5m\"");
}

#[test]
fn bad_settings_are_refused_before_any_stage() {
    for (kinds, why) in [
        (json!({ "port": 0 }), "port"),
        (json!({ "port": 23 }), "telnet is not allowed"),
        (json!({ "hew": "red" }), "hew"),
        (json!({ "span": "soon" }), "span"),
        (json!({ "from": [{ "low": 2, "high": 1 }] }), "the range runs backwards"),
    ] {
        run(&project(kinds), "kinds").exits(2).says(why);
    }
}

#[test]
fn an_import_inside_a_function_works() {
    run(&project(json!({})), "imports").exits(0).says("10.0.0.1 {'a': 1} text/plain");
}

#[test]
fn only_a_module_that_names_reveal_imports_it() {
    let imports_reveal = |folder: &str| {
        let inspected =
            Project::new("").run(&["inspect", built(folder).to_str().unwrap(), "--json"]).exits(0);
        inspected.lines()[0]["imports"].as_array().unwrap().contains(&json!("reveal"))
    };
    assert!(imports_reveal("tests/conformance/python"));
    assert!(!imports_reveal("examples/modules/certificate-check"));
}

#[test]
fn a_mistake_is_shown_with_its_source_line() {
    let project = project(json!({}));
    for (stage, line, why) in [
        ("absent-import", "import ssl", "No module named '_ssl'"),
        ("wrong-type", r#"node.observe(["echo", port])"#, "`argv` takes text, not 22"),
        ("misspelt-option", "**options)", "there is no option `timout`"),
        ("secret-as-text", "Bearer {secrets", "a secret can't be made text"),
    ] {
        run(&project, stage).exits(1).says("File \"particular.py\", line ").says(line).says(why);
    }
}
