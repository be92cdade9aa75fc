//! Runs modules against scenario files. docs/testing.md describes the format and the checks.
//!
//! The runtime, engine and gate are the real ones; only what lies below the gate is simulated.
//!
//! | module | job |
//! |---|---|
//! | `format` | the file, as types |
//! | `site` | its environment, in a temporary folder |
//! | `scene`, `answers` | its simulated world, and what is answered there |
//! | `checks`, `expected` | what is demanded of the runs |
//! | `findings` | what a check reports |

mod answers;
mod checks;
mod expected;
mod find;
mod findings;
mod format;
mod scene;
mod site;
mod text;

pub use checks::check;
pub use find::find;
pub use findings::{Check, Fault, Outcome};
pub use format::Scenario;
pub use site::Site;
