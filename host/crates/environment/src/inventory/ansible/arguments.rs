//! Translates the arguments that Ansible gives to `ssh` into a node's `ssh` section.
//!
//! An argument that is dropped could lead to another machine, so each is used, known to be harmless, or refused.

use indexmap::IndexMap;

use crate::problems::{Problems, quoted};
use crate::{Location, Tree};

/// Flags with a value, and the option that each stands for.
const WITH_VALUE: [(char, &str); 12] = [
    ('B', "bindinterface"),
    ('b', "bindaddress"),
    ('c', "ciphers"),
    ('F', CONFIG),
    ('I', "pkcs11provider"),
    ('i', "identityfile"),
    ('J', "proxyjump"),
    ('l', "user"),
    ('m', "macs"),
    ('P', "tag"),
    ('p', "port"),
    ('S', "controlpath"),
];
const SWITCHES: [(char, &str, &str); 3] =
    [('4', "addressfamily", "inet"), ('6', "addressfamily", "inet6"), ('K', "gssapiauthentication", "yes")];
/// These concern terminals, logs, forwarding and shared connections, which Garboard sees to itself.
const HARMLESS: &str = "AaCgkMnqTtvXxYy";
const HARMLESS_WITH_VALUE: &str = "DEeLR";
const HARMLESS_OPTIONS: [&str; 2] = ["controlmaster", "controlpersist"];
/// Stands for `-F`, which has no option.
const CONFIG: &str = "-F";

/// As for `ssh`, an option's first value wins, and keys add up.
#[derive(Default)]
pub(super) struct Arguments {
    settings: IndexMap<&'static str, Tree>,
    keys: Vec<Tree>,
    options: IndexMap<String, Tree>,
    /// Arguments with Jinja in them. They are refused later, unless the environment overrides them.
    template: Option<Tree>,
}

impl Arguments {
    pub fn read(&mut self, arguments: &Tree, problems: &mut Problems) {
        if arguments.as_str().is_some_and(|text| text.contains("{{") || text.contains("{%")) {
            self.template = Some(Tree::text(&arguments.at, "{{"));
            return;
        }
        let at = &arguments.at;
        let Some(words) = arguments.as_str().and_then(shlex::split) else {
            return problems.add(at, "SSH arguments must be one line of text, with its quotes closed");
        };
        match options_of(words) {
            Ok(options) => {
                for (keyword, value) in options {
                    self.set(&keyword, Tree::plain(at, &value), problems);
                }
            }
            Err(why) => problems.add(at, why),
        }
    }

    /// `keyword` is ssh_config's, in lower case.
    pub fn set(&mut self, keyword: &str, value: Tree, problems: &mut Problems) {
        let text = value.as_str().unwrap_or_default();
        let has_route = self.settings.contains_key("jump") || self.options.contains_key("proxycommand");
        let (key, value) = match keyword {
            "identityfile" => return self.keys.push(value),
            "proxyjump" | "proxycommand" if has_route => return,
            "proxycommand" if let Some(hop) = jump_host(text) => ("jump", Tree::text(&value.at, &hop)),
            "proxyjump" => ("jump", value),
            "user" => ("user", value),
            "port" => ("port", value),
            "connecttimeout" => ("connect_timeout", value),
            CONFIG => ("config", value),
            _ if weakens_trust(keyword, text) => {
                let message = format!("{} is left out, so that host keys are still checked", quoted(keyword));
                return problems.warn(&value.at, message);
            }
            _ if HARMLESS_OPTIONS.contains(&keyword) => return,
            _ => {
                if text.contains("{{") {
                    self.template = Some(value.clone());
                }
                // The inventory's master is not ssh_config's, which may lead to another machine.
                let value = if keyword == "controlpath" { Tree::text(&value.at, "none") } else { value };
                self.options.entry(keyword.to_owned()).or_insert(value);
                return;
            }
        };
        self.settings.entry(key).or_insert(value);
    }

    pub fn into_tree(mut self, at: &Location) -> Option<Tree> {
        let key = if self.keys.len() > 1 { Some(Tree::list(at, self.keys)) } else { self.keys.pop() };
        let options = self.options.iter().map(|(keyword, value)| (keyword.as_str(), value.clone()));
        let options = self.template.or_else(|| (!self.options.is_empty()).then(|| Tree::map_of(at, options)));
        self.settings.extend(key.map(|key| ("key", key)));
        self.settings.extend(options.map(|options| ("options", options)));
        (!self.settings.is_empty()).then(|| Tree::map_of(at, self.settings))
    }
}

