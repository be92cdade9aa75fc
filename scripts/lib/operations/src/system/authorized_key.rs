//! `authorized_key`: the SSH keys that may log in as a user.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthorizedKey {
    /// Whose ~/.ssh/authorized_keys it is.
    pub user: String,
    /// Public keys, each as a line of that file.
    pub key: Option<OneOrMany<String>>,
    /// A file of such lines, on the operator's machine.
    #[schemars(extend("x-local" = "path"))]
    pub key_file: Option<String>,
    /// Options for each key in place of its own, such as `from="10.0.0.0/8",no-pty`.
    pub key_options: Option<String>,
    /// Removes all other keys.
    #[serde(default)]
    pub exclusive: bool,
    /// Removes these keys.
    #[serde(default)]
    pub absent: bool,
    /// Allows removing or restricting keys of the user that Garboard logs in as.
    #[serde(default)]
    pub allow_lockout: bool,
}
