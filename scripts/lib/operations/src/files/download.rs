//! `download`: a file that the node fetches.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Download {
    /// An http or https URL, which may be a secret.
    pub url: Value,
    /// The content's SHA-256, in hex.
    pub sha256: String,
    /// The file. A relative path starts in the login user's home.
    pub path: String,
    /// In quotes, such as "0755" [as it is, or 0644].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// A user's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
}
