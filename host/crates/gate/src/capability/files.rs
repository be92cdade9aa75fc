//! Finding a file, checking that it is granted, and reading it as a plan would leave it.

use garboard_effect::{Code, File, FileKind, Metadata, Permission, Result};
use garboard_shell::{Look, Seen};

use crate::instance::{Guest, harmless};
use crate::plan::{Planned, absolute, below, files_of, implied_folder};
use crate::privacy::is_private;
use crate::world::{GrantedPath, LocalPath, OPERATOR, Sensitive};

const LONGEST_PATH: usize = 4096;
const MOST_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// A granted path.
pub struct Target {
    pub granted: GrantedPath,
    /// A node's name, or [`OPERATOR`].
    pub machine: String,
    /// The one spelling by which a plan knows it.
    pub key: String,
    /// As the guest wrote it.
    pub shown: String,
}

impl From<LocalPath> for Target {
    fn from(path: LocalPath) -> Self {
        let (key, shown) = (path.full.to_string_lossy().into_owned(), path.written.clone());
        Self { granted: GrantedPath::Local(path), machine: OPERATOR.into(), key, shown }
    }
}

pub fn locate_local(guest: &Guest, path: &str, access: Access, follow: bool) -> Result<LocalPath> {
    validate(path)?;
    let (grants, context) = (&guest.workflow.grants, &guest.run.context);
    let check = |path: &str| {
        grants.check_local(context, &guest.resolved_rules, path, access == Access::Write, follow)
    };
    let mut found = check(path)?;
    // Resolving stops at a link to nothing. A write makes its target, so that must be granted too.
    for _ in 0..MOST_LINKS {
        let Some(target) = context.machine.read_link(&found.full).filter(|_| follow) else {
            return Ok(LocalPath { written: path.to_owned(), ..found });
        };
        found = check(&found.full.with_file_name("").join(target).to_string_lossy())?;
    }
    Err(Code::Failed.with(format!("{path} on this machine is a loop of symlinks")))
}

fn validate(path: &str) -> Result<()> {
    if path.is_empty() || path.len() > LONGEST_PATH || path.contains('\0') {
        return Err(
            Code::Invalid.with(format!("a path is 1 to {LONGEST_PATH} bytes long, with no NUL among them"))
        );
    }
    Ok(())
}

/// Unless `follow`, a symlink at the end of the path is itself the target.
pub async fn locate(guest: &Guest, file: &File, access: Access, follow: bool) -> Result<Target> {
    let Some(node) = &file.node else {
        if file.sudo
            || file.attributes.owner.is_some()
            || file.attributes.group.is_some()
            || !file.owes.is_empty()
        {
            return Err(Code::Invalid
                .with(format!("{}: a file on this machine has no sudo, owner or follow-ups", file.path)));
        }
        return Ok(locate_local(guest, &file.path, access, follow)?.into());
    };
    validate(&file.path)?;
    guest.check_node(node, file.sudo)?;
    guest.standing(node).await?;
    guest.looks_at(&files_of(node));
    let path = confine(guest, node, &file.path, file.sudo, follow).await?;
    let key = absolute(&guest.run.world.home(node).await?, &path);
    let granted = GrantedPath::Node { node: node.clone(), path, sudo: file.sudo };
    if file.hide_diff {
        guest.run.world.leave_out(Sensitive::File(&granted));
    } else if file.show_diff {
        guest.run.world.keep_in(&granted);
    }
    Ok(Target { granted, machine: node.clone(), key, shown: file.path.clone() })
}

/// What a private file on a node holds is hidden from here on, also if a command or the guest prints it.
pub fn learn(guest: &Guest, file: &File, Seen { metadata, content, .. }: &Seen) {
    let content = content.as_deref().filter(|_| file.node.is_some() && !file.show_diff);
    if let Some(content) = content.filter(|content| is_private(metadata.mode, Some(content))) {
        guest.run.vault().redactor().learn(content);
    }
}

/// Where `paths` limits a workflow, the node resolves the path first, and that is what gets used.
pub async fn confine(guest: &Guest, node: &str, path: &str, sudo: bool, follow: bool) -> Result<String> {
    let (grants, world) = (&guest.workflow.grants, &guest.run.world);
    let Some(entries) = grants.limiting_entries(Permission::Paths) else { return Ok(path.to_owned()) };
    let (start, last) =
        match path.trim_end_matches('/').rsplit_once('/').unwrap_or((".", path.trim_end_matches('/'))) {
            (folder, name) if !follow && !matches!(name, "" | "." | "..") => (format!("{folder}/"), name),
            _ => (path.to_owned(), ""),
        };
    let resolving = [start.as_str()]
        .into_iter()
        .chain(entries.iter().copied())
        .map(|path| world.resolve(node, path, sudo));
    let mut resolved = futures::future::join_all(resolving).await.into_iter();
    let real = absolute(&resolved.next().transpose().map_err(harmless)?.unwrap_or(start), last);
    let folders: Vec<_> =
        entries.iter().zip(resolved).filter_map(|(entry, folder)| Some((*entry, folder.ok()?))).collect();
    grants.check(Permission::Paths, &format!("use {real} on {node}"), &real, |entry| {
        folders
            .iter()
            .any(|(granted, folder)| *granted == entry && (*folder == real || below(&real, folder).is_some()))
    })?;
    Ok(real)
}

