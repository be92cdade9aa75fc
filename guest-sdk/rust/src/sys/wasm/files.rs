use garboard_calls::{File, Value};

use super::{
    lift, lift_secret, lower_value,
    wit::{files, process},
};
use crate::{Command, FileKind, Metadata, Result, Secret};

pub(super) fn open_file(spec: &File) -> files::File {
    let file = match &spec.node {
        Some(node) => files::File::new(node, &spec.path),
        None => files::File::local(&spec.path),
    };
    flags!(file, spec: sudo, hide_diff, show_diff);
    spec.attributes.mode.iter().for_each(|bits| file.mode(*bits));
    spec.attributes.owner.iter().for_each(|user| file.owner(user));
    spec.attributes.group.iter().for_each(|group| file.group(group));
    spec.owes.iter().for_each(|follow_up| file.owes(follow_up));
    file
}

pub fn stat(spec: &File) -> Result<Option<Metadata>> {
    Ok(lift(open_file(spec).stat())?.map(|files::Metadata { kind, size, mode, owner, group, target }| {
        let kind = match kind.as_str() {
            "file" => FileKind::File,
            "directory" => FileKind::Directory,
            "symlink" => FileKind::Symlink,
            _ => FileKind::Other,
        };
        Metadata { kind, size, mode, owner, group, target }
    }))
}

pub fn read(spec: &File) -> Result<Option<Vec<u8>>> {
    lift(open_file(spec).read())
}

pub fn read_secret(spec: &File) -> Result<Option<Secret>> {
    Ok(lift(open_file(spec).read_secret())?.map(lift_secret))
}

pub fn sha256(spec: &File) -> Result<Option<String>> {
    lift(open_file(spec).sha256())
}

pub fn entries(spec: &File) -> Result<Option<Vec<String>>> {
    lift(open_file(spec).entries())
}

pub fn write(spec: &File, content: &Value) -> Result<bool> {
    lift(open_file(spec).write(&lower_value(content)))
}

pub fn upload(spec: &File, local_path: &str) -> Result<bool> {
    lift(open_file(spec).upload(local_path))
}

pub fn download(spec: &File, local_path: &str) -> Result<bool> {
    lift(open_file(spec).download(local_path))
}

fn open_with_filter(spec: &File, program: &Command) -> files::File {
    let file = open_file(spec);
    process::pass_through(&file, &super::exec::open(program));
    file
}

pub fn upload_through(spec: &File, local_path: &str, program: &Command) -> Result<bool> {
    lift(open_with_filter(spec, program).upload(local_path))
}

pub fn download_through(spec: &File, local_path: &str, program: &Command) -> Result<bool> {
    lift(open_with_filter(spec, program).download(local_path))
}

pub fn make_directory(spec: &File) -> Result<bool> {
    lift(open_file(spec).make_directory())
}

pub fn link(spec: &File, target: &str) -> Result<bool> {
    lift(open_file(spec).link(target))
}

pub fn remove(spec: &File, recursive: bool) -> Result<bool> {
    lift(open_file(spec).remove(recursive))
}

pub fn read_all(specs: &[File]) -> Vec<Result<Option<Vec<u8>>>> {
    let opened: Vec<_> = specs.iter().map(open_file).collect();
    files::read_all(&opened.iter().collect::<Vec<_>>()).into_iter().map(lift).collect()
}

pub fn write_all(writes: &[(File, Value)]) -> Vec<Result<bool>> {
    let opened: Vec<_> = writes.iter().map(|(spec, _)| open_file(spec)).collect();
    let pairs: Vec<_> =
        opened.iter().zip(writes).map(|(file, (_, content))| (file, lower_value(content))).collect();
    files::write_all(&pairs).into_iter().map(lift).collect()
}
