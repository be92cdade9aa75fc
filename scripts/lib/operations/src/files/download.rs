//! `download`: a file that the node fetches.

use super::{attributes::Attributes, fetch, paths, require, staging};
use crate::prelude::*;

const SCRIPT: &str =
    concat!(include_str!("staging.sh"), include_str!("fetch.sh"), include_str!("download.sh"));

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Download {
    /// An http or https URL, which may be a secret.
    pub url: Value,
    /// The content's SHA-256, in hex.
    pub sha256: String,
    /// The file. A relative path starts in the login user's home.
    pub path: String,
    /// In quotes, such as "0755" [as it is, or 0644].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// A user's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
}

pub fn check(download: &Download) -> Result<()> {
    paths::check(&download.path)?;
    let is_folder = matches!(paths::split(&download.path).1, "" | "." | "..");
    require(!is_folder, "path", "the path names a folder; add the file's name to it")?;
    fetch::check_url(&download.url)?;
    fetch::digest(&download.sha256).map(drop)
}

pub fn converge(call: &Call, download: &Download) -> Result<Changed> {
    let (path, digest) = (&download.path, fetch::digest(&download.sha256)?);
    let mut attributes = Attributes::new(download.mode, &download.owner, &download.group);
    let file = call.file(path)?;
    let old = file.stat()?;
    if let Some(old) = &old {
        ensure!(old.kind == FileKind::File, "{path} is {}; name a regular file", paths::kind_name(old.kind));
        if file.sha256()?.as_ref() == Some(&digest) {
            return attributes.set_on_existing(call, path, old).map(Changed::from);
        }
        attributes.mode.get_or_insert(Mode(old.mode));
        attributes.owner.get_or_insert(&old.owner);
        attributes.group.get_or_insert(&old.group);
    }

    let (folder, name) = paths::split(path);
    // Also where it is there, since the host then checks the symlinks that lead to it.
    call.file(folder)?.make_directory()?;
    fetch::with_url(staging::change(call, SCRIPT, folder, name)?, &download.url)
        .env("SHA256", digest)
        .args([name, &format!("{:04o}", attributes.mode.map_or(0o644, u32::from)), &attributes.ownership()])
        .label(format!("download {path}"))
        .run()?;
    Ok(true.into())
}
