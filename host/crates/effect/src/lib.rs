//! What guests may ask of the host, as plain data, and the traits that join the host's parts.
//!
//! Every other crate of the host depends on this one, and on as few others as it can: the runtime
//! sees a [`Host`], the engine sees [`Module`]s and a [`Gate`], and the node shell sees a [`Link`].

mod attempts;
mod command;
mod deadline;
mod error;
mod event;
mod file;
mod gate;
mod host;
mod http;
mod kube;
mod link;
mod module;
mod node;
mod permissions;
mod value;

pub use attempts::*;
pub use command::*;
pub use deadline::*;
pub use error::*;
pub use event::*;
pub use file::*;
pub use gate::*;
pub use host::*;
pub use http::*;
pub use kube::*;
pub use link::*;
pub use module::*;
pub use node::*;
pub use permissions::*;
pub use value::*;
