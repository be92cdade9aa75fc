//! Finding, building and loading modules.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use futures::future::try_join_all;
use garboard_builder::{Builder, Output};
use garboard_effect::{Allow, Code, Error, Module, OrCode, Result};
use garboard_environment::{Environment, ModuleSource, Workflow};
use garboard_runtime::{Operations, Origin, Runtime, WasmModule, with_progress};

use crate::view;

pub fn cache() -> Result<PathBuf> {
    let folder = garboard_environment::cache_folder();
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
            Origin::Path(build_if_changed(&folder, on_slow).await.map_err(naming(&folder))?)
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

/// For a command that must run no compiler: a source folder gives way to its module, which must be current.
/// `advice` says what to do if it isn't.
pub fn as_built(source: &ModuleSource, advice: &str) -> Result<ModuleSource> {
    let ModuleSource::Path(folder) = source else { return Ok(source.clone()) };
    if !folder.is_dir() {
        return Ok(source.clone());
    }
    let current = Builder::new(folder).and_then(|builder| match builder.is_current()? {
        true => Ok(ModuleSource::Path(builder.module())),
        false => Err(Code::Invalid.with(format!("it is not built from its present source, and {advice}"))),
    });
    current.map_err(naming(folder))
}

fn naming(folder: &Path) -> impl Fn(Error) -> Error {
    move |error| error.context(format_args!("module {}", folder.display()))
}

/// For a command that is no run.
pub async fn load_one(
    runtime: &Runtime,
    source: &ModuleSource,
    sha256: Option<&str>,
) -> Result<Arc<WasmModule>> {
    runtime.load(origin(source, view::print_note).await?, sha256, view::print_note).await
}

/// One module for each workflow, loaded side by side, and once however often it is used.
pub async fn load(environment: &Environment, on_slow: impl Fn(&str)) -> Result<Vec<Arc<dyn Module>>> {
    check_pins(environment)?;
    load_for_scenario(environment, on_slow).await
}

/// A scenario's world is simulated, so a module needs no pin, whatever it is allowed.
pub async fn load_for_scenario(
    environment: &Environment,
    on_slow: impl Fn(&str),
) -> Result<Vec<Arc<dyn Module>>> {
    if environment.workflows.is_empty() {
        return Ok(Vec::new());
    }
    let runtime = runtime()?;
    let loaded = load_each(&runtime, environment, &on_slow).await?;
    let with_id = |(workflow, module): (&Workflow, Arc<WasmModule>)| {
        (workflow.id.clone().unwrap_or_else(|| module.description().name.clone()), module)
    };
    let workflows = environment.workflows.iter().zip(loaded).map(with_id).collect();
    Ok(Operations::connect(runtime, workflows, garboard_engine::check_arguments))
}

async fn load_each(
    runtime: &Runtime,
    environment: &Environment,
    on_slow: &impl Fn(&str),
) -> Result<Vec<Arc<WasmModule>>> {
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
    Ok(order.into_iter().map(|place| loaded[place].clone()).collect())
}

/// A module that may have all it asks for must not be one that somebody else can swap.
fn check_pins(environment: &Environment) -> Result<()> {
    for workflow in &environment.workflows {
        if let Workflow { source: ModuleSource::Oci(tag), sha256: None, allow: Allow::Requested, .. } =
            workflow
            && !tag.contains("@sha256:")
        {
            return Err(Code::Invalid.with(format!(
                "{}: with `allow: requested`, whoever moves the tag {tag} chooses what the module may do: \
                 review it with `garboard inspect {tag}`, and pin it with the `sha256:` that this prints",
                workflow.locate("/allow")
            )));
        }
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
