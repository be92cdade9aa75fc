//! The run that this call belongs to.

use std::cell::RefCell;

use crate::{Code, Json};

thread_local! {
    /// The host's request, less its settings.
    static REQUEST: RefCell<Json> = const { RefCell::new(Json::Null) };
}

/// Gives the request that it replaces.
pub(crate) fn begin(request: Json) -> Json {
    REQUEST.replace(request)
}

pub(crate) fn field(key: &str) -> Json {
    REQUEST.with_borrow(|request| request[key].clone())
}

fn text(key: &str) -> String {
    REQUEST.with_borrow(|request| request[key].as_str().unwrap_or_default().to_owned())
}

/// The environment's name.
pub fn environment() -> String {
    text("environment")
}

/// The action, such as `apply`.
pub fn action() -> String {
    text("action")
}

/// The stage's own name. It is empty while stages are listed.
pub fn stage() -> String {
    text("stage")
}

/// The part of the settings that the stage's `shared_settings_at` names, or null.
pub fn shared_settings() -> Json {
    field("shared_settings")
}

/// The stage's `parameters`, or null.
pub fn parameters() -> Json {
    field("parameters")
}

/// Whether this is a plan. The host withholds changes itself, so few stages need to ask.
pub fn is_plan() -> bool {
    REQUEST.with_borrow(|request| request["plan"] == true)
}

/// The code for something that an earlier stage should have made: `Withheld` in a plan, otherwise `Failed`.
pub fn not_yet() -> Code {
    if is_plan() { Code::Withheld } else { Code::Failed }
}

/// Whether stages are being listed before the inventory is whole, so that a missing node is no mistake.
/// They are listed again once it is.
pub fn nodes_are_pending() -> bool {
    REQUEST.with_borrow(|request| request["nodes_pending"] == true)
}

/// Which try of the stage this is, from 1.
pub fn attempt() -> u64 {
    REQUEST.with_borrow(|request| request["attempt"].as_u64().unwrap_or(1))
}

/// The nodes that `--nodes` chose, if it was given.
pub fn chosen() -> Option<Vec<String>> {
    REQUEST.with_borrow(|request| {
        Some(request["chosen"].as_array()?.iter().filter_map(Json::as_str).map(String::from).collect())
    })
}

/// While the stages of `apply` are listed so that placed ones can follow their targets: the action
/// that they would follow them into. A stage that is left out of this list stays behind.
pub fn following() -> Option<String> {
    Some(text("following")).filter(|action| !action.is_empty())
}

/// While stages are listed: each setting that `overrides` changes, as the node or group and a JSON pointer.
/// A check can refuse by it a setting that must be the same for all nodes.
pub fn overridden() -> Vec<(String, String)> {
    REQUEST.with_borrow(|request| {
        let mut all = Vec::new();
        for (selector, pointers) in request["overridden"].as_object().into_iter().flatten() {
            let pointers = pointers.as_array().into_iter().flatten().filter_map(Json::as_str);
            all.extend(pointers.map(|pointer| (selector.clone(), pointer.to_owned())));
        }
        all
    })
}
