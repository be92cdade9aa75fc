//! The settings of containerd.

use std::collections::BTreeMap;

use super::registries::Registry;
use crate::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
pub struct Containerd {
    /// Where it comes from [the first that is new enough for `version`: the node's own, `distribution`,
    /// `docker`]. An `existing` one isn't configured either.
    pub source: Option<RuntimeSource>,
    /// Registries and their mirrors, by the name that images use, such as `docker.io`; `_default` is any other.
    pub registries: BTreeMap<String, Registry>,
    /// Also converge, with a restart, the config of a node that was joined by other means.
    pub take_over: bool,
    /// How long it may take to start, or to import one archive.
    pub timeout: TimeSpan,
}

impl Default for Containerd {
    fn default() -> Self {
        Self { source: None, registries: BTreeMap::new(), take_over: false, timeout: mins(10).into() }
    }
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum RuntimeSource {
    Distribution,
    Docker,
    Existing,
}

impl Containerd {
    pub fn is_existing(&self) -> bool {
        self.source == Some(RuntimeSource::Existing)
    }

    pub fn check(&self, problems: &mut Problems) {
        let mut add = |text: &str| problems.under("containerd.registries", text);
        self.registries
            .iter()
            .flat_map(|(name, registry)| registry.problems(name))
            .for_each(|text| add(&text));
        if self.is_existing() && !self.registries.is_empty() {
            add("an `existing` containerd is left alone; remove these, or `source`");
        }
    }
}
