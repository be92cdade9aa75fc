//! `%h`, `${NAME}` and `~` in values.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

pub fn local_user() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(|| {
        // As for OpenSSH, the user database decides; $USER serves where that has no entry.
        let output = Command::new("id").arg("-un").output().ok().filter(|output| output.status.success());
        let name = output.map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned());
        name.or_else(|| std::env::var("USER").ok()).unwrap_or_default()
    })
}

fn home() -> PathBuf {
    std::env::home_dir().unwrap_or_else(|| "/".into())
}

pub fn expand_home(path: &str) -> PathBuf {
    let Some(rest) = path.strip_prefix('~') else { return path.into() };
    let (user, rest) = rest.split_once('/').unwrap_or((rest, ""));
    if user.is_empty() || user == local_user() { home().join(rest) } else { path.into() }
}

#[derive(Default)]
pub struct Tokens<'a> {
    pub alias: &'a str,
    pub host: &'a str,
    pub port: u16,
    pub user: &'a str,
    pub host_key_alias: Option<&'a str>,
    pub jump: &'a str,
}

impl Tokens<'_> {
    fn value(&self, token: char) -> Option<String> {
        let local_host = || rustix::system::uname().nodename().to_string_lossy().into_owned();
        Some(match token {
            '%' => "%".into(),
            'C' => {
                let Self { host, port, user, jump, .. } = self;
                let connection = format!("{}{host}{port}{user}{jump}", local_host());
                hex::encode(digest(&SHA1_FOR_LEGACY_USE_ONLY, connection.as_bytes()))
            }
            'd' => home().to_string_lossy().into_owned(),
            'h' => self.host.into(),
            'i' => rustix::process::getuid().as_raw().to_string(),
            'j' => self.jump.into(),
            'k' => self.host_key_alias.unwrap_or(self.alias).into(),
            'L' => local_host().split('.').next()?.into(),
            'l' => local_host(),
            'n' => self.alias.into(),
            'p' => self.port.to_string(),
            'r' => self.user.into(),
            'u' => local_user().into(),
            _ => return None,
        })
    }

    /// Only `%` tokens: a command's variables are left to its shell.
    pub fn expand(&self, text: &str) -> Result<String, String> {
        self.substitute(text, false)
    }

    pub fn expand_path(&self, text: &str) -> Result<PathBuf, String> {
        self.substitute(text, true).map(|path| expand_home(&path))
    }

    /// Text with an unknown token stays as it is, as all such text did before OpenSSH 10.0.
    pub fn expand_text(&self, text: &str) -> Result<String, String> {
        if self.expand(text).is_err() { Ok(text.into()) } else { self.substitute(text, true) }
    }

    fn substitute(&self, text: &str, variables: bool) -> Result<String, String> {
        let mut expanded = String::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            if c == '%' {
                let value = chars.next().and_then(|token| self.value(token));
                expanded += &value.ok_or_else(|| format!("`{text}` has an unknown token; write %% for %"))?;
            } else if let Some(rest) = chars.as_str().strip_prefix('{').filter(|_| variables && c == '$') {
                let (name, rest) = rest.split_once('}').ok_or_else(|| format!("`{text}` lacks a `}}`"))?;
                expanded += &std::env::var(name).map_err(|_| format!("the variable {name} is not set"))?;
                chars = rest.chars();
            } else {
                expanded.push(c);
            }
        }
        Ok(expanded)
    }
}
