//! The modules of a plan against a recording, which may start no program.

use std::path::PathBuf;

use garboard_effect::{Code, Module, Result};
use garboard_environment::{Environment, ModuleSource, Workflow};

use crate::modules;

const NO_COMPILER: &str = "a plan against a recording runs no compiler; run `garboard build` on that folder \
                           first, where its code may run, or give a built module by --module";

pub fn take_as_built(environment: &mut Environment) -> Result<()> {
    for workflow in &mut environment.workflows {
        let built = modules::as_built(&workflow.source, NO_COMPILER);
        workflow.source = built.map_err(|error| error.context(workflow.locate("/use")))?;
    }
    Ok(())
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
            let runtime = modules::runtime()?;
            for (id, workflow) in ids.iter_mut().zip(&environment.workflows).filter(|(id, _)| id.is_none()) {
                let Ok(source) = modules::as_built(&workflow.source, NO_COMPILER) else { continue };
                let module = modules::load_one(&runtime, &source, workflow.sha256.as_deref()).await;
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