/// Inventories often turn these checks off, and only ssh_config or the environment may.
fn weakens_trust(keyword: &str, value: &str) -> bool {
    let is_among = |words: &[&str]| words.iter().any(|word| value.eq_ignore_ascii_case(word));
    match keyword {
        "userknownhostsfile" | "globalknownhostsfile" => is_among(&["/dev/null", "none"]),
        "stricthostkeychecking" | "nohostauthenticationforlocalhost" => {
            is_among(&["yes", "true", "ask"]) != (keyword == "stricthostkeychecking")
        }
        _ => false,
    }
}

/// Reads words as getopt does, so that flags may share a word with each other and with a value.
fn options_of(words: Vec<String>) -> Result<Vec<(String, String)>, String> {
    let (mut words, mut options) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        // The word itself isn't quoted, since it may be a part of a command that holds a password.
        let stray = || "the SSH arguments hold a word that is no option; quote any value that has spaces";
        let mut flags = word.strip_prefix('-').filter(|flags| !flags.is_empty()).ok_or_else(stray)?.chars();
        while let Some(flag) = flags.next() {
            let name = quoted(&format!("-{flag}"));
            let keyword = WITH_VALUE.iter().find(|(known, _)| *known == flag).map(|(_, keyword)| *keyword);
            if let Some((_, keyword, value)) = SWITCHES.iter().find(|(known, ..)| *known == flag) {
                options.push(((*keyword).to_owned(), (*value).to_owned()));
            } else if flag == 'o' || keyword.is_some() || HARMLESS_WITH_VALUE.contains(flag) {
                let attached = Some(flags.by_ref().collect::<String>()).filter(|rest| !rest.is_empty());
                let value = attached.or_else(|| words.next());
                let value = value.ok_or_else(|| format!("the SSH argument {name} needs a value"))?;
                options.extend(match keyword {
                    Some(keyword) => Some((keyword.to_owned(), value)),
                    None if flag == 'o' => Some(split_option(&value)?),
                    None => None,
                });
            } else if !HARMLESS.contains(flag) {
                return Err(format!("Garboard can't use the SSH argument {name}; remove it"));
            }
        }
    }
    Ok(options)
}

/// `Keyword=value` or `Keyword value`.
fn split_option(text: &str) -> Result<(String, String), String> {
    let (keyword, value) = text.trim().split_once(['=', ' ', '\t']).unwrap_or((text, ""));
    let value = value.trim_start_matches(['=', ' ', '\t']);
    if value.is_empty() {
        return Err(format!("the SSH option {} needs a value", quoted(keyword)));
    }
    // Ansible itself writes `User="ops"`.
    let word = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"'));
    let value = word.filter(|word| !word.contains([' ', '"'])).unwrap_or(value);
    Ok((keyword.to_ascii_lowercase(), value.to_owned()))
}

/// Only for a command that does no more than a jump would. Nodes then share one connection to that host.
fn jump_host(command: &str) -> Option<String> {
    let words = shlex::split(command)?;
    let mut words = words.iter().map(String::as_str);
    words.next().filter(|program| *program == "ssh")?;
    let (mut host, mut port, mut forwards) = (None, String::new(), false);
    while let Some(word) = words.next() {
        match word {
            "-q" => {}
            "-W" => forwards = ["%h:%p", "[%h]:%p"].contains(&words.next()?),
            "-p" => port = format!(":{}", words.next()?),
            _ if word.starts_with('-') || host.is_some() => return None,
            _ => host = Some(word),
        }
    }
    Some(format!("{}{port}", host.filter(|_| forwards)?)).filter(|hop| !hop.contains(['%', '$']))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn an_option_survives_every_spelling(
            flags in "[qCtv]{0,3}", gap in " ?= ?| ", value in "[a-zé%:-][a-zé%:=' -]{0,12}[a-z]", apart: bool,
        ) {
            let (flag, option) = (format!("-{flags}o"), format!("ProxyCommand{gap}{value}"));
            let words = if apart { vec![flag, option] } else { vec![flag + &option] };
            prop_assert_eq!(options_of(words), Ok(vec![("proxycommand".to_owned(), value)]));
        }
    }
}
