//! Git repositories on the operator's machine. It needs the permission `Process` for `git`, and
//! `Read` for a checkout's folder.
//!
//! ```no_run
//! # use garboard_sdk::{git, prelude::*};
//! # fn stage(token: &Secret) -> Result<()> {
//! git::remote("https://git.example.com/ops/site.git").token("ops", token).sync("site", "main")?;
//! # Ok(()) }
//! ```

use crate::{Code, Command, Context, File, Result, Secret, bail, ensure, process, report};

/// Git adds the operation as an argument. `printf` is built into the shell, so no argv holds the token.
const HELPER: &str =
    r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$REMOTE_USER" "$REMOTE_TOKEN"; }; f"#;

/// The repository at this URL or absolute path.
pub fn remote(url: impl Into<String>) -> Remote {
    Remote { url: url.into(), login: None }
}

/// A repository, and how to log in to it.
#[derive(Debug, Clone)]
#[must_use]
pub struct Remote {
    url: String,
    login: Option<(String, Secret)>,
}

impl Remote {
    /// Logs in over HTTP with this token, which is offered to this URL alone and stored nowhere.
    pub fn token(mut self, user: impl Into<String>, token: &Secret) -> Self {
        self.login = Some((user.into(), token.clone()));
        self
    }

    /// `git` with the login, for a look in this checkout. Add the subcommand by `args`.
    pub fn observe(&self, folder: &str) -> Command {
        self.logged_in(process::observe(within(folder)))
    }

    /// The same for a change, such as a push.
    pub fn change(&self, folder: &str) -> Command {
        self.logged_in(process::change(within(folder)))
    }

    /// The commit that a branch, a tag, `HEAD` or a whole commit id stands for, if there is one.
    pub fn commit(&self, reference: &str) -> Result<Option<String>> {
        Ok(self.find(reference)?.map(|(commit, _)| commit))
    }

    /// Clones it into the folder, or fast-forwards the checkout there, and returns whether it did.
    ///
    /// Nothing is ever reset or deleted. A checkout of another URL, one that has diverged, and a
    /// folder with other files are errors; a checkout that is ahead is left as it is.
    pub fn sync(&self, folder: &str, reference: &str) -> Result<bool> {
        self.try_sync(folder, reference).with_context(|| format!("bring {folder} to `{reference}`"))
    }

    fn try_sync(&self, folder: &str, reference: &str) -> Result<bool> {
        let Some((commit, name)) = self.find(reference)? else {
            bail!(Code::NotFound, "{} has no such branch or tag", self.url);
        };
        let look = |words: &[&str]| process::observe(within(folder)).args(words).output();
        let change = |words: &[&str]| process::change(within(folder)).args(words).run();
        let entries = File::local(folder).entries()?.unwrap_or_default();
        let mut origin = String::new();
        if entries.iter().any(|entry| entry == ".git") {
            origin = look(&["config", "--get", "remote.origin.url"])?.stdout_text()?;
            ensure!(
                origin.is_empty() || origin == self.url,
                "it is a checkout of {origin}; use another folder"
            );
            if look(&["merge-base", "--is-ancestor", &commit, "HEAD"])?.succeeded()? {
                if look(&["rev-parse", "HEAD"])?.text()? != commit {
                    report::note(format!("{folder} is ahead of `{reference}`, and is left as it is"));
                }
                return Ok(false);
            }
        } else {
            ensure!(
                entries.is_empty(),
                "it holds files and is no checkout; move them, or use another folder"
            );
            // Unlike a clone, these steps can be taken up again wherever they were cut off.
            let branch = name.strip_prefix("refs/heads/").unwrap_or("checkout");
            process::change(["git", "init", "--quiet", "--initial-branch", branch, "--", folder]).run()?;
        }
        if origin.is_empty() {
            change(&["remote", "add", "--", "origin", &self.url])?;
        }
        self.change(folder).args(["fetch", "--quiet", "--", "origin", &name]).run()?;
        change(&["merge", "--quiet", "--ff-only", &commit])?;
        Ok(true)
    }

    /// The commit, and the name to fetch it by.
    fn find(&self, reference: &str) -> Result<Option<(String, String)>> {
        let authority = self.url.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        let has_password =
            authority.and_then(|text| text.rsplit_once('@')).is_some_and(|(who, _)| who.contains(':'));
        ensure!(!has_password, Code::Invalid, "the repository's URL holds a password; give that as a token");
        if matches!(reference.len(), 40 | 64) && reference.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(Some((reference.to_lowercase(), reference.to_lowercase())));
        }
        let tag = format!("refs/tags/{reference}");
        let names = [format!("refs/heads/{reference}"), format!("{tag}^{{}}"), tag, reference.into()];
        let list = self.logged_in(process::observe(["git"])).args(["ls-remote", "--", &self.url]);
        let listed = list.args(&names).text()?;
        Ok(names.iter().find_map(|name| {
            let commit =
                listed.lines().find_map(|line| line.strip_suffix(name.as_str())?.strip_suffix('\t'))?;
            Some((commit.into(), name.trim_end_matches("^{}").into()))
        }))
    }

    fn logged_in(&self, command: Command) -> Command {
        let Some((user, token)) = &self.login else { return command };
        // The empty entry drops the operator's own helpers, which would store the token.
        command
            .args(["-c", "credential.helper=", "-c", &format!("credential.{}.helper={HELPER}", self.url)])
            .env("REMOTE_USER", user)
            .env("REMOTE_TOKEN", token)
    }
}

/// With `--git-dir`, Git never takes a repository above the folder for the checkout.
fn within(folder: &str) -> [&str; 4] {
    ["git", "-C", folder, "--git-dir=.git"]
}
