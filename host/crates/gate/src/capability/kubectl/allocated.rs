//! Values that the server picks. A dry run makes up others than the apply gets, so no diff shows them.

use serde_json::Value as Json;

const ALLOCATED: &str = "(allocated)";

pub fn mask(after: &mut Json, before: Option<&Json>, asked: &Json) {
    for pointer in pointers(after, before, asked) {
        after.pointer_mut(&pointer).into_iter().for_each(|value| *value = ALLOCATED.into());
    }
}

/// For a dry run's result that is to be sent again.
pub fn forget(after: &mut Json, before: &Json, asked: &Json) {
    for pointer in pointers(after, Some(before), asked) {
        if let Some((parent, name)) = pointer.trim_end_matches("/0").rsplit_once('/') {
            super::conceal::remove(after, parent, &[name]);
        }
    }
}

/// Those of `after` that the object didn't have before, and that weren't asked for.
fn pointers(after: &Json, before: Option<&Json>, asked: &Json) -> Vec<String> {
    let specs = [&before.unwrap_or(&Json::Null)["spec"], &asked["spec"]];
    let is_new = |names: &[&str]| {
        let is_unset = |value: &Json| value.is_null() || value == "";
        specs.iter().all(|spec| names.iter().all(|name| is_unset(&spec[name])))
    };
    let mut pointers = Vec::new();
    match (after["apiVersion"].as_str(), after["kind"].as_str()) {
        (Some("v1"), Some("Service")) => {
            if is_new(&["clusterIP", "clusterIPs"]) {
                pointers.extend(
                    ["/spec/clusterIP", "/spec/clusterIPs/0", "/spec/clusterIPs/1"].map(String::from),
                );
            }
            pointers.extend(is_new(&["healthCheckNodePort"]).then(|| "/spec/healthCheckNodePort".into()));
            let known: Vec<_> = specs.iter().filter_map(|spec| spec["ports"].as_array()).flatten().collect();
            for (index, port) in after["spec"]["ports"].as_array().into_iter().flatten().enumerate() {
                let is_same = |it: &&Json| {
                    it["nodePort"] == port["nodePort"]
                        && (it["name"] == port["name"] || it["port"] == port["port"])
                };
                pointers
                    .extend((!known.iter().any(is_same)).then(|| format!("/spec/ports/{index}/nodePort")));
            }
        }
        (Some("batch/v1"), Some("Job")) if is_new(&["selector"]) => {
            for labels in ["/metadata/labels", "/spec/template/metadata/labels", "/spec/selector/matchLabels"]
            {
                pointers.extend(
                    ["", "batch.kubernetes.io~1"].map(|start| format!("{labels}/{start}controller-uid")),
                );
            }
        }
        _ => {}
    }
    pointers
}
