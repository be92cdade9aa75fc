use std::path::PathBuf;

use garboard_builder::{Builder, MODULE_FILE, Output};
use garboard_effect::{Module, Result};
use garboard_runtime::Origin;
use serde_json::json;

use crate::{
    exit::Exit,
    flags::Global,
    modules,
    view::{self, Tone},
};

/// Compile a module's folder to module.wasm. Its compiler runs with your rights
#[derive(clap::Args)]
#[command(after_help = "Example:
  garboard build greeter")]
pub struct Build {
    /// The module's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

impl Build {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let cache = modules::cache()?;
        let built = Builder::new(&self.folder).and_then(|builder| builder.build(&cache, Output::Stderr));
        built.map_err(|error| error.context(self.folder.display()))?;

        // Loading it checks it, and makes its first run quick.
        let file = self.folder.join(MODULE_FILE);
        let module = modules::runtime()?.load(Origin::Path(file.clone()), None, view::print_note).await?;
        let (name, bytes) = (&module.description().name, module.size());
        let document = || json!({ "name": name, "file": file.to_string_lossy(), "sha256": module.sha256(), "bytes": bytes });
        view::answer(global.json, document, |page| {
            let text = format!("{}: {name}, {} KiB", file.display(), bytes.div_ceil(1024));
            page.led(0, (Tone::Good, "Built "), Tone::Plain, &text);
        });
        Ok(Exit::Done)
    }
}
