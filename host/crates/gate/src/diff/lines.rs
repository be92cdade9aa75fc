//! Comparing two texts by their lines, while showing others in their place.

use std::fmt::Write;
use std::time::Duration;

use crate::privacy::{Found, HIDDEN, HIDDEN_CHANGED};
use crate::secrets::{marker, splice};

pub fn readable(bytes: &[u8]) -> Option<&str> {
    std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))
}

/// It has as many lines as the text.
pub fn masked(text: &[u8], found: Vec<Found>, is_changed: impl Fn(&[u8]) -> bool) -> String {
    let masked = splice(text, found, |label, part| {
        let mark =
            label.map_or_else(|| if is_changed(part) { HIDDEN_CHANGED } else { HIDDEN }.into(), marker);
        let line = |line: &[u8]| if line.is_empty() { "" } else { mark.as_str() };
        part.split(|&byte| byte == b'\n').map(line).collect::<Vec<_>>().join("\n")
    });
    String::from_utf8_lossy(&masked).into_owned()
}

/// Compares the lines of `texts`, and prints those of `shown` in their place.
pub fn hunks(texts: [&str; 2], shown: [&str; 2]) -> Option<String> {
    let [old, new, shown_old, shown_new] =
        [texts[0], texts[1], shown[0], shown[1]].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    // Past the time limit the diff is still right, only longer than it need be.
    let diff = similar::TextDiff::configure().timeout(Duration::from_millis(200)).diff_slices(&old, &new);
    let mut printed = String::new();
    for hunk in diff.unified_diff().context_radius(3).iter_hunks() {
        let _ = writeln!(printed, "{}", hunk.header());
        for change in hunk.iter_changes() {
            let line = match change.old_index() {
                Some(index) => shown_old.get(index)?,
                None => shown_new.get(change.new_index()?)?,
            };
            let end = if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
            let _ = write!(printed, "{}{line}{end}", change.tag());
        }
    }
    Some(printed).filter(|hunks| !hunks.is_empty())
}
