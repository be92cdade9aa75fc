use garboard_calls::{self as calls, Capture, Output, Place};

use super::{
    lift, lift_value, lower_intent, lower_value,
    wit::{exec, process, types},
};
use crate::{Command, Result, sys::milliseconds};

pub type Job = exec::Job;
/// Chosen with the place. A `match` on the place would make every module import all three.
pub type Opener = fn(&calls::Command) -> exec::Command;

pub const ON_NODE: Opener = |spec| {
    let Place::Node(node) = &spec.place else { unreachable!() };
    exec::Command::new(node, &spec.argv, lower_intent(spec.intent))
};

pub const ON_OPERATOR: Opener = |spec| {
    let command = process::program(&spec.argv, lower_intent(spec.intent));
    if spec.with_kubeconfig {
        process::with_kubeconfig(&command);
    }
    spec.ssh_options.iter().for_each(|(variable, node)| process::with_ssh_options(&command, node, variable));
    command
};

pub const IN_POD: Opener = |spec| {
    let Place::Pod { namespace, pod: name, container } = spec.place.clone() else { unreachable!() };
    let pod = super::kubectl::open_pod(&calls::Pod { namespace, name, container });
    pod.command(&spec.argv, lower_intent(spec.intent))
};

pub(super) fn open(Command(spec, opener): &Command) -> exec::Command {
    let command = opener(spec);
    flags!(command, spec: sudo, check, show_output, ends_connection);
    spec.env.iter().for_each(|(name, value)| command.env(name, &lower_value(value)));
    spec.stdin.iter().for_each(|value| command.stdin(&lower_value(value)));
    spec.cwd.iter().for_each(|path| command.cwd(path));
    spec.timeout.iter().for_each(|timeout| command.timeout(milliseconds(*timeout)));
    spec.scratch_files.iter().for_each(|(name, value)| command.scratch_file(name, &lower_value(value)));
    spec.label.iter().for_each(|text| command.label(text));
    spec.owes.iter().for_each(|follow_up| command.owes(follow_up));
    spec.settles.iter().for_each(|follow_up| command.settles(follow_up));
    match spec.capture {
        Capture::Tail => {}
        Capture::Whole => command.capture(),
        Capture::Secret => command.capture_secret(),
    }
    command
}

fn lift_output(result: Result<exec::Output, types::Error>) -> Result<Output> {
    let exec::Output { status, stdout, stderr, withheld } = lift(result)?;
    Ok(Output { status, stdout: lift_value(stdout), stderr, withheld })
}

pub fn run_command(spec: &Command) -> Result<Output> {
    lift_output(open(spec).run())
}

pub fn start_command(spec: &Command) -> Job {
    open(spec).start()
}

pub fn wait_command(job: Job) -> Result<Output> {
    lift_output(job.wait())
}

pub fn run_commands(specs: &[Command]) -> Vec<Result<Output>> {
    let commands: Vec<_> = specs.iter().map(open).collect();
    exec::run_all(&commands.iter().collect::<Vec<_>>()).into_iter().map(lift_output).collect()
}

pub fn is_owed(node: &str, follow_up: &str) -> Result<bool> {
    lift(exec::is_owed(node, follow_up))
}

pub fn owe(node: &str, follow_up: &str) -> Result<()> {
    lift(exec::owe(node, follow_up))
}

pub fn settle(node: &str, follow_up: &str) -> Result<()> {
    lift(exec::settle(node, follow_up))
}
