//! `user_group`: a local group of users.

use super::look::{self, Login, check_name, group_in, lockout};
use crate::{facts::Facts, prelude::*, template::results::withheld};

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

#[derive(Serialize, JsonSchema)]
pub struct GroupState {
    /// Whether anything differed.
    pub changed: bool,
    /// Its number, or null if it is absent. A plan doesn't know one that the node will choose.
    #[schemars(with = "Option<u32>")]
    pub gid: Json,
}

pub fn check(group: &UserGroup) -> Result<()> {
    check_name("/name", &group.name)
}

pub fn converge(call: &Call, group: &UserGroup) -> Result<GroupState> {
    let name = group.name.as_str();
    let command = look::command(call, "look at the group", r#"entry group group "$1""#)?.arg(name);
    let gid_among = |facts: &Facts| group_in(facts.get("group")).map(|(_, gid)| gid);
    let (login, facts) = Login::beside(call, command.clone())?;
    look::need_root(&facts)?;
    let gid_option = group.gid.map(|gid| format!("--gid={gid}"));
    let (changed, gid) = match (gid_among(&facts), group.absent) {
        (None, true) => (false, Json::Null),
        (Some(_), true) => {
            if login.groups.contains(&group.name) && !group.allow_lockout {
                return Err(lockout(&format!("removing the login user's group {name}")));
            }
            call.change(["groupdel", name])?.label(format!("remove the group {name}")).run()?;
            (true, Json::Null)
        }
        (None, false) => {
            let add = call.change(["groupadd"])?.args(gid_option).args(group.system.then_some("--system"));
            match add.arg(name).label(format!("add the group {name}")).run()?.is_withheld() {
                true => (true, group.gid.map_or_else(withheld, Json::from)),
                false => (true, gid_among(&Facts::of(command)?).into()),
            }
        }
        (Some(old), false) => {
            let new = group.gid.unwrap_or(old);
            if new != old {
                let change = call.change(["groupmod"])?.args(gid_option).arg(name);
                change.label(format!("{name}: gid {old} -> {new}")).run()?;
            }
            (new != old, new.into())
        }
    };
    Ok(GroupState { changed, gid })
}
