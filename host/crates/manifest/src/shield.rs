//! Covers the three places where our parser parts from go-yaml. Both are ports of libyaml.
//!
//! Only the parser knows whether such a place is inside a scalar. So a mark goes in before it runs,
//! which is harmless in any scalar, and comes out of each scalar afterwards.

use std::borrow::Cow;

/// The slash makes a valid escape of a backslash before it. Unicode reserves the rest for a program's own use.
const MARK: &str = "/\u{fdd0}\u{10fffe}";

/// The text for the parser. It is borrowed if no mark went in.
pub fn insert_marks(text: &str) -> Cow<'_, str> {
    let bytes = text.as_bytes();
    let (mut marked, mut copied, mut tag_end) = (String::new(), 0, 0);
    for at in 0..bytes.len().saturating_sub(1) {
        let needs_mark = match bytes[at] {
            // go-yaml takes `\'` between double quotes.
            b'\\' => bytes[at + 1] == b'\'',
            // It lets a plain scalar in brackets end with a colon, as in `[http:, https:]`.
            b':' => {
                matches!(bytes[at + 1], b',' | b']' | b'}')
                    && at > 0
                    && !b"\"' \t\r\n[]{},".contains(&bytes[at - 1])
            }
            // Our parser panics at a comma right after a tag. With the mark it gives an error.
            b'!' if at >= tag_end || bytes[at + 1] == b'<' => {
                let (length, is_verbatim) = tag_length(&bytes[at + 1..]);
                if !is_verbatim {
                    tag_end = at + 1 + length;
                }
                bytes.get(at + 1 + length) == Some(&b',')
            }
            // The rest of a run that ends with a comma may hold the real start of a tag.
            b'!' => bytes.get(tag_end) == Some(&b','),
            _ => false,
        };
        if needs_mark {
            marked.extend([&text[copied..=at], MARK]);
            copied = at + 1;
        }
    }
    if copied == 0 { text.into() } else { (marked + &text[copied..]).into() }
}

pub fn remove_marks(scalar: &str) -> String {
    scalar.replace(MARK, "")
}

/// How much of what follows a `!` would be its tag, and whether that has the form `!<…>`.
fn tag_length(rest: &[u8]) -> (usize, bool) {
    let run = |bytes: &[u8], more: &[u8]| {
        let is_allowed = |byte: &&u8| {
            byte.is_ascii_alphanumeric() || b"_-;/?:@&=+$.%!~*'()".contains(byte) || more.contains(byte)
        };
        bytes.iter().take_while(is_allowed).count()
    };
    match rest {
        [b'<', uri @ ..] => (run(uri, b",[]") + 2, true),
        _ => (run(rest, b""), false),
    }
}
