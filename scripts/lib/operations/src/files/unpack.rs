//! `unpack`: an archive's content, in a folder.

use super::{attributes::Attributes, fetch, paths, require, staging};
use crate::prelude::*;

const LOOK: &str = concat!(include_str!("receipt.sh"), include_str!("unpacked.sh"));
const SCRIPT: &str = concat!(
    include_str!("staging.sh"),
    include_str!("fetch.sh"),
    include_str!("receipt.sh"),
    include_str!("archive.sh"),
    include_str!("unpack.sh"),
);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Unpack {
    /// The folder. A relative path starts in the login user's home.
    pub path: String,
    /// An http or https URL for the node to fetch, which may be a secret.
    pub url: Option<Value>,
    /// The archive's SHA-256, in hex. A `url` needs it.
    #[schemars(extend("minLength" = 1))]
    pub sha256: Option<String>,
    /// A local archive to upload.
    #[schemars(extend("x-local" = "path"))]
    pub source: Option<String>,
    /// How many leading folders to drop from each name [0].
    #[serde(default)]
    pub strip_components: u8,
    /// A user's name, for all that is unpacked [the user who unpacks].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name, likewise [that user's].
    #[schemars(extend("minLength" = 1))]
    pub group: Option<String>,
}

pub fn check(unpack: &Unpack) -> Result<()> {
    paths::check_folder(&unpack.path)?;
    paths::check_source("source", unpack.source.as_deref())?;
    require(unpack.url.is_some() != unpack.source.is_some(), "", "`unpack` needs either `url` or `source`")?;
    require(unpack.url.is_none() || unpack.sha256.is_some(), "url", "a `url` needs its `sha256`")?;
    unpack.url.iter().try_for_each(fetch::check_url)?;
    unpack.sha256.iter().try_for_each(|digest| fetch::digest(digest).map(drop))
}

pub fn converge(call: &Call, unpack: &Unpack) -> Result<Changed> {
    let (path, digest) = (&unpack.path, digest(unpack)?);
    let attributes = Attributes::new(None, &unpack.owner, &unpack.group);
    let (strip, ownership) = (unpack.strip_components.to_string(), attributes.ownership());
    let receipt = staging::hidden_name("unpacked", &[&digest, &strip, &ownership]);

    let neighbours = note_unpacked(call, path, &receipt, &ownership)?;

    let look = call.observe(["sh", "-c", LOOK, "sh", &paths::as_argument(path), &receipt, &ownership])?;
    let is_intact = look.label(format!("look at what is unpacked in {path}")).text()? == "intact";
    // Only the host knows that an earlier step of a plan removes the folder.
    if is_intact && (!run::is_plan() || call.file(paths::join(path, &receipt))?.exists()?) {
        return Ok(false.into());
    }

    // A folder that is there keeps its owner. The host still checks the symlinks that lead to it.
    let for_folder = if call.file(path)?.exists()? { Attributes::default() } else { attributes };
    for_folder.file(call, path)?.make_directory()?;
    let command = staging::change(call, SCRIPT, path, &receipt)?.args([&receipt, &ownership, &strip]);
    let mut command = unpack.url.iter().fold(command, fetch::with_url);
    if !neighbours.is_empty() {
        command = command.env("NEIGHBOURS", neighbours);
    }
    if let Some(source) = &unpack.source {
        let name = staging::hidden_name("archive", &[&call.node()?.name, &receipt]);
        call.file(paths::join(path, &name))?.mode(0o600).upload(source)?;
        command = command.arg(name);
    }
    command.env("SHA256", digest).label(format!("unpack into {path}")).run()?;
    Ok(true.into())
}

/// Gives the receipts of the archives that this run has put in the folder so far, which may share a name such as LICENSE.
fn note_unpacked(call: &Call, path: &str, receipt: &str, ownership: &str) -> Result<String> {
    let key = staging::hidden_name("unpacked", &[&call.node()?.name, path.trim_end_matches('/')]);
    let earlier = state::this_run().get_text(&key)?.unwrap_or_default();
    let owned = if ownership.is_empty() { "" } else { "owned" };
    state::this_run().set(&key, format!("{earlier} {receipt}={owned}").trim_start())?;
    Ok(earlier)
}

fn digest(unpack: &Unpack) -> Result<String> {
    let stated = unpack.sha256.as_deref().map(fetch::digest).transpose()?;
    let Some(source) = &unpack.source else { return stated.context("a `url` needs its `sha256`") };
    let Some(found) = File::local(source).sha256()? else {
        bail!(Code::NotFound, "this machine has no file {source}; paths start at the environment file")
    };
    let is_right = stated.is_none_or(|stated| stated == found);
    ensure!(is_right, Code::Invalid, "{source} has the SHA-256 {found}, which is not that under `sha256`");
    Ok(found)
}
