//! The types and traits that join the host's parts.
//!
//! Every other crate of the host depends on this one, and on as few others as it can: the runtime
//! sees a [`Host`], the engine sees [`Module`]s and a [`Gate`], and the node shell sees a [`Link`].

mod attempts;
mod deadline;
mod error;
mod event;
mod exchange;
mod gate;
mod host;
mod link;
mod module;
mod node;

pub use attempts::*;
pub use deadline::*;
pub use error::*;
pub use event::*;
pub use exchange::*;
pub use garboard_calls::*;
pub use gate::*;
pub use host::*;
pub use link::*;
pub use module::*;
pub use node::*;
