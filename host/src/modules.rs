//! Loading an environment's modules.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use futures::future::try_join_all;
use garboard_effect::{Code, Error, Module, Result};
use garboard_environment::{Environment, ModuleSource, Workflow};
use garboard_runtime::{Origin, Runtime};

pub fn runtime() -> Result<Runtime> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let base = || set("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = set("GARBOARD_CACHE").or_else(|| Some(base()?.join("garboard")));
    Runtime::new(
        folder
            .ok_or_else(|| Code::Invalid.with("there is no home folder for the cache: set GARBOARD_CACHE"))?,
    )
}

pub fn origin(source: &ModuleSource) -> Origin {
    match source.clone() {
        ModuleSource::Builtin(name) => Origin::Builtin(name),
        ModuleSource::Path(path) => Origin::Path(path),
        ModuleSource::Oci(reference) => Origin::Oci(reference),
    }
}

/// One module for each workflow, loaded side by side, and once however often it is used.
pub async fn load(environment: &Environment, on_slow: impl Fn(&str)) -> Result<Vec<Arc<dyn Module>>> {
    if environment.workflows.is_empty() {
        return Ok(Vec::new());
    }
    let (runtime, on_slow) = (&runtime()?, &on_slow);
    let (mut places, mut loads, mut order) = (HashMap::new(), Vec::new(), Vec::new());
    for workflow in &environment.workflows {
        let Workflow { source, sha256, .. } = workflow;
        order.push(*places.entry((source, sha256)).or_insert_with(|| {
            loads.push(async move {
                let module = runtime.load(origin(source), sha256.as_deref(), on_slow).await;
                module.map_err(|error| as_bad_input(error.context(workflow.locate("/use"))))
            });
            loads.len() - 1
        }));
    }
    let loaded = try_join_all(loads).await?;
    Ok(order.into_iter().map(|place| loaded[place].clone() as Arc<dyn Module>).collect())
}

/// A module that can't be loaded or listed is bad input, unless it is the network's fault.
pub fn as_bad_input(error: Error) -> Error {
    match error.code {
        Code::Unreachable | Code::Stopped => error,
        _ => Error { code: Code::Invalid, ..error },
    }
}
