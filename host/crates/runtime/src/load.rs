//! From an origin to a module that is ready to run.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use garboard_effect::{Code, Error, OrCode, Result};
use tokio::sync::{Mutex, OnceCell};
use wasmtime::{
    Config, Engine,
    component::{Component, HasSelf, Linker},
};

use crate::{
    Origin, WasmModule,
    bindings::{Workflow, WorkflowPre},
    cache::Cache,
    contract,
    cpu::Ticker,
    guest::Guest,
    memory,
    module::Program,
    origin::Binary,
    registry::{self, Pushed, Store},
    with_progress,
};

type Slot = Arc<OnceCell<Arc<WasmModule>>>;

pub struct Runtime {
    linker: Linker<Guest>,
    cache: Cache,
    store: Store,
    ticker: Arc<Ticker>,
    /// By digest, so that workflows which use the same module share it.
    loaded: Mutex<HashMap<String, Slot>>,
}

impl Runtime {
    /// Modules are kept in `compiled` and `fetched` below `cache_folder`, which is made when first needed.
    pub fn new(cache_folder: impl Into<PathBuf>) -> Result<Self> {
        let attempt = "start the WebAssembly runtime";
        let linker = linker().or_code(Code::Failed, attempt)?;
        let cache_folder = cache_folder.into();
        Ok(Self {
            store: Store(cache_folder.join("fetched")),
            cache: Cache::new(cache_folder.join("compiled"), linker.engine().clone()),
            ticker: Arc::new(Ticker::start(linker.engine()).or_code(Code::Failed, attempt)?),
            linker,
            loaded: Mutex::default(),
        })
    }

    /// `on_slow` gets a line such as `compiling builtin:steps` before work that takes a while, and
    /// another if that work can't be saved. A failure names the module, and is [`Code::Invalid`]
    /// unless a registry is [`Code::Unreachable`].
    pub async fn load(
        &self,
        origin: Origin,
        sha256: Option<&str>,
        on_slow: impl Fn(&str),
    ) -> Result<Arc<WasmModule>> {
        let binary = origin.fetch(sha256, &self.store, &on_slow).await.map_err(naming(&origin))?;
        self.share(&origin, binary, on_slow).await
    }

    /// Publishes a module at `oci://…`, once it has proved to be one that this host can run.
    pub async fn push(&self, origin: Origin, reference: &str, on_slow: impl Fn(&str)) -> Result<Pushed> {
        let binary = origin.fetch(None, &self.store, &on_slow).await.map_err(naming(&origin))?;
        let bytes = binary.bytes.to_vec();
        let module = self.share(&origin, binary, on_slow).await?;
        let pushed = registry::push(&module, bytes.into(), reference).await;
        pushed.map_err(|cause| cause.context(format_args!("pushing to {reference}")))
    }

    async fn share(
        &self,
        origin: &Origin,
        binary: Binary,
        on_slow: impl Fn(&str),
    ) -> Result<Arc<WasmModule>> {
        let slot = self.loaded.lock().await.entry(binary.sha256.clone()).or_default().clone();
        slot.get_or_try_init(move || self.prepare(origin, binary, on_slow))
            .await
            .cloned()
            .map_err(naming(origin))
    }

    async fn prepare(
        &self,
        origin: &Origin,
        binary: Binary,
        on_slow: impl Fn(&str),
    ) -> Result<Arc<WasmModule>> {
        let (sha256, size) = (binary.sha256.clone(), binary.bytes.len() as u64);
        let (program, description) = match self.cache.get(&sha256) {
            Ok((component, description)) => (self.link(&component)?, description),
            Err(cause) => {
                tracing::debug!(%origin, %cause, "not in the compile cache");
                contract::check_header(&binary.bytes)?;
                let component =
                    with_progress(&format!("compiling {origin}"), &on_slow, self.compile(binary)).await?;
                let program = self.link(&component)?;
                let description = program.describe().await.map_err(|cause| {
                    cause.context("its `describe` failed, which the module's author must fix")
                })?;
                contract::description(&description)?;
                match self.save(&sha256, component, &description).await {
                    // The mapped copy shares its pages between instances, and frees the compiler's.
                    Ok(mapped) => (self.link(&mapped)?, description),
                    Err(cause) => {
                        let folder = self.cache.folder().display();
                        on_slow(&format!(
                            "{origin} will be compiled again, as {folder} can't keep it: {cause}"
                        ));
                        (program, description)
                    }
                }
            }
        };
        Ok(Arc::new(WasmModule { program, description: contract::description(&description)?, sha256, size }))
    }

    async fn compile(&self, binary: Binary) -> Result<Component> {
        let engine = self.linker.engine().clone();
        let compiling = tokio::task::spawn_blocking(move || {
            // A pool of its own, whose threads end with the work.
            let pool =
                rayon::ThreadPoolBuilder::new().build().or_code(Code::Invalid, "start the compiler")?;
            pool.install(|| Component::from_binary(&engine, &binary.bytes)).map_err(|cause| {
                Code::Invalid.with(format!(
                    "it is damaged, or uses WebAssembly features that this host lacks ({}): build or fetch it again",
                    cause.root_cause()
                ))
            })
        });
        compiling.await.or_code(Code::Invalid, "compile it")?
    }

    async fn save(&self, sha256: &str, component: Component, description: &str) -> anyhow::Result<Component> {
        let (cache, sha256, description) = (self.cache.clone(), sha256.to_owned(), description.to_owned());
        let saving = tokio::task::spawn_blocking(move || {
            cache.put(&sha256, &component, &description)?;
            Ok(cache.get(&sha256)?.0)
        });
        saving.await?
    }

    fn link(&self, component: &Component) -> Result<Program> {
        let imports = contract::interfaces(component)?;
        let linked = self.linker.instantiate_pre(component).map_err(|cause| {
            Code::Invalid.with(format!(
                "it needs something that this host doesn't offer ({cause:#}): rebuild it with only Garboard's \
                 interfaces and basic WASI 0.2"
            ))
        })?;
        let linked = WorkflowPre::new(linked).map_err(|cause| {
            Code::Invalid
                .with(format!("its exports don't fit the WIT ({cause:#}): rebuild it against this host's"))
        })?;
        Ok(Program { linked, imports, ticker: self.ticker.clone() })
    }
}

fn naming(origin: &Origin) -> impl Fn(Error) -> Error {
    move |cause| {
        let code = if cause.code == Code::Unreachable { cause.code } else { Code::Invalid };
        Error { code, ..cause }.context(format_args!("module {origin}"))
    }
}

fn linker() -> wasmtime::Result<Linker<Guest>> {
    let mut config = Config::new();
    config.epoch_interruption(true).wasm_backtrace_max_frames(None);
    memory::reserve_what_fits(&mut config);
    let mut linker = Linker::new(&Engine::new(&config)?);
    wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
    Workflow::add_to_linker::<_, HasSelf<_>>(&mut linker, |guest| guest)?;
    Ok(linker)
}
