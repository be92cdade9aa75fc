//! `packages`: installed, at a version, held or removed.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "names"))]
pub struct Packages {
    /// Each is `NAME` or `NAME=VERSION`, and a version may end with `*`.
    pub names: OneOrMany<String>,
    /// Removes them.
    #[serde(default)]
    pub absent: bool,
    /// Keeps upgrades from changing them, or with `false` lets them again. Only with apt [as it is].
    pub hold: Option<bool>,
    /// Also installs what they recommend [as the node's package manager is set].
    pub install_recommends: Option<bool>,
    /// Lets a version be older than the installed one.
    #[serde(default)]
    pub allow_downgrade: bool,
    /// With `absent` and apt, removes their configuration files too.
    #[serde(default)]
    pub purge: bool,
    /// With `absent`, also removes the packages that need them, which is otherwise refused.
    #[serde(default)]
    pub remove_dependents: bool,
    /// The package manager [that of the node's distribution].
    pub manager: Option<Manager>,
    /// For each command of the package manager [30m].
    pub timeout: Option<TimeSpan>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Manager {
    Apt,
    Dnf,
}
