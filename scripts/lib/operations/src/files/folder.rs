//! `folder`: a folder, alone or as a copy of a local one.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "path"))]
pub struct Folder {
    /// A relative path starts in the login user's home. Missing folders above it are made.
    pub path: String,
    /// A local folder, whose content is copied into it.
    #[schemars(extend("x-local" = "path"))]
    pub source: Option<String>,
    /// Removes what `source` doesn't have.
    #[serde(default)]
    pub prune: bool,
    /// Of the folder, and of those copied into it. In quotes, such as "0755" [as it is, or 0755].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// Of the copied files [as it is, or 0644; executable if its source is; closed to others for a private source].
    #[schemars(extend("minLength" = 1))]
    pub file_mode: Option<Mode>,
    /// A user's name, for the folder and all that is copied [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name, likewise [as it is].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
    /// Removes the folder, which must be empty unless `recursive`.
    #[serde(default)]
    pub absent: bool,
    /// Lets `absent` remove the folder's content too.
    #[serde(default)]
    pub recursive: bool,
}
