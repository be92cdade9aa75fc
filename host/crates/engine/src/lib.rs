//! Turns workflows into a pipeline of stages, and runs it.
//!
//! Building goes `member` (settings), `listing` (each module's stages), `placement`, `selection`,
//! and touches nothing. Running goes `run`, `schedule`, `task`. docs/pipeline.md has the rules.

mod care;
mod disruption;
mod explain;
mod listing;
mod member;
mod names;
mod pipeline;
mod placement;
mod run;
mod schedule;
mod schema;
mod selection;
mod step;
mod task;

pub use care::Consent;
pub use pipeline::{ListedStage, Pipeline};
pub use selection::Selection;

/// The action that converges an environment.
pub const APPLY: &str = "apply";
