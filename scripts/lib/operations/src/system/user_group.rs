//! `user_group`: a local group of users.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "name"))]
pub struct UserGroup {
    /// The group's name.
    pub name: String,
    /// Its number [a free one].
    pub gid: Option<u32>,
    /// Gives a new group a number from the system's range.
    #[serde(default)]
    pub system: bool,
    /// Removes the group.
    #[serde(default)]
    pub absent: bool,
    /// Allows removing a group of the user that Garboard logs in as.
    #[serde(default)]
    pub allow_lockout: bool,
}
