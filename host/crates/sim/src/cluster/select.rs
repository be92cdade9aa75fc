//! Label and field selectors.

use serde_json::Value as Json;

pub fn by_labels(selector: &str, object: &Json) -> bool {
    matches(selector, |key| object["metadata"]["labels"][key].as_str().map(str::to_owned))
}

/// By a LabelSelector. One that is empty or left out takes every object.
pub fn by_selector(selector: &Json, object: &Json) -> bool {
    let label = |key: &str| &object["metadata"]["labels"][key];
    let holds = |term: &Json| {
        let found = label(super::text(&term["key"]));
        let is_met = term["values"]
            .as_array()
            .filter(|it| !it.is_empty())
            .map_or(!found.is_null(), |it| it.contains(found));
        is_met == matches!(super::text(&term["operator"]), "In" | "Exists")
    };
    let mut labels = selector["matchLabels"].as_object().into_iter().flatten();
    labels.all(|(key, value)| label(key) == value)
        && selector["matchExpressions"].as_array().into_iter().flatten().all(holds)
}

pub fn by_fields(selector: &str, object: &Json) -> bool {
    matches(selector, |path| {
        Some(match path.split('.').fold(object, |json, key| &json[key]) {
            Json::Null => String::new(),
            Json::String(text) => text.clone(),
            other => other.to_string(),
        })
    })
}

fn matches(selector: &str, value_of: impl Fn(&str) -> Option<String>) -> bool {
    let mut is_in_set = false;
    let terms = selector.split(|c| {
        is_in_set = c == '(' || is_in_set && c != ')';
        c == ',' && !is_in_set
    });
    let has = |key: &str, values: &str| {
        value_of(key.trim()).is_some_and(|found| values.split(',').any(|value| value.trim() == found))
    };
    terms.map(str::trim).filter(|term| !term.is_empty()).all(|term| {
        if let Some((head, values)) = term.trim_end_matches(')').split_once('(') {
            let (key, operator) = head.trim().split_once(' ').unwrap_or_default();
            has(key, values) == (operator.trim() == "in")
        } else if let Some((key, value)) = term.split_once("!=") {
            !has(key, value)
        } else if let Some((key, value)) = term.split_once('=') {
            has(key, value.trim_start_matches('='))
        } else {
            value_of(term.trim_start_matches('!').trim()).is_some() != term.starts_with('!')
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_term_selects() {
        let pod = serde_json::json!({ "metadata": { "labels": { "app": "web", "tier": "a" } }, "spec": { "nodeName": "n1" } });
        for selector in
            ["", "app", "!db", "app=web", "app==web, tier!=b", "tier in (b, a),app", "x notin (a)"]
        {
            assert!(by_labels(selector, &pod), "{selector}");
        }
        for selector in ["db", "!app", "app=we", "app=web,tier=b", "tier in (b,c)", "tier notin (b,a)"] {
            assert!(!by_labels(selector, &pod), "{selector}");
        }
        assert!(
            by_fields("spec.nodeName=n1,status.phase!=Failed", &pod) && !by_fields("spec.nodeName=", &pod)
        );
    }
}
