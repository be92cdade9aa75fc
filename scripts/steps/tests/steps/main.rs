//! Steps and their operations, on the real engine with simulated nodes.

mod basics;
mod cluster;
mod files;
mod flow;
mod system;
mod templates;
