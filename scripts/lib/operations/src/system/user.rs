//! `user`: a local account.

use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "name"))]
pub struct User {
    /// The login name.
    pub name: String,
    /// Its number [a free one].
    pub uid: Option<u32>,
    /// Its primary group, which must exist [one of its own name].
    pub group: Option<String>,
    /// Further groups, which must exist. It stays in any others.
    pub groups: Option<OneOrMany<String>>,
    /// Takes it out of the groups that `groups` doesn't name.
    #[serde(default)]
    pub exact_groups: bool,
    /// Its full name, or what it is for.
    pub comment: Option<String>,
    /// Its home folder [the system's choice].
    pub home: Option<String>,
    /// Makes the home folder if it is missing [true].
    pub create_home: Option<bool>,
    /// Moves the old home's content when `home` changes.
    #[serde(default)]
    pub move_home: bool,
    /// Its login shell [the system's choice].
    pub shell: Option<String>,
    /// Gives a new user a number from the system's range.
    #[serde(default)]
    pub system: bool,
    /// The hash of its password, as a secret; or `!` or `*` for none.
    pub password: Option<Value>,
    /// Locks or unlocks the password [as it is].
    pub password_lock: Option<bool>,
    /// Removes the user. Its files stay.
    #[serde(default)]
    pub absent: bool,
    /// With `absent`, deletes its home folder and mail too.
    #[serde(default)]
    pub remove_home: bool,
    /// Allows a change that could keep Garboard from logging in or becoming root.
    #[serde(default)]
    pub allow_lockout: bool,
}
