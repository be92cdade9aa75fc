//! Keeping files that hold keys out of the operator's repository.

use garboard_sdk::prelude::*;

pub const FILE: &str = ".gitignore";

/// Adds the patterns that the file lacks, and keeps its other lines.
pub fn add(file: &File, patterns: impl IntoIterator<Item = String>) -> Result<()> {
    let old = file.read_text()?.unwrap_or_default();
    let (mut text, end) = (old.clone(), if old.contains("\r\n") { "\r\n" } else { "\n" });
    for pattern in patterns {
        // A pattern with no slash holds in every folder.
        let covers = |line: &str| [&pattern, pattern.trim_start_matches('/')].contains(&line.trim_end());
        if !text.trim_start_matches('\u{feff}').lines().any(covers) {
            let gap = if text.is_empty() || text.ends_with('\n') { "" } else { end };
            text += &format!("{gap}{pattern}{end}");
        }
    }
    if text == old { Ok(()) } else { file.write(text).map(drop) }
}

/// For a file that is about to be written, if its path lies in the environment's folder.
pub fn keep_out(path: &str) -> Result<()> {
    let parts: Vec<_> = path.split('/').filter(|part| !["", "."].contains(part)).collect();
    if path.starts_with(['/', '~']) || parts.contains(&"..") {
        return Ok(());
    }
    let mut pattern = String::from("/");
    for letter in parts.join("/").chars() {
        pattern.extend("\\*?[".contains(letter).then_some('\\').into_iter().chain([letter]));
    }
    add(&File::local(FILE), [pattern]).with_context(|| format!("keep {path}, which holds a key, out of Git"))
}
