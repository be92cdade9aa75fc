use garboard_calls::{self as calls, Output, Place};

use super::ask;
use crate::{
    Command, Result,
    testing::instance::{self, Asking, together},
};

#[derive(Debug, Clone)]
pub struct Opener;
pub const ON_NODE: Opener = Opener;
pub const ON_OPERATOR: Opener = Opener;
pub const IN_POD: Opener = Opener;

/// It has run by the time it is started.
pub type Job = Result<Output>;

pub(super) fn checked(Command(command, Opener): &Command) -> calls::Command {
    instance::refuse_secrets("an argv", &command.argv.join(" "));
    instance::refuse_secrets("a label", command.label.as_deref().unwrap_or_default());
    command.clone()
}

pub fn run_command(command: &Command) -> Result<Output> {
    let command = checked(command);
    if let Place::Node(node) = &command.place {
        instance::count_round_trip(node);
        command.settles.iter().for_each(|follow_up| instance::note_follow_up(node, follow_up, false));
    }
    instance::begin(Asking::Change { what: command.argv.join(" "), label: command.label.clone() });
    ask!(host => host.run(command))
}

pub fn start_command(command: &Command) -> Job {
    together(|| run_command(command))
}

pub fn wait_command(job: Job) -> Result<Output> {
    instance::end_round_trip();
    job
}

pub fn run_commands(commands: &[Command]) -> Vec<Result<Output>> {
    instance::batch(commands, run_command)
}

pub fn is_owed(node: &str, follow_up: &str) -> Result<bool> {
    instance::count_round_trip(node);
    let (on, name) = (node.to_owned(), follow_up.to_owned());
    ask!(host => host.is_owed(&on, &name))
        .inspect(|is_owed| instance::note_follow_up(node, follow_up, *is_owed))
}

pub fn owe(node: &str, follow_up: &str) -> Result<()> {
    instance::count_round_trip(node);
    let (on, name) = (node.to_owned(), follow_up.to_owned());
    ask!(host => host.owe(&on, &name))
}

pub fn settle(node: &str, follow_up: &str) -> Result<()> {
    instance::count_round_trip(node);
    instance::note_follow_up(node, follow_up, false);
    let (on, name) = (node.to_owned(), follow_up.to_owned());
    ask!(host => host.settle(&on, &name))
}
