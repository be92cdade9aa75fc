//! A test module on the raw WIT. Its one stage, `act`, does what the setting `do` names.
#![cfg(target_family = "wasm")]

mod misdeeds;
mod tour;

use serde_json::{Value as Json, json};
use wit::garboard::workflow::types::Error;

#[allow(unsafe_code)]
mod wit {
    use super::Unruly;

    wit_bindgen::generate!({ path: "../../../wit", world: "workflow" });
    export!(Unruly);
}

struct Unruly;

impl wit::exports::garboard::workflow::module::Guest for Unruly {
    fn describe() -> String {
        let text = json!({ "type": "string" });
        let settings = json!({
            "type": "object",
            "properties": { "do": text, "nodes": { "type": "array", "items": text }, "target": text },
            "required": ["do"],
            "additionalProperties": false,
        });
        let actions = json!([{ "name": "apply" }]);
        json!({ "format": 1, "name": "unruly", "version": "1.0.0", "settings": settings, "actions": actions })
            .to_string()
    }

    fn stages(request: String) -> Result<String, Error> {
        let nodes = &parse(&request)["settings"]["nodes"];
        Ok(json!({ "format": 1, "stages": [{ "name": "act", "nodes": nodes }] }).to_string())
    }

    fn run(request: String) -> Result<(), Error> {
        let settings = &parse(&request)["settings"];
        match settings["do"].as_str().unwrap_or_default() {
            "nothing" => Ok(()),
            "tour" => tour::every_function(),
            "overlap" => tour::overlap(),
            "leave-job" => tour::leave_job(),
            deed => misdeeds::commit(deed, settings["target"].as_str().unwrap_or_default()),
        }
    }
}

fn parse(request: &str) -> Json {
    serde_json::from_str(request).expect("the host sends JSON")
}
