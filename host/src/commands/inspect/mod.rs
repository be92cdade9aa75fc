mod actions;
mod example;
mod operations;
mod permissions;
mod settings;

use std::path::Path;

use clap::builder::PossibleValuesParser;
use garboard_builder::{wrapper_languages, wrappers};
use garboard_effect::{Code, Module, Result};
use garboard_environment::ModuleSource;
use garboard_runtime::builtin_names;
use serde_json::{Value as Json, json};

use crate::{
    exit::Exit,
    flags::Global,
    modules,
    view::{self, Page, Tone, text::clean},
};

const NO_COMPILER: &str = "a build runs its code with your rights, outside the sandbox; add --build if you \
                           trust that, or give a .wasm file";

/// Show a module's actions, stages, operations and settings, and the permissions that it asks for
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard inspect builtin:steps
  garboard inspect ./site-cni.wasm
  garboard inspect ./acme.wasm --wrappers python")]
pub struct Inspect {
    /// builtin:NAME, a .wasm file, oci://…, or a source folder that has been built
    module: String,
    /// Build a source folder first, if it has changed. That runs its code with your rights, outside the sandbox
    #[arg(long)]
    build: bool,
    /// Print only its settings, as a Markdown table
    #[arg(long)]
    markdown: bool,
    /// Print only typed wrappers for its operations, or their reference
    #[arg(long, value_name = "LANGUAGE", conflicts_with = "markdown", ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(wrapper_languages()))]
    wrappers: Option<String>,
    /// The workflow that the wrappers call, if the environment gives it another id than the module's name
    #[arg(long, requires = "wrappers")]
    id: Option<String>,
}

impl Inspect {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        global.check_markdown(self.markdown)?;
        if self.wrappers.is_some() && global.json {
            return Err(Code::Invalid.with("--wrappers and --json both want stdout; choose one"));
        }
        let source = modules::source(&self.module);
        if builtin_names().iter().any(|name| *name == self.module) && !Path::new(&self.module).exists() {
            let name = &self.module;
            return Err(
                Code::Invalid.with(format!("there is no file {name}; did you mean `builtin:{name}`?"))
            );
        }
        let bundled = matches!(source, ModuleSource::Builtin(_));
        let source = if self.build { source } else { modules::as_built(&source, NO_COMPILER)? };
        let module = modules::load_one(&modules::runtime()?, &source, None).await?;
        let description = module.description();
        let schema = description.settings.as_ref().unwrap_or(&Json::Null);
        if self.markdown {
            view::print(&settings::markdown(&description.name, schema));
            return Ok(Exit::Done);
        }
        if let Some(language) = &self.wrappers {
            let owner = self.id.as_ref().unwrap_or(if bundled { &self.module } else { &description.name });
            view::print(&wrappers(language, owner, &description.operations)?);
            return Ok(Exit::Done);
        }

        let actions = actions::list(&*module).await?;
        let warnings = permissions::warnings(&description.permissions);
        let document = || {
            json!({
                "name": description.name,
                "version": description.version,
                "summary": description.summary,
                "sha256": module.sha256(),
                "bytes": module.size(),
                "imports": module.imports(),
                "actions": actions,
                "operations": description.operations,
                "settings": description.settings,
                "permissions": description.permissions,
                "warnings": warnings,
            })
        };
        view::answer(global.json, document, |page| {
            page.led(
                0,
                (Tone::Strong, "Module "),
                Tone::Strong,
                &clean(&format!("{} {}", description.name, description.version)),
            );
            if !description.summary.is_empty() {
                page.line(2, Tone::Plain, &description.summary);
            }
            page.led(2, (Tone::Faint, "sha256:  "), Tone::Plain, module.sha256());
            page.led(
                2,
                (Tone::Faint, "size:    "),
                Tone::Plain,
                &format!("{} KiB", module.size().div_ceil(1024)),
            );
            page.led(2, (Tone::Faint, "imports: "), Tone::Plain, &module.imports().join(", "));
            if !actions.is_empty() {
                section(page, "Actions");
                actions.iter().for_each(|action| actions::write(page, action));
            }
            if !description.operations.is_empty() {
                section(page, "Operations");
                description.operations.iter().for_each(|operation| operations::write(page, operation));
            }
            section(page, "Settings");
            settings::write(page, schema);
            section(page, "Permissions");
            permissions::write(page, &description.permissions, bundled);
            for warning in &warnings {
                page.blank();
                page.led(0, (Tone::Notice, "warning: "), Tone::Plain, warning);
            }
        });
        Ok(Exit::Done)
    }
}

fn section(page: &mut Page, title: &str) {
    page.blank();
    page.line(0, Tone::Strong, title);
}
