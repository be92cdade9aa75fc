use std::path::PathBuf;

use clap::CommandFactory;
use garboard_effect::{Code, OrCode, Result};

use super::Arguments;
use crate::exit::Exit;

/// Write the man pages: garboard(1), and one for each command
#[derive(clap::Args)]
#[command(after_help = "Example:
  garboard man ~/.local/share/man/man1")]
pub struct Man {
    /// The folder to write them in
    folder: PathBuf,
}

impl Man {
    pub fn perform(self) -> Result<Exit> {
        std::fs::create_dir_all(&self.folder)
            .and_then(|()| clap_mangen::generate_to(Arguments::command(), &self.folder))
            .or_code(Code::Failed, format_args!("writing the man pages in {}", self.folder.display()))?;
        Ok(Exit::Done)
    }
}
