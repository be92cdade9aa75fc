//! Names that scripts and environment files rely on. Each list has a line for each name, and today's
//! must hold all of a release's.

use std::collections::BTreeSet;

use garboard_bed::{registry::Registry, sshd::SshNodes};
use garboard_runtime::builtin_names;
use serde_json::Value as Json;

use super::{Release, copy, stored::Sample};
use crate::harness::{Finished, Project, Running, nodes_of};

pub type Names = BTreeSet<String>;

/// Each command, each of its flags with `VALUE` if it takes one, and the words that it offers.
pub fn commands() -> Names {
    let project = Project::new("");
    let overview = project.run(&["--help"]).exits(0).stdout;
    let listed = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let listed = listed.take_while(|line| !line.is_empty()).filter(|line| !line.starts_with("   "));
    let mut names = Names::new();
    for command in listed.flat_map(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        let help = project.run(&[command, "--help"]).exits(0).stdout;
        for line in help.lines().filter(|line| line.starts_with("  -") || line.starts_with("      --")) {
            let flags = line.trim_start().split("  ").next().unwrap();
            let value = if flags.contains('<') { " VALUE" } else { "" };
            let spellings = flags.split([' ', ',', '.']).filter(|word| word.starts_with('-'));
            names.extend(spellings.map(|flag| format!("{command} {flag}{value}")));
        }
        let unwrapped = help.split_whitespace().collect::<Vec<_>>().join(" ");
        let offers = unwrapped.split("[possible values: ").skip(1).flat_map(|rest| rest.split(']').next());
        names
            .extend(offers.flat_map(|words| words.split(", ")).map(|word| format!("{command} takes {word}")));
    }
    names
}

/// Each bundled workflow's actions, stages, groups and settings.
pub fn workflows() -> Names {
    let (project, mut names) = (Project::new(""), Names::new());
    for name in builtin_names() {
        let module =
            project.run(&["inspect", "--json", &format!("builtin:{name}")]).exits(0).lines().remove(0);
        for action in module["actions"].as_array().unwrap() {
            let place = format!("{name} {}", action["name"].as_str().unwrap());
            for stage in action["stages"].as_array().into_iter().flatten() {
                names.insert(format!("{place} stage {}", stage["name"].as_str().unwrap()));
                names.extend(stage["group"].as_str().map(|group| format!("{place} group {group}")));
            }
            names.insert(place);
        }
        add_settings(&mut names, &format!("{name} with"), &module["settings"], &module["settings"]);
    }
    names
}

/// The keys that a JSON Schema names, and the words that it offers for them.
pub fn add_settings(names: &mut Names, place: &str, schema: &Json, root: &Json) {
    let each = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let words = each("enum").chain(schema.get("const")).filter(|word| !word.is_null());
    names.extend(words.map(|word| format!("{place} = {word}")));
    let referred = schema["$ref"].as_str().and_then(|pointer| root.pointer(&pointer[1..]));
    for inner in ["anyOf", "oneOf", "allOf"].into_iter().flat_map(each).chain(referred) {
        add_settings(names, place, inner, root);
    }
    for (keyword, step) in [("items", "[]"), ("additionalProperties", ".*")] {
        if let Some(inner) = schema.get(keyword) {
            add_settings(names, &format!("{place}{step}"), inner, root);
        }
    }
    for (key, inner) in schema["properties"].as_object().into_iter().flatten() {
        names.insert(format!("{place}.{key}"));
        add_settings(names, &format!("{place}.{key}"), inner, root);
    }
}

