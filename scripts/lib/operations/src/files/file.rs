//! `file`: one file's content, mode and owner.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WantedFile {
    /// A relative path starts in the login user's home.
    pub path: String,
    /// Text, or a secret.
    pub content: Option<Value>,
    /// A local file to upload.
    #[schemars(extend("x-local" = "path"))]
    pub source: Option<String>,
    /// A local Jinja template to render.
    #[schemars(extend("x-local" = "template"))]
    pub template: Option<String>,
    /// Removes the file.
    #[serde(default)]
    pub absent: bool,
    /// In quotes, such as "0644" [as it is, or 0644; closed to others for a secret or a private source].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// A user's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name [as it is].
    pub group: Option<String>,
    /// Shell that must accept new content before it is written. `%s` is a file that holds it.
    #[schemars(extend("minLength" = 1))]
    pub validate: Option<String>,
    /// Shows the content in plans, and keeps it in recordings, although the file is private.
    #[serde(default)]
    pub show_diff: bool,
    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    #[serde(default)]
    pub hide_diff: bool,
}
