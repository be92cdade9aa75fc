//! kubeadm's API versions, and the form that components' arguments have in each.

use garboard_cluster::prelude::*;
pub use garboard_cluster::releases::{V1BETA3, V1BETA4};

/// Arguments in either API version's form, as a map from each name to its values.
pub fn by_name(written: &Json) -> Json {
    let pairs: Vec<(&str, &Json)> = match written {
        Json::Array(items) => {
            items.iter().filter_map(|item| Some((item["name"].as_str()?, &item["value"]))).collect()
        }
        _ => written.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value)).collect(),
    };
    let mut by_name = std::collections::BTreeMap::<_, Vec<_>>::new();
    for (name, value) in pairs {
        by_name.entry(name).or_default().push(value.as_str().map_or_else(|| value.to_string(), String::from));
    }
    json!(by_name)
}

/// Each name with each of its values.
pub fn pairs(by_name: &Json) -> Vec<(&str, &str)> {
    let mut pairs = Vec::new();
    for (name, values) in by_name.as_object().into_iter().flatten() {
        let values = values.as_array().into_iter().flatten().filter_map(Json::as_str);
        pairs.extend(values.map(|value| (name.as_str(), value)));
    }
    pairs
}

/// The form that this API version takes. v1beta3 has one value for a name, so several get commas.
pub fn for_version(api_version: &str, by_name: &Json) -> Json {
    if api_version != V1BETA3 {
        return pairs(by_name).iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
    }
    let pairs = pairs(by_name);
    let joined = pairs.chunk_by(|a, b| a.0 == b.0).filter_map(|same| {
        Some((same.first()?.0, same.iter().map(|pair| pair.1).collect::<Vec<_>>().join(",")))
    });
    Json::Object(joined.map(|(name, values)| (name.into(), values.into())).collect())
}
