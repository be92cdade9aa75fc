//! `block`: lines between two markers, in a file that is otherwise left alone.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// A relative path starts in the login user's home.
    pub path: String,
    /// The lines between the markers.
    pub text: Option<Value>,
    /// The lines around it, where `{mark}` is BEGIN or END [# {mark} GARBOARD MANAGED BLOCK].
    #[schemars(extend("minLength" = 1))]
    pub marker: Option<String>,
    /// Removes the block and its markers.
    #[serde(default)]
    pub absent: bool,
    /// A regular expression. A new block goes after the last line that matches [the end].
    #[schemars(extend("minLength" = 1))]
    pub after: Option<String>,
    /// A regular expression. A new block goes before the last line that matches; `BOF` is the file's start.
    #[schemars(extend("minLength" = 1))]
    pub before: Option<String>,
    /// Makes the file if it is missing.
    #[serde(default)]
    pub create: bool,
    /// In quotes, such as "0644" [as it is, or 0644].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// A user's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
    /// Shell that must accept the edited file before it is written. `%s` is a file that holds it.
    #[schemars(extend("minLength" = 1))]
    pub validate: Option<String>,
    /// Shows the edit in plans, although the file is private.
    #[serde(default)]
    pub show_diff: bool,
    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    #[serde(default)]
    pub hide_diff: bool,
}
