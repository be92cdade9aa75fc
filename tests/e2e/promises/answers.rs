//! What commands answered in a release. In a file of answers, each line `{"garboard": ARGUMENTS,
//! "exits": STATUS}` is followed by the lines that the command printed.

use serde_json::{Value as Json, json};

use crate::harness::{Finished, Project, fits};

fn ask(project: &Project, arguments: &[&str]) -> Finished {
    let mut run = project.run(&[&["--json"], arguments].concat());
    let folder = project.path("").canonicalize().unwrap();
    run.stdout = run.stdout.replace(folder.to_str().unwrap(), "PROJECT");
    run
}

/// `steady` takes out of a line what is not promised, or drops the line.
pub fn note(project: &Project, arguments: &[&str], steady: impl Fn(Json) -> Option<Json>) -> String {
    let run = ask(project, arguments).exits(0);
    let lines = run.lines().into_iter().filter_map(steady);
    let command = json!({ "garboard": arguments, "exits": run.status });
    [command].into_iter().chain(lines).map(|line| format!("{line}\n")).collect()
}

/// Each command must print the same lines in the same order, though perhaps more, and more fields.
#[track_caller]
pub fn assert_same(project: &Project, answers: &str) {
    let lines: Vec<Json> = answers.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for answer in lines.chunk_by(|_, next| next["garboard"].is_null()) {
        let (command, expected) = answer.split_first().unwrap();
        let arguments = command["garboard"].as_array().unwrap().iter().flat_map(Json::as_str);
        let run = ask(project, &arguments.collect::<Vec<_>>());
        assert!(command["exits"] == json!(run.status) && !expected.is_empty(), "{run}");
        let mut printed = run.lines().into_iter().map(without_kept_originals);
        for line in expected {
            assert!(printed.any(|found| fits(&found, line)), "no line is like\n{line}\n{run}");
        }
    }
}

/// The first release dropped a replaced stage even for the nodes that its replacement isn't for.
fn without_kept_originals(mut line: Json) -> Json {
    if let Some(Json::Array(stages)) = line.get_mut("stages") {
        let replaced: Vec<_> =
            stages.iter().filter_map(|it| it["replaces"].as_str().map(Json::from)).collect();
        stages.retain(|stage| !replaced.contains(&stage["name"]));
    }
    line
}

/// At any depth.
pub fn without(mut json: Json, keys: &[&str]) -> Json {
    let take = |inner: &mut Json| *inner = without(inner.take(), keys);
    match &mut json {
        Json::Array(items) => items.iter_mut().for_each(take),
        Json::Object(fields) => {
            fields.retain(|key, _| !keys.contains(&key.as_str()));
            fields.values_mut().for_each(take);
        }
        _ => {}
    }
    json
}
