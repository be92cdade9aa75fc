//! Finding scenario files.

use std::path::{Path, PathBuf};

use garboard_effect::{Code, OrCode, Result};

const BUILD_FOLDERS: [&str; 2] = ["target", "node_modules"];

/// Each file as given, and those below each folder in the order of their names. To find none is an error.
pub fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for path in paths {
        if !path.is_dir() {
            found.push(path.clone());
            continue;
        }
        let before = found.len();
        below(path, &mut found).or_code(Code::Invalid, format_args!("searching {}", path.display()))?;
        if found.len() == before {
            return Err(Code::Invalid.with(format!(
                "there is no scenario in {}; write one as NAME.scenario.yaml, or give a file's path",
                path.display()
            )));
        }
    }
    Ok(found)
}

/// Links to folders are not followed, so a loop of them can't trap it.
fn below(folder: &Path, found: &mut Vec<PathBuf>) -> std::io::Result<()> {
    let mut entries = std::fs::read_dir(folder)?.collect::<Result<Vec<_>, _>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries {
        let (name, path) = (entry.file_name().to_string_lossy().to_lowercase(), entry.path());
        if name.starts_with('.') || BUILD_FOLDERS.contains(&name.as_str()) {
            continue;
        }
        if entry.file_type()?.is_dir() {
            below(&path, found)?;
        } else if name.ends_with("scenario.yaml") || name.ends_with("scenario.yml") {
            found.push(path.strip_prefix(".").unwrap_or(&path).to_owned());
        }
    }
    Ok(())
}
