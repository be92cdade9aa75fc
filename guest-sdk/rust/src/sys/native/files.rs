use garboard_calls::{self as calls, File, FileChange, Value};

use super::ask;
use crate::{
    Command, Metadata, Result, Secret,
    testing::instance::{self, Asking},
};

pub(super) fn checked(spec: &File) -> File {
    instance::refuse_secrets("a path", &spec.path);
    spec.node.iter().for_each(|node| instance::count_round_trip(node));
    spec.clone()
}

pub fn stat(spec: &File) -> Result<Option<Metadata>> {
    let file = checked(spec);
    Ok(ask!(host => host.stat(&file))?.map(
        |calls::Metadata { kind, size, mode, owner, group, target, .. }| Metadata {
            kind,
            size,
            mode,
            owner,
            group,
            target,
        },
    ))
}

pub fn read(spec: &File) -> Result<Option<Vec<u8>>> {
    let file = checked(spec);
    ask!(host => host.read(&file))
}

pub fn read_secret(spec: &File) -> Result<Option<Secret>> {
    let file = checked(spec);
    Ok(ask!(host => host.read_secret(&file))?.map(|secret| Secret { handle: secret.0 }))
}

pub fn sha256(spec: &File) -> Result<Option<String>> {
    let file = checked(spec);
    ask!(host => host.sha256(&file))
}

pub fn entries(spec: &File) -> Result<Option<Vec<String>>> {
    let file = checked(spec);
    ask!(host => host.entries(&file))
}

fn change(spec: &File, change: FileChange, filter: Option<&Command>) -> Result<bool> {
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
    let file = File { filter: filter.map(super::exec::checked).map(Box::new), ..checked(spec) };
    ask!(host => host.change_file(&file, change))
}

pub fn write(spec: &File, content: &Value) -> Result<bool> {
    change(spec, FileChange::Write(content.clone()), None)
}

pub fn upload(spec: &File, local_path: &str) -> Result<bool> {
    change(spec, FileChange::Upload { local_path: local_path.into() }, None)
}

pub fn download(spec: &File, local_path: &str) -> Result<bool> {
    change(spec, FileChange::Download { local_path: local_path.into() }, None)
}

pub fn upload_through(spec: &File, local_path: &str, program: &Command) -> Result<bool> {
    change(spec, FileChange::Upload { local_path: local_path.into() }, Some(program))
}

pub fn download_through(spec: &File, local_path: &str, program: &Command) -> Result<bool> {
    change(spec, FileChange::Download { local_path: local_path.into() }, Some(program))
}

pub fn make_directory(spec: &File) -> Result<bool> {
    change(spec, FileChange::MakeDirectory, None)
}

pub fn link(spec: &File, target: &str) -> Result<bool> {
    change(spec, FileChange::Link { target: target.into() }, None)
}

pub fn remove(spec: &File, recursive: bool) -> Result<bool> {
    change(spec, FileChange::Remove { recursive }, None)
}

pub fn read_all(specs: &[File]) -> Vec<Result<Option<Vec<u8>>>> {
    instance::batch(specs, read)
}

pub fn write_all(writes: &[(File, Value)]) -> Vec<Result<bool>> {
    instance::batch(writes, |(spec, content)| write(spec, content))
}
