//! The diff of a file that is joined from plain text and secrets.
//!
//! The old content may hold earlier secrets that this run never read, on any line. So it shows only
//! what the guest has given plainly in the new content, and short values under its plain keys.

use std::collections::HashMap;
use std::net::IpAddr;
use std::ops::Range;

use super::lines::{hunks, masked, readable};
use crate::privacy::{HIDDEN, Redactor, is_distinct};
use crate::secrets::splice;

/// Stands for what is hidden. Readable text has none.
const HOLE: &str = "\0";

/// `None` for binary content, or if `new` is blank but for its `secret_parts`.
pub fn joined(redactor: &Redactor, old: &[u8], new: &[u8], secret_parts: &[Range<usize>]) -> Option<String> {
    let texts = [readable(old)?, readable(new)?];
    let in_new = redactor.find_in_joined(new, secret_parts);
    let holed = splice(new, in_new.clone(), |_, _| HOLE.into());
    let holed = String::from_utf8_lossy(&holed);
    if holed.replace(HOLE, "").trim().is_empty() {
        return None;
    }
    let shown_new = masked(new, in_new, |_| false);
    let plain = Plain::of(texts[1], &shown_new, &holed);
    let known = masked(old, redactor.find_in_file(old), |_| false);
    let lines = texts[0].split_inclusive('\n').zip(known.split_inclusive('\n'));
    let shown_old: String = lines.map(|(line, known)| plain.safe_part(line, line == known)).collect();
    hunks(texts, [&shown_old, &shown_new])
}

/// What the new content says plainly.
struct Plain<'a> {
    /// Each line, and how it is shown.
    lines: HashMap<&'a str, &'a str>,
    /// Each line's key, and whether all lines with that key are plain.
    keys: HashMap<&'a str, bool>,
}

impl<'a> Plain<'a> {
    fn of(new: &'a str, shown: &'a str, holed: &'a str) -> Self {
        let (mut lines, mut keys) = (HashMap::new(), HashMap::new());
        for (line, shown) in new.lines().zip(shown.lines()) {
            // A line that is secret anywhere is never shown plainly for the old content.
            if line != shown || !lines.contains_key(line) {
                lines.insert(line, shown);
            }
        }
        for line in holed.lines() {
            *keys.entry(split_key(line).0).or_insert(true) &= !line.contains(HOLE);
        }
        Self { lines, keys }
    }

    /// `is_clean` is for a line in which the redactor has found nothing.
    fn safe_part(&self, line: &str, is_clean: bool) -> String {
        let text = line.trim_end_matches(['\r', '\n']);
        let ending = &line[text.len()..];
        if let Some(shown) = self.lines.get(text) {
            return format!("{shown}{ending}");
        }
        let (key, value) = split_key(text);
        let is_harmless = !is_distinct(value.as_bytes()) || value.parse::<IpAddr>().is_ok();
        let start = match self.keys.get(key).filter(|_| !key.is_empty()) {
            _ if text.trim().is_empty() => return line.into(),
            Some(true) if is_clean && is_harmless => return line.into(),
            Some(_) => &text[..text.len() - value.len()],
            None => "",
        };
        format!("{start}{HIDDEN}{ending}")
    }
}

/// A line's first word, and what follows its separator.
fn split_key(line: &str) -> (&str, &str) {
    let line = line.trim_start();
    let (key, rest) = line.split_at(line.find([' ', '\t', '=', ':']).unwrap_or(line.len()));
    let rest = rest.trim_start();
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    /// In `new`, what stands between two `@` is secret. The redactor knows of none.
    fn diff(old: &str, new: &str) -> Option<String> {
        let (mut text, mut parts) = (String::new(), Vec::new());
        for (place, piece) in new.split('@').enumerate() {
            parts.extend((place % 2 == 1).then(|| text.len()..text.len() + piece.len()));
            text += piece;
        }
        joined(&Redactor::default(), old.as_bytes(), text.as_bytes(), &parts)
    }

    #[test]
    fn old_lines_show_only_plain_keys_and_their_short_values() {
        let old = "user = app\nport = 5432\npin = 1234\ndsn = Old-Secret\nroot:$x\nsame = abc\n";
        let new = "user = app\nport = 5433\npin = @99@\ndsn = none\nsame = @abc@\n";
        let expected = "@@ -1,6 +1,5 @@\n user = app\n-port = 5432\n-pin = (hidden)\n-dsn = (hidden)\n-(hidden)\n\
                        +port = 5433\n+pin = (hidden)\n+dsn = none\n same = (hidden)\n";
        assert_eq!(diff(old, new).unwrap(), expected);
    }

    #[test]
    fn content_that_is_only_secrets_has_no_diff() {
        assert_eq!(diff("a\n", "@b@\n@c\nd@\n"), None);
    }

    /// Secrets are made of capitals, and nothing else is.
    fn content(secret: &'static str) -> impl Strategy<Value = String> {
        let line = ("( |\t)?(a|b|key|-|)(=|: | |)", prop::option::of(secret), "(| x|;)(\n|\r\n|)");
        let line = line.prop_map(|(before, secret, after)| {
            format!("{before}{}{after}", secret.map_or("1".into(), |secret| format!("@{secret}@")))
        });
        prop::collection::vec(line, 0..8).prop_map(|lines| lines.concat())
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_old_or_new_secret_shows(
            old in content("[A-M]{6,9}((\n|\n\n|\r\n)[A-M]{6,9}){0,2}"),
            new in content("[A-M]{1,7}((\n|\n\n| |=)[A-M]{1,7}){0,2}"),
        ) {
            let shown = diff(&old.replace('@', ""), &new).unwrap_or_default();
            prop_assert!(!shown.contains(|letter| ('A'..='M').contains(&letter)), "{shown}");
        }
    }
}
