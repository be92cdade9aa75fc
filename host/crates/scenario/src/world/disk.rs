//! One machine's files.

use std::collections::BTreeMap;
use std::io::{Read, Seek};
use std::path::Path;
use std::sync::Arc;

use garboard_effect::{Attributes, Code, FileKind, Metadata, OrCode, Result};
use garboard_shell::{Edit, Look, Seen};

use crate::format::{FileSpec, path_fault};
use crate::text::for_node;

pub const ROOT: &str = "root";
pub const LARGEST_DISK: usize = 256 << 20;
const MOST_LINKS: usize = 40;

#[derive(Debug, Clone, PartialEq)]
pub struct File {
    pub kind: FileKind,
    /// Or a link's target.
    pub content: Arc<[u8]>,
    pub mode: u32,
    pub owner: String,
    pub group: String,
}

impl File {
    pub fn new(kind: FileKind, content: &[u8], owner: &str) -> Self {
        let mode = match kind {
            FileKind::Directory => 0o755,
            FileKind::Symlink => 0o777,
            _ => 0o644,
        };
        Self { kind, content: content.into(), mode, owner: owner.into(), group: owner.into() }
    }

    fn with(self, Attributes { mode, owner, group }: Attributes) -> Self {
        let (owner, group) = (owner.unwrap_or(self.owner), group.unwrap_or(self.group));
        Self { mode: mode.unwrap_or(self.mode), owner, group, ..self }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.content).into_owned()
    }

    pub fn seen(&self, look: Look) -> Seen {
        let (is_file, size) = (self.kind == FileKind::File, self.content.len() as u64);
        let id = |name: &str| name.parse().unwrap_or(if name == ROOT { 0 } else { 1000 });
        let digest = || hex::encode(ring::digest::digest(&ring::digest::SHA256, &self.content));
        Seen {
            metadata: Metadata {
                kind: self.kind,
                size,
                mode: self.mode,
                owner: self.owner.clone(),
                group: self.group.clone(),
                uid: id(&self.owner),
                gid: id(&self.group),
                target: (self.kind == FileKind::Symlink).then(|| self.text()),
            },
            sha256: (is_file && look.digest).then(digest),
            content: look
                .content_up_to
                .filter(|most| is_file && size <= *most)
                .map(|_| self.content.to_vec()),
            resolved: None,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Disk {
    pub user: String,
    pub home: String,
    /// By absolute path with no link in it. Every folder above a file is there too.
    pub files: BTreeMap<String, File>,
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map(|(folder, _)| folder).filter(|folder| !folder.is_empty()).unwrap_or("/")
}

impl Disk {
    pub fn new(user: &str, home: String) -> Self {
        let folder = |owner| File::new(FileKind::Directory, b"", owner);
        let mut disk = Self { user: user.into(), home, files: [("/".into(), folder(ROOT))].into() };
        for path in ["/etc", "/home", "/opt", "/run", "/usr/local/bin", "/var/lib"] {
            disk.put(path, folder(ROOT), ROOT);
        }
        disk.put("/tmp", File { mode: 0o1777, ..folder(ROOT) }, ROOT);
        disk.put(&disk.home.clone(), folder(user), ROOT);
        disk
    }

    /// Unless `follow`, a link at the end stays. A loop of links gives a path that is still a link.
    pub fn resolve(&self, path: &str, follow: bool) -> String {
        let whole = if path.starts_with('/') { path.to_owned() } else { format!("{}/{path}", self.home) };
        let steps = |path: &str| {
            path.rsplit('/').filter(|step| !matches!(*step, "" | ".")).map(str::to_owned).collect()
        };
        let (mut pending, mut done, mut links): (Vec<String>, _, _) = (steps(&whole), String::new(), 0);
        while let Some(step) = pending.pop() {
            let next = format!("{done}/{step}");
            match self.files.get(&next) {
                _ if step == ".." => done.truncate(done.rfind('/').unwrap_or(0)),
                Some(link)
                    if link.kind == FileKind::Symlink
                        && links < MOST_LINKS
                        && (follow || !pending.is_empty()) =>
                {
                    links += 1;
                    if link.content.starts_with(b"/") {
                        done.clear();
                    }
                    pending.extend(steps(&link.text()));
                }
                _ => done = next,
            }
        }
        if done.is_empty() { "/".into() } else { done }
    }

    pub fn get(&self, path: &str, follow: bool) -> Option<&File> {
        self.files.get(&self.resolve(path, follow))
    }

    pub fn look(&self, path: &str, sudo: bool, look: Look) -> Result<Option<Seen>> {
        let resolved = self.resolve(path, look.follow);
        let Some(file) = self.files.get(&resolved) else { return Ok(None) };
        if look.digest || look.content_up_to.is_some() {
            self.permit(file, 0o4, sudo, path)?;
        }
        Ok(Some(Seen { resolved: look.resolve.then_some(resolved), ..file.seen(look) }))
    }

    /// The names in a folder, by its resolved path.
    pub fn names(&self, folder: &str) -> Vec<String> {
        let start = format!("{}/", folder.trim_end_matches('/'));
        let below = self.files.range(start.clone()..).map_while(|(path, _)| path.strip_prefix(&start));
        below.filter(|name| !name.is_empty() && !name.contains('/')).map(str::to_owned).collect()
    }

    pub fn entries(&self, path: &str) -> Result<Option<Vec<String>>> {
        match self.get(path, true).map(|file| file.kind) {
            None => Ok(None),
            Some(FileKind::Directory) => Ok(Some(self.names(&self.resolve(path, true)))),
            Some(_) => Err(Code::Failed.with(format!("{path} is not a folder"))),
        }
    }

    /// `right` is 4 to read and 2 to write.
    fn permit(&self, file: &File, right: u32, sudo: bool, path: &str) -> Result<()> {
        let shift = if file.owner == self.user { 6 } else { 3 * u32::from(file.group == self.user) };
        if sudo || self.user == ROOT || (file.mode >> shift) & right != 0 {
            return Ok(());
        }
        Err(Code::Failed.with(format!("{path}: permission denied to {}; it needs sudo", self.user)))
    }

    pub fn put(&mut self, resolved: &str, file: File, maker: &str) {
        let mut folder = parent(resolved);
        while !self.files.contains_key(folder) {
            self.files.insert(folder.into(), File::new(FileKind::Directory, b"", maker));
            folder = parent(folder);
        }
        self.files.insert(resolved.into(), file);
    }

    /// A file as the scenario gives it. It belongs to the login user if it is in their home.
    pub fn place(&mut self, path: &str, spec: &FileSpec, node: &str) {
        let resolved = self.resolve(&for_node(path, node), spec.link.is_none());
        let owner =
            if Path::new(&resolved).starts_with(&self.home) { self.user.clone() } else { ROOT.into() };
        let (kind, content) = match &spec.link {
            Some(target) => (FileKind::Symlink, target.as_str()),
            None if spec.is_folder => (FileKind::Directory, ""),
            None => (FileKind::File, spec.content.as_deref().unwrap_or_default()),
        };
        let attributes = Attributes { mode: spec.mode, owner: spec.owner.clone(), group: spec.group.clone() };
        self.put(
            &resolved,
            File::new(kind, for_node(content, node).as_bytes(), &owner).with(attributes),
            &owner,
        );
    }

    pub fn remove(&mut self, resolved: &str) {
        let below = format!("{resolved}/");
        self.files.retain(|path, _| path == "/" || path != resolved && !path.starts_with(&below));
    }

    pub fn edit(&mut self, path: &str, sudo: bool, attributes: &Attributes, edit: Edit) -> Result<()> {
        let resolved = self.resolve(path, !matches!(edit, Edit::Link { .. } | Edit::Remove { .. }));
        let (maker, old) =
            (if sudo { ROOT.into() } else { self.user.clone() }, self.files.get(&resolved).cloned());
        let failed = |why: &str| Err(Code::Failed.with(format!("{path}: {why}")));
        if let Some(fault) = path_fault(&resolved) {
            return failed(&fault);
        }
        let mut above = std::iter::successors(Some(parent(&resolved)), |path| Some(parent(path)));
        let Some(folder) =
            above.find_map(|path| self.files.get(path)).filter(|it| it.kind == FileKind::Directory)
        else {
            return failed("a file stands where a folder above it should be");
        };
        match &old {
            Some(old) if matches!(edit, Edit::SetAttributes) && old.owner == maker => {}
            _ => self.permit(folder, 0o2, sudo, path)?,
        }
        let holding = |content: &[u8]| match old.clone() {
            Some(old) => File { content: content.into(), ..old },
            None => File::new(FileKind::File, content, &maker),
        };
        let new = match edit {
            Edit::Write { content, .. } => holding(&content),
            Edit::Upload { mut file, .. } => {
                let mut content = Vec::new();
                file.rewind().and_then(|()| file.read_to_end(&mut content)).or_code(Code::Failed, path)?;
                holding(&content)
            }
            Edit::SetAttributes => {
                old.clone().ok_or_else(|| Code::NotFound.with(format!("{path} does not exist")))?
            }
            Edit::MakeDirectory => File::new(FileKind::Directory, b"", &maker),
            Edit::Link { target } => File::new(FileKind::Symlink, target.as_bytes(), &maker),
            Edit::Remove { recursive: false } if !self.names(&resolved).is_empty() => {
                return failed("the folder is not empty");
            }
            Edit::Remove { .. } => {
                self.remove(&resolved);
                return Ok(());
            }
        };
        if self.files.values().chain([&new]).map(|file| file.content.len()).sum::<usize>() > LARGEST_DISK {
            return failed(&format!("a simulated disk holds {} MiB", LARGEST_DISK >> 20));
        }
        self.put(&resolved, new.with(attributes.clone()), &maker);
        Ok(())
    }
}
