//! `objects`: objects that are written in place.

use garboard_sdk::kubectl::Manifests;

use super::{
    check_namespace, require,
    set::{self, Applied},
};
use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "items"))]
pub struct Objects {
    /// The objects. A secret may stand wherever a string does.
    pub items: Vec<serde_json::Map<String, Json>>,
    /// For objects that name none [default].
    #[schemars(extend("minLength" = 1))]
    pub namespace: Option<String>,
    /// Fields that are set when their object is created, then left as the cluster has them: `[KIND[/NAME]:]/json/pointer`.
    #[serde(default)]
    pub ignore_fields: Vec<String>,
    /// Deletes the objects that have left the set. With no `items`, that is all of them.
    #[serde(default)]
    pub prune: bool,
    /// The name under which the workflow remembers these objects [the stage's].
    #[schemars(extend("minLength" = 1))]
    pub set: Option<String>,
}

pub fn check(objects: &Objects) -> Result<()> {
    for (index, item) in objects.items.iter().enumerate() {
        let field = |key: &str| item.get(key).unwrap_or(&Json::Null);
        let needed = [
            ("apiVersion", field("apiVersion")),
            ("kind", field("kind")),
            ("metadata.name", &field("metadata")["name"]),
        ];
        for (key, value) in needed {
            let is_text = value.as_str().is_some_and(|text| !text.is_empty());
            require(is_text, &format!("/items/{index}"), format!("the object has no `{key}` that is text"))?;
        }
    }
    check_namespace(objects.namespace.as_deref())
}

pub fn run(call: &Call, objects: &Objects) -> Result<Applied> {
    set::converge(&manifests(objects), &set::name(call, objects.set.as_deref()), objects.prune)
}

pub fn manifests(objects: &Objects) -> Manifests {
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": objects.items });
    let text = if objects.items.is_empty() { String::new() } else { list.to_string() };
    set::placed(kubectl::manifests(text), objects.namespace.as_deref(), &objects.ignore_fields)
}
