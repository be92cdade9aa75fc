use clap::CommandFactory;
use clap_complete::Shell;

use super::Arguments;
use crate::{exit::Exit, view};

/// Print a shell's completion script
#[derive(clap::Args)]
#[command(after_help = "Example:
  garboard completions bash

Save it where the shell looks:
  bash  ~/.local/share/bash-completion/completions/garboard
  zsh   _garboard, in a folder of $fpath
  fish  ~/.config/fish/completions/garboard.fish")]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn perform(self) -> Exit {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "garboard", &mut script);
        view::print(&String::from_utf8_lossy(&script));
        Exit::Done
    }
}
