//! Modules in OCI registries, in the CNCF's layout for WebAssembly: a config, and one layer that is the .wasm file.

mod challenge;
mod client;
mod credentials;
mod pull;
mod push;
mod store;

pub(crate) use pull::pull;
pub use push::Pushed;
pub(crate) use push::push;
pub(crate) use store::Store;

const CONFIG_TYPE: &str = "application/vnd.wasm.config.v0+json";
const LAYER_TYPE: &str = "application/wasm";
