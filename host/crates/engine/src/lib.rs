//! Turns workflows into a pipeline of stages, and runs it.
//!
//! Building goes `member` (settings), `listing` (each module's stages), `following`, `placement`,
//! `selection`, and touches nothing. Running goes `perform`, `schedule`, `task`, which share a `run`.
//! docs/pipeline.md has the rules.

mod care;
mod carry_over;
mod consent;
mod disruption;
mod doubts;
mod explain;
mod following;
mod inputs;
mod listing;
mod member;
mod names;
mod overview;
mod perform;
mod pipeline;
mod placement;
mod replacement;
mod run;
mod schedule;
mod schema;
mod script;
mod selection;
mod step;
mod task;

pub use consent::Consent;
pub use overview::ListedStage;
pub use pipeline::Pipeline;
pub use schema::check_arguments;
pub use selection::Selection;
