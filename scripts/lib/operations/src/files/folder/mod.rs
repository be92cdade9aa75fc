//! `folder`: a folder, alone or as a copy of a local one.

mod batch;
mod copy;
mod differences;
mod protected;
mod source;
mod survey;

use super::{attributes::Attributes, paths, require};
use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("x-short" = "path"))]
pub struct Folder {
    /// A relative path starts in the login user's home. Missing folders above it are made.
    pub path: String,
    /// A local folder, whose content is copied into it.
    #[schemars(extend("x-local" = "path"))]
    pub source: Option<String>,
    /// Removes what `source` doesn't have.
    #[serde(default)]
    pub prune: bool,
    /// Of the folder, and of those copied into it. In quotes, such as "0755" [as it is, or 0755].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// Of the copied files [as it is, or 0644; executable if its source is; closed to others for a private source].
    #[schemars(extend("minLength" = 1))]
    pub file_mode: Option<Mode>,
    /// A user's name, for the folder and all that is copied [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name, likewise [as it is].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
    /// Removes the folder, which must be empty unless `recursive`.
    #[serde(default)]
    pub absent: bool,
    /// Lets `absent` remove the folder's content too.
    #[serde(default)]
    pub recursive: bool,
}

impl Folder {
    fn attributes(&self, mode: Option<Mode>) -> Attributes<'_> {
        Attributes::new(mode, &self.owner, &self.group)
    }
}

pub fn check(folder: &Folder) -> Result<()> {
    paths::check_folder(&folder.path)?;
    paths::check_source("source", folder.source.as_deref())?;
    let has_source = folder.source.is_some();
    let has_more = has_source || !folder.attributes(folder.mode).is_empty();
    require(!(folder.absent && has_more), "absent", "an absent folder has no source, mode, owner or group")?;
    require(has_source || !folder.prune, "prune", "`prune` goes with `source`")?;
    require(has_source || folder.file_mode.is_none(), "file_mode", "`file_mode` goes with `source`")?;
    require(folder.absent || !folder.recursive, "recursive", "`recursive` goes with `absent: true`")?;
    if folder.prune || folder.recursive {
        protected::check_spelling(&folder.path)?;
    }
    Ok(())
}

pub fn converge(call: &Call, folder: &Folder) -> Result<Changed> {
    let changed = match &folder.source {
        Some(source) => copy::converge(call, folder, source),
        None if folder.absent => remove(call, folder),
        None => folder.attributes(folder.mode).file(call, &folder.path)?.make_directory(),
    };
    changed.map(Changed::from)
}

fn remove(call: &Call, folder: &Folder) -> Result<bool> {
    let (path, file) = (&folder.path, call.file(&folder.path)?);
    let Some(old) = file.stat()? else { return Ok(false) };
    let kind = paths::kind_name(old.kind);
    ensure!(old.kind == FileKind::Directory, "{path} is {kind}, not a folder, and was left as it is");
    if folder.recursive {
        protected::check_on_node(path, &survey::start(call, path, &[], false)?.finish()?)?;
        return file.remove_all();
    }
    let is_empty = file.entries()?.unwrap_or_default().is_empty();
    ensure!(is_empty, "{path} is not empty; `recursive: true` removes it with all that is in it");
    file.remove()
}
