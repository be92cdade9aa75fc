use garboard_effect::{self as effect, FileChange};

use super::{ask, lower_value};
use crate::{
    Metadata, Result, Secret, Value,
    sys::{CommandSpec, FileSpec},
    testing::instance::{self, Asking},
};

pub(super) fn lower_file(spec: &FileSpec) -> effect::File {
    instance::refuse_secrets("a path", &spec.path);
    spec.node.iter().for_each(|node| instance::count_round_trip(node));
    let FileSpec { node, path, sudo, mode, owner, group, owes, hide_diff, show_diff } = spec.clone();
    let attributes = effect::Attributes { mode, owner, group };
    effect::File { node, path, sudo, attributes, owes, hide_diff, show_diff, filter: None }
}

pub fn stat(spec: &FileSpec) -> Result<Option<Metadata>> {
    let file = lower_file(spec);
    Ok(ask!(host => host.stat(&file))?.map(
        |effect::Metadata { kind, size, mode, owner, group, target, .. }| Metadata {
            kind,
            size,
            mode,
            owner,
            group,
            target,
        },
    ))
}

pub fn read(spec: &FileSpec) -> Result<Option<Vec<u8>>> {
    let file = lower_file(spec);
    ask!(host => host.read(&file))
}

pub fn read_secret(spec: &FileSpec) -> Result<Option<Secret>> {
    let file = lower_file(spec);
    Ok(ask!(host => host.read_secret(&file))?.map(|secret| Secret { handle: secret.0 }))
}

pub fn sha256(spec: &FileSpec) -> Result<Option<String>> {
    let file = lower_file(spec);
    ask!(host => host.sha256(&file))
}

pub fn entries(spec: &FileSpec) -> Result<Option<Vec<String>>> {
    let file = lower_file(spec);
    ask!(host => host.entries(&file))
}

fn change(spec: &FileSpec, change: FileChange, filter: Option<&CommandSpec>) -> Result<bool> {
    let (path, remark) = (&spec.path, if spec.hide_diff { " (no diff)" } else { "" });
    let what = match &change {
        FileChange::Download { local_path } => format!("write {local_path}"),
        FileChange::MakeDirectory => format!("mkdir {path}{remark}"),
        FileChange::Link { .. } => format!("link {path}{remark}"),
        FileChange::Remove { .. } => format!("remove {path}{remark}"),
        _ if spec.show_diff && !spec.hide_diff => format!("write {path} (diff shown)"),
        _ => format!("write {path}{remark}"),
    };
    instance::begin(Asking::Change { what, label: None });
    let file = effect::File { filter: filter.map(super::exec::lower).map(Box::new), ..lower_file(spec) };
    ask!(host => host.change_file(&file, change))
}

pub fn write(spec: &FileSpec, content: &Value) -> Result<bool> {
    change(spec, FileChange::Write(lower_value(content)), None)
}

pub fn upload(spec: &FileSpec, local_path: &str) -> Result<bool> {
    change(spec, FileChange::Upload { local_path: local_path.into() }, None)
}

pub fn download(spec: &FileSpec, local_path: &str) -> Result<bool> {
    change(spec, FileChange::Download { local_path: local_path.into() }, None)
}

pub fn upload_through(spec: &FileSpec, local_path: &str, program: &CommandSpec) -> Result<bool> {
    change(spec, FileChange::Upload { local_path: local_path.into() }, Some(program))
}

pub fn download_through(spec: &FileSpec, local_path: &str, program: &CommandSpec) -> Result<bool> {
    change(spec, FileChange::Download { local_path: local_path.into() }, Some(program))
}

pub fn make_directory(spec: &FileSpec) -> Result<bool> {
    change(spec, FileChange::MakeDirectory, None)
}

pub fn link(spec: &FileSpec, target: &str) -> Result<bool> {
    change(spec, FileChange::Link { target: target.into() }, None)
}

pub fn remove(spec: &FileSpec, recursive: bool) -> Result<bool> {
    change(spec, FileChange::Remove { recursive }, None)
}

pub fn read_all(specs: &[FileSpec]) -> Vec<Result<Option<Vec<u8>>>> {
    instance::batch(specs, read)
}

pub fn write_all(writes: &[(FileSpec, Value)]) -> Vec<Result<bool>> {
    instance::batch(writes, |(spec, content)| write(spec, content))
}
