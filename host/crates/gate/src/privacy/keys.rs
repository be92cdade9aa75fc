//! Finds private keys: PEM, OpenSSH, PGP, PuTTY and age, also inside base64, as a kubeconfig has them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::names::denies_others;
use super::pattern::pattern;
use crate::secrets::inside_base64;

/// A shorter run of base64's letters is a word, unless it ends a key.
const SHORTEST_LINE: usize = 16;
/// A run this long, in both cases, is a key's line even with other text around it, as in a log.
const SHORTEST_AMID_TEXT: usize = 48;
const WIDEST_WRAPPED: usize = 76;
/// Armour may have this many lines, such as `Comment:`, before the key.
const MOST_HEADERS: usize = 8;

const BEGIN: &str = "--- ?BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?---|Private-Lines: [0-9]+";
const AGE: &str = "AGE-SECRET-KEY-[A-Z0-9-]{16,}";

static ENCODED: LazyLock<String> = LazyLock::new(|| {
    let forms = [&b"PRIVATE KEY"[..], b"AGE-SECRET-KEY-"].into_iter().flat_map(inside_base64);
    forms.map(|form| regex::escape(&form)).collect::<Vec<_>>().join("|")
});
static ANY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!("{BEGIN}|{AGE}|{}", *ENCODED)));
static END: LazyLock<Regex> = LazyLock::new(|| pattern("END [A-Z0-9 ]{0,30}PRIVATE KEY"));
/// An escape such as `\n` is a piece of its own, so that a key in a JSON string is read by its lines.
static PIECE: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{BEGIN}|{AGE}|-----END|\\+[nrt]|(?:[A-Za-z0-9+/=]|\\/)+")));

/// What is known at the end of a line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Keys {
    #[default]
    Outside,
    /// With the lines that may yet pass before the key.
    Headers(usize),
    Body,
    /// After a key's short last line, where PGP has a checksum.
    Tail,
}

impl Keys {
    pub fn scan(&mut self, line: &[u8], found: &mut Vec<Range<usize>>) {
        if *self == Self::Outside && !ANY.is_match(line) {
            return;
        }
        let before = found.len();
        // These two tell of the line so far, or of its part since a `\n`.
        let (mut is_blank, mut is_comment) = (true, false);
        for piece in PIECE.find_iter(line) {
            let text = piece.as_bytes();
            let is_long = text.len() >= SHORTEST_LINE;
            let next = line[piece.end()..].trim_ascii_start();
            let ends_line =
                next.first().is_none_or(|next| b"\\\"'".contains(next)) || next.starts_with(b"--");
            let is_escape = text.starts_with(b"\\") && !text.starts_with(b"\\/");
            let fills_line = std::mem::replace(&mut is_blank, is_escape) && ends_line;
            is_comment = !is_escape && (is_comment || text == b"Comment");
            *self = match *self {
                _ if text.starts_with(b"AGE-SECRET-KEY-") => {
                    found.push(piece.range());
                    continue;
                }
                _ if text.contains(&b' ') => {
                    *self = Self::Headers(MOST_HEADERS);
                    continue;
                }
                _ if text == b"-----END" => {
                    *self = Self::Outside;
                    continue;
                }
                _ if is_escape => continue,
                Self::Headers(_) if is_comment && ends_line => {
                    *self = Self::Headers(MOST_HEADERS);
                    found.extend(starts_body(text, false).then(|| piece.range()));
                    continue;
                }
                // Base64 goes on in the next line only where it is wrapped.
                Self::Outside | Self::Headers(_) if is_long && ANY.is_match(text) => match text.len() {
                    ..=WIDEST_WRAPPED if next.is_empty() => Self::Body,
                    _ => Self::Outside,
                },
                Self::Headers(_) if is_long && starts_body(text, fills_line) => Self::Body,
                Self::Body if is_long => Self::Body,
                Self::Body if ends_line => Self::Tail,
                Self::Tail if text.starts_with(b"=") => Self::Tail,
                _ => continue,
            };
            found.push(piece.range());
        }
        *self = match *self {
            Self::Headers(left) if left > 0 => Self::Headers(left - 1),
            Self::Body | Self::Tail if found.len() > before => *self,
            _ => Self::Outside,
        };
    }
}

/// Tells a key's first line from a header's value, a path or an assignment.
fn starts_body(text: &[u8], fills_line: bool) -> bool {
    let is_mixed = text.iter().any(u8::is_ascii_lowercase) && text.iter().any(u8::is_ascii_uppercase);
    !text[..text.len().saturating_sub(2)].contains(&b'=')
        && (fills_line && !text.starts_with(b"/") || is_mixed && text.len() >= SHORTEST_AMID_TEXT)
}

/// Where a key starts whose first lines were cut off, as in the end of a command's output.
pub fn stump(text: &[u8]) -> Option<usize> {
    let end = END.find(text)?.start();
    let is_base64 = |line: &&[u8]| {
        line.trim_ascii().iter().all(|byte| byte.is_ascii_alphanumeric() || b"+/=".contains(byte))
    };
    let lines = text[..end].split_inclusive(|&byte| byte == b'\n').rev();
    let body = lines.enumerate().take_while(|(place, line)| *place == 0 || is_base64(line));
    let length: usize = body.map(|(_, line)| line.len()).sum();
    Some(end - length).filter(|_| !ANY.is_match(&text[..end]))
}

pub fn holds_key(text: &[u8]) -> bool {
    let (mut keys, mut found) = (Keys::default(), Vec::new());
    ANY.is_match(text)
        && text.split_inclusive(|&byte| byte == b'\n').any(|line| {
            keys.scan(line, &mut found);
            !found.is_empty()
        })
}

/// Whether a file is private by itself, whatever a module says of it.
pub fn is_private(mode: u32, content: Option<&[u8]>) -> bool {
    denies_others(mode) || content.is_some_and(holds_key)
}
