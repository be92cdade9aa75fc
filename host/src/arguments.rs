//! The command line, and the flags that several commands share.

use std::{io::IsTerminal, path::PathBuf, sync::LazyLock};

use clap::{ArgAction, Args, Parser};
use garboard_effect::{Node, Result, WIT_VERSION};
use garboard_engine::Selection;
use garboard_environment::Environment;

use crate::{
    commands::Command,
    view::{Format, Hints},
};

const DEFAULT_FILE: &str = "garboard.yaml";

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} (WIT garboard:workflow@{WIT_VERSION})", env!("CARGO_PKG_VERSION")));

#[derive(Parser)]
#[command(name = "garboard", about, version = VERSION.as_str(), max_term_width = 110)]
#[command(after_help = "Example:
  garboard plan && garboard apply

Exit status: 0 done; 1 failed; 2 bad input, nothing touched; 3 --check found drift; 4 waiting for a lock or a person.")]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Args, Clone)]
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
        Environment::load(&self.file).inspect(print_warnings)
    }

    /// For a command that runs no stage: with a late inventory's nodes, if its machines exist.
    pub fn present_environment(&self) -> Result<Environment> {
        let environment = Environment::load(&self.file)?;
        let whole = environment.with_late_inventory().inspect_err(|error| {
            let after = environment.late_inventory.as_ref().map_or("", |late| &late.after);
            crate::view::print_note(&format!(
                "leaving out the inventory, which {after} may have yet to make: {error}"
            ));
        });
        Ok(whole.unwrap_or(environment)).inspect(print_warnings)
    }

    /// With a recording's nodes in place of the inventory.
    pub fn recorded_environment(&self, nodes: &[Node]) -> Result<Environment> {
        Environment::load_with_nodes(&self.file, nodes).inspect(print_warnings)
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
    environment.warnings.iter().for_each(|warning| crate::view::print_note(warning));
}

/// What `apply`, `run`, `plan` and `record` share.
#[derive(Args, Default)]
pub struct RunFlags {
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
    /// Leave out the nodes that don't answer, and go on with the others
    #[arg(long)]
    skip_unreachable: bool,
    /// Let destructive stages run without asking
    #[arg(short, long)]
    pub yes: bool,
    /// Write a JUnit report, with a case for each stage and node
    #[arg(long, value_name = "FILE")]
    pub junit: Option<PathBuf>,
}

impl RunFlags {
    pub fn selection(&self) -> Selection {
        Selection {
            only: self.only.clone(),
            from: self.from.clone(),
            skip: self.skip.clone(),
            nodes: self.nodes.clone(),
            skip_unreachable: self.skip_unreachable,
        }
    }

    /// The flags that narrow the run, as they would be typed again. Consent is never suggested.
    pub fn spelt(&self) -> String {
        let lists = [
            ("only", &self.only[..]),
            ("from", self.from.as_slice()),
            ("skip", &self.skip),
            ("nodes", &self.nodes),
        ];
        let given = lists.iter().filter(|(_, values)| !values.is_empty());
        let flags: String =
            given.map(|(flag, values)| format!(" --{flag} {}", quote(&values.join(",")))).collect();
        flags + if self.skip_unreachable { " --skip-unreachable" } else { "" }
    }
}

/// One word for a POSIX shell.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./,:=@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

/// A journalled command line, as it would be typed.
pub fn typed(command_line: &[String]) -> String {
    command_line.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_help_has_an_example_that_parses() {
        let root = Arguments::command();
        for command in root.get_subcommands() {
            let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
            let examples: Vec<_> = help.lines().filter(|line| line.starts_with("  garboard ")).collect();
            assert!(!examples.is_empty(), "{} has no example", command.get_name());
            for example in examples {
                let words = shlex::split(example).unwrap();
                assert!(Arguments::try_parse_from(words).is_ok(), "{example}");
            }
        }
    }
}
