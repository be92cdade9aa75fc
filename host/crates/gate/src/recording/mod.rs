//! What a plan observed, saved so that a later plan needs no connection, program or secret.
//!
//! Each distinct secret text becomes a numbered marker, the same in questions and answers. A replay
//! uses the markers as the secrets' text, so what was equal stays equal. docs/ci.md has the format.

mod earlier;
mod file;
mod fingerprint;
mod marker;
mod notes;
mod question;
mod recorder;
mod redaction;
mod replay;

pub use file::Recording;
pub use marker::has_marker;
pub use recorder::Recorder;
pub use replay::Replay;
