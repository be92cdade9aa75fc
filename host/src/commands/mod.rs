//! One file for each command.

mod apply;
mod build;
mod completions;
mod config;
mod exec;
mod init;
mod inspect;
mod inventory;
mod log;
mod man;
mod new;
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

use clap::Subcommand;
use garboard_effect::Result;

use crate::{arguments::Arguments, exit::Exit};

#[derive(Subcommand)]
pub enum Command {
    Init(init::Init),
    Plan(plan::Plan),
    Apply(apply::Apply),
    Run(run::Run),
    Exec(exec::Exec),
    Record(record::Record),
    Status(status::Status),
    Log(log::Log),
    Unlock(unlock::Unlock),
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

impl Command {
    /// The arguments that repeat a run of a workflow's action, without its file or its consent.
    fn again(&self) -> Option<String> {
        match self {
            Self::Apply(apply) => Some(run::again(garboard_engine::APPLY, &apply.flags)),
            Self::Run(run) => Some(run::again(&run.action, &run.flags)),
            _ => None,
        }
    }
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
