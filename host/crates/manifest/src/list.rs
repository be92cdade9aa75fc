//! Finds the objects in a document, opening Lists.

use garboard_effect::{Code, OrCode, Result};
use serde_json::Value as Json;

use crate::Document;
use crate::tree::{Item, Tree};

/// More than a group, a slash and a version can have.
const LONGEST_TYPE: usize = 512;

pub fn open(tree: Tree, each: &mut dyn FnMut(Document) -> Result<()>) -> Result<()> {
    let Tree { mut root, line, items } = tree;
    if root.is_null() {
        return Ok(());
    }
    if !root.is_object() {
        let cause =
            "this is not a Kubernetes object, which is a map with `apiVersion`, `kind` and `metadata`";
        return Err(Code::Invalid.with(format!("line {line}: {cause}")));
    }
    if !is_list(&root, &items)? {
        if !items.is_empty() {
            root["items"] = items.iter().map(unpack).collect::<Result<_>>()?;
        }
        return each(Document { object: root, line });
    }

    // Each item may get a copy of these.
    if ["kind", "apiVersion"].iter().any(|key| root[key].to_string().len() > LONGEST_TYPE) {
        let cause = format!("a List's `kind` and `apiVersion` may have {LONGEST_TYPE} bytes each");
        return Err(Code::Invalid.with(format!("line {line}: {cause}")));
    }
    let others = if let Json::Array(others) = root["items"].take() { others } else { Vec::new() };
    let packed = items.into_iter().map(|item| Ok((unpack(&item)?, item.line)));
    for item in packed.chain(others.into_iter().map(|item| Ok((item, line)))) {
        let (mut item, line) = item?;
        // The server leaves both out of the items of a typed list, such as a PodList.
        if item.is_object() && text(&item["kind"]).is_empty() && text(&item["apiVersion"]).is_empty() {
            let kind = text(&root["kind"]);
            let kind = kind.strip_suffix("List").unwrap_or(kind);
            if !kind.is_empty() {
                item["kind"] = kind.into();
                item["apiVersion"] = root["apiVersion"].clone();
            }
        }
        open(Tree { root: item, line, items: Vec::new() }, each)?;
    }
    Ok(())
}

/// To kubectl, whatever has `items` is a List, whatever its kind, so it can't apply a custom resource with such a field.
/// We can: it has a name of its own, and its items aren't objects.
fn is_list(root: &Json, items: &[Item]) -> Result<bool> {
    let kind = text(&root["kind"]);
    let others = match root.get("items") {
        Some(Json::Array(others)) if !kind.is_empty() => &others[..],
        Some(Json::Null) if !kind.is_empty() => &[],
        _ => return Ok(false),
    };
    if kind == "List" || text(&root["metadata"]["name"]).is_empty() {
        return Ok(true);
    }
    let first = items.first().map(unpack).transpose()?;
    Ok(match first.as_ref().or(others.first()) {
        Some(item) => item["metadata"].is_object() || item["items"].is_array() && item["kind"].is_string(),
        None => kind.ends_with("List"),
    })
}

fn unpack(item: &Item) -> Result<Json> {
    serde_json::from_str(&item.json).or_code(Code::Failed, format_args!("line {}", item.line))
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}
