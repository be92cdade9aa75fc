//! `user`: a local account.

use std::collections::BTreeSet;

use super::look::{self, Account, Login, check_name, group_in, lockout, refuse_unless_planning};
use crate::{facts::Facts, prelude::*, template::results::withheld};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "name"))]
pub struct User {
    /// The login name.
    pub name: String,
    /// Its number [a free one].
    pub uid: Option<u32>,
    /// Its primary group, which must exist [a new one of its own name; the system's default if that name is taken].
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
    /// Makes the home folder if it is missing [true for a new user, and with `home`].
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

/// All but `changed` are null for a user that is absent. A plan doesn't know what the node will choose.
#[derive(Default, Serialize, JsonSchema)]
pub struct UserState {
    /// Whether anything differed.
    pub changed: bool,
    /// Its number.
    #[schemars(with = "Option<u32>")]
    pub uid: Json,
    /// The number of its primary group.
    #[schemars(with = "Option<u32>")]
    pub group: Json,
    /// Its home folder.
    #[schemars(with = "Option<String>")]
    pub home: Json,
    /// Its login shell.
    #[schemars(with = "Option<String>")]
    pub shell: Json,
}

pub fn check(user: &User) -> Result<()> {
    let refuse = |key: &str, why: &str| Err(Error::in_settings(key, why));
    check_name("/name", &user.name)?;
    let groups =
        user.group.iter().map(|it| ("/group", it)).chain(user.groups().iter().map(|it| ("/groups", it)));
    for (key, group) in groups.filter(|(_, group)| group.parse::<u32>().is_err()) {
        check_name(key, group)?;
    }
    for (key, text) in [("/comment", &user.comment), ("/home", &user.home), ("/shell", &user.shell)] {
        let Some(text) = text else { continue };
        if text.contains(|sign: char| sign == ':' || sign.is_control()) {
            return refuse(key, "/etc/passwd can hold neither a colon nor a second line");
        }
        if key != "/comment" && (!text.starts_with('/') || text.trim() != text) {
            return refuse(key, "give an absolute path");
        }
    }
    if matches!(&user.password, Some(Value::Plain(text)) if text != b"!" && text != b"*") {
        return refuse("/password", "give the password's hash as `{ secret: NAME }`, or `!` for none");
    }
    let needs = [
        ("/exact_groups", user.exact_groups && user.groups.is_none(), "it needs `groups`, which may be `[]`"),
        ("/move_home", user.move_home && user.home.is_none(), "it needs `home`"),
        ("/remove_home", user.remove_home && !user.absent, "it needs `absent: true`"),
    ];
    needs.into_iter().find(|(_, lacks, _)| *lacks).map_or(Ok(()), |(key, _, why)| refuse(key, why))
}

impl User {
    fn groups(&self) -> &[String] {
        self.groups.as_deref().unwrap_or_default()
    }

    /// The hash is compared on the node, so the old one never leaves it.
    fn look(&self, call: &Call) -> Result<Command> {
        let command = look::command(call, "look at the user", include_str!("user.sh"))?.arg(&self.name);
        let command = command.args([&self.home, &self.shell].map(|path| path.as_deref().unwrap_or_default()));
        let command = command.arg(&self.name).args(&self.group).args(self.groups());
        Ok(match self.password.as_ref().filter(|_| !self.absent) {
            Some(hash) => command.env("HAS_HASH", "1").stdin(hash.trim()?),
            None => command,
        })
    }
}

/// The name and number of a group that the look asked for, by either.
fn group<'a>(facts: &'a Facts, asked: &str) -> Option<(&'a str, u32)> {
    group_in(facts.get(&format!("group {asked}")))
}

/// All are made ready before any runs, so that a refusal leaves the user as it was.
struct Change {
    command: Command,
    /// What about it could lock the user out.
    danger: Option<String>,
}

