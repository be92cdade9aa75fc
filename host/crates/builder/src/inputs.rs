//! The files that a compiler read beyond the folder's source, such as a library beside it.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    time::SystemTime,
};

use ring::digest::{SHA256, digest};

use crate::{WORK_FOLDER, source::LOCK_FILES};

pub struct Inputs(BTreeSet<PathBuf>);

impl Inputs {
    /// `list` is what the build script left in `$INPUTS`. The SDK has a digest of its own.
    pub fn of(folder: &Path, list: &str) -> Self {
        let paths = words(list).into_iter().filter(|word| !word.ends_with(':')).map(|word| folder.join(word));
        Self(paths.filter(|path| !path.starts_with(folder.join(WORK_FOLDER))).collect())
    }

    /// A file that was written after `began` may not be in the module as it is now, so it gets no digest.
    pub fn listing(&self, began: Option<SystemTime>) -> String {
        let line = |path: &PathBuf| {
            let is_lock = LOCK_FILES.iter().any(|name| path.ends_with(name));
            let written = fs::metadata(path).and_then(|about| about.modified()).ok();
            let during = began.zip(written).is_some_and(|(began, at)| began < at && at <= SystemTime::now());
            let state = match fs::read(path) {
                Ok(_) if during && !is_lock => "changing".into(),
                Ok(bytes) => hex::encode(digest(&SHA256, &bytes)),
                Err(_) => "absent".into(),
            };
            format!("{state} {path:?}\n")
        };
        self.0.iter().map(line).collect()
    }
}

/// As make reads them: white space parts words, unless a backslash comes first.
fn words(text: &str) -> Vec<String> {
    let text = text.replace("\\\n", " ").replace("\\ ", "\0").replace("\\#", "#").replace("$$", "$");
    text.split_ascii_whitespace().map(|word| word.replace('\0', " ")).collect()
}
