use std::path::PathBuf;

use garboard_effect::{APPLY, Code, Result};
use garboard_gate::Mode;

use super::run::prepare;
use crate::{
    exit::Exit,
    flags::{Global, RunFlags},
    session::CliRun,
    view::{self, text::quote},
};

/// Plan, and save what the plan observes, redacted, for `plan --against`
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard record -o recording
  garboard record -o recordings/reset reset")]
pub struct Record {
    /// The action to plan
    #[arg(default_value = APPLY)]
    action: String,
    /// The folder to save it in
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    flags: RunFlags,
}

impl Record {
    pub async fn perform(self, global: &Global) -> Result<Exit> {
        let folder = quote(&self.output.to_string_lossy());
        if self.output.exists() && !self.output.is_dir() {
            return Err(Code::Invalid.with(format!("-o: {folder} is a file; name a folder")));
        }
        let run = CliRun {
            mode: Mode::Record(self.output),
            again: None,
            ..prepare(global, &self.action, &self.flags)?
        };
        let exit = run.perform(global, false).await?;
        match exit {
            Exit::Done => view::print_note(&format!(
                "saved in {folder}. Read it before you commit it: Garboard hides only what it can tell is private"
            )),
            Exit::Failed => {
                view::print_note(&format!("nothing was saved in {folder}, since the plan failed"))
            }
            _ => {}
        }
        Ok(exit)
    }
}
