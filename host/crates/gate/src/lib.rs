//! The one gate that every effect passes: permission, plan, journal, do, redact, event.
//!
//! | module | job |
//! |---|---|
//! | `capability` | one file for each WIT interface: checks a request, and finds what must change |
//! | `grants` | what a workflow may do |
//! | `change` | the way of every change: withheld by a plan, or journalled and then made |
//! | `world` | where effects land |
//! | `secrets` | handles, and their sources |
//! | `privacy` | what may be shown or stored |

mod capability;
mod change;
mod context;
mod diff;
mod grants;
mod instance;
mod machine;
mod outlet;
mod owed;
mod plan;
mod privacy;
mod recovery;
mod run;
mod secrets;
mod world;

pub use context::RunContext;
pub use grants::LocalPath;
pub use machine::{OperatorMachine, STATE_FOLDER};
pub use outlet::{Outlet, Sink};
pub use owed::Orphan;
pub use privacy::mask;
pub use run::{Mode, RunGate};
pub use secrets::whole_lines;
pub use world::{
    Execution, GrantedPath, KubeRequest, KubeconfigAt, OPERATOR, Published, Recording, Sensitive, Wanted,
    World,
};

fn sha256(bytes: &[u8]) -> String {
    hex::encode(ring::digest::digest(&ring::digest::SHA256, bytes))
}

/// Words as a person would type them in a shell.
fn shell_words<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quote = |word: &String| {
        let is_bare = |c: char| c.is_alphanumeric() || "-_=+/.,:@%".contains(c);
        if !word.is_empty() && word.chars().all(is_bare) { word.clone() } else { shell_quoted(word) }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
