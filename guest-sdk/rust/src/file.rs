//! Files on nodes, and in granted folders of the operator's machine.

use garboard_calls as calls;

use crate::{Code, Command, Context, FileKind, Mode, Result, Secret, Value, sys};

/// What [`File::stat`] finds.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// What it is.
    pub kind: FileKind,
    /// In bytes.
    pub size: u64,
    /// Permission bits, such as 0o644.
    pub mode: u32,
    /// The owner's name.
    pub owner: String,
    /// The group's name.
    pub group: String,
    /// Where a symlink points.
    pub target: Option<String>,
}

/// A path, and how to treat it.
///
/// Reads of a missing path give `None`. Each changing call looks first, does only what differs, and
/// returns whether anything did. In a plan, later reads see the planned content.
#[derive(Debug, Clone)]
#[must_use = "this only names a path"]
pub struct File(pub(crate) calls::File);

impl File {
    pub(crate) fn new(node: Option<String>, path: String) -> Self {
        Self(calls::File { node, path, ..Default::default() })
    }

    /// A path on the operator's machine, relative to the environment file.
    pub fn local(path: impl Into<String>) -> Self {
        Self::new(None, path.into())
    }

    /// The path as it was given.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// Acts as root.
    pub fn sudo(self) -> Self {
        self.sudo_if(true)
    }

    /// Acts as root, or not.
    pub fn sudo_if(mut self, sudo: bool) -> Self {
        self.0.sudo = sudo;
        self
    }

    /// Unless set, a file keeps its mode, and a new one gets 0o644. One that gets a secret or a
    /// private source is closed to others.
    pub fn mode(mut self, mode: impl Into<Mode>) -> Self {
        self.0.attributes.mode = Some(mode.into().0);
        self
    }

    /// Unless set, a file keeps its owner.
    pub fn owner(mut self, user: impl Into<String>) -> Self {
        self.0.attributes.owner = Some(user.into());
        self
    }

    /// Unless set, a file keeps its group.
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.0.attributes.group = Some(group.into());
        self
    }

    /// Notes on the node, before any change to this file, that a follow-up is owed.
    pub fn owes(mut self, follow_up: impl Into<String>) -> Self {
        self.0.owes.push(follow_up.into());
        self
    }

    /// Keeps the old and new content out of diffs.
    pub fn hide_diff(mut self) -> Self {
        self.0.hide_diff = true;
        self
    }

    /// Lets diffs and recordings hold the content, although the mode denies others.
    pub fn show_diff(mut self) -> Self {
        self.0.show_diff = true;
        self
    }

    /// Describes a symlink itself. The other calls, but `remove` and `link`, follow it.
    pub fn stat(&self) -> Result<Option<Metadata>> {
        sys::stat(&self.0)
    }

    /// Whether anything stands at the path, even a dead symlink.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.stat()?.is_some())
    }

    /// The content.
    pub fn read(&self) -> Result<Option<Vec<u8>>> {
        sys::read(&self.0)
    }

    /// The content, which must be UTF-8.
    pub fn read_text(&self) -> Result<Option<String>> {
        self.read()?.map(String::from_utf8).transpose().with_context(|| format!("read {}", self.0.path))
    }

    /// The content of a file that must be there. A missing one is the error `NotFound`, or on the
    /// operator's machine `Invalid`, since no stage could have made it.
    pub fn read_existing(&self) -> Result<Vec<u8>> {
        let path = &self.0.path;
        self.read()?.ok_or_else(|| match &self.0.node {
            Some(node) => Code::NotFound.with(format!("{path} does not exist on {node}")),
            None => Code::Invalid.with(format!("{path} does not exist; paths start at the environment file")),
        })
    }

    /// The same for a text that people edit, less its byte order mark and with `\n` for each `\r\n`.
    pub fn read_existing_text(&self) -> Result<String> {
        let text =
            String::from_utf8(self.read_existing()?).with_context(|| format!("read {}", self.0.path))?;
        Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
    }

    /// The content, as a secret.
    pub fn read_secret(&self) -> Result<Option<Secret>> {
        sys::read_secret(&self.0)
    }

    /// The content's digest, in lower-case hex.
    pub fn sha256(&self) -> Result<Option<String>> {
        sys::sha256(&self.0)
    }

    /// The names in a folder, sorted.
    pub fn entries(&self) -> Result<Option<Vec<String>>> {
        sys::entries(&self.0)
    }

    /// Replaces the content, atomically wherever it can, making missing folders above it.
    pub fn write(&self, content: impl Into<Value>) -> Result<bool> {
        sys::write(&self.0, &sys::to_call(content))
    }

    /// Like `write`, with the host streaming the content from the operator's machine.
    pub fn upload(&self, local_path: &str) -> Result<bool> {
        sys::upload(&self.0, local_path)
    }

    /// Streams the file to the operator's machine, where it gets the mode 0600.
    pub fn download(&self, local_path: &str) -> Result<bool> {
        sys::download(&self.0, local_path)
    }

    /// Uploads what a program of [`process::observe`](crate::process::observe) makes of the local file,
    /// from its stdin to its stdout. A plan runs the program too. A new file gets 0o600.
    pub fn upload_through(&self, local_path: &str, program: &Command) -> Result<bool> {
        sys::upload_through(&self.0, local_path, program)
    }

    /// Saves what such a program makes of the file. The file's own content gets no name on the
    /// operator's disk. It is always a change.
    pub fn download_through(&self, local_path: &str, program: &Command) -> Result<bool> {
        sys::download_through(&self.0, local_path, program)
    }

    /// Makes the path a folder.
    pub fn make_directory(&self) -> Result<bool> {
        sys::make_directory(&self.0)
    }

    /// Makes the path a symlink.
    pub fn link(&self, target: &str) -> Result<bool> {
        sys::link(&self.0, target)
    }

    /// Removes a file, a symlink or an empty folder.
    pub fn remove(&self) -> Result<bool> {
        sys::remove(&self.0, false)
    }

    /// Removes a folder with its content, never entering another mounted file system.
    pub fn remove_all(&self) -> Result<bool> {
        sys::remove(&self.0, true)
    }
}

/// Reads files in one round trip, in the same order. The first error is the result.
pub fn read_all(files: impl IntoIterator<Item = File>) -> Result<Vec<Option<Vec<u8>>>> {
    sys::read_all(&files.into_iter().map(|file| file.0).collect::<Vec<_>>()).into_iter().collect()
}

/// Writes different files side by side, so that unchanged ones cost one round trip in all.
/// Returns whether each changed. All are tried, and the first error is the result.
pub fn write_all(writes: impl IntoIterator<Item = (File, impl Into<Value>)>) -> Result<Vec<bool>> {
    let writes: Vec<_> = writes.into_iter().map(|(file, content)| (file.0, sys::to_call(content))).collect();
    sys::write_all(&writes).into_iter().collect()
}
