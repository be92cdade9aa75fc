//! A repository on the server. Each look and each commit uses a bare, temporary clone, so that there is
//! no checkout to go stale, to be left half-changed, or to hold somebody's work.

use std::collections::{BTreeMap, BTreeSet};

use garboard_sdk::prelude::*;

use crate::{
    forgejo::Api,
    settings::{Forgejo, Repository, Settings},
};

const READ: &str = concat!(include_str!("git.sh"), include_str!("read.sh"));
const HEAD: &str = concat!(include_str!("git.sh"), include_str!("head.sh"));
const BUILD: &str = concat!(include_str!("git.sh"), include_str!("build.sh"));
const PUSH: &str = concat!(include_str!("git.sh"), include_str!("push.sh"));

#[derive(Clone, PartialEq)]
pub struct Blob {
    pub content: Vec<u8>,
    pub is_executable: bool,
}

impl From<Vec<u8>> for Blob {
    fn from(content: Vec<u8>) -> Self {
        Self { content, is_executable: false }
    }
}

/// By path; `None` removes the file.
pub type Changes = BTreeMap<String, Option<Blob>>;

/// A branch at one commit.
#[derive(Default)]
pub struct Snapshot {
    /// Whether the repository has any branch.
    pub has_content: bool,
    /// `None` if it lacks this branch.
    pub commit: Option<String>,
    pub paths: BTreeSet<String>,
    pub plain_secrets: Vec<String>,
    /// Of the files that were asked for.
    pub contents: BTreeMap<String, Vec<u8>>,
}

pub struct Remote<'a> {
    forgejo: &'a Forgejo,
    url: String,
}

fn until<'a>(rest: &mut &'a [u8], end: u8) -> Result<&'a [u8]> {
    let length = rest.iter().position(|&byte| byte == end).context("git's output ends early")?;
    let (piece, after) = rest.split_at(length);
    *rest = &after[1..];
    Ok(piece)
}

fn names(rest: &mut &[u8]) -> Result<Vec<String>> {
    let mut names = Vec::new();
    while let name @ [_, ..] = until(rest, 0)? {
        names.push(String::from_utf8_lossy(name).into_owned());
    }
    Ok(names)
}

fn quoted(path: &str) -> String {
    format!("\"{}\"", path.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n"))
}

impl<'a> Remote<'a> {
    pub fn new(settings: &'a Settings, repository: &Repository) -> Self {
        Self { forgejo: &settings.forgejo, url: settings.clone_url(repository) }
    }

    /// Forgejo takes a token as the password of any user.
    fn with_login(&self, command: Command) -> Command {
        let command = command
            .timeout(mins(10))
            .env("FORGE_USER", &self.forgejo.owner)
            .env("FORGE_PASSWORD", &self.forgejo.token);
        self.forgejo.ca_file.iter().fold(command, |command, file| command.env("FORGE_CA", file))
    }

    /// The branch's commit.
    pub fn head(&self, branch: &str) -> Result<String> {
        let command = process::observe(["sh", "{{HEAD_SH}}", &self.url, branch])
            .scratch_file("HEAD_SH", HEAD)
            .label("look at a branch");
        let line = self.with_login(command).text().context(&self.url)?;
        let commit = line.split_whitespace().next().map(String::from);
        commit.with_context(|| format!("{} has no branch {branch}; run the stage `propose`", self.url))
    }

    /// The manifests that a folder's kustomization gives, for the Flux in this namespace.
    pub fn build(&self, branch: &str, folder: &str, namespace: &str) -> Result<Vec<u8>> {
        let command = process::observe(["sh", "{{BUILD_SH}}", &self.url, branch, folder, namespace])
            .scratch_file("BUILD_SH", BUILD)
            .label("build a folder");
        self.with_login(command).bytes().context(&self.url)
    }

    /// Its branch, or an empty snapshot if the server lacks the repository.
    pub fn read_if_made(&self, repository: &Repository, wanted: &BTreeSet<String>) -> Result<Snapshot> {
        let api = Api::new(self.forgejo)?;
        let is_made = api.has(&api.repository(&repository.name))?;
        if is_made { self.read(&repository.branch, wanted) } else { Ok(Snapshot::default()) }
    }

    pub fn read(&self, branch: &str, wanted: &BTreeSet<String>) -> Result<Snapshot> {
        let command = process::observe(["sh", "{{READ_SH}}", &self.url, branch])
            .scratch_file("READ_SH", READ)
            .label("read a branch");
        let request: String = wanted.iter().map(|path| format!("{path}\n")).collect();
        let output = self.with_login(command).stdin(request).bytes().context(&self.url)?;
        let rest = &mut output.as_slice();
        let mut snapshot = Snapshot { has_content: !names(rest)?.is_empty(), ..Snapshot::default() };
        if rest.is_empty() {
            return Ok(snapshot);
        }
        snapshot.commit = names(rest)?.pop();
        snapshot.paths = names(rest)?.into_iter().collect();
        snapshot.plain_secrets = names(rest)?;
        for path in wanted {
            let head = String::from_utf8_lossy(until(rest, b'\n')?);
            let Some((kind, Ok(size))) = head.rsplit_once(' ').map(|(kind, size)| (kind, size.parse()))
            else {
                ensure!(!snapshot.paths.contains(path), "git can't read {path} in {}: {head}", self.url);
                continue;
            };
            let content = rest.split_off(..size).context("git's output ends early")?;
            until(rest, b'\n')?;
            if kind == "blob" {
                snapshot.contents.insert(path.clone(), content.into());
            }
        }
        Ok(snapshot)
    }

    /// Pushes one commit to `branch`, never by force. `parent` is a branch, and the commit that it was at.
    pub fn commit(
        &self,
        branch: &str,
        parent: Option<(&str, &str)>,
        title: &str,
        changes: &Changes,
    ) -> Result<()> {
        let Forgejo { author, email, .. } = self.forgejo;
        let data = |bytes: &[u8]| [format!("data {}\n", bytes.len()).as_bytes(), bytes, b"\n"].concat();
        let mut stream = format!("commit refs/heads/new\ncommitter {author} <{email}> now\n").into_bytes();
        stream.extend(data(title.as_bytes()));
        stream.extend(parent.iter().flat_map(|(_, commit)| format!("from {commit}\n").into_bytes()));
        for (path, _) in changes.iter().filter(|(_, blob)| blob.is_none()) {
            stream.extend(format!("D {}\n", quoted(path)).bytes());
        }
        for (path, blob) in changes.iter().filter_map(|(path, blob)| Some((path, blob.as_ref()?))) {
            let mode = if blob.is_executable { 755 } else { 644 };
            stream.extend(format!("M {mode} inline {}\n", quoted(path)).bytes());
            stream.extend(data(&blob.content));
        }
        stream.extend(b"done\n");
        let from = parent.map_or("", |(branch, _)| branch);
        let command = process::change(["sh", "{{PUSH_SH}}", &self.url, branch, from])
            .scratch_file("PUSH_SH", PUSH)
            .label("push a commit");
        self.with_login(command).stdin(stream).run().map(drop).context(&self.url)
    }
}
