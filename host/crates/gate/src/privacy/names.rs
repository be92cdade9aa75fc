//! Names that say that their value is a password, a token or a secret.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde_json::Value as Json;

use super::pattern::pattern;

/// These count at the end of a word too, as in `PGPASSWORD`.
const PASSWORDS: [&str; 6] = ["password", "passwd", "passphrase", "requirepass", "rootpw", "bindpw"];
const OTHERS: [&str; 7] = ["token", "authtok", "secret", "credential", "apikey", "authkey", "privatekey"];
/// These count only as a name's last word.
const LAST: [&str; 6] = ["pass", "pw", "psk", "auth", "authorization", "cookie"];
/// These make a credential of the `key` after them.
const KEYS: &str = "access account api auth certificate client encryption license master preshared private \
                    shared signing unseal";
/// A name that ends in one of these tells about a credential, and doesn't hold one.
const ABOUT: &str = "age algorithm audience authentication backend class command count days description dir \
                     directory driver duration enabled encryption endpoint engine env expiration expires \
                     expiry field file filename files folder format group groups header host id interval \
                     issuer kind label len length lifetime limit location manager max method min mode mount \
                     name names namespace path pattern period policy port prefix prompt provider ref refs \
                     region required role rotation scope seconds selector server size source stdin store \
                     timeout ttl type uri url usages user username variable version";
/// A name that starts with one of these is a switch or a limit, if it has a number or no value.
const SWITCHES: &str = "ask automount disable enable max min no num skip";

/// A switch, nsswitch.conf's sources, a variable, a template, a path, or what is hidden already.
static HARMLESS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) ^ (?i: (?:bearer|basic|token) \s+ )? (?:
            (?i: true | false | yes | no | on | off | null | none ) | ~ | \** | \{\} | \[\]
            | (?: files | compat ) (?: \s+ [a-z]+ )*
            | \$ (?: [A-Z_][A-Z0-9_]* | [0-9] | \{ \w+ \} | \( .* | \{\{ .* ) | \{\{ .*
            | (?: /etc | /home | /opt | /root | /run | /srv | /tmp | /usr | /var | \.\.? | ~ ) / [\w./-]*
            | \[secret (?: \x20 [^\]]* \] )? | \(hidden .* | __secret_ [0-9]+ __
        ) $",
    )
});

/// In lower case. `dbPassword2`, `DB_PASSWORD` and `--db-password` have the same words.
fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut after_lower) = (String::new(), false);
    for letter in name.chars() {
        if letter.is_ascii_uppercase() && after_lower {
            spaced.push(' ');
        }
        spaced.push(if letter.is_ascii_alphabetic() { letter.to_ascii_lowercase() } else { ' ' });
        after_lower = letter.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

fn is_among(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

fn ends_in(word: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| word.strip_suffix('s').unwrap_or(word).ends_with(ending) || word == *ending)
}

pub fn is_telling(name: &str) -> bool {
    // What stands before a slash is a domain or a folder.
    let words = words(name.rsplit('/').next().unwrap_or(name));
    let words: Vec<_> = words.iter().map(String::as_str).collect();
    match words[..] {
        [] | [.., "pull", "secret" | "secrets"] | [.., "proxy" | "fastcgi" | "uwsgi" | "grpc", "pass"] => {
            false
        }
        // In Helm's values these name a Kubernetes Secret, or one of its keys.
        ["existing", .., "secret" | "secrets"] | ["existing", "secret", .., "key"] => false,
        [.., "secret", "id"] | [.., _, "pwd"] => true,
        [.., last] if LAST.contains(&last) => true,
        _ => {
            let says_so = words.iter().any(|word| ends_in(word, &PASSWORDS) || ends_in(word, &OTHERS))
                || words.windows(2).any(|pair| pair[1] == "key" && is_among(KEYS, pair[0]))
                || words.windows(3).any(|it| {
                    matches!(it[1], "pass" | "pw" | "pwd")
                        && !is_among("proxy fastcgi uwsgi grpc", it[0])
                        && !is_among("through thru", it[2])
                });
            says_so && !is_among(ABOUT, words[words.len() - 1])
        }
    }
}

pub fn is_switch(name: &str) -> bool {
    words(name).first().is_some_and(|word| is_among(SWITCHES, word))
}

/// Such as `max_tokens: 5`.
pub fn is_limit(name: &str, value: &[u8]) -> bool {
    value.iter().all(u8::is_ascii_digit) && is_switch(name)
}

pub fn says_password(name: &str) -> bool {
    words(name).last().is_some_and(|word| word == "pass" || ends_in(word, &PASSWORDS))
}

/// Whether a value is plainly no credential, whatever its name.
pub fn is_harmless(value: &[u8]) -> bool {
    HARMLESS.is_match(value.trim_ascii())
}

/// The same for a value that no shell expands, where `$NAME` is only text.
pub fn is_harmless_literal(value: &[u8]) -> bool {
    is_harmless(value) && !matches!(value, [b'$', next, ..] if !b"({".contains(next))
}

/// Visits each string and number with the name that it stands under, and whether that name makes it private.
pub fn walk(json: &mut Json, visit: &mut dyn FnMut(&str, &mut Json, bool)) {
    walk_under("", false, json, visit);
}

fn walk_under(name: &str, is_named: bool, json: &mut Json, visit: &mut dyn FnMut(&str, &mut Json, bool)) {
    match json {
        Json::Null | Json::Bool(_) => {}
        Json::Number(_) => visit(name, json, is_named && !is_switch(name)),
        Json::String(text) => {
            let is_named =
                is_named && !is_harmless_literal(text.as_bytes()) && !is_limit(name, text.as_bytes());
            visit(name, json, is_named);
        }
        Json::Array(items) => {
            let mut follows_flag = false;
            for item in items {
                let flag = item.as_str().filter(|word| word.starts_with('-'));
                let is_named = is_named && !item.is_object() || follows_flag && flag.is_none();
                follows_flag = flag
                    .is_some_and(|flag| !flag.contains(['=', ' ']) && is_telling(flag) && !is_switch(flag));
                walk_under(name, is_named, item, visit);
            }
        }
        Json::Object(fields) => {
            // `passwords: { root: … }` holds them, but a volume's `secret: { … }` only describes one.
            let holds_them = is_named && (says_password(name) || name.ends_with(['s', 'S']));
            let mut labels = ["name", "key", "path"].into_iter().filter_map(|key| fields.get(key)?.as_str());
            let label = labels.find(|label| fields.contains_key("value") && is_telling(label));
            let (label, is_private_file) = (label.map(str::to_owned), describes_private_file(fields));
            for (key, field) in fields {
                let is_named = match key.as_str() {
                    "value" => is_named || label.is_some(),
                    "content" if is_private_file => true,
                    "$secret" => false,
                    _ => {
                        is_telling(key)
                            || holds_them && !words(key).pop().is_some_and(|it| is_among(ABOUT, &it))
                    }
                };
                walk_under(label.as_ref().filter(|_| key == "value").unwrap_or(key), is_named, field, visit);
            }
        }
    }
}

/// As settings describe one, with its `content` beside its `mode`.
fn describes_private_file(fields: &serde_json::Map<String, Json>) -> bool {
    let is_set = |key| fields.get(key).is_some_and(|value| *value == true);
    let mode = fields.get("mode").and_then(|mode| u32::from_str_radix(mode.as_str()?, 8).ok());
    is_set("hide_diff") || mode.is_some_and(denies_others) && !is_set("show_diff")
}

pub fn denies_others(mode: u32) -> bool {
    mode & 0o004 == 0
}
