//! What callers ask of a node, and what they get back.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use garboard_effect::{LazyText, Metadata};

pub type IsNode = Arc<dyn Fn(&str) -> bool + Send + Sync>;

#[derive(Clone, Default)]
pub struct Config {
    /// With `node`, the key of the notes: several nodes can share a machine.
    pub environment: String,
    pub node: String,
    /// The id of the run that makes the changes.
    pub run: String,
    /// Says whether a name is a node's. This machine's notes under any other name are this node's,
    /// from before it was renamed. Without it, they are left alone.
    pub is_node: Option<IsNode>,
    /// Fetched only if sudo asks.
    pub sudo_password: Option<Arc<dyn LazyText>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// Gets output as it comes. It must not block.
pub type OnOutput = Arc<dyn Fn(Stream, &[u8]) + Send + Sync>;

/// A command. Only `argv` and `cwd` ever appear in a process's arguments.
#[derive(Clone, Default)]
pub struct Invocation {
    pub argv: Vec<String>,
    pub env: Vec<(String, Vec<u8>)>,
    pub stdin: Option<Vec<u8>>,
    /// The default, and the start of a relative path, is [`crate::NodeShell::home`].
    pub cwd: Option<String>,
    pub sudo: bool,
    /// Enforced on the node, for the command's whole process tree.
    pub timeout: Option<Duration>,
    /// Each is a 0600 file with its path in the named variable, and in place of an argument `{{NAME}}`.
    pub scratch_files: Vec<(String, Vec<u8>)>,
    /// Keeps all of stdout, and more than this is the error `limit`. `None` keeps its tail.
    pub stdout_limit: Option<usize>,
    pub on_output: Option<OnOutput>,
    /// Gets the last whole lines of a stream every so often, once the command has run for a while.
    pub on_latest: Option<OnOutput>,
}

impl Invocation {
    pub fn new(argv: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { argv: argv.into_iter().map(Into::into).collect(), ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Exit {
    /// 128 plus the signal if one ended the command, and 127 if there is no such program.
    pub status: i32,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// Whether the start of `stdout` was dropped.
    pub stdout_cut: bool,
    pub stderr_cut: bool,
}

/// What the node remembers of a change, for whoever carries on after this run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Note {
    /// Unique among all changes of all runs. A node starts each id at most once.
    pub id: String,
    /// Stored on the node, so already redacted.
    pub summary: String,
    /// Follow-ups that are noted before the change starts.
    pub owes: Vec<String>,
    /// Follow-ups that the node clears as the change succeeds.
    pub settles: Vec<String>,
    /// Noted with each of `owes`.
    pub cause: Cause,
}

/// What left a follow-up owed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Cause {
    pub action: String,
    /// The full name, `ID/STAGE`.
    pub stage: String,
}

/// What to find out about a path, beyond its metadata.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Look {
    /// Describes what a symlink points to. One that dangles is missing.
    pub follow: bool,
    pub digest: bool,
    pub content_up_to: Option<u64>,
    /// Fills in [`Seen::resolved`].
    pub resolve: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Seen {
    pub metadata: Metadata,
    /// In lower-case hex, if asked for. Only regular files have one.
    pub sha256: Option<String>,
    /// `None` if not asked for, larger than the limit, or not a regular file.
    pub content: Option<Vec<u8>>,
    /// The absolute path with symlinks resolved, if asked for. The last one is kept unless `follow`.
    pub resolved: Option<String>,
}

/// A change to a path. `existing` is what a look that followed symlinks saw.
#[derive(Debug)]
pub enum Edit {
    /// Gives the file, or a symlink's target, this content. Missing folders above it are made.
    Write {
        content: Vec<u8>,
        existing: Option<Metadata>,
    },
    /// Like `Write`, streamed from the start of `file`.
    Upload {
        file: std::fs::File,
        existing: Option<Metadata>,
    },
    SetAttributes,
    MakeDirectory,
    /// Atomically replaces a file or symlink, but never a folder.
    Link {
        target: String,
    },
    /// `recursive` never enters another mounted file system.
    Remove {
        recursive: bool,
    },
}

/// What earlier runs left on the node.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Recovered {
    pub changes: Vec<Earlier>,
    /// One whose note is torn has the name that [`crate::torn_name`] gives.
    pub owed: BTreeSet<String>,
    /// For those of `owed` whose notes say.
    pub causes: BTreeMap<String, Cause>,
    /// Follow-ups that are noted elsewhere: the node's earlier name or another login's folder, and the
    /// follow-up's name.
    pub stranded: BTreeSet<(String, String)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Earlier {
    pub id: String,
    pub run: String,
    pub summary: String,
    pub result: EarlierResult,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum EarlierResult {
    Running,
    /// The status, and the end of stderr and of stdout unless that was captured. A timeout is 124.
    Exited(i32, Vec<u8>),
    /// It started and is over, but the node rebooted or its watcher was killed before it ended.
    Unknown,
}
