//! Where a value was written.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

/// Displays as `file:line:column`, with the path as the user would type it.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Location {
    pub file: Arc<str>,
    /// From 1; 0 stands for the file as a whole.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    folder: Option<Arc<Path>>,
}

impl Location {
    /// A whole file or output, whose relative paths start in the absolute `folder`.
    pub(crate) fn whole(name: &str, folder: &Path) -> Self {
        Self { file: name.into(), line: 0, column: 0, folder: Some(folder.into()) }
    }

    pub(crate) fn command_line() -> Self {
        Self { file: "command line".into(), ..Self::default() }
    }

    pub(crate) fn at(&self, line: usize, column: usize) -> Self {
        Self { line, column, ..self.clone() }
    }

    /// `file:line`.
    pub fn without_column(&self) -> String {
        if self.line == 0 { self.file.to_string() } else { format!("{}:{}", self.file, self.line) }
    }

    /// Where a relative path that was written here starts.
    pub fn folder(&self) -> &Path {
        self.folder.as_deref().unwrap_or(Path::new("."))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file),
            line => write!(f, "{}:{line}:{}", self.file, self.column),
        }
    }
}
