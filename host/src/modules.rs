//! Loading an environment's modules.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::future::try_join_all;
use garboard_effect::{Code, Error, Module, OrCode, Result};
use garboard_environment::{Environment, ModuleSource, Workflow};
use garboard_forge::{Builder, MODULE_FILE, Output};
use garboard_runtime::{Origin, Runtime, with_progress};

use crate::view;

pub fn cache() -> Result<PathBuf> {
    let set = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let base = || set("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let folder = set("GARBOARD_CACHE").or_else(|| Some(base()?.join("garboard")));
    folder.ok_or_else(|| Code::Invalid.with("there is no home folder for the cache: set GARBOARD_CACHE"))
}

pub fn runtime() -> Result<Runtime> {
    Runtime::new(cache()?)
}

/// A module as the command line names it.
pub fn source(text: &str) -> ModuleSource {
    match text.strip_prefix("builtin:") {
        Some(name) => ModuleSource::Builtin(name.into()),
        None if text.starts_with("oci://") => ModuleSource::Oci(text.into()),
        None => ModuleSource::Path(text.into()),
    }
}

/// A source folder is built first, if it has changed.
pub async fn origin(source: &ModuleSource, on_slow: impl Fn(&str)) -> Result<Origin> {
    Ok(match source.clone() {
        ModuleSource::Builtin(name) => Origin::Builtin(name),
        ModuleSource::Path(folder) if folder.is_dir() => {
            let built = build_if_changed(&folder, on_slow).await;
            Origin::Path(built.map_err(|error| error.context(format_args!("module {}", folder.display())))?)
        }
        ModuleSource::Path(path) => Origin::Path(path),
        ModuleSource::Oci(reference) => Origin::Oci(reference),
    })
}

async fn build_if_changed(folder: &Path, on_slow: impl Fn(&str)) -> Result<PathBuf> {
    let (builder, cache) = (Builder::new(folder)?, cache()?);
    let module = builder.module();
    if !builder.is_current()? {
        let work = format!("building {}", folder.display());
        let building = tokio::task::spawn_blocking(move || builder.build(&cache, Output::Kept));
        with_progress(&work, &on_slow, building).await.or_code(Code::Failed, &work)??;
    }
    Ok(module)
}

/// For a run that may start no program: each source folder gives way to its module, which must be current.
pub fn take_as_built(environment: &mut Environment) -> Result<()> {
    for workflow in &mut environment.workflows {
        let at = workflow.locate("/use");
        let ModuleSource::Path(folder) = &mut workflow.source else { continue };
        if folder.is_dir() {
            let builder = Builder::new(folder).map_err(|error| error.context(&at))?;
            if !builder.is_current().map_err(|error| error.context(&at))? {
                return Err(Code::Invalid.with(format!(
                    "{at}: a plan against a recording runs no compiler; run `garboard build` on that folder \
                     first, where its code may run, or give a built module by --module"
                )));
            }
            *folder = builder.module();
        }
    }
    Ok(())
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
                let module =
                    async { runtime.load(origin(source, on_slow).await?, sha256.as_deref(), on_slow).await };
                module.await.map_err(|error| as_bad_input(error.context(workflow.locate("/use"))))
            });
            loads.len() - 1
        }));
    }
    let loaded = try_join_all(loads).await?;
    Ok(order.into_iter().map(|place| loaded[place].clone() as Arc<dyn Module>).collect())
}

/// Puts files in the place of workflows' modules. Each workflow keeps its id, settings and `allow`, but
/// not its pin, nor what it was granted for being bundled.
pub async fn swap(environment: &mut Environment, swaps: &[(String, PathBuf)]) -> Result<()> {
    let known = |workflow: &Workflow| match (&workflow.id, &workflow.source) {
        (Some(id), _) | (None, ModuleSource::Builtin(id)) => Some(id.clone()),
        _ => None,
    };
    let mut ids: Vec<_> = environment.workflows.iter().map(known).collect();
    for (place, (id, path)) in swaps.iter().enumerate() {
        let refuse = |why: String| Err(Code::Invalid.with(format!("--module {id}: {why}")));
        if swaps[..place].iter().any(|(earlier, _)| earlier == id) {
            return refuse("it is given twice".into());
        }
        if !path.is_file() {
            return refuse(format!("{} is not a file; give the path of a built .wasm file", path.display()));
        }
        if !ids.contains(&Some(id.clone())) {
            // A workflow without an `id` is called what its present module calls itself.
            let runtime = runtime()?;
            for (id, workflow) in ids.iter_mut().zip(&environment.workflows).filter(|(id, _)| id.is_none()) {
                let origin = match &workflow.source {
                    ModuleSource::Path(folder) if folder.is_dir() => Origin::Path(folder.join(MODULE_FILE)),
                    source => origin(source, view::print_note).await?,
                };
                let module = runtime.load(origin, workflow.sha256.as_deref(), view::print_note).await;
                *id = module.ok().map(|module| module.description().name.clone());
            }
        }
        let mut named = environment.workflows.iter_mut().zip(&ids);
        let Some((workflow, _)) = named.find(|(_, known)| known.as_ref() == Some(id)) else {
            let names: Vec<_> = ids
                .iter()
                .map(|id| id.as_deref().unwrap_or("one that needs an `id`, as its module can't be loaded"))
                .collect();
            return refuse(format!(
                "no workflow has this id; {} has: {}",
                environment.file.display(),
                names.join(", ")
            ));
        };
        (workflow.id, workflow.source, workflow.sha256) =
            (Some(id.clone()), ModuleSource::Path(path.clone()), None);
    }
    Ok(())
}

/// A module that can't be loaded or listed is bad input, unless it is the network's fault.
pub fn as_bad_input(error: Error) -> Error {
    match error.code {
        Code::Unreachable | Code::Stopped => error,
        _ => Error { code: Code::Invalid, ..error },
    }
}
