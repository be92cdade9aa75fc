//! Secrets: the handles that guests hold, where their text comes from, and keeping it out of sight.

mod encodings;
mod redact;
mod source;
mod transform;
mod vault;

pub use redact::{FRAGMENT, Redactor, Trust, marker};
pub use transform::{merged, random, transform};
pub use vault::{Origin, Vault};
