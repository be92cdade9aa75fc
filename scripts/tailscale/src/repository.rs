//! Tailscale's apt repository, in the one file that `tailscale update` and its auto-updates read.

use garboard_sdk::{
    apt::{self, Apt, Key},
    prelude::*,
};

use crate::{Settings, survey::Survey};

const UPSTREAM: &str = "https://pkgs.tailscale.com/stable/{os}";
const LIST: &str = "/etc/apt/sources.list.d/tailscale.list";
/// Where the SDK adds it, in the deb822 format.
const SOURCES: &str = "/etc/apt/sources.list.d/garboard-tailscale.sources";
const HEADING: &str = "# Written by Garboard.";

pub fn add(node: &Node, apt: &Apt, settings: &Settings, survey: &Survey) -> Result<()> {
    let (repository, (os, codename)) = (&settings.repository, survey.release()?);
    let fill = |url: &str| url.replace("{os}", os);
    let url = fill(repository.url.as_deref().unwrap_or(UPSTREAM).trim_end_matches('/'));
    let key_url = repository.key_url.as_deref().map_or(format!("{url}/{codename}.noarmor.gpg"), fill);
    let uses_tls = url.starts_with("https:") || key_url.starts_with("https:");
    let tools = [("curl", repository.key_file.is_none()), ("ca-certificates", uses_tls)].into_iter();
    let tools = tools.filter(|(name, is_needed)| *is_needed && !survey.says(&format!("has {name}")));
    let tools: Vec<_> = tools.map(|(name, _)| name).collect();
    if !tools.is_empty() {
        apt.install(&tools)?;
    }
    // One that a failed install left may have a URL or key that the settings have corrected since.
    let list = node.file(LIST).sudo();
    if list.read_text()?.is_some_and(|text| text.starts_with(HEADING)) {
        list.remove()?;
    }
    let key = repository.local_key().unwrap_or(Key::Url(key_url));
    apt.add_source(&apt::source("tailscale", url, codename).components("main").heading(HEADING), &key)
}

/// A tailscale.list of the operator's own stays, and ours then stays beside it.
pub fn move_to_list(node: &Node) -> Result<()> {
    let [sources, list] = [SOURCES, LIST].map(|path| node.file(path).sudo().mode(0o644));
    let Some(text) = sources.read_text()? else { return Ok(()) };
    if list.read_text()?.is_some_and(|text| !text.starts_with(HEADING)) {
        return Ok(());
    }
    let field = |name: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
        value.map(str::trim).with_context(|| format!("{SOURCES} has no {name}; correct it, or remove it"))
    };
    let (keyring, url, suite) = (field("Signed-By")?, field("URIs")?, field("Suites")?);
    list.write(format!("{HEADING}\ndeb [signed-by={keyring}] {url} {suite} {}\n", field("Components")?))?;
    sources.remove().map(drop)
}
