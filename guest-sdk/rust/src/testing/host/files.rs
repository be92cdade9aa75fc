use sha2::{Digest, Sha256};

use crate::{
    Code, File, FileKind, Metadata, Permission, Result, Secret, Value, ensure,
    sys::{Capture, CommandSpec, FileSpec},
    testing::{
        FakeFile, FakeNode,
        machine::{Machine, call},
        permissions::is_below,
        world::clean,
    },
};

fn admit(machine: &mut Machine, spec: &FileSpec, writing: bool) -> Result<()> {
    machine.vault.assert_no_leak("a path", &spec.path);
    if let Some(node) = &spec.node {
        machine.wanted.require_path(Permission::Paths, &spec.path);
        machine.files_seen.insert(node.clone());
        return machine.reach(node, spec.sudo);
    }
    ensure!(!spec.sudo && spec.owes.is_empty(), Code::Invalid, "a local file has no sudo or follow-ups");
    if !machine.wanted.has(Permission::Write, |folder| is_below(&spec.path, folder)) {
        machine.wanted.require_path(if writing { Permission::Write } else { Permission::Read }, &spec.path);
    }
    Ok(())
}

fn disk<'a>(machine: &'a mut Machine, spec: &FileSpec) -> &'a mut FakeNode {
    match &spec.node {
        Some(node) => machine.view().node(node),
        None => &mut machine.view().operator,
    }
}

fn find(disk: &FakeNode, path: &str) -> Option<FakeFile> {
    let implied = || disk.exists(path).then(|| FakeFile::new(FileKind::Directory, Vec::new(), 0o755, "root"));
    disk.files.get(&clean(path)).cloned().or_else(implied)
}

pub(super) fn content(machine: &mut Machine, spec: &FileSpec) -> Result<Option<Vec<u8>>> {
    admit(machine, spec, false)?;
    let disk = disk(machine, spec);
    let Some(file) = find(disk, &disk.follow(&spec.path)) else { return Ok(None) };
    ensure!(file.kind == FileKind::File, "{} is not a file", spec.path);
    let may_read = spec.sudo || spec.node.is_none() || file.owner == "ops" || file.mode & 0o004 != 0;
    ensure!(may_read, "{}: Permission denied", spec.path);
    Ok(Some(file.content))
}

pub fn stat(spec: &FileSpec) -> Result<Option<Metadata>> {
    call(|machine| {
        admit(machine, spec, false)?;
        Ok(find(disk(machine, spec), &spec.path).map(|FakeFile { kind, content, mode, owner, group }| {
            let target = (kind == FileKind::Symlink).then(|| String::from_utf8_lossy(&content).into_owned());
            Metadata { kind, size: content.len() as u64, mode, owner, group, target }
        }))
    })
}

pub fn read(spec: &FileSpec) -> Result<Option<Vec<u8>>> {
    call(|machine| content(machine, spec))
}

pub fn read_all(specs: &[FileSpec]) -> Vec<Result<Option<Vec<u8>>>> {
    call(|machine| specs.iter().map(|spec| content(machine, spec)).collect())
}

pub fn read_secret(spec: &FileSpec) -> Result<Option<Secret>> {
    call(|machine| Ok(content(machine, spec)?.map(|content| machine.vault.keep(content))))
}

pub fn sha256(spec: &FileSpec) -> Result<Option<String>> {
    Ok(read(spec)?.map(|content| hex::encode(Sha256::digest(content))))
}

pub fn entries(spec: &FileSpec) -> Result<Option<Vec<String>>> {
    call(|machine| {
        admit(machine, spec, false)?;
        let disk = disk(machine, spec);
        let path = disk.follow(&spec.path);
        let Some(found) = find(disk, &path) else { return Ok(None) };
        ensure!(found.kind == FileKind::Directory, "{path} is not a folder");
        Ok(Some(disk.entries(&path)))
    })
}

/// Makes the path hold this. Unless the workflow set a mode, a new one gets `new_mode`, and where that
/// denies others an old one is closed to them too.
fn put(
    machine: &mut Machine,
    spec: &FileSpec,
    kind: FileKind,
    content: Vec<u8>,
    new_mode: u32,
) -> Result<bool> {
    admit(machine, spec, true)?;
    let on_disk = disk(machine, spec);
    let path = if kind == FileKind::Symlink { clean(&spec.path) } else { on_disk.follow(&spec.path) };
    let old = find(on_disk, &path);
    let fits =
        old.as_ref().is_none_or(|old| (old.kind == FileKind::Directory) == (kind == FileKind::Directory));
    ensure!(fits, "something of another kind stands at {path}");
    let mut new = FakeFile::new(kind, content, new_mode, if spec.sudo { "root" } else { "ops" });
    let kept = old.clone().unwrap_or_else(|| new.clone());
    let must_close = denies_others(new_mode) && !denies_others(kept.mode);
    new.mode = spec.mode.unwrap_or(if must_close { kept.mode & !0o077 } else { kept.mode });
    new.owner = spec.owner.clone().unwrap_or(kept.owner);
    new.group = spec.group.clone().unwrap_or(kept.group);
    if old.as_ref() == Some(&new) {
        return Ok(false);
    }
    let verb = match kind {
        FileKind::Directory => "mkdir",
        FileKind::Symlink => "link",
        _ => "write",
    };
    alter(machine, spec, verb, |disk| drop(disk.files.insert(path, new)))
}

