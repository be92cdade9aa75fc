//! `builtin:steps`: stages written in the environment file, with no toolchain. It also offers the bundled operations.

mod check;
mod expand;
mod list;
mod perform;
mod rehearse;
mod render;
mod schema;
mod settings;
mod work;

use garboard_sdk::prelude::*;

pub use crate::settings::Settings;

/// Where a step may name a local path, which can lie outside the environment's folder.
pub const LOCAL_PATHS: &[&str] = &[
    "/*/*/apply",
    "/*/*/apply/paths",
    "/*/*/file/source",
    "/*/*/file/template",
    "/*/*/folder/source",
    "/*/*/unpack/source",
    "/*/*/authorized_key/key_file",
    "/*/*/repository/key_file",
    "/*/*/kustomize",
    "/*/*/kustomize/path",
    "/*/*/helm/chart",
    "/*/*/helm/values_files",
];

pub fn workflow() -> Workflow<Settings> {
    let action = |name, summary| Action::new(name, summary).stages_from(list::stages).run_with(perform::step);
    let workflow = Workflow::new("steps", env!("CARGO_PKG_VERSION"))
        .summary(
            "Files, templates, packages, services, manifests and charts, written in the environment file",
        )
        .wants(Permission::Exec, [ANY])
        .wants(Permission::Sudo, [ANY])
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, [ANY])
        .wants(Permission::Http, [ANY])
        .wants(Permission::Process, ["helm", "kustomize"])
        .wants(Permission::Read, ["."]);
    LOCAL_PATHS
        .iter()
        .fold(workflow, |workflow, pointer| workflow.wants_setting(Permission::Read, pointer))
        .check(check::settings)
        .operations(garboard_operations::all())
        .action(action("apply", "Run the steps that name no other action"))
        .action(action(ANY, "Run the steps that name this action"))
}

garboard_sdk::export!(workflow);