/// Each field of what each command prints, with its type, or its value if that is one of a set.
pub fn json_fields(release: &Release) -> Names {
    let (Sample { project, killed, .. }, mut names) = (Sample::local(release), Names::new());
    let mut add = |command: &str, run: Finished| {
        for line in run.lines() {
            let event = line["event"].as_str().map(|event| format!(" {event}")).unwrap_or_default();
            add_fields(&mut names, &format!("{command}{event} "), &line);
        }
    };
    let (bed, registry) = (SshNodes::with_nodes(["n1"]).unwrap(), Registry::start(false).unwrap());
    project.write("bed.yaml", format!("name: bed\n{}", nodes_of(&bed)));
    let public = Project::with_steps(&["here"], &["{ name: motd, file: { path: motd, content: hello } }"]);
    project.write("public.yaml", public.read("garboard.yaml").replace("name: lab", "name: public"));
    for folder in ["environments", "scenarios"] {
        copy(&release.project(folder).path(""), &project.path(folder));
    }
    let first_run = project.status()["runs"][0]["run"].as_str().unwrap().to_owned();
    for (command, line, status) in [
        ("status", "status", 0),
        ("log", &format!("log {first_run}"), 0),
        ("a run", "apply --only keep", 4),
        ("unlock", &format!("unlock {killed}"), 0),
        ("a run", "apply --only absent", 2),
        ("a run", "plan --check --only linger", 3),
        ("a run", "plan --only change", 0),
        ("a run", "plan -f public.yaml", 0),
        ("a run", "apply --only report", 0),
        ("a run", "apply --only end,never", 1),
        ("a run", "exec --nodes here -- false", 1),
        ("stages", "stages -f environments/every-key.yaml", 0),
        ("inventory", "inventory -f environments/every-key.yaml", 0),
        ("config", "config", 0),
        ("inspect", "inspect builtin:power", 0),
        ("test", "test scenarios/failure.scenario.yaml", 0),
        ("test", "test scenarios/failure.scenario.yaml --module puppet.wasm", 1),
        ("init", "init --from environments/hosts.env -f first.yaml", 0),
        ("trust", "trust n1 -f bed.yaml", 0),
        ("push", &format!("push puppet.wasm oci://{}/puppet:1", registry.host()), 0),
        ("new", "new greeter --lang c", 0),
    ] {
        add(command, project.run(&format!("--json {line}").split(' ').collect::<Vec<_>>()).exits(status));
    }
    let build = project.with_toolchains(project.command(&["--json", "build", "greeter"]));
    add("build", Running::start(build).finish_building().exits(0));
    names
}

fn add_fields(names: &mut Names, place: &str, json: &Json) {
    let is_one_of = |keys: &[&str]| keys.iter().any(|key| place.ends_with(&format!(".{key}")));
    let kind = match json {
        Json::Object(_) if is_one_of(&["config", "sources", "settings", "permissions", "labels", "vars"]) => {
            "object".into()
        }
        Json::Object(fields) => {
            return fields.iter().for_each(|(key, it)| add_fields(names, &format!("{place}.{key}"), it));
        }
        Json::Array(items) => {
            items.iter().for_each(|item| add_fields(names, &format!("{place}[]"), item));
            "list".into()
        }
        Json::String(_) if is_one_of(&["outcome", "kind", "code", "state", "liveness", "reach"]) => {
            json.to_string()
        }
        Json::String(_) => "text".into(),
        Json::Number(_) => "number".into(),
        Json::Bool(_) => "boolean".into(),
        Json::Null => "null".into(),
    };
    names.insert(format!("{place} {kind}"));
}

#[track_caller]
fn assert_none_gone(release: &Release, list: &str, today: &Names) {
    let released = release.read(&format!("made/names/{list}.txt"));
    let gone: Vec<_> = released.lines().filter(|line| !today.contains(*line)).collect();
    assert!(!released.is_empty() && gone.is_empty(), "release {} had these: {gone:#?}", release.number);
}

#[test]
fn no_command_or_flag_is_gone() {
    let today = commands();
    Release::all().iter().for_each(|release| assert_none_gone(release, "commands", &today));
}

#[test]
fn no_bundled_action_stage_or_setting_is_gone() {
    let today = workflows();
    Release::all().iter().for_each(|release| assert_none_gone(release, "workflows", &today));
}

#[test]
fn no_field_or_exit_status_is_gone() {
    Release::all().iter().for_each(|release| assert_none_gone(release, "json", &json_fields(release)));
}
