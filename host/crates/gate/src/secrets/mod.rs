//! Secrets: the handles that guests hold, and keeping their text out of sight.

mod encodings;
mod needles;
mod transform;
mod vault;

pub use encodings::inside_base64;
pub use needles::{FRAGMENT, Needles, Trust, marker, splice, whole_lines};
pub use transform::{merged, parses, random, transform};
pub use vault::{Origin, Vault};

/// kubectl keeps a whole copy of an object, a Secret too, in this annotation.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
