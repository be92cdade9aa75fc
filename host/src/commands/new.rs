use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use garboard_builder::{Language, new_module};
use garboard_effect::Result;
use serde_json::json;

use crate::{
    exit::Exit,
    flags::Global,
    view::{self, Tone, text::quote},
};

/// Start a module: a small working one, with a scenario test and an environment to try it in
#[derive(clap::Args)]
#[command(after_help = "Example:
  garboard new greeter --lang python")]
pub struct New {
    /// A new folder, which also names the module
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Its language
    #[arg(long, value_parser = language(), ignore_case = true)]
    lang: Language,
}

fn language() -> impl TypedValueParser<Value = Language> {
    PossibleValuesParser::new(Language::ALL.map(|language| language.name))
        .try_map(|name| Language::named(&name).ok_or("no such language"))
}

impl New {
    pub fn perform(self, global: &Global) -> Result<Exit> {
        let files = new_module(&self.folder, self.lang)?;
        let document =
            || json!({ "folder": self.folder.to_string_lossy(), "language": self.lang.name, "files": files });
        view::answer(global.json, document, |page| {
            page.line(0, Tone::Plain, &format!("Wrote {}:", self.folder.display()));
            page.line(2, Tone::Faint, &files.join(", "));
            let environment = quote(&self.folder.join("garboard.yaml").to_string_lossy());
            page.unwrapped(
                (Tone::Strong, "Next, to build and run it: "),
                &format!("garboard apply -f {environment}"),
            );
        });
        Ok(Exit::Done)
    }
}
