//! Finds what is private by its look alone, line by line, so that a stream is read as a whole text is.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::assignments::{Assignments, Manifest};
use super::keys::{self, Keys};
use super::names::{is_harmless, is_telling};
use super::pattern::pattern;

static SECRET_MANIFEST: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bkind[\\"']*: *[\\"']*Secret\b"#));
static KIND: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^[ -]*"?kind"?: "#));
static NEXT_OBJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r#"^---|^[ -]*"?apiVersion"?: "#));
static VALUE_THEN_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"- value: +["']?([^\r\n]*?)["']?\r?\n +name: +["']?([\w.-]+)"#));

#[derive(Debug, Clone, Default)]
pub struct Scanner {
    keys: Keys,
    assignments: Assignments,
}

impl Scanner {
    /// The private parts of the next line. They may overlap, and are in no order.
    pub fn line(&mut self, line: &[u8]) -> Vec<Range<usize>> {
        let manifest = &mut self.assignments.manifest;
        if SECRET_MANIFEST.is_match(line) {
            *manifest = Manifest::Secret;
        } else if line.starts_with(b"---") || *manifest == Manifest::Other && NEXT_OBJECT.is_match(line) {
            *manifest = Manifest::Unknown;
        } else if KIND.is_match(line) {
            // A `kind` deeper down may be an owner's.
            *manifest = if line.starts_with(b"kind") { Manifest::Other } else { Manifest::Unknown };
        }
        self.scan(line)
    }

    fn scan(&mut self, line: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        self.keys.scan(line, &mut found);
        self.assignments.scan(line, &mut found);
        found
    }

    /// The same for a whole text. `is_prose` is for one that starts with a sentence.
    pub(super) fn text(text: &[u8], is_prose: bool) -> Vec<Range<usize>> {
        let (mut scanner, mut found, mut start) = (Self::default(), Vec::new(), 0);
        scanner.assignments.manifest =
            if SECRET_MANIFEST.is_match(text) { Manifest::Secret } else { Manifest::Other };
        scanner.assignments.is_prose = is_prose;
        let stump = keys::stump(text);
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if stump == Some(start) {
                scanner.keys = Keys::Body;
            }
            found.extend(scanner.scan(line).into_iter().map(|part| start + part.start..start + part.end));
            start += line.len();
        }
        let named =
            VALUE_THEN_NAME.captures_iter(text).filter(|it| is_telling(&String::from_utf8_lossy(&it[2])));
        found.extend(
            named.filter_map(|it| it.get(1)).filter(|it| !is_harmless(it.as_bytes())).map(|it| it.range()),
        );
        found
    }
}
