//! `authorized_key`: the SSH keys that may log in as a user.

use super::{
    key_lines::{self, Key},
    look::{self, Account, Login, check_name, lockout, refuse_unless_planning},
    user::planned_home_key,
};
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

pub fn check(wanted: &AuthorizedKey) -> Result<()> {
    let refuse = |key: &str, why: &str| Err(Error::in_settings(key, why));
    check_name("/user", &wanted.user)?;
    if wanted.key.is_none() && wanted.key_file.is_none() {
        return refuse("", "it needs `key` or `key_file`");
    }
    if wanted.exclusive && wanted.absent {
        return refuse("/exclusive", "it can't go with `absent`");
    }
    if wanted.key_options.as_ref().is_some_and(|options| !key_lines::are_options(options)) {
        return refuse("/key_options", "put commas between options, and double quotes around any space");
    }
    for text in wanted.key.iter().flatten() {
        key_lines::given(text).map_err(|why| Error::in_settings("/key", why))?;
    }
    Ok(())
}

pub fn converge(call: &Call, wanted: &AuthorizedKey) -> Result<Changed> {
    let from_file =
        wanted.key_file.as_ref().map(|path| Ok::<_, Error>((path, File::local(path).read_existing_text()?)));
    let from_file = from_file.transpose()?;
    let texts = wanted.key.iter().flatten().map(|text| ("`key`", text));
    let mut keys: Vec<Key> = Vec::new();
    for (origin, text) in texts.chain(from_file.iter().map(|(path, text)| (path.as_str(), text))) {
        keys.extend(key_lines::given(text).map_err(|why| Code::Invalid.with(format!("{origin}: {why}")))?);
    }
    for key in &mut keys {
        key.options = wanted.key_options.as_deref().unwrap_or(key.options);
    }

    let (node, user) = (call.node()?, &wanted.user);
    let planned_home =
        if run::is_plan() { state::this_run().get_text(&planned_home_key(node, user))? } else { None };
    let command = look::command(call, "look at the user's keys", include_str!("authorized_key.sh"))?;
    let (login, facts) = Login::beside(call, command.arg(user).args(&planned_home))?;
    let account = Account::among(&facts)?;
    let is_login = account.as_ref().is_some_and(|account| account.uid == login.uid);
    if !is_login {
        look::need_root(&facts)?;
    }
    let Some(home) = planned_home.clone().or(account.as_ref().map(|account| account.home.clone())) else {
        ensure!(wanted.absent, run::not_yet(), "the user {user} does not exist; make it first, by `user`");
        return Ok(false.into());
    };
    ensure!(home.starts_with('/'), "{user} has no home folder; give it one, by `user`");
    if let Some(path) = facts.all("linked").next() {
        bail!("{path} is a link, which could lead to another's file; replace it by the real thing");
    }

    let folder = format!("{}/.ssh", home.trim_end_matches('/'));
    let file = call.file(format!("{folder}/authorized_keys"))?.show_diff();
    let old = file.read_text()?.unwrap_or_default();
    let new = key_lines::edited(&old, &keys, wanted.absent, wanted.exclusive);
    if is_login && !wanted.allow_lockout && key_lines::loses_access(&old, &new) {
        return Err(lockout(&format!("removing or restricting a key of the login user {user}")));
    }
    if new == old && (facts.has("private") || wanted.absent || old.is_empty()) {
        return Ok(false.into());
    }
    if !facts.has("home-exists") && planned_home.is_none() {
        refuse_unless_planning(format!(
            "{home} does not exist; make it by `user`, with `create_home: true`"
        ))?;
    }
    // sshd ignores keys that another user could have written.
    let group = look::group_in(facts.get("primary")).map(|(name, _)| name);
    let own = |file: File| group.into_iter().fold(file.owner(user), File::group);
    let is_new_folder = own(call.file(folder)?).mode(0o700).make_directory()?;
    Ok((own(file).mode(0o600).write(new)? || is_new_folder).into())
}
