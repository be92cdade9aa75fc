//! `builtin:kubeadm`: a cluster's whole life, from bare Debian or Ubuntu machines on.
//!
//! Stage names and the group `prepare` are public, since environments replace them.

mod actions;
mod bootstrap;
mod check;
mod finish;
mod maintain;
mod preflight;
mod prepare;
mod settings;
mod upgrade;

use garboard_cluster::prelude::*;

pub use crate::settings::Settings;

pub fn workflow() -> Workflow<Settings> {
    let workflow = Workflow::new("kubeadm", env!("CARGO_PKG_VERSION"))
        .summary("A kubeadm cluster on Debian or Ubuntu machines")
        .wants(Permission::Exec, ["all"])
        .wants(Permission::Sudo, ["all"])
        .wants(Permission::Kubectl, [ANY])
        .wants(Permission::ClusterKinds, [ANY])
        .wants(Permission::Process, ["helm", "age", "curl", "skopeo", "kubeadm"])
        .wants_setting(Permission::Process, "/download/kubeadm")
        .wants_setting(Permission::Process, "/helm/program")
        // Manifests' URLs often redirect to another host.
        .wants(Permission::Http, [ANY])
        .wants_setting(Permission::Read, "/cni/manifest/source")
        .wants_setting(Permission::Read, "/cni/cilium/chart")
        .wants_setting(Permission::Read, "/cni/cilium/values_files")
        .wants_setting(Permission::Read, "/addons/*/manifest")
        .wants_setting(Permission::Read, "/addons/*/helm/chart")
        .wants_setting(Permission::Read, "/addons/*/helm/values_files")
        .wants(
            Permission::Write,
            ["kubeconfig", "backups", "join-command", garboard_cluster::git_ignore::FILE],
        )
        .wants_setting(Permission::Write, "/backup/folder")
        .wants_setting(Permission::Read, "/backup/file")
        .wants_setting(Permission::Write, "/join_command/path")
        .wants_setting(Permission::Write, "/kubeconfig/path")
        .wants_setting(Permission::Write, "/bundle")
        .wants_setting(Permission::Read, "/apt/*/key_file")
        .wants_setting(Permission::Read, "/containerd/registries/*/ca")
        .wants_setting(Permission::Read, "/containerd/registries/*/mirrors/*/ca")
        .wants_setting(Permission::Read, "/kubeadm/config_file")
        .check(check::run);
    actions::all().into_iter().fold(workflow, Workflow::action)
}

garboard_sdk::export!(workflow);