fn denies_others(mode: u32) -> bool {
    mode & 0o004 == 0
}

fn alter(
    machine: &mut Machine,
    spec: &FileSpec,
    verb: &str,
    work: impl FnOnce(&mut FakeNode),
) -> Result<bool> {
    if let Some(node) = &spec.node {
        let is_roots =
            ["/etc", "/usr", "/opt", "/var/lib", "/root"].iter().any(|folder| is_below(&spec.path, folder));
        ensure!(spec.sudo || !is_roots, "{}: Permission denied", spec.path);
        machine.owe(node, &spec.owes);
    }
    let remark = match (spec.hide_diff, spec.show_diff) {
        (true, _) => " (no diff)",
        (false, true) if verb == "write" => " (diff shown)",
        _ => "",
    };
    machine.change(spec.node.as_deref(), format!("{verb} {}{remark}", spec.path), |machine| {
        work(disk(machine, spec))
    });
    Ok(true)
}

fn put_value(machine: &mut Machine, spec: &FileSpec, value: &Value) -> Result<bool> {
    let new_mode = if matches!(value, Value::Secret(_)) { 0o600 } else { 0o644 };
    put(machine, spec, FileKind::File, machine.vault.bytes(value), new_mode)
}

pub fn write(spec: &FileSpec, value: &Value) -> Result<bool> {
    call(|machine| put_value(machine, spec, value))
}

pub fn write_all(writes: &[(FileSpec, Value)]) -> Vec<Result<bool>> {
    call(|machine| writes.iter().map(|(spec, value)| put_value(machine, spec, value)).collect())
}

fn copy(from: &FileSpec, to: &FileSpec) -> Result<bool> {
    call(|machine| {
        let missing = || Code::NotFound.with(format!("{} does not exist", from.path));
        let content = content(machine, from)?.ok_or_else(missing)?;
        let disk = disk(machine, from);
        let is_private = find(disk, &disk.follow(&from.path)).is_some_and(|file| denies_others(file.mode));
        put(machine, to, FileKind::File, content, if is_private { 0o600 } else { 0o644 })
    })
}

pub fn upload(spec: &FileSpec, local_path: &str) -> Result<bool> {
    copy(&File::local(local_path).0, spec)
}

pub fn download(spec: &FileSpec, local_path: &str) -> Result<bool> {
    copy(spec, &File::local(local_path).mode(0o600).0)
}

/// The program's handler gets the content as its input.
fn copy_through(from: &FileSpec, to: &FileSpec, program: &CommandSpec) -> Result<bool> {
    let content = read(from)?.ok_or_else(|| Code::NotFound.with(format!("{} does not exist", from.path)))?;
    let program =
        CommandSpec { stdin: Some(content.into()), capture: Capture::Whole, check: true, ..program.clone() };
    let made = super::run_command(&program)?.stdout.into_bytes()?;
    call(|machine| put(machine, to, FileKind::File, made, 0o600))
}

pub fn upload_through(spec: &FileSpec, local_path: &str, program: &CommandSpec) -> Result<bool> {
    copy_through(&File::local(local_path).0, spec, program)
}

pub fn download_through(spec: &FileSpec, local_path: &str, program: &CommandSpec) -> Result<bool> {
    copy_through(spec, &File::local(local_path).0, program)
}

pub fn make_directory(spec: &FileSpec) -> Result<bool> {
    call(|machine| put(machine, spec, FileKind::Directory, Vec::new(), 0o755))
}

pub fn link(spec: &FileSpec, target: &str) -> Result<bool> {
    call(|machine| put(machine, spec, FileKind::Symlink, target.into(), 0o777))
}

pub fn remove(spec: &FileSpec, recursive: bool) -> Result<bool> {
    call(|machine| {
        admit(machine, spec, true)?;
        let disk = disk(machine, spec);
        if !disk.exists(&spec.path) {
            return Ok(false);
        }
        ensure!(recursive || disk.entries(&spec.path).is_empty(), "{} is not empty", spec.path);
        alter(machine, spec, "remove", |disk| disk.remove(&spec.path))
    })
}
