//! Telling the operator what is going on. The host redacts all text and makes it safe to show.

use crate::sys;

/// What the stage is doing now. The next step replaces it.
pub fn step(text: impl AsRef<str>) {
    sys::step(text.as_ref());
}

/// How far the step has come.
pub fn progress(done: u64, total: u64) {
    sys::progress(done, total);
}

/// A line that stays.
pub fn note(text: impl AsRef<str>) {
    sys::note(text.as_ref());
}

/// A warning.
pub fn warn(text: impl AsRef<str>) {
    sys::warn(text.as_ref());
}

/// A table.
pub fn table(
    title: &str,
    header: impl IntoIterator<Item: Into<String>>,
    rows: impl IntoIterator<Item: IntoIterator<Item = String>>,
) {
    let header: Vec<_> = header.into_iter().map(Into::into).collect();
    sys::table(title, &header, &rows.into_iter().map(Vec::from_iter).collect::<Vec<_>>());
}
