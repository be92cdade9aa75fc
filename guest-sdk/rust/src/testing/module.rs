//! A workflow as a module for the engine. Each instance has a thread, and only one of them runs at a time.

use std::{
    collections::BTreeMap,
    panic::{AssertUnwindSafe, catch_unwind},
    pin::pin,
    sync::{Arc, mpsc},
    time::Duration,
};

use async_trait::async_trait;
use garboard_effect::{
    self as effect, Description, Host, Limits, Module, OrCode, RunRequest, StageList, StagesRequest, Task,
};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::{
    instance::{self, Dropped},
    log::Log,
};
use crate::{Code, Json, Result, Workflow, json, sys::lower_error};

/// A module's exports, apart from its description.
pub trait Exports: Send + Sync {
    fn stages(&self, request: &str) -> Result<Json>;
    fn run(&self, request: &str) -> Result<()>;
}

impl<S: DeserializeOwned + JsonSchema> Exports for fn() -> Workflow<S> {
    fn stages(&self, request: &str) -> Result<Json> {
        self().answer_stages(request)
    }

    fn run(&self, request: &str) -> Result<()> {
        self().answer_run(request)
    }
}

/// The workflows whose operations a bed's own can call, by id.
pub type Offers = BTreeMap<String, (Arc<dyn Exports>, Arc<Description>)>;

/// For one run.
pub struct NativeModule {
    pub exports: Arc<dyn Exports>,
    pub description: Arc<Description>,
    pub log: Arc<Mutex<Log>>,
    /// The run ends once the stages have been listed.
    pub only_lists: bool,
    /// An instance keeps it until it waits for time or for another, so nodes run one after another.
    pub turn: tokio::sync::Mutex<()>,
}

impl NativeModule {
    /// The engine's thread stands still while the guest computes, and so does its clock.
    async fn call<T: Send + 'static>(
        &self,
        task: Task,
        host: Arc<dyn Host>,
        export: impl FnOnce(&dyn Exports) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut _turn = self.turn.lock().await;
        let (exports, log, (sender, requests)) = (self.exports.clone(), self.log.clone(), mpsc::channel());
        let guest = std::thread::spawn(move || {
            let checked =
                || export(&*exports).inspect_err(|it| instance::refuse_secrets("an error", &it.message));
            instance::enter(sender, log, task, || catch_unwind(AssertUnwindSafe(checked)))
        });
        loop {
            let Ok(request) = requests.recv() else { break };
            let mut answering = pin!(request(host.clone()));
            // A paused clock moves only once every task is waiting.
            let deliver = match tokio::time::timeout(Duration::from_millis(1), &mut answering).await {
                Ok(deliver) => deliver,
                Err(_) => {
                    drop(_turn);
                    let deliver = answering.await;
                    _turn = self.turn.lock().await;
                    deliver
                }
            };
            deliver();
        }
        guest.join().flatten().unwrap_or_else(|panic| {
            if !panic.is::<Dropped>() {
                self.log.lock().panic.get_or_insert(panic);
            }
            Err(Code::Stopped.with("the workflow panicked"))
        })
    }
}

#[async_trait]
impl Module for NativeModule {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn stages(
        &self,
        request: &StagesRequest<'_>,
        host: Arc<dyn Host>,
        _: Limits,
    ) -> effect::Result<StageList> {
        let request = json!(request).to_string();
        let listing = self.call(Task::default(), host, move |exports| exports.stages(&request)).await;
        self.log.lock().listing.get_or_insert_with(|| listing.clone());
        if self.only_lists {
            return Err(effect::Error::stopped());
        }
        serde_json::from_value(listing.map_err(lower_error)?)
            .or_code(effect::Code::Invalid, "its list of stages")
    }

    async fn run(&self, request: &RunRequest<'_>, host: Arc<dyn Host>, _: Limits) -> effect::Result<()> {
        let task = Task { stage: request.stage.into(), node: request.node.map(|node| node.name.clone()) };
        let request = json!(request).to_string();
        self.call(task, host, move |exports| exports.run(&request)).await.map_err(lower_error)
    }
}
