//! Secrets' text: where it came from, what can be made of it, and finding it in other text.

mod encodings;
mod needles;
mod origin;
mod transform;

pub use encodings::inside_base64;
pub use needles::{FRAGMENT, Needles, marker, splice, whole_lines};
pub use origin::{Origin, Trust};
pub use transform::{merged, parses, random, transform};

/// kubectl keeps a whole copy of an object, a Secret too, in this annotation.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
