//! Files that are wholly ours.

use garboard_sdk::prelude::*;

/// The first line of each file that is ours.
pub const MARK: &str = "# Written by Garboard, which undoes edits.";

/// Writes the file, or removes it for `None`, with no round trip if it was just seen to be so.
pub fn converge(file: &File, seen: Option<Vec<u8>>, wanted: Option<String>) -> Result<bool> {
    match wanted {
        _ if seen.as_deref() == wanted.as_deref().map(str::as_bytes) => Ok(false),
        Some(content) => file.write(content),
        None => file.remove(),
    }
}
