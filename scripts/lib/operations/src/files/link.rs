//! `link`: a symlink.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// The symlink. A relative path starts in the login user's home.
    pub path: String,
    /// What it points to, which need not exist. A relative target starts in the symlink's folder.
    #[schemars(extend("minLength" = 1))]
    pub target: Option<String>,
    /// Removes the symlink.
    #[serde(default)]
    pub absent: bool,
}
