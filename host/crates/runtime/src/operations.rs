//! One module's call of an operation that another offers.

use std::{collections::HashMap, sync::Arc};

use async_trait::async_trait;
use garboard_effect::{
    Code, Description, Host, Limits, Module, Operation, OrCode, Report, Result, RunRequest, StageList,
    StagesRequest,
};
use serde_json::{Value as Json, json};

use crate::{Origin, Runtime, WasmModule, cpu::Waiver};

/// Each level is an instance, with a memory of its own.
const DEEPEST: usize = 8;

/// Holds arguments, the second, to their JSON Schema.
type Check = fn(&Json, &mut Json) -> Result<()>;

/// Where a run's modules find operations: in its workflows, and in the bundled modules.
pub struct Operations {
    runtime: Runtime,
    by_id: HashMap<String, Arc<WasmModule>>,
    check: Check,
}

impl Operations {
    /// Gives the workflows' modules, each able to call the others' operations.
    pub fn connect(
        runtime: Runtime,
        workflows: Vec<(String, Arc<WasmModule>)>,
        check: Check,
    ) -> Vec<Arc<dyn Module>> {
        let operations = Arc::new(Self { runtime, by_id: workflows.iter().cloned().collect(), check });
        let connect = |(_, module): (String, Arc<WasmModule>)| -> Arc<dyn Module> {
            if module.imports().iter().any(|interface| interface == "operations") {
                Arc::new(Connected { module, operations: operations.clone() })
            } else {
                module
            }
        };
        workflows.into_iter().map(connect).collect()
    }

    async fn module(&self, owner: &str, host: &dyn Host) -> Result<Arc<WasmModule>> {
        // No workflow's id can stand in for a bundled module.
        if let Some(name) = owner.strip_prefix("builtin:") {
            let on_slow = |text: &str| drop(host.report(Report::Step(text.into())));
            return self.runtime.load(Origin::Builtin(name.into()), None, on_slow).await;
        }
        self.by_id.get(owner).cloned().ok_or_else(|| {
            Code::Invalid.with(format!("no workflow has the id `{owner}`; list its module under `workflows`"))
        })
    }
}

struct Connected {
    module: Arc<WasmModule>,
    operations: Arc<Operations>,
}

impl Connected {
    fn caller(&self, request: Json) -> Option<Caller> {
        Some(Caller { operations: self.operations.clone(), request, depth: 0 })
    }
}

#[async_trait]
impl Module for Connected {
    fn description(&self) -> &Description {
        &self.module.description
    }

    async fn stages(
        &self,
        request: &StagesRequest<'_>,
        host: Arc<dyn Host>,
        limits: Limits,
    ) -> Result<StageList> {
        let StagesRequest { format, environment, action, chosen, .. } = request;
        let context = json!({
            "format": format, "environment": environment, "action": action, "chosen": chosen, "check_only": true,
        });
        self.module.program.stages(request, host, limits, self.caller(context)).await
    }

    async fn run(&self, request: &RunRequest<'_>, host: Arc<dyn Host>, limits: Limits) -> Result<()> {
        let RunRequest { format, environment, action, stage, chosen, plan, attempt, .. } = request;
        let context = json!({
            "format": format, "environment": environment, "action": action, "chosen": chosen, "check_only": false,
            "stage": stage, "plan": plan, "attempt": attempt,
        });
        self.module.program.run(request, host, limits, self.caller(context)).await
    }
}

/// What an instance needs to call an operation.
#[derive(Clone)]
pub(crate) struct Caller {
    operations: Arc<Operations>,
    /// What the offering module is told of the run.
    request: Json,
    depth: usize,
}

impl Caller {
    /// `host`, `limits` and `waiver` are the calling instance's, and so the operation has its grants and its time.
    pub async fn call(
        &self,
        name: &str,
        input: &str,
        host: Arc<dyn Host>,
        limits: Limits,
        waiver: &mut Waiver,
    ) -> Result<String> {
        let (module, operation) = self.find(name, &*host).await?;
        let mut input: Json = serde_json::from_str(input).or_code(Code::Invalid, "an operation's input")?;
        if input.is_null() {
            return Ok(json!(offer(&module, operation)).to_string());
        }
        if self.depth == DEEPEST {
            return Err(
                Code::Limit.with(format!("{name}: operations call each other more than {DEEPEST} deep"))
            );
        }
        // The bundled ones parse their arguments strictly, which is quicker.
        if let Some(offer) = offer(&module, operation)
            && offer.arguments.is_object()
            && !name.starts_with("builtin:")
        {
            let Json::Object(members) = &mut input else {
                return Err(Code::Invalid.with(format!("the input of {name} is not a map")));
            };
            let arguments = members.entry("with").or_insert(Json::Null);
            if arguments.is_null() {
                *arguments = json!({});
            }
            (self.operations.check)(&offer.arguments, arguments)?;
        }
        let mut request = self.request.clone();
        (request["operation"], request["input"]) = (operation.into(), input);
        let inner = Self { depth: self.depth + 1, ..self.clone() };
        let answer =
            Box::pin(module.program.operate(request.to_string(), host, limits, inner, waiver)).await?;
        serde_json::from_str::<serde::de::IgnoredAny>(&answer)
            .or_code(Code::Failed, format_args!("the result of {name} is not JSON"))?;
        Ok(answer)
    }

    async fn find<'a>(&self, name: &'a str, host: &dyn Host) -> Result<(Arc<WasmModule>, &'a str)> {
        let Some((owner, operation)) = name.split_once('/') else {
            return Err(Code::Invalid
                .with(format!("`{name}` names no operation; write `ID/{name}` or `builtin:MODULE/{name}`")));
        };
        let module = self.operations.module(owner, host).await?;
        if offer(&module, operation).is_none() {
            let offered: Vec<_> = module.description.operations.iter().map(|offer| &*offer.name).collect();
            let offered = if offered.is_empty() { "none".into() } else { offered.join(", ") };
            return Err(
                Code::Invalid.with(format!("{owner} has no operation `{operation}`; it offers {offered}"))
            );
        }
        Ok((module, operation))
    }
}

fn offer<'a>(module: &'a WasmModule, operation: &str) -> Option<&'a Operation> {
    module.description.operations.iter().find(|offer| offer.name == operation)
}
