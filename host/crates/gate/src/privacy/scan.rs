//! Finds what is private by its look alone, line by line, so that a stream is read as a whole text is.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::assignments::Assignments;
use super::keys::{self, Keys};
use super::pattern;

static SECRET_MANIFEST: LazyLock<Regex> = LazyLock::new(|| pattern(r#"\bkind[\\"']*: *[\\"']*Secret\b"#));

#[derive(Debug, Clone, Default)]
pub struct Scanner {
    keys: Keys,
    assignments: Assignments,
}

impl Scanner {
    /// The private parts of the next line. They may overlap, and are in no order.
    pub fn line(&mut self, line: &[u8]) -> Vec<Range<usize>> {
        let mut found = Vec::new();
        self.keys.scan(line, &mut found);
        self.assignments.scan(line, &mut found);
        found
    }

    /// The same for a whole text. `is_prose` is for one that starts with a sentence.
    pub(super) fn text(text: &[u8], is_prose: bool) -> Vec<Range<usize>> {
        let (mut scanner, mut found, mut start) = (Self::default(), Vec::new(), 0);
        scanner.assignments.is_secret_manifest = SECRET_MANIFEST.is_match(text);
        scanner.assignments.is_prose = is_prose;
        let stump = keys::stump(text);
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if stump == Some(start) {
                scanner.keys = Keys::Body;
            }
            found.extend(scanner.line(line).into_iter().map(|part| start + part.start..start + part.end));
            start += line.len();
        }
        found
    }
}
