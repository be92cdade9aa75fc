//! `repository`: a signed source of packages.

use super::packages::Manager;
use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repository {
    /// Its files on the node are named `garboard-NAME`.
    pub name: String,
    /// Where it is. dnf fills in `$releasever` and `$basearch`.
    pub url: Option<String>,
    /// For apt, such as `stable`, or `/` for a flat repository [the node's release, such as `trixie`].
    pub suite: Option<String>,
    /// For apt [`main`, and none for a flat repository].
    pub components: Option<OneOrMany<String>>,
    /// Its OpenPGP public key, on the operator's machine.
    #[schemars(extend("x-local" = "path"))]
    pub key_file: Option<String>,
    /// Or where the node fetches the key from, by curl and HTTPS.
    pub key_url: Option<String>,
    /// Removes it and its key. Its packages stay.
    #[serde(default)]
    pub absent: bool,
    /// The package manager [that of the node's distribution].
    pub manager: Option<Manager>,
}
