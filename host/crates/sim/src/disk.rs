//! One machine's files.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::{Read, Seek};
use std::path::Path;

use garboard_effect::{Attributes, Code, FileKind, Metadata, OrCode, Result};
use garboard_shell::{Edit, Look, Seen};

use crate::Machine;

pub const ROOT: &str = "root";
pub const LARGEST_DISK: usize = 256 << 20;
const MOST_LINKS: usize = 40;
const LONGEST_PATH: usize = 4096;
const DEEPEST_PATH: usize = 64;

/// Where only root may write, on a machine that doesn't list its folders.
const SYSTEM_FOLDERS: [&str; 5] = ["/etc", "/usr", "/opt", "/var/lib", "/root"];

/// A disk may keep the whole path of every folder, so depth costs memory by its square.
pub fn path_fault(path: &str) -> Option<String> {
    (path.len() > LONGEST_PATH || path.matches('/').count() > DEEPEST_PATH).then(|| {
        format!(
            "a simulated path has at most {LONGEST_PATH} bytes and {DEEPEST_PATH} levels; shorten this one"
        )
    })
}

/// A file, folder or symlink.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct File {
    /// What it is.
    pub kind: FileKind,
    /// A file's bytes, or a symlink's target.
    pub content: Vec<u8>,
    /// Permission bits.
    pub mode: u32,
    /// `root`, or `ops` for the login user.
    pub owner: String,
    /// Likewise.
    pub group: String,
}

#[doc(hidden)]
impl File {
    pub fn new(kind: FileKind, content: Vec<u8>, owner: &str) -> Self {
        let mode = match kind {
            FileKind::Directory => 0o755,
            FileKind::Symlink => 0o777,
            _ => 0o644,
        };
        Self { kind, content, mode, owner: owner.into(), group: owner.into() }
    }

