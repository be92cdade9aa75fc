//! The file's JSON Schema, for editors. Loading doesn't use it: the readers give better messages.

/// Of a whole environment, with no var left in it and no module's settings.
pub const SCHEMA: &str = include_str!("schema.json");

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use crate::{environment, limits, nodes, permissions, secrets, ssh, workflow};

    #[test]
    fn it_has_the_keys_that_the_readers_take() {
        let schema: serde_json::Value = serde_json::from_str(super::SCHEMA).unwrap();
        for (pointer, known) in [
            ("", &environment::KEYS[..]),
            ("/$defs/node", &nodes::KEYS),
            ("/$defs/ssh", &ssh::KEYS),
            ("/$defs/workflow", &workflow::KEYS),
            ("/$defs/allow", &permissions::PERMISSIONS.map(|(key, _)| key)),
            ("/$defs/limits", &limits::KEYS),
            ("/properties/secrets/additionalProperties", &secrets::KEYS),
        ] {
            let described = schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys();
            assert_eq!(
                described.map(String::as_str).collect::<BTreeSet<_>>(),
                known.iter().copied().collect()
            );
        }
    }
}
