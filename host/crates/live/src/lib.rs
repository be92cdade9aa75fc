//! The real world below the gate: nodes over SSH, clusters, the network, and this machine's files and programs.
//!
//! Nothing here checks a permission. A guest reaches it only through the gate that [`Fleet::gate`] makes.

mod cluster;
mod filter;
mod fleet;
mod local_files;
mod machine;
mod pod;
mod recordings;
mod secrets;
mod world;

pub use fleet::Fleet;
pub use machine::ThisMachine;
pub use recordings::load_recording;
