//! Loads, compiles and runs workflow modules.

use std::{path::PathBuf, sync::Arc};

use async_trait::async_trait;
use garboard_effect::{
    Code, Description, Host, Limits, Module, Result, RunRequest, StageList, StagesRequest,
};

/// Where a module comes from.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Origin {
    /// The name after `builtin:`.
    Builtin(String),
    Path(PathBuf),
    Oci(String),
}

/// The bundled workflows, sorted.
pub fn builtin_names() -> Vec<&'static str> {
    Vec::new()
}

pub struct Runtime {}

impl Runtime {
    /// Compiled modules are kept in `cache_folder`, which is made when first needed.
    pub fn new(_cache_folder: impl Into<PathBuf>) -> Result<Self> {
        Ok(Self {})
    }

    /// `on_slow` gets a line such as `compiling builtin:steps` before work that takes a while.
    pub async fn load(
        &self,
        _origin: Origin,
        _sha256: Option<&str>,
        _on_slow: impl Fn(&str),
    ) -> Result<Arc<WasmModule>> {
        Err(Code::Invalid.with("modules can't be loaded yet"))
    }
}

pub struct WasmModule {
    description: Description,
}

impl WasmModule {
    /// Of the .wasm file, in lower-case hex.
    pub fn sha256(&self) -> &str {
        ""
    }

    /// Of the .wasm file, in bytes.
    pub fn size(&self) -> u64 {
        0
    }

    /// The Garboard interfaces that it imports, such as `exec`, sorted.
    pub fn imports(&self) -> &[String] {
        &[]
    }
}

#[async_trait]
impl Module for WasmModule {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn stages(&self, _: &StagesRequest<'_>, _: Arc<dyn Host>, _: Limits) -> Result<StageList> {
        Err(Code::Invalid.with("modules can't be run yet"))
    }

    async fn run(&self, _: &RunRequest<'_>, _: Arc<dyn Host>, _: Limits) -> Result<()> {
        Err(Code::Invalid.with("modules can't be run yet"))
    }
}
