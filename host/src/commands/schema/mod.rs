mod loosen;

use garboard_effect::{Code, Module, OrCode, Result};
use garboard_environment::{ModuleSource, SCHEMA};
use garboard_runtime::builtin_names;
use serde_json::{Value as Json, json};

use crate::{exit::Exit, modules, view};

/// Print a JSON Schema of the environment file, for completion in an editor
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard schema
  garboard schema ./site-cni.wasm

Save it as garboard.schema.json, and start each environment file with:
  # yaml-language-server: $schema=garboard.schema.json")]
pub struct Schema {
    /// Modules whose settings to add to those of the bundled ones, each as `use` names it. A source folder is built, with your rights
    modules: Vec<String>,
}

impl Schema {
    pub async fn perform(self) -> Result<Exit> {
        let mut schema: Json = serde_json::from_str(SCHEMA).or_code(Code::Failed, "reading the schema")?;
        loosen::for_editors(&mut schema, "#");
        let bundled = builtin_names().into_iter().map(|name| format!("builtin:{name}"));
        let names: Vec<_> = bundled.chain(self.modules).collect();
        let (runtime, mut cases) = (modules::runtime()?, Vec::new());
        for (place, name) in names.iter().enumerate() {
            let source = modules::source(name);
            let module = modules::load_one(&runtime, &source, None).await?;
            let none = json!({ "additionalProperties": false });
            let mut settings = module.description().settings.clone().unwrap_or(none);
            let key = match source {
                ModuleSource::Builtin(name) => format!("builtin-{name}"),
                _ => format!("module-{place}"),
            };
            let pointer = format!("#/$defs/{key}");
            loosen::for_editors(&mut settings, &pointer);
            schema["$defs"][key] = settings;
            let settings = json!({ "$ref": pointer });
            cases.push(json!({
                "if": { "properties": { "use": { "const": name } }, "required": ["use"] },
                "then": { "properties": {
                    "with": loosen::or_var(settings.clone()),
                    "overrides": loosen::or_var(json!({ "additionalProperties": loosen::or_var(settings) })),
                } },
            }));
        }
        let workflow = &mut schema["$defs"]["workflow"];
        workflow["allOf"] = cases.into();
        workflow["properties"]["use"]["examples"] = names.into();
        schema["$schema"] = "http://json-schema.org/draft-07/schema#".into();
        view::print(&view::json::line(&schema));
        Ok(Exit::Done)
    }
}