pub fn converge(call: &Call, user: &User) -> Result<UserState> {
    let (login, facts) = Login::beside(call, user.look(call)?)?;
    look::need_root(&facts)?;
    let old = Account::among(&facts)?;
    let is_guarded = !user.allow_lockout && old.as_ref().is_some_and(|old| old.uid == login.uid);
    if user.absent {
        let Some(old) = old else { return Ok(UserState::default()) };
        if is_guarded || old.uid == 0 && !user.allow_lockout {
            return Err(lockout(&format!("removing {}", user.name)));
        }
        return remove(call, user, &old, &facts)
            .map(|()| UserState { changed: true, ..UserState::default() });
    }

    ensure!(
        !facts.has("malformed"),
        Code::Invalid,
        "`password` is not a hash such as `$y$…` or `$6$…`; make one by `mkpasswd` or `openssl passwd -6`"
    );
    for missing in user.group.iter().chain(user.groups()).filter(|name| group(&facts, name).is_none()) {
        refuse_unless_planning(format!(
            "the group {missing} does not exist; make it first, by `user_group`"
        ))?;
    }
    let mut changes = match &old {
        None => vec![add(call, user, &facts)?],
        Some(old) => modify(call, user, old, &facts)?,
    };
    changes.extend(password(call, user, old.is_none(), &facts)?);
    if let Some(danger) = changes.iter().find_map(|change| change.danger.as_ref()).filter(|_| is_guarded) {
        return Err(lockout(&format!("{danger}, for the login user {},", user.name)));
    }
    let changed = !changes.is_empty();
    for change in changes {
        change.command.run()?;
    }

    if changed && run::is_plan() {
        return foresee(call, user, old, &facts);
    }
    let now = if changed { Account::among(&Facts::of(user.look(call)?)?)? } else { old };
    let Account { uid, gid, home, shell, .. } = now.context("the user was made, and yet can't be found")?;
    Ok(UserState { changed, uid: uid.into(), group: gid.into(), home: home.into(), shell: shell.into() })
}

/// In a plan's store: the home that a withheld change would have given the user.
pub(super) fn planned_home_key(node: &Node, user: &str) -> String {
    format!("planned-home/{}/{user}", node.name)
}

fn foresee(call: &Call, user: &User, old: Option<Account>, facts: &Facts) -> Result<UserState> {
    let usual_home = || format!("{}/{}", facts.get("homes"), user.name);
    let home = user.home.clone().or(old.as_ref().map(|old| old.home.clone())).unwrap_or_else(usual_home);
    // A home that is to move still has its files at the old place.
    if old.is_none() || !user.move_home {
        state::this_run().set(&planned_home_key(call.node()?, &user.name), &home)?;
    }
    let gid = match &user.group {
        Some(name) => group(facts, name).map(|(_, gid)| gid),
        None => old.as_ref().map(|old| old.gid),
    };
    Ok(UserState {
        changed: true,
        uid: user.uid.or(old.as_ref().map(|old| old.uid)).map_or_else(withheld, Json::from),
        group: gid.map_or_else(withheld, Json::from),
        home: home.into(),
        shell: user.shell.clone().or(old.map(|old| old.shell)).map_or_else(withheld, Json::from),
    })
}

fn remove(call: &Call, user: &User, old: &Account, facts: &Facts) -> Result<()> {
    let (name, home) = (&user.name, &old.home);
    let mut label = format!("remove the user {name}");
    // userdel refuses another's folder only once the user is gone, and it would enter a mount.
    if user.remove_home {
        ensure!(!facts.has("foreign-home"), "{home} does not belong to {name}; leave out `remove_home`");
        ensure!(
            !facts.has("mounted"),
            "{home} holds a mounted file system; unmount it, or leave out `remove_home`"
        );
        label += &format!(", and delete {home}");
    }
    call.change(["userdel"])?
        .args(user.remove_home.then_some("--remove"))
        .arg(name)
        .label(label)
        .run()
        .map(drop)
}

fn add(call: &Call, user: &User, facts: &Facts) -> Result<Change> {
    let values = [
        ("--uid", user.uid.map(|uid| uid.to_string())),
        ("--gid", user.group.clone()),
        ("--groups", Some(user.groups().join(",")).filter(|groups| !groups.is_empty())),
        ("--comment", user.comment.clone()),
        ("--home-dir", user.home.clone()),
        ("--shell", user.shell.clone()),
    ];
    let values = values.into_iter().filter_map(|(option, value)| Some([option.into(), value?]));
    // Joining a group that only happens to have its name could give it that group's rights.
    let is_name_taken = user.group.is_none() && group(facts, &user.name).is_some();
    let command = call
        .change([
            "useradd",
            if user.create_home == Some(false) { "--no-create-home" } else { "--create-home" },
        ])?
        .args(user.system.then_some("--system"))
        .args(is_name_taken.then_some("--no-user-group"))
        .args(values.flatten())
        .arg(&user.name);
    Ok(Change { command: command.label(format!("add the user {}", user.name)), danger: None })
}

