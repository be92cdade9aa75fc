//! `link`: a symlink.

use super::{paths, require};
use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Link {
    /// The symlink. A relative path starts in the login user's home.
    pub path: String,
    /// What it points to, which need not exist. A relative target starts in the symlink's folder.
    #[schemars(extend("minLength" = 1))]
    pub target: Option<String>,
    /// Replaces a regular file that stands at the path.
    #[serde(default)]
    pub force: bool,
    /// Removes the symlink.
    #[serde(default)]
    pub absent: bool,
}

pub fn check(link: &Link) -> Result<()> {
    paths::check(&link.path)?;
    require(link.target.is_some() != link.absent, "", "`link` needs either `target` or `absent: true`")?;
    require(link.target.as_deref() != Some(""), "target", "the target is empty")?;
    require(!(link.absent && link.force), "force", "`force` goes with `target`")
}

pub fn converge(call: &Call, link: &Link) -> Result<Changed> {
    let (path, file) = (&link.path, call.file(&link.path)?);
    let old = file.stat()?;
    match old.as_ref().map(|old| old.kind) {
        None | Some(FileKind::Symlink) => {}
        Some(FileKind::File) if link.force => {}
        Some(FileKind::File) if !link.absent => {
            bail!("{path} is a file; `force: true` replaces it with the link")
        }
        Some(kind) => bail!("{path} is {}, not a symlink, and was left as it is", paths::kind_name(kind)),
    }
    if old.and_then(|old| old.target) == link.target {
        return Ok(false.into());
    }
    let changed = match &link.target {
        Some(target) => file.link(target)?,
        None => file.remove()?,
    };
    Ok(changed.into())
}
