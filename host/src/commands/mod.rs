//! The command line, and one file or folder for each command.

mod apply;
mod build;
mod cancel;
mod completions;
mod config;
mod exec;
mod init;
mod inspect;
mod inventory;
mod log;
mod man;
mod new;
mod pending;
mod plan;
mod push;
mod record;
mod run;
mod schema;
mod stages;
mod status;
mod test;
mod trust;
mod unlock;

use std::sync::LazyLock;

use clap::{Parser, Subcommand};
use garboard_effect::{Result, WIT_VERSION};

use crate::{exit::Exit, flags::Global};

static VERSION: LazyLock<String> =
    LazyLock::new(|| format!("{} (WIT garboard:workflow@{WIT_VERSION})", env!("CARGO_PKG_VERSION")));

#[derive(Parser)]
#[command(name = "garboard", about, version = VERSION.as_str(), max_term_width = 110)]
#[command(after_help = "Example:
  garboard plan && garboard apply

Exit status: 0 done; 1 failed; 2 bad input, nothing touched; 3 --check found drift; 4 waiting for a lock or a person.")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    pub global: Global,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Init),
    Plan(plan::Plan),
    Apply(apply::Apply),
    Run(run::Run),
    Exec(exec::Exec),
    Record(record::Record),
    Status(status::Status),
    Log(log::Log),
    Unlock(unlock::Unlock),
    Cancel(cancel::Cancel),
    Drop(pending::Drop),
    Reassign(pending::Reassign),
    Trust(trust::Trust),
    Stages(stages::Stages),
    Inventory(inventory::Inventory),
    Config(config::Config),
    Inspect(inspect::Inspect),
    New(new::New),
    Build(build::Build),
    Test(test::Test),
    Push(push::Push),
    Schema(schema::Schema),
    Completions(completions::Completions),
    Man(man::Man),
}

pub async fn dispatch(Arguments { command, global }: Arguments) -> Result<Exit> {
    match command {
        Command::Plan(command) => command.perform(&global).await,
        Command::Apply(command) => command.perform(&global).await,
        Command::Run(command) => command.perform(&global).await,
        Command::Record(command) => command.perform(&global).await,
        Command::New(command) => command.perform(&global),
        Command::Build(command) => command.perform(&global).await,
        Command::Test(command) => command.perform(&global).await,
        Command::Push(command) => command.perform(&global).await,
        Command::Exec(command) => command.perform(&global).await,
        Command::Status(command) => command.perform(&global).await,
        Command::Log(command) => command.perform(&global).await,
        Command::Unlock(command) => command.perform(&global).await,
        Command::Cancel(command) => command.perform(&global).await,
        Command::Drop(command) => command.perform(&global).await,
        Command::Reassign(command) => command.perform(&global).await,
        Command::Trust(command) => command.perform(&global).await,
        Command::Stages(command) => command.perform(&global).await,
        Command::Inventory(command) => command.perform(&global),
        Command::Init(command) => command.perform(&global),
        Command::Config(command) => command.perform(&global),
        Command::Schema(command) => command.perform().await,
        Command::Completions(command) => Ok(command.perform()),
        Command::Man(command) => command.perform(),
        Command::Inspect(command) => command.perform(&global).await,
    }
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
