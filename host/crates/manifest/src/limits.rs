//! Our own limits, all far above what real bundles need. docs/manifests.md states them.

use garboard_effect::{Code, Result};

/// For all files of one apply together.
pub const MOST_OBJECTS: usize = 50_000;
/// For all files of one apply together.
pub const MOST_BYTES: usize = 128 << 20;

/// Of lists and maps in one document. serde_json reads 128, and the server adds a few to what it returns.
pub(crate) const MOST_LEVELS: usize = 100;
/// Keys and values in one object. The server takes no request of over 3 MiB.
pub(crate) const MOST_VALUES: usize = 1_000_000;
/// What anchors and aliases may copy in one file.
pub(crate) const MOST_COPIED_VALUES: usize = 2_000_000;
pub(crate) const MOST_COPIED_BYTES: usize = 64 << 20;

/// Refuses manifests of more than [`MOST_BYTES`].
pub fn check_size(total_bytes: usize) -> Result<()> {
    if total_bytes <= MOST_BYTES {
        return Ok(());
    }
    Err(Code::Limit.with(format!(
        "the manifests are over the limit of {} MiB for one apply; split them among several",
        MOST_BYTES >> 20
    )))
}

/// Refuses more than [`MOST_OBJECTS`] objects.
pub fn check_count(objects: usize) -> Result<()> {
    if objects <= MOST_OBJECTS {
        return Ok(());
    }
    Err(Code::Limit.with(format!(
        "the manifests are over the limit of {MOST_OBJECTS} objects for one apply; split them among several"
    )))
}
