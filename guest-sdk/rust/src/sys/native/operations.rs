//! Operations in a test: the offering workflow runs on its caller's thread, and so with its grants.

use std::cell::Cell;

use crate::{Code, Json, Result, json, run, testing::instance};

thread_local! {
    static ANSWER: Cell<Option<String>> = const { Cell::new(None) };
}

pub fn call_operation(name: &str, input: &str) -> Result<String> {
    let (owner, operation) = name.split_once('/').unwrap_or_default();
    let missing =
        || Code::Invalid.with(format!("nothing offers `{name}`; give the bed a workflow by `offer`"));
    let (exports, description) =
        instance::with_log(|log| log.offers.get(owner).cloned()).ok_or_else(missing)?;
    let offer = description.operations.iter().find(|offer| offer.name == operation).ok_or_else(missing)?;
    let input: Json = input.parse()?;
    if input.is_null() {
        return Ok(json!(offer).to_string());
    }
    let outer = run::begin(Json::Null);
    let mut request = outer.clone();
    request["check_only"] = outer["stage"].is_null().into();
    (request["operation"], request["input"]) = (operation.into(), input);
    let ended = exports.run(&request.to_string());
    run::begin(outer);
    let answer = ANSWER.take();
    ended.map(|()| answer.unwrap_or_else(|| "null".into()))
}

pub fn answer_operation(output: &str) {
    ANSWER.set(Some(output.into()));
}