    pub fn with(self, Attributes { mode, owner, group }: Attributes) -> Self {
        let (owner, group) = (owner.unwrap_or(self.owner), group.unwrap_or(self.group));
        Self { mode: mode.unwrap_or(self.mode), owner, group, ..self }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.content).into_owned()
    }

    pub(crate) fn folder(owner: &str) -> Self {
        Self::new(FileKind::Directory, Vec::new(), owner)
    }

    pub(crate) fn seen(&self, look: Look) -> Seen {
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
            content: look.content_up_to.filter(|most| is_file && size <= *most).map(|_| self.content.clone()),
            resolved: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Login {
    pub user: String,
    pub home: String,
    /// The folders above a new file get entries of their own, and so have owners and outlive it.
    pub lists_folders: bool,
}

impl Default for Login {
    fn default() -> Self {
        Self { user: "ops".into(), home: "/home/ops".into(), lists_folders: false }
    }
}

fn above(resolved: &str) -> impl Iterator<Item = &str> {
    Path::new(resolved).ancestors().skip(1).filter_map(Path::to_str)
}

impl<Info> Machine<Info> {
    /// Writes a file: 0644, and root's if its path is absolute.
    pub fn write(&mut self, path: &str, content: impl Into<Vec<u8>>) -> &mut File {
        let owner = if path.starts_with('/') { ROOT } else { &self.login.user };
        self.put(path, &self.resolve(path, false), File::new(FileKind::File, content.into(), owner), ROOT)
    }

    /// A file's content.
    pub fn text(&self, path: &str) -> Option<String> {
        self.entry(&self.resolve(path, true)).map(File::text)
    }

    /// Whether anything stands at the path.
    pub fn exists(&self, path: &str) -> bool {
        self.get(path, false).is_some()
    }

    /// The names in a folder, sorted.
    pub fn entries(&self, path: &str) -> Vec<String> {
        BTreeSet::from_iter(self.names(&self.resolve(path, true))).into_iter().map(String::from).collect()
    }

    /// Removes a path with all below it.
    pub fn remove(&mut self, path: &str) {
        let resolved = self.resolve(path, false);
        for gone in [Some(&*resolved), self.in_home(&resolved)].into_iter().flatten() {
            let is_gone = |rest: &str| rest.is_empty() || rest.starts_with('/');
            self.files.retain(|path, _| path == "/" || !path.strip_prefix(gone).is_some_and(is_gone));
        }
    }
}

#[doc(hidden)]
impl<Info> Machine<Info> {
    /// Gives it this login, and the folders that every Linux system has.
    pub fn install(&mut self, user: &str, home: String) {
        self.login = Login { user: user.into(), home: home.clone(), lists_folders: true };
        for path in ["/etc", "/home", "/opt", "/run", "/usr/local/bin", "/var/lib"] {
            self.put(path, path, File::folder(ROOT), ROOT);
        }
        self.put("/tmp", "/tmp", File { mode: 0o1777, ..File::folder(ROOT) }, ROOT);
        self.put(&home, &home, File::folder(user), ROOT);
    }

    pub(crate) fn in_home<'p>(&self, resolved: &'p str) -> Option<&'p str> {
        resolved.strip_prefix(&self.login.home)?.strip_prefix('/')
    }

    /// Whose a path is by default.
    pub fn owner_at(&self, resolved: &str) -> &str {
        if Path::new(resolved).starts_with(&self.login.home) { &self.login.user } else { ROOT }
    }

    pub(crate) fn entry(&self, resolved: &str) -> Option<&File> {
        self.files.get(resolved).or_else(|| self.files.get(self.in_home(resolved)?))
    }

    /// The absolute path with no link in it. Unless `follow`, a link at the end stays; so does a loop of them.
    pub fn resolve(&self, path: &str, follow: bool) -> String {
        fn steps(path: &str) -> impl Iterator<Item = &str> {
            path.rsplit('/').filter(|step| !matches!(*step, "" | "."))
        }
        let start = if path.starts_with('/') { "" } else { &self.login.home };
        let (mut pending, mut links) = (Vec::from_iter(steps(path).chain(steps(start))), 0);
        let mut done = String::new();
        while let Some(step) = pending.pop() {
            let folder = done.len();
            if step == ".." {
                done.truncate(done.rfind('/').unwrap_or(0));
                continue;
            }
            done.extend(["/", step]);
            let link = self.entry(&done).filter(|file| file.kind == FileKind::Symlink);
            let link = link.filter(|_| links < MOST_LINKS && (follow || !pending.is_empty()));
            if let Some(target) = link.and_then(|link| std::str::from_utf8(&link.content).ok()) {
                links += 1;
                done.truncate(if target.starts_with('/') { 0 } else { folder });
                pending.extend(steps(target));
            }
        }
        if done.is_empty() { "/".into() } else { done }
    }

    pub fn get(&self, path: &str, follow: bool) -> Option<Cow<'_, File>> {
        let resolved = self.resolve(path, follow);
        let implied =
            || self.names(&resolved).next().map(|_| Cow::Owned(File::folder(self.owner_at(&resolved))));
        self.entry(&resolved).map(Cow::Borrowed).or_else(implied)
    }

    /// The names in a folder, each once for every path that goes through it.
    pub(crate) fn names(&self, resolved: &str) -> impl Iterator<Item = &str> + use<'_, Info> {
        let start = format!("{}/", resolved.trim_end_matches('/'));
        let starts = [self.in_home(&start).map(str::to_owned), Some(start)];
        let below = |start: String| {
            self.files.range(start.clone()..).map_while(move |(path, _)| path.strip_prefix(&start))
        };
        let names = starts.into_iter().flatten().flat_map(below).filter_map(|rest| rest.split('/').next());
        names.filter(|name| !name.is_empty())
    }

    pub(crate) fn look(&self, path: &str, sudo: bool, look: Look) -> Result<Option<Seen>> {
        let Some(file) = self.get(path, look.follow) else { return Ok(None) };
        if look.digest || look.content_up_to.is_some() {
            self.permit(&file, 0o4, sudo, path)?;
        }
        Ok(Some(Seen { resolved: look.resolve.then(|| self.resolve(path, look.follow)), ..file.seen(look) }))
    }

    /// `right` is 4 to read and 2 to write.
    fn permit(&self, file: &File, right: u32, sudo: bool, path: &str) -> Result<()> {
        let user = &self.login.user;
        let shift = if file.owner == *user { 6 } else { 3 * u32::from(file.group == *user) };
        if sudo || user == ROOT || (file.mode >> shift) & right != 0 {
            return Ok(());
        }
        Err(Code::Failed.with(format!("{path}: permission denied to {user}; it needs sudo")))
    }

    /// A new entry is spelt as `path` is, from the root or from the home. `maker` owns the new folders above it.
    pub fn put(&mut self, path: &str, resolved: &str, file: File, maker: &str) -> &mut File {
        for folder in above(resolved).filter(|_| self.login.lists_folders) {
            self.files.entry(folder.into()).or_insert_with(|| File::folder(maker));
        }
        let is_relative = |short: &&str| {
            let is_new = !self.login.lists_folders && !self.files.contains_key(resolved);
            self.files.contains_key(*short) || is_new && !path.starts_with('/')
        };
        let key = self.in_home(resolved).filter(is_relative).unwrap_or(resolved);
        self.files.entry(key.into()).insert_entry(file).into_mut()
    }

    pub(crate) fn edit(&mut self, path: &str, sudo: bool, attributes: &Attributes, edit: Edit) -> Result<()> {
        let resolved = self.resolve(path, !matches!(edit, Edit::Link { .. } | Edit::Remove { .. }));
        let maker = if sudo { ROOT.into() } else { self.login.user.clone() };
        let old = self.get(&resolved, false).map(Cow::into_owned);
        let failed = |why: &str| Err(Code::Failed.with(format!("{path}: {why}")));
        if let Some(fault) = path_fault(&resolved) {
            return failed(&fault);
        }
        let is_system = SYSTEM_FOLDERS.iter().any(|folder| Path::new(&resolved).starts_with(folder));
        let unlisted = File::folder(if is_system { ROOT } else { &self.login.user });
        let folder = above(&resolved).find_map(|folder| self.entry(folder)).unwrap_or(&unlisted);
        match &old {
            _ if folder.kind != FileKind::Directory => {
                return failed("a file stands where a folder above it should be");
            }
            Some(old) if matches!(edit, Edit::SetAttributes) && old.owner == maker => {}
            _ => self.permit(folder, 0o2, sudo, path)?,
        }
        let holding = |old, content| match old {
            Some(old) => File { content, ..old },
            None => File::new(FileKind::File, content, &maker),
        };
        let new = match edit {
            Edit::Write { content, .. } => holding(old, content),
            Edit::Upload { mut file, .. } => {
                let mut content = Vec::new();
                file.rewind().and_then(|()| file.read_to_end(&mut content)).or_code(Code::Failed, path)?;
                holding(old, content)
            }
            Edit::SetAttributes => {
                old.ok_or_else(|| Code::NotFound.with(format!("{path} does not exist")))?
            }
            Edit::MakeDirectory => File::folder(&maker),
            Edit::Link { target } => File::new(FileKind::Symlink, target.into(), &maker),
            Edit::Remove { recursive: false } if self.names(&resolved).next().is_some() => {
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
        self.put(path, &resolved, new.with(attributes.clone()), &maker);
        Ok(())
    }
}
