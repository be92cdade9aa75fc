//! What steps name by `as`, kept for the templates of later stages of the run.

use crate::prelude::*;

/// Stands for a result that a plan could not get.
const WITHHELD: &str = "$withheld";

/// With no node, every node sees the result.
fn key(node: Option<&str>, name: &str) -> String {
    format!("result/{}/{name}", node.unwrap_or_default())
}

pub fn save(node: Option<&str>, name: &str, result: &Json) -> Result<()> {
    state::this_run().set_json(&key(node, name), result)
}

/// What a plan keeps in place of a result, or of one of its fields, that only the apply can give.
pub fn withheld() -> Json {
    json!({ WITHHELD: true })
}

pub fn is_withheld(value: &Json) -> bool {
    value.get(WITHHELD).is_some()
}

/// The names of one node's own results, or of those that all see.
pub fn names(node: Option<&str>) -> Result<Vec<String>> {
    let prefix = key(node, "");
    let keys = state::this_run().keys(&prefix)?;
    Ok(keys.iter().filter_map(|key| key.strip_prefix(&prefix)).map(String::from).collect())
}

pub fn load(node: Option<&str>, name: &str) -> Result<Json> {
    state::this_run().need_json(&key(node, name))
}
