//! A test module on the raw WIT, which makes the calls that its settings list. README.md has their form.
#![cfg(target_family = "wasm")]

mod call;
mod exec;
mod files;
mod http;
mod kubectl;
mod play;
mod small;

use play::Play;
use serde_json::{Map, Value as Json, json};
use wit::garboard::workflow::{self as host, types::Error};

#[allow(unsafe_code)]
mod wit {
    use super::Puppet;

    wit_bindgen::generate!({ path: "../../../wit", world: "workflow" });
    export!(Puppet);
}

struct Puppet;

impl wit::exports::garboard::workflow::module::Guest for Puppet {
    fn describe() -> String {
        let keys = "exec sudo commands paths kubectl cluster_kinds http process read write reveal";
        let permissions: Map<_, _> = keys.split(' ').map(|key| (key.to_owned(), json!(["*"]))).collect();
        let actions = json!([
            { "name": "apply" },
            { "name": "reset" },
            { "name": "backup" },
            { "name": "remove-node", "needs_nodes": true },
        ]);
        json!({
            "format": 1,
            "name": "puppet",
            "version": "1.0.0",
            "settings": { "type": "object" },
            "actions": actions,
            "permissions": permissions,
        })
        .to_string()
    }

    fn stages(request: String) -> Result<String, Error> {
        let request = call::parse(&request);
        Play::new(&request).perform_all(&request["settings"]["listing"])?;
        let declare = |stage: &Json| {
            let mut fields = stage.as_object().expect("a stage is a map").clone();
            fields.retain(|key, _| key != "calls" && key != "action");
            if let Some(nodes) = fields.get_mut("nodes").filter(|nodes| nodes.is_string()) {
                *nodes = json!([nodes]);
            }
            fields
        };
        let stages: Vec<_> = stages_of(&request).map(declare).collect();
        let rolling = call::items(request["settings"]["rolling"].clone());
        Ok(json!({ "format": 1, "stages": stages, "rolling": rolling }).to_string())
    }

    fn run(request: String) -> Result<(), Error> {
        let request = call::parse(&request);
        // With `settings_at`, the settings are the stage itself.
        let stage = stages_of(&request).find(|stage| stage["name"] == request["stage"]);
        Play::new(&request).perform_all(&stage.unwrap_or(&request["settings"])["calls"])
    }
}

fn stages_of(request: &Json) -> impl Iterator<Item = &Json> {
    let stages = request["settings"]["stages"].as_array().into_iter().flatten();
    stages.filter(|stage| request["action"] == stage["action"].as_str().unwrap_or("apply"))
}
