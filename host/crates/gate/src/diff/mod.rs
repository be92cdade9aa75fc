//! Differences, as a person reads them: without what is private, but showing where that changes.

mod joined;
mod lines;

use std::collections::HashSet;
use std::fmt::Write;

use serde_json::Value as Json;

pub use self::joined::joined;
use self::lines::{hunks, masked, readable};
use crate::privacy::{Found, HIDDEN, HIDDEN_CHANGED, Redactor};

/// Larger files are compared by digest, and get no diff. An object's diff is cut here.
pub const LARGEST_DIFFED: u64 = 256 * 1024;

/// `None` for binary content, or none that differs.
pub fn text(redactor: &Redactor, old: &[u8], new: &[u8]) -> Option<String> {
    let texts = [readable(old)?, readable(new)?];
    let (in_old, in_new) = (redactor.find_in_file(old), redactor.find_in_file(new));
    let values = |text: &[u8], found: &[Found]| -> HashSet<Vec<u8>> {
        found.iter().map(|(at, _)| text[at.clone()].to_vec()).collect()
    };
    let (before, after) = (values(old, &in_old), values(new, &in_new));
    let is_any_gone = !before.is_subset(&after);
    let shown =
        [masked(old, in_old, |_| false), masked(new, in_new, |it| is_any_gone && !before.contains(it))];
    hunks(texts, [&shown[0], &shown[1]])
}

/// `between` may hide more of the old object, given the new one as it came.
pub fn objects(
    redactor: &Redactor,
    mut old: Option<Json>,
    mut new: Json,
    between: impl FnOnce(&mut Json, &Json),
) -> Option<String> {
    let values = |object: Option<&Json>| {
        let mut values = HashSet::new();
        redactor.replace_values(&mut object.cloned().unwrap_or_default(), &mut |name, value| {
            values.insert((name.to_owned(), value.to_vec()));
            String::new()
        });
        values
    };
    let before = values(old.as_ref());
    let gone: HashSet<_> = before.difference(&values(Some(&new))).map(|(name, _)| name.clone()).collect();
    // Before YAML folds and escapes them.
    if let Some(old) = &mut old {
        between(old, &new);
        redactor.redact_json(old);
    }
    redactor.replace_values(&mut new, &mut |name, value| {
        let is_changed = gone.contains(name) && !before.contains(&(name.to_owned(), value.to_vec()));
        if is_changed { HIDDEN_CHANGED } else { HIDDEN }.into()
    });
    redactor.redact_keys(&mut new);
    let yaml = |object: Json| serde_saphyr::to_string(&object).unwrap_or_default();
    let (old, new) = (old.map(yaml).unwrap_or_default(), yaml(new));
    hunks([&old, &new], [&old, &new]).map(shortened)
}

fn shortened(mut diff: String) -> String {
    let end = diff.floor_char_boundary(LARGEST_DIFFED as usize);
    if end < diff.len() {
        let end = diff[..end].rfind('\n').map_or(0, |at| at + 1);
        let left_out = diff.split_off(end).lines().count();
        let _ = writeln!(
            diff,
            "\\ {left_out} more lines, past the {} KiB that a diff shows",
            LARGEST_DIFFED >> 10
        );
    }
    diff
}
