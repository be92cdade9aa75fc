//! Finds the settings that apply to one host. For most options the first value wins.

use std::process::{Command, Stdio};
use std::time::Duration;

use super::{Config, ConfigLine, Criterion, Line, Setting, Tokens, local_user};
use crate::failure::Failure;
use crate::pattern::list_matches;

/// What `ssh` would have on its command line.
#[derive(Debug, Clone, Copy, Default)]
pub struct Query<'a> {
    pub alias: &'a str,
    pub user: Option<&'a str>,
    pub port: Option<u16>,
    pub options: Option<&'a Config>,
}

pub struct Options<'a> {
    query: Query<'a>,
    /// Every setting of every block that applies, in order.
    settings: Vec<&'a Setting>,
    /// Fixed after the first pass.
    final_host: Option<String>,
}

impl Config {
    pub fn evaluate<'a>(&'a self, query: Query<'a>) -> Result<Options<'a>, Failure> {
        let mut options = Options { query, settings: Vec::new(), final_host: None };
        if let Some(given) = query.options {
            options.apply(&given.lines)?;
        }
        options.apply(&self.lines)?;
        options.final_host = Some(options.host()?.to_ascii_lowercase());
        if self.has_final {
            options.apply(&self.lines)?;
        }
        Ok(options)
    }
}

impl<'a> Options<'a> {
    fn apply(&mut self, lines: &'a [Line]) -> Result<(), Failure> {
        let mut active = true;
        for line in lines {
            match line {
                Line::Host(patterns) => {
                    let host = self.final_host.as_deref().unwrap_or(self.query.alias);
                    active = list_matches(patterns.iter().map(String::as_str), host);
                }
                Line::Match(criteria, at) => active = self.all_hold(criteria, at)?,
                Line::Include(lines) if active => self.apply(lines)?,
                Line::Set(setting) if active => self.settings.push(setting),
                Line::Include(_) | Line::Set(_) => {}
            }
        }
        Ok(())
    }

    fn all_hold(&self, criteria: &[Criterion], at: &ConfigLine) -> Result<bool, Failure> {
        for Criterion { negated, name, argument } in criteria {
            let listed = |text: &str| list_matches(argument.split(','), text);
            let host_listed = |host: &str| {
                list_matches(argument.to_ascii_lowercase().split(','), &host.to_ascii_lowercase())
            };
            let holds = match name.as_str() {
                "all" => true,
                "canonical" | "final" => self.final_host.is_some(),
                "host" => host_listed(&self.host()?),
                "originalhost" => host_listed(self.query.alias),
                "user" => listed(self.user()),
                "localuser" => listed(local_user()),
                "tagged" => listed(self.text("tag").unwrap_or_default()),
                "exec" => self.succeeds(argument, at)?,
                _ => return Ok(false),
            };
            if holds == *negated {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn succeeds(&self, command: &str, at: &ConfigLine) -> Result<bool, Failure> {
        let host = self.host()?;
        let command = self.tokens(&host)?.expand(command).map_err(|cause| at.invalid(cause))?;
        let shell = std::env::var_os("SHELL").unwrap_or_else(|| "/bin/sh".into());
        let mut shell = Command::new(shell);
        let status = shell.args(["-c", &command]).stdin(Stdio::null()).stdout(Stdio::null()).status();
        Ok(status.map_err(|cause| at.invalid(format!("run `Match exec`: {cause}")))?.success())
    }

    pub fn tokens<'b>(&'b self, host: &'b str) -> Result<Tokens<'b>, Failure> {
        Ok(Tokens {
            alias: self.query.alias,
            host,
            port: self.port()?,
            user: self.user(),
            host_key_alias: self.text("hostkeyalias"),
            jump: self.text("proxyjump").unwrap_or_default(),
        })
    }

    pub fn host(&self) -> Result<String, Failure> {
        let alias = self.query.alias;
        match (&self.final_host, self.first("hostname")) {
            (Some(host), _) => Ok(host.clone()),
            (None, None) => Ok(alias.into()),
            (None, Some(setting)) => Tokens { alias, host: alias, ..Tokens::default() }
                .expand(setting.value())
                .map_err(|cause| setting.at.invalid(cause)),
        }
    }

    pub fn user(&self) -> &'a str {
        self.query.user.or_else(|| self.text("user")).unwrap_or_else(|| local_user())
    }

    /// With tokens and variables filled in, as OpenSSH has done since 10.0. `Match user` sees it without.
    pub fn expanded_user(&self, tokens: &Tokens) -> Result<String, Failure> {
        match self.first("user").filter(|_| self.query.user.is_none()) {
            Some(setting) => tokens.expand_text(setting.value()).map_err(|cause| setting.at.invalid(cause)),
            None => Ok(self.user().into()),
        }
    }

    pub fn port(&self) -> Result<u16, Failure> {
        let port =
            |text: &str| if text == "ssh" { Some(22) } else { text.parse().ok().filter(|port| *port > 0) };
        Ok(self.query.port.or(self.parsed("port", "a port from 1 to 65535", port)?).unwrap_or(22))
    }

    /// ProxyJump and ProxyCommand compete: the first of either wins, except that `ProxyJump none`
    /// leaves room for a later ProxyCommand.
    pub fn proxy(&self) -> Option<&'a Setting> {
        let is_none = |setting: &Setting| setting.value().eq_ignore_ascii_case("none");
        let jumps = self.first("proxyjump").is_some_and(|jump| !is_none(jump));
        let competes = |setting: &&Setting| {
            setting.keyword == "proxycommand" || (jumps && setting.keyword == "proxyjump")
        };
        self.settings.iter().copied().find(competes).filter(|proxy| !is_none(proxy))
    }

    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &'a Setting> {
        self.settings.iter().copied().filter(move |setting| setting.keyword == keyword)
    }

