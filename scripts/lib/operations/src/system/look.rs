//! What the system's operations share: one script that looks, and the refusals that follow from it.

use garboard_sdk::syntax::is_word;

use crate::{facts::Facts, prelude::*};

/// A script that prints [`Facts`], and may call the functions of look.sh.
pub fn command(call: &Call, label: &str, script: &str) -> Result<Command> {
    let script = [include_str!("look.sh"), script].concat();
    Ok(call.observe(["sh", "-c", &script, "sh"])?.env("LC_ALL", "C").label(label))
}

pub fn as_root(command: Command) -> Result<Facts> {
    let facts = Facts::of(command)?;
    need_root(&facts)?;
    Ok(facts)
}

pub fn need_root(facts: &Facts) -> Result<()> {
    ensure!(facts.has("root"), Code::Denied, "this needs root; add `sudo: true`");
    Ok(())
}

/// Refuses, but lets a plan go on, since the change that puts it right may be one that was withheld.
pub fn refuse_unless_planning(why: String) -> Result<()> {
    ensure!(run::is_plan(), "{why}");
    report::warn(format!("unless an earlier step changes this, the apply will fail: {why}"));
    Ok(())
}

/// The account that Garboard logs in as.
pub struct Login {
    pub uid: u32,
    pub groups: Vec<String>,
}

impl Login {
    /// Asks in the same round trip as another look.
    pub fn beside(call: &Call, look: Command) -> Result<(Self, Facts)> {
        let id = |option| Ok::<_, Error>(call.node()?.observe(["id", option]));
        let [uid, groups, facts] = outputs([id("-u")?, id("-Gn")?, look])?;
        // A group with no name makes `id` fail, after it has listed them all.
        let groups = groups.stdout_text()?.split_whitespace().map(String::from).collect();
        Ok((Self { uid: uid.text()?.parse()?, groups }, Facts::printed(&facts)?))
    }
}

pub fn lockout(doing: &str) -> Error {
    Code::Invalid.with(format!(
        "{doing} could keep Garboard from logging in or becoming root; if that is meant, add `allow_lockout: true`"
    ))
}

/// A user, as in /etc/passwd.
#[derive(Clone)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
    pub comment: String,
    pub home: String,
    pub shell: String,
}

impl Account {
    /// From the fact `user`.
    pub fn among(facts: &Facts) -> Result<Option<Self>> {
        let Some(entry) = facts.all("user").next() else { return Ok(None) };
        let [name, _, uid, gid, comment, home, shell] = entry.split(':').collect::<Vec<_>>()[..] else {
            bail!("the user's entry in passwd does not have seven fields");
        };
        let number = |text: &str| text.parse().with_context(|| format!("read the entry of {name} in passwd"));
        let [comment, home, shell] = [comment, home, shell].map(String::from);
        Ok(Some(Self { uid: number(uid)?, gid: number(gid)?, comment, home, shell }))
    }
}

/// The name and the number in an entry of /etc/group.
pub fn group_in(entry: &str) -> Option<(&str, u32)> {
    let mut fields = entry.split(':');
    Some((fields.next()?, fields.nth(1)?.parse().ok()?))
}

/// For the name of a user or a group.
pub fn check_name(pointer: &str, name: &str) -> Result<()> {
    let stem = name.strip_suffix('$').unwrap_or(name).trim_start_matches('_');
    if is_word(stem, "-_.@") && name.len() <= 32 && !name.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(());
    }
    let why = format!(
        "{name:?} is not a name: use up to 32 letters, digits, `-`, `_` and `.`, and not only digits"
    );
    Err(Error::in_settings(pointer, why))
}
