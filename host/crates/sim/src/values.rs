//! Stored values: in the clear in a world, and sealed for the gate.

use std::collections::BTreeMap;

use garboard_effect::Result;
use garboard_state::{Stored as Sealable, Values, seal, unseal};

use crate::World;

/// The name and the text of the secret that a simulated environment has for its `state_key`.
pub const STATE_KEY: (&str, &str) = ("simulated-state-key", "8c1f0b7e-made-up-4d92");

/// The origin of a secret that a test has put in a store.
const CAPTURED: &[u8] = br#"{"names":["captured"],"has_guest_text":false}"#;

/// A state key's value.
#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    /// Its bytes.
    pub content: Vec<u8>,
    /// Whether the workflow gets it as a handle.
    pub is_secret: bool,
}

type Keys = BTreeMap<String, Stored>;

/// What is stored beside a world's public maps.
#[derive(Debug, Clone, Default)]
pub struct Hidden {
    /// By namespace.
    pub others: BTreeMap<String, Keys>,
    /// The line that the gate seals before a secret's text, by namespace and key.
    origins: BTreeMap<String, Vec<u8>>,
}

impl<Info> World<Info> {
    /// Sets a durable key of a workflow that is not the world's own.
    #[doc(hidden)]
    pub fn store(&mut self, workflow: &str, key: &str, value: Stored) {
        self.hidden.others.entry(format!("own/{workflow}")).or_default().insert(key.into(), value);
    }

    /// `own` is the id of the workflow whose keys are `durable` and `outputs`.
    pub(crate) fn namespaces(&self, own: &str) -> impl Iterator<Item = (String, &Keys)> {
        let outputs = self.outputs_of.iter().map(|(id, keys)| (format!("outputs/{id}"), keys));
        let others = self.hidden.others.iter().map(|(namespace, keys)| (namespace.clone(), keys));
        let ours = [(format!("own/{own}"), &self.durable), (format!("outputs/{own}"), &self.outputs)];
        outputs.chain(others).chain(ours)
    }

    pub(crate) fn sealed_values(&self, own: &str) -> Result<Values> {
        let mut values = Values::default();
        for (namespace, keys) in self.namespaces(own) {
            for (key, Stored { content, is_secret }) in keys {
                let context = format!("{namespace}\n{key}");
                let stored = if *is_secret {
                    let origin = self.hidden.origins.get(&context).map_or(CAPTURED, Vec::as_slice);
                    let plain = [origin, b"\n", content].concat();
                    Sealable::Sealed(seal(STATE_KEY.1.as_bytes(), &context, &plain)?)
                } else {
                    Sealable::Plain(content.clone())
                };
                values.set(&namespace, key, Some(stored));
            }
        }
        Ok(values)
    }

    pub(crate) fn take_values(&mut self, own: &str, values: &Values) {
        (self.durable, self.outputs, self.outputs_of, self.hidden) = Default::default();
        for namespace in values.namespaces() {
            let keys = match namespace.split_once('/') {
                Some(("own", id)) if id == own => &mut self.durable,
                Some(("outputs", id)) if id == own => &mut self.outputs,
                Some(("outputs", id)) => self.outputs_of.entry(id.into()).or_default(),
                _ => self.hidden.others.entry(namespace.into()).or_default(),
            };
            for key in values.keys(namespace) {
                let (content, is_secret) = match values.get(namespace, key) {
                    Some(Sealable::Sealed(sealed)) => {
                        let context = format!("{namespace}\n{key}");
                        let plain = unseal(STATE_KEY.1.as_bytes(), &context, sealed).unwrap_or_default();
                        let mut lines = plain.splitn(2, |byte| *byte == b'\n').map(<[u8]>::to_vec);
                        self.hidden.origins.insert(context, lines.next().unwrap_or_default());
                        (lines.next().unwrap_or_default(), true)
                    }
                    plain => (plain.map(|plain| plain.bytes().to_vec()).unwrap_or_default(), false),
                };
                keys.insert(key.into(), Stored { content, is_secret });
            }
        }
    }
}
