//! Environments for the puppet, a module that makes the calls that its settings list, and its
//! results. tests/guests/puppet/README.md has the calls.

use garboard_bed::{guests, sshd::SshNodes};
use serde_json::{Value as Json, json};

use super::{Finished, Project, source::compile};

/// The `nodes` of an environment with only this machine, named `here`.
pub const HERE: &str = "nodes:\n  here: { local: true }\n";

/// The `ssh` and `nodes` of an environment with the bed's nodes. More lines of nodes may follow it.
pub fn nodes_of(bed: &SshNodes) -> String {
    let nodes: String = bed.nodes().iter().map(|node| format!("  {}: {{}}\n", node.name())).collect();
    format!("ssh: {{ config: {} }}\nnodes:\n{nodes}", json!(bed.ssh_config()))
}

/// One entry of `workflows`. `keys` are its other keys, one a line, such as `allow: requested`.
/// `stages` is a YAML list with any indentation.
pub fn puppet(keys: &[&str], stages: &str) -> String {
    let module = guests::build("puppet").unwrap();
    compile(module.to_str().unwrap());
    let keys: String = keys.iter().map(|key| format!("    {key}\n")).collect();
    let stages: String = stages.lines().map(|line| format!("        {line}\n")).collect();
    format!("  - use: {}\n{keys}    with:\n      stages:\n{stages}", json!(module))
}

impl Project {
    /// An environment named `lab` with these top-level keys, and a puppet that may do anything.
    pub fn with_puppet(top: &str, stages: &str) -> Self {
        let project = Self::new("");
        project.set_puppet(top, stages);
        project
    }

    pub fn set_puppet(&self, top: &str, stages: &str) {
        self.set_workflows(top, &[puppet(&["allow: requested"], stages)]);
    }

    pub fn set_workflows(&self, top: &str, workflows: &[String]) {
        self.write("garboard.yaml", format!("name: lab\n{top}\nworkflows:\n{}", workflows.concat()));
    }

    /// Runs with `--json`. It must exit 0, with each call's `gives` or `fails` met.
    #[track_caller]
    pub fn play(&self, arguments: &[&str]) -> Finished {
        self.run(&[&["--json"], arguments].concat()).as_expected().exits(0)
    }
}

impl Finished {
    /// Each call that the puppet made gave what its `gives`, or its `fails` and `saying`, expect.
    #[track_caller]
    #[allow(clippy::wrong_self_convention, reason = "an assertion that chains, not a conversion")]
    pub fn as_expected(self) -> Self {
        let calls = self.calls();
        assert!(!calls.is_empty(), "the puppet made no call\n{self}");
        // With `--nocapture`, a test shows each message as its user would read it.
        for call in calls.iter().filter(|call| call["error"].is_object()) {
            println!("{}: {}", call["error"]["code"], call["error"]["message"]);
        }
        let unmet = calls.iter().filter(|call| !is_as_expected(call));
        let unmet: String = unmet.map(|call| format!("{:.2000}\n", call.to_string())).collect();
        assert!(unmet.is_empty(), "these calls gave something else:\n{unmet}{}", self.stderr);
        self
    }

    /// The result of the one call with this `as`; for an error, `{"error": {"code", "message", "details"}}`.
    #[track_caller]
    pub fn result(&self, name: &str) -> Json {
        let mut results = self.results(name);
        assert!(results.len() == 1, "{} results are named {name}\n{self}", results.len());
        results.remove(0).1
    }

    /// Every result with this `as`, sorted by its task's node, which is empty if there is none.
    pub fn results(&self, name: &str) -> Vec<(String, Json)> {
        let result = |call: Json| {
            let result = call.get("ok").cloned().unwrap_or_else(|| json!({ "error": call["error"] }));
            (call["node"].as_str().unwrap_or_default().to_owned(), result)
        };
        let mut results: Vec<_> =
            self.calls().into_iter().filter(|call| call["as"] == name).map(result).collect();
        results.sort_by(|one, other| one.0.cmp(&other.0));
        results
    }

    fn calls(&self) -> Vec<Json> {
        let call = |note: &Json| {
            let mut call = serde_json::from_str::<Json>(note["text"].as_str()?).ok()?;
            call.get("call")?;
            call["node"] = note["node"].clone();
            Some(call)
        };
        self.events("note").iter().filter_map(call).collect()
    }
}

fn is_as_expected(call: &Json) -> bool {
    let error = &call["error"];
    let said = format!("{} {}", error["message"].as_str().unwrap_or_default(), error["details"]);
    call.get("gives").is_none_or(|expected| call.get("ok").is_some_and(|found| fits(found, expected)))
        && call.get("fails").is_none_or(|code| error["code"] == *code)
        && call["saying"].as_str().is_none_or(|part| said.contains(part))
}

/// Equality, except that the expected maps may leave keys out.
pub fn fits(found: &Json, expected: &Json) -> bool {
    match (found, expected) {
        (Json::Object(_), Json::Object(keys)) => keys.iter().all(|(key, part)| fits(&found[key], part)),
        (Json::Array(found), Json::Array(expected)) => {
            found.len() == expected.len() && found.iter().zip(expected).all(|(one, other)| fits(one, other))
        }
        _ => found == expected,
    }
}
