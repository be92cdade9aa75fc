//! `unpack`: an archive's content, in a folder.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unpack {
    /// The folder. A relative path starts in the login user's home.
    pub path: String,
    /// An http or https URL for the node to fetch, which may be a secret.
    pub url: Option<Value>,
    /// The archive's SHA-256, in hex. A `url` needs it.
    #[schemars(extend("minLength" = 1))]
    pub sha256: Option<String>,
    /// A local archive to upload.
    #[schemars(extend("x-local" = "path"))]
    pub source: Option<String>,
    /// How many leading folders to drop from each name [0].
    #[serde(default)]
    pub strip_components: u8,
    /// A user's name, for all that is unpacked [the user who unpacks].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name, likewise [that user's].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
}
