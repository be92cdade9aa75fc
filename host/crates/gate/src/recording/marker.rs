//! The text that stands for a secret in a recording, such as `__secret_1__`.

pub const MARKER_START: &str = "__secret_";

pub fn has_marker(text: &[u8]) -> bool {
    text.windows(MARKER_START.len()).any(|window| window == MARKER_START.as_bytes())
}

/// Whether it is one marker, with at most white space around it.
pub fn is_marker(text: &[u8]) -> bool {
    let number =
        text.trim_ascii().strip_prefix(MARKER_START.as_bytes()).and_then(|it| it.strip_suffix(b"__"));
    number.is_some_and(|number| number.iter().all(u8::is_ascii_digit))
}
