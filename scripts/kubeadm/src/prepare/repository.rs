//! A signed apt repository, as a deb822 source with a keyring of its own.

use garboard_sdk::prelude::*;

use super::{MARK, apt::Apt, proxy::through_proxy, settings::check_url};

const ARMOUR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

#[derive(Default, Deserialize, JsonSchema)]
pub struct Repository {
    /// Its URL. `{minor}` stands for a version such as 1.34 in Kubernetes', and `{os}` for debian or ubuntu in Docker's.
    pub url: Option<String>,
    /// Its key's URL, which each node fetches, with the same placeholder.
    pub key_url: Option<String>,
    /// Its key as a local file, in place of `key_url`.
    pub key_file: Option<String>,
}

/// What a repository is unless the settings say otherwise.
pub struct Upstream<'a> {
    pub name: &'a str,
    pub url: &'a str,
    /// The key's path below the URL.
    pub key: &'a str,
    pub placeholder: (&'a str, &'a str),
    /// The source's `Suites` and `Components` lines.
    pub layout: &'a str,
}

impl Repository {
    pub(super) fn problems(&self) -> impl Iterator<Item = String> {
        let urls = self.url.iter().chain(&self.key_url);
        let has_both = self.key_url.is_some() && self.key_file.is_some();
        urls.filter_map(|url| check_url(url, &["https", "http", "file"]))
            .chain(has_both.then(|| "set `key_url` or `key_file`, not both".into()))
    }

    /// Call it just before an install, so that the key is fresh and a converged node is left alone.
    pub(super) fn add(&self, apt: &Apt, upstream: &Upstream) -> Result<()> {
        let (Upstream { name, layout, placeholder, .. }, node) = (upstream, apt.node);
        let fill = |url: &str| url.replace(placeholder.0, placeholder.1);
        let url = fill(self.url.as_deref().unwrap_or(upstream.url).trim_end_matches('/'));
        let source = node.file(format!("/etc/apt/sources.list.d/garboard-{name}.sources")).sudo().mode(0o644);
        apt.forget_lists()?;
        // apt refuses to work at all if one repository is listed with two keyrings.
        if is_listed_elsewhere(node, &url, source.path())? {
            return source.remove().map(drop);
        }
        let key_url = self.key_url.as_deref().map_or(format!("{url}/{}", upstream.key), fill);
        let key = match &self.key_file {
            Some(path) => Some(File::local(path).read()?.with_context(|| format!("{path} does not exist"))?),
            None => fetch(apt, &key_url)?,
        };
        let origin = self.key_file.as_ref().unwrap_or(&key_url);
        let key = key
            .map(|key| keyring(key).with_context(|| format!("{origin} is not an OpenPGP public key")))
            .transpose()?;
        let path = format!("/etc/apt/keyrings/garboard-{name}.{}", key.as_ref().map_or("asc", |key| key.0));
        if let Some((_, content)) = key {
            node.file(&path).sudo().mode(0o644).write(content)?;
        }
        source.write(format!("{MARK}\nTypes: deb\nURIs: {url}/\n{layout}\nSigned-By: {path}\n")).map(drop)
    }
}

fn is_listed_elsewhere(node: &Node, url: &str, ours: &str) -> Result<bool> {
    let grep = node.observe(["grep", "-RsHF", "-e", url, "/etc/apt/sources.list", "/etc/apt/sources.list.d"]);
    let found = grep.sudo().label("look for the repository").output()?.stdout_text()?;
    Ok(found.lines().filter_map(|line| line.split_once(':')).any(|(file, line)| {
        let mut words = line.split('#').next().unwrap_or_default().split_whitespace();
        let is_read = file.ends_with(".list") || file.ends_with(".sources");
        is_read && file != ours && words.any(|word| word.trim_end_matches('/') == url)
    }))
}

/// None in a plan that has yet to install curl.
fn fetch(apt: &Apt, url: &str) -> Result<Option<Vec<u8>>> {
    let curl =
        apt.node.observe_sh(r#"curl --fail --silent --show-error --location --retry 2 --globoff "$1""#);
    let curl = curl.arg(url).label("fetch the repository's key").timeout(apt.settings.prepare.apt.timeout);
    let output = through_proxy(curl, apt.settings)?.output()?;
    if run::is_plan() && output.status()? == 127 {
        report::note(format!("the key comes from {url}"));
        return Ok(None);
    }
    Ok(Some(output.check().with_context(|| format!("fetch {url}"))?.stdout()?.to_vec()))
}

/// The key, with the ending by which apt knows its format.
fn keyring(key: Vec<u8>) -> Option<(&'static str, Vec<u8>)> {
    // The tags of a public-key packet, in the old and the new format.
    if matches!(key.first(), Some(0x98..=0x9a | 0xc6)) {
        return Some(("gpg", key));
    }
    let text = String::from_utf8(key).ok()?;
    Some(("asc", text[text.find(ARMOUR)?..].replace("\r\n", "\n").into()))
}
