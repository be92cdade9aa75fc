//! `builtin:steps`: small stages written in the environment file, with no toolchain.

mod apply;
mod check;
mod file;
mod list;
mod probe;
mod settings;
mod shell;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;
use crate::settings::{Step, Work};

pub fn workflow() -> Workflow<Settings> {
    let action = |name, summary| Action::new(name, summary).stages_from(list::stages).run_with(run_step);
    Workflow::new("steps", env!("CARGO_PKG_VERSION"))
        .summary("Commands, files, manifests and probes, written in the environment file")
        .wants(Permission::Exec, [ANY])
        .wants(Permission::Sudo, [ANY])
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, [ANY])
        .wants_setting(Permission::Http, "/steps/*/probe")
        .wants_setting(Permission::Read, "/steps/*/apply")
        .wants_setting(Permission::Read, "/steps/*/file/source")
        .check(check::settings)
        .action(action("apply", "Run the steps that name no other action"))
        .action(action(ANY, "Run the steps that name this action"))
}

garboard_sdk::export!(workflow);

fn run_step(node: Option<&Node>, step: &Step) -> Result<()> {
    ensure!(
        step.name == run::stage(),
        Code::Invalid,
        "`overrides` put the step `{}` in this one's place; give steps their own `nodes` instead",
        step.name
    );
    let on_node = || node.context("the step was started for no node");
    match step.work().context("the step has nothing to do")? {
        Work::Run(script) => shell::converge(on_node()?, step, script),
        Work::File(wanted) => file::converge(on_node()?, step, wanted),
        Work::Apply(paths) => apply::converge(step, paths),
        Work::Probe(url) => probe::until_it_passes(node, step, url),
    }
}
