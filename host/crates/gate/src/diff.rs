//! Differences, as a person reads them.

use std::time::Duration;

use serde_json::Value as Json;

/// Larger files are compared by digest, and get no diff.
pub const LARGEST_DIFFED: u64 = 256 * 1024;

/// `None` for binary content, or none that differs.
pub fn text(old: &[u8], new: &[u8]) -> Option<String> {
    let readable = |bytes| std::str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    // Past the time limit the diff is still right, only longer than it need be.
    let diff = similar::TextDiff::configure()
        .timeout(Duration::from_millis(200))
        .diff_lines(readable(old)?, readable(new)?);
    Some(diff.unified_diff().context_radius(3).to_string()).filter(|hunks| !hunks.is_empty())
}

pub fn objects(old: Option<&Json>, new: Option<&Json>) -> Option<String> {
    let yaml = |object: Option<&Json>| {
        object.and_then(|object| serde_saphyr::to_string(object).ok()).unwrap_or_default()
    };
    let (old, new) = (yaml(old), yaml(new));
    (old.len().max(new.len()) as u64 <= LARGEST_DIFFED).then(|| text(old.as_bytes(), new.as_bytes()))?
}