fn modify(call: &Call, user: &User, old: &Account, facts: &Facts) -> Result<Vec<Change>> {
    let (mut options, mut words, mut danger) = (Vec::new(), Vec::new(), None);
    let mut differ = |what: &str, option: &str, old: &str, new: Option<&str>, is_dangerous: bool| {
        if let Some(new) = new.filter(|new| *new != old) {
            let shown = |text: &str| if text.is_empty() { "none".into() } else { text.to_owned() };
            let said = format!("{what} {} -> {}", shown(old), shown(new));
            danger = danger.take().or(is_dangerous.then(|| said.clone()));
            words.push(said);
            options.extend([option.to_owned(), new.to_owned()]);
        }
    };
    differ("uid", "--uid", &old.uid.to_string(), user.uid.map(|uid| uid.to_string()).as_deref(), true);
    let is_other_group = |name: &&str| group(facts, name).is_none_or(|(_, gid)| gid != old.gid);
    let old_group = group_in(facts.get("primary")).map_or(old.gid.to_string(), |(name, _)| name.into());
    differ("group", "--gid", &old_group, user.group.as_deref().filter(is_other_group), true);

    let old_groups: BTreeSet<_> = facts.all("member").collect();
    let named = user.groups().iter().map(|name| group(facts, name).map_or(name.as_str(), |(name, _)| name));
    let groups: BTreeSet<_> =
        named.chain(old_groups.iter().copied().filter(|_| !user.exact_groups)).collect();
    let list = |groups: &BTreeSet<&str>| groups.iter().copied().collect::<Vec<_>>().join(",");
    differ("groups", "--groups", &list(&old_groups), Some(&list(&groups)), !groups.is_superset(&old_groups));

    differ("comment", "--comment", &old.comment, user.comment.as_deref(), false);
    differ("home", "--home", &old.home, user.home.as_deref(), true);
    let shell = user.shell.as_deref();
    let refuses_logins =
        shell.is_some_and(|it| ["/nologin", "/false", "/true"].iter().any(|end| it.ends_with(end)));
    // A plan can't tell a misspelt shell from one whose package is withheld.
    let is_missing = !facts.has("shell-exists") && !run::is_plan();
    differ("shell", "--shell", &old.shell, shell, refuses_logins || is_missing);

    let home = user.home.as_ref().unwrap_or(&old.home);
    let moves = user.move_home && *home != old.home && facts.has("old-home-exists");
    ensure!(
        !moves || !facts.has("home-exists"),
        "{home} exists already, so {} can't be moved there",
        old.home
    );
    let mut changes = Vec::new();
    if !options.is_empty() {
        let command =
            call.change(["usermod"])?.args(options).args(moves.then_some("--move-home")).arg(&user.name);
        changes
            .push(Change { command: command.label(format!("{}: {}", user.name, words.join(", "))), danger });
    }
    if user.create_home.unwrap_or(user.home.is_some()) && !moves && !facts.has("home-exists") {
        let command = call.change(["mkhomedir_helper", &user.name, "0077"])?;
        changes.push(Change { command: command.label(format!("{}: make {home}", user.name)), danger: None });
    }
    Ok(changes)
}

fn password(call: &Call, user: &User, is_new: bool, facts: &Facts) -> Result<Option<Change>> {
    let name = user.name.as_str();
    // A lone `!` is no password at all, and unlocking it would let anybody in.
    let is_locked_hash = facts.has("locked") && facts.has("hash");
    let (what, command, disables) = match (&user.password, user.password_lock) {
        (Some(hash), lock) if !facts.has("same-hash") => {
            let is_none = matches!(hash, Value::Plain(_));
            if is_new && matches!(hash, Value::Plain(text) if text == b"!") {
                return Ok(None);
            }
            let locks = lock.unwrap_or(is_locked_hash && !is_none);
            let line = join!(name, if locks { ":!" } else { ":" }, hash.trim()?, "\n")?;
            let what = if is_none { "remove the password" } else { "set the password" };
            (what, call.change(["chpasswd", "--encrypted"])?.stdin(line), locks || is_none)
        }
        (_, Some(true)) if !is_new && !facts.has("locked") => {
            ("lock the password", call.change(["usermod", "--lock", name])?, true)
        }
        (_, Some(false)) if is_locked_hash => {
            ("unlock the password", call.change(["usermod", "--unlock", name])?, false)
        }
        _ => return Ok(None),
    };
    let danger = disables.then(|| "disabling the password".into());
    Ok(Some(Change { command: command.label(format!("{name}: {what}")), danger }))
}
