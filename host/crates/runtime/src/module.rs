//! A loaded module. Each call makes a fresh instance, and holds it to its limits.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use garboard_effect::{
    Code, Description, Host, Limits, Module, OrCode, Result, RunRequest, StageList, StagesRequest,
};
use wasmtime::Store;

use crate::{
    bindings::{WitError, WorkflowPre},
    contract,
    cpu::{Ticker, Waiver},
    failure,
    guest::Guest,
    operations::Caller,
};

/// `describe` and `stages` have no stage's timeout over them, and a guest can sleep.
const LISTING_TIME: Duration = Duration::from_secs(60);

pub struct WasmModule {
    pub(crate) program: Program,
    pub(crate) description: Description,
    pub(crate) sha256: String,
    pub(crate) size: u64,
}

impl WasmModule {
    /// Of the .wasm file, in lower-case hex.
    pub fn sha256(&self) -> &str {
        &self.sha256
    }

    /// Of the .wasm file, in bytes.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// The Garboard interfaces that it imports, such as `exec`, sorted.
    pub fn imports(&self) -> &[String] {
        &self.program.imports
    }
}

#[async_trait]
impl Module for WasmModule {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn stages(
        &self,
        request: &StagesRequest<'_>,
        host: Arc<dyn Host>,
        limits: Limits,
    ) -> Result<StageList> {
        self.program.stages(request, host, limits, None).await
    }

    async fn run(&self, request: &RunRequest<'_>, host: Arc<dyn Host>, limits: Limits) -> Result<()> {
        self.program.run(request, host, limits, None).await
    }
}

/// An export, with its request.
enum Call {
    Describe,
    Stages(String),
    Run(String),
}

/// Compiled code with its imports resolved, so that making an instance looks nothing up.
pub(crate) struct Program {
    pub linked: WorkflowPre<Guest>,
    pub imports: Vec<String>,
    pub ticker: Arc<Ticker>,
}

impl Program {
    pub async fn describe(&self) -> Result<String> {
        self.list(Call::Describe, self.store(None, Limits::default(), None)).await
    }

    pub async fn stages(
        &self,
        request: &StagesRequest<'_>,
        host: Arc<dyn Host>,
        limits: Limits,
        caller: Option<Caller>,
    ) -> Result<StageList> {
        let call = Call::Stages(serde_json::to_string(request).or_code(Code::Invalid, "encode the request")?);
        contract::document(&self.list(call, self.store(Some(host), limits, caller)).await?, "list of stages")
    }

    pub async fn run(
        &self,
        request: &RunRequest<'_>,
        host: Arc<dyn Host>,
        limits: Limits,
        caller: Option<Caller>,
    ) -> Result<()> {
        let call = Call::Run(serde_json::to_string(request).or_code(Code::Invalid, "encode the request")?);
        self.call(call, self.store(Some(host), limits, caller)).await.map(drop)
    }

    /// Runs an operation inside another instance's call, whose meter therefore counts its time.
    pub async fn operate(
        &self,
        request: String,
        host: Arc<dyn Host>,
        limits: Limits,
        caller: Caller,
        waiver: &mut Waiver,
    ) -> Result<String> {
        let mut store = self.store(Some(host), limits, Some(caller));
        std::mem::swap(waiver, &mut store.data_mut().waiver);
        let ended = self.enter(&mut store, Call::Run(request)).await;
        std::mem::swap(waiver, &mut store.data_mut().waiver);
        let answer = store.data_mut().answer.take().unwrap_or_else(|| "null".into());
        Self::conclude(store, ended.map(|ended| ended.map(|_| answer))).await
    }

    fn store(&self, host: Option<Arc<dyn Host>>, limits: Limits, caller: Option<Caller>) -> Store<Guest> {
        Guest::store(self.linked.engine(), host, limits, caller)
    }

    async fn list(&self, call: Call, store: Store<Guest>) -> Result<String> {
        tokio::time::timeout(LISTING_TIME, self.call(call, store)).await.map_err(|_| {
            Code::Timeout.with(format!("the module gave no answer in {} seconds", LISTING_TIME.as_secs()))
        })?
    }

    async fn call(&self, call: Call, mut store: Store<Guest>) -> Result<String> {
        let cpu = store.data().limits.cpu;
        let ended = self.ticker.meter(cpu, self.enter(&mut store, call)).await;
        Self::conclude(store, ended).await
    }

    async fn conclude(
        store: Store<Guest>,
        ended: wasmtime::Result<Result<String, WitError>>,
    ) -> Result<String> {
        // The instance's memory is freed here, and not once its jobs have ended.
        let Guest { jobs, stderr, limits, .. } = store.into_data();
        let answer = match ended {
            Ok(answer) => answer,
            Err(trap) => {
                jobs.abandon().await;
                return Err(failure::explain(&trap, &limits, &stderr.tail()));
            }
        };
        jobs.finish().await;

        let size = match &answer {
            Ok(text) => text.len(),
            Err(error) => {
                error.code.len() + error.message.len() + error.details.as_ref().map_or(0, String::len)
            }
        };
        if size > limits.output_bytes {
            return Err(failure::too_much_output("returned", &limits));
        }
        Ok(answer?)
    }

    async fn enter(
        &self,
        store: &mut Store<Guest>,
        call: Call,
    ) -> wasmtime::Result<Result<String, WitError>> {
        let instance = self.linked.instantiate_async(&mut *store).await?;
        let exports = instance.garboard_workflow_module();
        Ok(match call {
            Call::Describe => Ok(exports.call_describe(store).await?),
            Call::Stages(request) => exports.call_stages(store, &request).await?,
            Call::Run(request) => exports.call_run(store, &request).await?.map(|()| String::new()),
        })
    }
}
