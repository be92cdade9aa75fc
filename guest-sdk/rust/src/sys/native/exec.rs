use garboard_effect as effect;

use super::{ask, lift_value, lower_value, lower_values};
use crate::{
    Result,
    sys::{Capture, CommandSpec, Place, PodSpec, RawOutput},
    testing::instance::{self, Asking, together},
};

#[derive(Debug, Clone)]
pub struct Opener;
pub const ON_NODE: Opener = Opener;
pub const ON_OPERATOR: Opener = Opener;
pub const IN_POD: Opener = Opener;

/// It has run by the time it is started.
pub type Job = Result<RawOutput>;

pub(super) fn lower(spec: &CommandSpec) -> effect::Command {
    instance::refuse_secrets("an argv", &spec.argv.join(" "));
    instance::refuse_secrets("a label", spec.label.as_deref().unwrap_or_default());
    effect::Command {
        place: match spec.place.clone() {
            Place::Node(node) => effect::Place::Node(node),
            Place::Operator => effect::Place::Operator,
            Place::Pod(PodSpec { namespace, name, container }) => {
                effect::Place::Pod { namespace, pod: name, container }
            }
        },
        argv: spec.argv.clone(),
        intent: spec.intent.into(),
        sudo: spec.sudo,
        env: lower_values(&spec.env),
        stdin: spec.stdin.as_ref().map(lower_value),
        cwd: spec.cwd.clone(),
        timeout: spec.timeout,
        check: spec.check,
        capture: match spec.capture {
            Capture::Tail => effect::Capture::Tail,
            Capture::Whole => effect::Capture::Whole,
            Capture::Secret => effect::Capture::Secret,
        },
        show_output: spec.show_output,
        show_all: false,
        scratch_files: lower_values(&spec.scratch_files),
        label: spec.label.clone(),
        owes: spec.owes.clone(),
        settles: spec.settles.clone(),
        ends_connection: spec.ends_connection,
        with_kubeconfig: spec.with_kubeconfig,
        ssh_options: spec.ssh_options.clone(),
    }
}

pub fn run_command(spec: &CommandSpec) -> Result<RawOutput> {
    let command = lower(spec);
    if let Place::Node(node) = &spec.place {
        instance::count_round_trip(node);
        spec.settles.iter().for_each(|follow_up| instance::note_follow_up(node, follow_up, false));
    }
    instance::begin(Asking::Change { what: spec.argv.join(" "), label: spec.label.clone() });
    let effect::Output { status, stdout, stderr, withheld } = ask!(host => host.run(command))?;
    Ok(RawOutput { status, stdout: lift_value(stdout), stderr, withheld })
}

pub fn start_command(spec: &CommandSpec) -> Job {
    together(|| run_command(spec))
}

pub fn wait_command(job: Job) -> Result<RawOutput> {
    instance::end_round_trip();
    job
}

pub fn run_commands(specs: &[CommandSpec]) -> Vec<Result<RawOutput>> {
    instance::batch(specs, run_command)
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
