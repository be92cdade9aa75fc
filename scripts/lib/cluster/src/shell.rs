//! Shell scripts, which stand in files of their own so that shellcheck sees them.

/// The script in a file beside the caller's, without the comments at its top, which would fill plans.
#[macro_export]
macro_rules! sh {
    ($file:literal) => {
        $crate::shell::without_header(include_str!($file))
    };
}

pub fn without_header(script: &str) -> &str {
    match script.split_once('\n') {
        Some((first, rest)) if first.starts_with('#') => without_header(rest),
        _ => script.trim_end(),
    }
}
