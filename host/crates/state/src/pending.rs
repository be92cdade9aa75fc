//! What runs have left for later runs to finish, kept among the values.

use std::collections::{BTreeMap, BTreeSet};

use garboard_effect::{Disrupted, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Stored, Values,
    format::{Document, decode, encode},
};

/// No workflow's namespace is called this.
pub const HOST: &str = "host";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub disrupted: BTreeMap<String, Disrupted>,
    /// Nodes that had a follow-up owed when a run ended. Their own notes say which.
    pub owing: BTreeSet<String>,
}

impl Document for Pending {
    const FORMAT: u32 = 1;
}

impl Pending {
    /// In the namespace [`HOST`].
    pub const KEY: &str = "pending";

    pub fn read(values: &Values) -> Result<Self> {
        let Some(stored) = values.get(HOST, Self::KEY) else { return Ok(Self::default()) };
        let (location, hint) = ("the stored list of unfinished work", "delete `pending` from values.json");
        decode(stored.bytes()).map_err(|unreadable| unreadable.at(location, hint))
    }

    /// `None` if nothing is pending.
    pub fn stored(&self) -> Result<Option<Stored>> {
        (*self != Self::default()).then(|| encode(self).map(Stored::Plain)).transpose()
    }
}