pub async fn look(guest: &Guest, target: &Target, look: Look) -> Result<Option<Seen>> {
    let Some(plan) = &guest.run.plan else {
        return guest.run.world.look(&target.granted, look).await.map_err(harmless);
    };
    let planned = plan.lock().file(&target.machine, &target.key, look.follow);
    let key = match planned {
        Planned::Is(seen) => return Ok(seen),
        Planned::AsItIs(key) => key,
    };
    let seen = guest
        .run
        .world
        .look(&led_to(guest, target, &key, look.follow).await?, look)
        .await
        .map_err(harmless)?;
    Ok(seen.or_else(|| plan.lock().has_files_below(&target.machine, &key).then(implied_folder)))
}

/// Where a planned symlink leads must be granted too.
async fn led_to(guest: &Guest, target: &Target, key: &str, follow: bool) -> Result<GrantedPath> {
    Ok(match &target.granted {
        granted if key == target.key => granted.clone(),
        GrantedPath::Node { node, sudo, .. } => GrantedPath::Node {
            node: node.clone(),
            path: confine(guest, node, key, *sudo, follow).await?,
            sudo: *sudo,
        },
        GrantedPath::Local(_) => GrantedPath::Local(locate_local(guest, key, Access::Read, follow)?),
    })
}

/// Looks at what must be a regular file, if it is anything.
pub async fn look_at_file(guest: &Guest, target: &Target, wish: Look) -> Result<Option<Seen>> {
    match look(guest, target, Look { follow: true, ..wish }).await? {
        Some(Seen { metadata: Metadata { kind, .. }, .. }) if kind != FileKind::File => {
            let kind = if kind == FileKind::Directory { "a folder" } else { "a device, pipe or socket" };
            Err(Code::Failed.with(format!("{} is {kind}, not a file", target.shown)))
        }
        seen => Ok(seen),
    }
}

pub async fn stat(guest: &Guest, file: &File) -> Result<Option<Metadata>> {
    let target = locate(guest, file, Access::Read, false).await?;
    Ok(look(guest, &target, Look::default()).await?.map(|seen| seen.metadata))
}

pub async fn read(guest: &Guest, file: &File) -> Result<Option<Vec<u8>>> {
    let (target, limit) =
        (locate(guest, file, Access::Read, true).await?, guest.workflow.limits.output_bytes as u64);
    let seen = look_at_file(guest, &target, Look { content_up_to: Some(limit), ..Look::default() }).await?;
    seen.iter().for_each(|seen| learn(guest, file, seen));
    match seen {
        None => Ok(None),
        Some(Seen { content: Some(content), .. }) => Ok(Some(content)),
        Some(seen) if seen.metadata.size <= limit && guest.run.is_plan() => Err(not_known(&target)),
        Some(seen) => Err(Code::Limit.with(format!(
            "{} has {} bytes, and a read takes {limit}; download it, or raise `limits: {{ output }}`",
            file.path, seen.metadata.size
        ))),
    }
}

pub async fn sha256(guest: &Guest, file: &File) -> Result<Option<String>> {
    let target = locate(guest, file, Access::Read, true).await?;
    let seen = look_at_file(guest, &target, Look { digest: true, ..Look::default() }).await?;
    seen.map(|seen| digest_of(&seen).ok_or_else(|| not_known(&target))).transpose()
}

pub fn digest_of(seen: &Seen) -> Option<String> {
    seen.sha256.clone().or_else(|| seen.content.as_deref().map(garboard_shell::sha256))
}

pub fn not_known(target: &Target) -> garboard_effect::Error {
    Code::Withheld.with(format!("the content of {} is not known yet", target.shown))
}

pub async fn entries(guest: &Guest, file: &File) -> Result<Option<Vec<String>>> {
    let target = locate(guest, file, Access::Read, true).await?;
    let Some(plan) = &guest.run.plan else {
        return guest.run.world.entries(&target.granted).await.map_err(harmless);
    };
    let key = plan.lock().resolve(&target.machine, &target.key, true);
    let now = guest.run.world.entries(&led_to(guest, &target, &key, true).await?).await.map_err(harmless)?;
    Ok(plan.lock().entries(&target.machine, &key, now))
}
