//! The flags that several commands share.

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use clap::{ArgAction, Args};
use garboard_effect::{Code, Node, Result};
use garboard_engine::Selection;
use garboard_environment::Environment;

use crate::view::{self, Format, Hints, text::quote};

const DEFAULT_FILE: &str = "garboard.yaml";

#[derive(Args)]
#[command(next_help_heading = "For every command")]
pub struct Global {
    /// The environment file
    #[arg(short, long, global = true, value_name = "FILE", default_value = DEFAULT_FILE)]
    pub file: PathBuf,
    /// Print JSON, one document a line
    #[arg(long, global = true)]
    pub json: bool,
    /// Trace to stderr; twice for more
    #[arg(short, long, global = true, action = ArgAction::Count)]
    pub verbose: u8,
}

impl Global {
    pub fn environment(&self) -> Result<Environment> {
        Environment::load(self.existing_file()?).inspect(print_warnings)
    }

    /// For a command that runs no stage: with a late inventory's nodes, if its machines exist.
    pub fn present_environment(&self) -> Result<Environment> {
        let environment = Environment::load(self.existing_file()?)?;
        let whole = environment.with_late_inventory().inspect_err(|error| {
            let after = environment.late_inventory.as_ref().map_or("", |late| &late.after);
            view::print_note(&format!(
                "leaving out the inventory, which {after} may have yet to make: {error}"
            ));
        });
        Ok(whole.ok().flatten().unwrap_or(environment)).inspect(print_warnings)
    }

    /// With a recording's nodes in place of the inventory.
    pub fn recorded_environment(&self, nodes: &[Node]) -> Result<Environment> {
        Environment::load_with_nodes(self.existing_file()?, nodes).inspect(print_warnings)
    }

    fn existing_file(&self) -> Result<&Path> {
        if self.file == Path::new(DEFAULT_FILE) && self.file.symlink_metadata().is_err() {
            return Err(Code::Invalid.with(format!(
                "there is no {DEFAULT_FILE} here; name an environment with -f, or start one with \
                 `garboard init --from INVENTORY`"
            )));
        }
        Ok(&self.file)
    }

    /// clap sees no conflict with a flag that stands before the command.
    pub fn check_markdown(&self, markdown: bool) -> Result<()> {
        if markdown && self.json {
            return Err(Code::Invalid.with("--markdown and --json both want stdout; choose one"));
        }
        Ok(())
    }

    pub fn format(&self) -> Format {
        // Traces would tear the live view.
        let is_live = std::io::stdout().is_terminal() && !console::is_dumb() && self.verbose == 0;
        match (self.json, is_live) {
            (true, _) => Format::Json,
            (false, true) => Format::Live,
            (false, false) => Format::Plain,
        }
    }

    pub fn hints(&self, again: Option<String>) -> Hints {
        let file = self.file.to_string_lossy();
        Hints {
            file: if file == DEFAULT_FILE { String::new() } else { format!(" -f {}", quote(&file)) },
            again,
        }
    }

    /// A whole command for this environment, to suggest.
    pub fn suggest(&self, arguments: &str) -> String {
        format!("garboard{} {arguments}", self.hints(None).file)
    }
}

fn print_warnings(environment: &Environment) {
    environment.warnings.iter().for_each(|warning| view::print_note(warning));
}

#[derive(Args, Default, PartialEq)]
pub struct Narrowing {
    /// Only these stages, groups or workflows
    #[arg(long, value_name = "STAGE", value_delimiter = ',')]
    only: Vec<String>,
    /// Start at this stage or group
    #[arg(long, value_name = "STAGE")]
    from: Option<String>,
    /// Leave out these stages, groups or workflows
    #[arg(long, value_name = "STAGE", value_delimiter = ',')]
    skip: Vec<String>,
    /// Only these nodes or groups
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    nodes: Vec<String>,
}

impl Narrowing {
    pub fn selection(&self) -> Selection {
        Selection {
            only: self.only.clone(),
            from: self.from.clone(),
            skip: self.skip.clone(),
            nodes: self.nodes.clone(),
            skip_unreachable: false,
        }
    }
}

/// What `apply`, `run`, `plan` and `record` share.
#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub narrowing: Narrowing,
    /// Leave out the nodes that don't answer, and go on with the others
    #[arg(long)]
    skip_unreachable: bool,
    /// Let destructive stages run without asking; a plan never asks
    #[arg(short, long)]
    pub yes: bool,
    /// Write a JUnit report, with a case for each stage and node
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

impl RunFlags {
    pub fn selection(&self) -> Selection {
        Selection { skip_unreachable: self.skip_unreachable, ..self.narrowing.selection() }
    }

    /// The flags that narrow the run, as they would be typed again. Consent is never suggested.
    pub fn spelt(&self) -> String {
        let Narrowing { only, from, skip, nodes } = &self.narrowing;
        let lists = [("only", &only[..]), ("from", from.as_slice()), ("skip", skip), ("nodes", nodes)];
        let given = lists.iter().filter(|(_, values)| !values.is_empty());
        let flags: String =
            given.map(|(flag, values)| format!(" --{flag} {}", quote(&values.join(",")))).collect();
        flags + if self.skip_unreachable { " --skip-unreachable" } else { "" }
    }
}
