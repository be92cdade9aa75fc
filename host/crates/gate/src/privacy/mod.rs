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
#[cfg(test)]
mod properties;
mod redactor;
mod scan;

use garboard_environment::Environment;
use serde_json::Value as Json;

pub use names::{is_telling, walk};
pub use redactor::{Found, HIDDEN, HIDDEN_CHANGED, Redactor};
pub use scan::Scanner;

use crate::secrets::Vault;

pub fn denies_others(mode: u32) -> bool {
    mode & 0o004 == 0
}

/// Whether a file is private by itself, whatever a module says of it.
pub fn is_private(mode: u32, content: Option<&[u8]>) -> bool {
    denies_others(mode) || content.is_some_and(keys::holds_key)
}

/// Masks what is private in a document about the environment, such as `config` prints. It runs no
/// secret's program, and the document keeps its shape.
pub fn mask(
    environment: &Environment,
    machine: std::sync::Arc<dyn crate::machine::OperatorMachine>,
    document: &mut Json,
) {
    let vault = Vault::new(environment, machine);
    let redactor = vault.redactor();
    in_parts(document, |part| redactor.redact_values(part));
}

/// The names under an environment's `secrets` stand for sources, so only what is below them counts.
fn in_parts(environment: &mut Json, mut each: impl FnMut(&mut Json)) {
    let mut sources = environment.get_mut("secrets").map(Json::take);
    each(environment);
    sources.iter_mut().filter_map(Json::as_object_mut).flat_map(|all| all.values_mut()).for_each(each);
    if let Some(sources) = sources {
        environment["secrets"] = sources;
    }
}

fn pattern(text: &str) -> regex::bytes::Regex {
    regex::bytes::RegexBuilder::new(text)
        .unicode(false)
        .build()
        .expect("each pattern is a constant that the tests use")
}
