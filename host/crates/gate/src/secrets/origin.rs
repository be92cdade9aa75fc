//! Where a secret came from, and so how much of its text to hide.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

/// How much of a text is known to be secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    /// All of it: the operator declared it, or we made it.
    Declared,
    /// Some of it: a captured document such as a kubeconfig holds ordinary words and addresses too.
    Found,
}

/// What a secret was made from. Its JSON is part of the formats of sealed values and of recordings.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Origin {
    /// The `reveal` entries that reading it takes.
    pub names: BTreeSet<String>,
    /// Whether a guest chose any of its text, or the order of its parts.
    pub has_guest_text: bool,
    /// For the result of a join: where secrets stand in it, in order. A guest gave all the rest plainly.
    #[serde(skip)]
    pub secret_parts: Option<Arc<[Range<usize>]>>,
}

impl Origin {
    pub const CAPTURED: &str = "captured";
    pub const GENERATED: &str = "generated";
    pub const KUBERNETES: &str = "kubernetes";

    pub fn named(name: &str) -> Self {
        Self { names: [name.to_owned()].into(), ..Self::default() }
    }

    /// How much of a text of this origin is known to be secret.
    pub fn trust(&self) -> Trust {
        let is_found = self.names.contains(Self::CAPTURED) || self.names.contains(Self::KUBERNETES);
        if is_found || self.has_guest_text { Trust::Found } else { Trust::Declared }
    }

    pub fn label(&self) -> String {
        self.names.iter().map(String::as_str).collect::<Vec<_>>().join("+")
    }
}