    pub fn first(&self, keyword: &str) -> Option<&'a Setting> {
        self.all(keyword).next()
    }

    pub fn text(&self, keyword: &str) -> Option<&'a str> {
        self.first(keyword).map(Setting::value)
    }

    /// The setting, unless it switches its feature off.
    pub fn enabled(&self, keyword: &str) -> Option<&'a Setting> {
        let is_off = |value: &str| ["no", "false", "none"].iter().any(|off| value.eq_ignore_ascii_case(off));
        self.first(keyword).filter(|setting| !is_off(setting.value()))
    }

    /// `parse` gets the value in lower case.
    pub fn parsed<T>(
        &self,
        keyword: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let Some(setting) = self.first(keyword) else { return Ok(None) };
        let value = setting.value();
        let refusal = || setting.at.invalid(format!("`{keyword}` is `{value}`, and must be {expected}"));
        parse(&value.to_ascii_lowercase()).map(Some).ok_or_else(refusal)
    }

    pub fn flag(&self, keyword: &str, default: bool) -> Result<bool, Failure> {
        let flag = self.parsed(keyword, "yes or no", |text| match text {
            "yes" | "true" => Some(true),
            "unbound" | "host-bound" if keyword == "pubkeyauthentication" => Some(true),
            "no" | "false" => Some(false),
            _ => None,
        });
        Ok(flag?.unwrap_or(default))
    }

    pub fn duration(&self, keyword: &str) -> Result<Option<Duration>, Failure> {
        let time = |text: &str| if text == "none" { Some(None) } else { seconds(text).map(Some) };
        let seconds = self.parsed(keyword, "a time such as 30 or 1m30s", time)?.flatten();
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }
}

fn seconds(text: &str) -> Option<u32> {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400), ('w', 604_800)];
    text.split_inclusive(char::is_alphabetic).try_fold(0u32, |total, part| {
        let with_unit = units.iter().find_map(|(unit, size)| Some((part.strip_suffix(*unit)?, *size)));
        let (count, size) = with_unit.unwrap_or((part, 1));
        total.checked_add(count.parse::<u32>().ok()?.checked_mul(size)?)
    })
}
