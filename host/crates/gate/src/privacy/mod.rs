//! The one rule for what may be shown or stored. docs/secrets.md gives it in the operator's words.
//!
//! | module | job |
//! |---|---|
//! | `redactor` | applies the rule to text and to JSON; every way out goes through it |
//! | `names` | which names say that their value is a credential |
//! | `assignments` | finds such values in text |
//! | `keys` | finds private keys in text |
//! | `scan` | runs those two over lines |

mod assignments;
mod keys;
mod names;
mod pattern;
mod redactor;
mod scan;
#[cfg(test)]
mod tests;

pub use keys::is_private;
pub use names::{denies_others, is_telling, walk};
pub use redactor::{Found, HIDDEN, HIDDEN_CHANGED, Redactor, in_parts, is_distinct};
pub use scan::Scanner;
