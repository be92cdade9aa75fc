//! A signed repository, as a deb822 source with a keyring of its own.

use super::Apt;
use crate::{Code, Context, File, Output, Result, bail, ensure, report, run, state, syntax};

const ARMOUR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// A repository, whose files will be named `garboard-NAME`. The suite of a flat one is `/`.
pub fn source(name: impl Into<String>, url: impl Into<String>, suite: impl Into<String>) -> Source {
    let heading = "# Written by Garboard.".into();
    Source { name: name.into(), url: url.into(), suite: suite.into(), components: None, heading }
}

/// What [`Apt::add_source`] adds.
#[derive(Debug, Clone)]
#[must_use = "a source does nothing until it is added"]
pub struct Source {
    name: String,
    url: String,
    suite: String,
    components: Option<String>,
    heading: String,
}

impl Source {
    /// Such as `main`.
    pub fn components(mut self, components: impl Into<String>) -> Self {
        self.components = Some(components.into());
        self
    }

    /// The comment that is the file's first line, by which a workflow can know its own.
    pub fn heading(mut self, comment: impl Into<String>) -> Self {
        self.heading = comment.into();
        self
    }

    fn bare_url(&self) -> &str {
        self.url.trim_end_matches('/')
    }

    fn check(&self) -> Result<()> {
        let name = &self.name;
        if let Some(fault) = syntax::url_fault(&self.url, &["https", "http", "file"]) {
            bail!(Code::Invalid, "the repository {name}: {fault}");
        }
        let mut lines = [&self.suite, &self.heading].into_iter().chain(&self.components);
        let is_plain = syntax::is_word(name, "-_.") && !lines.any(|line| line.contains(char::is_control));
        ensure!(
            is_plain,
            Code::Invalid,
            "the repository {name:?} needs a word as its name, and one line for each field"
        );
        Ok(())
    }
}

/// Where a repository's public key comes from.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Key {
    /// The node fetches it, by curl.
    Url(String),
    /// A file on the operator's machine. It needs the permission `Read`.
    File(String),
}

/// A public key, and the ending by which apt knows its format.
type Keyring = (&'static str, Vec<u8>);

impl Key {
    /// For a preflight: a file must exist, and hold an OpenPGP public key. A URL is not tried.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::File(path) => keyring(File::local(path).read_existing()?, path).map(drop),
            Self::Url(_) => Ok(()),
        }
    }
}

impl Apt {
    /// Call it just before an install, so that the key is fresh and a converged node is left alone.
    /// If another file lists the repository, that one stands.
    pub fn add_source(&self, source: &Source, key: &Key) -> Result<()> {
        source.check()?;
        state::this_run().delete(&self.fresh_key())?;
        let is_ours = !self.is_listed_elsewhere(source, &[])?;
        self.write_source(source, key, is_ours)?;
        self.note_added(source, is_ours)
    }

    /// Like `add_source` for every run: it fetches the package lists only if the source or its key is new,
    /// and returns whether it was. Another file stands only if it lists the same suite.
    pub fn converge_source(&self, source: &Source, key: &Key) -> Result<bool> {
        source.check()?;
        let suite = Some(source.suite.as_str()).filter(|suite| !suite.ends_with('/'));
        let release = Vec::from_iter(suite.map(|suite| format!("Release: {suite}")));
        let is_ours = !self.is_listed_elsewhere(source, &release)?;
        if !is_ours {
            for component in source.components.iter().flat_map(|names| names.split_whitespace()) {
                let filters = [&release[..], &[format!("Component: {component}")]].concat();
                ensure!(
                    self.is_listed_elsewhere(source, &filters)?,
                    "another file below /etc/apt lists {} without `{component}`; add it there, as by `line`",
                    source.url
                );
            }
            report::note(format!(
                "the node lists {} in another file below /etc/apt, which stands",
                source.url
            ));
        }
        let changed = self.write_source(source, key, is_ours)?;
        let is_new = self.node.is_owed(&unconfirmed(&source.name))?;
        if is_new {
            state::this_run().delete(&self.fresh_key())?;
            self.note_added(source, is_ours)?;
            self.update()?;
        }
        Ok(changed || is_new)
    }

    /// Removes the source of this name and its key, and returns whether there was any.
    pub fn remove_source(&self, name: &str) -> Result<bool> {
        let mut changed = false;
        for path in [list_path(name), keyring_path(name, "asc"), keyring_path(name, "gpg")] {
            changed |= self.file(path).remove()?;
        }
        self.node.settle(&unconfirmed(name))?;
        Ok(changed)
    }

    /// Tries those of these sources that a cut-off run wrote and never tried, and removes them if the
    /// update fails. It suits a workflow that adds each again before its next install.
    pub fn confirm_sources(&self, names: &[&str]) -> Result<()> {
        for name in names {
            self.node.if_owed(&unconfirmed(name), || match self.update() {
                Err(error) if matches!(error.code, Code::Exited | Code::Timeout) => {
                    let path = list_path(name);
                    if self.node.file(&path).sudo().remove()? {
                        report::warn(format!("{path} is removed, since apt's update failed: {error}"));
                    }
                    Ok(())
                }
                updated => updated,
            })?;
        }
        Ok(())
    }

    fn file(&self, path: String) -> File {
        self.follow_ups.iter().fold(self.node.file(path).sudo().mode(0o644), File::owes)
    }

    fn write_source(&self, source: &Source, key: &Key, is_ours: bool) -> Result<bool> {
        let Source { name, suite, heading, .. } = source;
        if !is_ours {
            return self.file(list_path(name)).remove();
        }
        let (ending, content) = match key {
            Key::File(path) => keyring(File::local(path).read_existing()?, path)?,
            Key::Url(url) => self.fetch(url)?,
        };
        let file = |path| self.file(path).owes(unconfirmed(name));
        let (url, keys) = (source.bare_url(), keyring_path(name, ending));
        let is_new_key = !content.is_empty() && file(keys.clone()).write(content)?;
        let components: String =
            source.components.iter().map(|names| format!("Components: {names}\n")).collect();
        let fields = format!("Types: deb\nURIs: {url}/\nSuites: {suite}\n{components}Signed-By: {keys}\n");
        Ok(file(list_path(name)).write(format!("{heading}\n{fields}"))? || is_new_key)
    }

    /// In this run's store until the next update: the added source's name and URL, and whether its file is ours.
    fn added_key(&self) -> String {
        format!("apt-source/{}", self.node.name)
    }

    fn note_added(&self, source: &Source, is_ours: bool) -> Result<()> {
        state::this_run().set_json(&self.added_key(), &(&source.name, source.bare_url(), is_ours))
    }

    /// Judges the first update after [`Apt::add_source`]. apt only warns of a repository that it can't
    /// reach, or can no longer verify, and goes on with its old lists.
    pub(super) fn confirm_source(&self, update: Result<Output>) -> Result<()> {
        let store = state::this_run();
        let Some((name, url, is_ours)) = store.get_json::<(String, String, bool)>(&self.added_key())? else {
            return update.map(drop);
        };
        store.delete(&self.added_key())?;
        let settle = || self.node.settle(&unconfirmed(&name));
        let complaint = match update {
            Err(error) if matches!(error.code, Code::Exited | Code::Timeout) => {
                let output = error.details.as_ref().and_then(|details| details["output"].as_str());
                let complaints =
                    output.unwrap_or_default().lines().filter(|line| line.starts_with(['E', 'W']));
                [error.message.as_str()].into_iter().chain(complaints).collect::<Vec<_>>().join("\n")
            }
            Err(error) => return Err(error),
            Ok(output) if output.is_withheld() => return settle(),
            Ok(output) => {
                let warnings = output.stderr_text()?;
                let is_failure = |line: &&str| line.contains(&url) && line.contains("Failed to fetch");
                let Some(line) = warnings.lines().find(is_failure) else { return settle() };
                line.to_owned()
            }
        };
        // The words of gpgv, and those of sqv, which Debian 13 uses.
        let has_expired = ["EXPKEYSIG", "is not live"].iter().any(|words| complaint.contains(words));
        let advice = match (is_ours, has_expired) {
            (true, true) => {
                "Its signing key has expired; name a current copy of the key. The source was removed again"
            }
            (true, false) => "The source was removed again",
            (false, true) => {
                "Its signing key has expired, and the node lists it in a file of its own below /etc/apt; renew \
                 the key there, or remove that entry"
            }
            (false, false) => "The node lists it in a file of its own below /etc/apt",
        };
        if is_ours {
            self.node.file(list_path(&name)).sudo().remove()?;
        }
        settle()?;
        bail!("apt's update with the repository {url} failed: {}. {advice}", complaint.trim_end())
    }

    /// apt is asked, since a source may be commented out or disabled.
    fn is_listed_elsewhere(&self, source: &Source, filters: &[String]) -> Result<bool> {
        let (url, ours) = (source.bare_url(), list_path(&source.name));
        let ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(SOURCESENTRY)"];
        let ask = self.node.observe(ask).args(filters);
        let output = ask.sudo().env("LC_ALL", "C").output()?;
        // As apt spells it.
        let uri = format!("{}/", url.replacen(":///", ":/", 1));
        // With two keyrings for one repository, apt refuses to work at all.
        if output.stderr_text()?.contains(&format!("Signed-By regarding source {uri} ")) {
            return Ok(true);
        }
        let listed = output.text()?;
        let mut sources = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(sources.any(|(found, place)| found == uri && !place.starts_with(&ours)))
    }

    /// Empty in a plan that has yet to install curl.
    fn fetch(&self, url: &str) -> Result<Keyring> {
        let curl = r#"curl --fail --silent --show-error --location --retry 2 --globoff --url "$1""#;
        let curl = self.node.observe_sh(curl).arg(url).label("fetch the repository's key");
        let output = self.with_options(curl).output()?;
        if run::is_plan() && output.status()? == 127 {
            report::note(format!("the key comes from {url}"));
            return Ok((if url.ends_with(".gpg") { "gpg" } else { "asc" }, Vec::new()));
        }
        keyring(output.check().with_context(|| format!("fetch {url}"))?.stdout()?.to_vec(), url)
    }
}

fn list_path(name: &str) -> String {
    format!("/etc/apt/sources.list.d/garboard-{name}.sources")
}

fn keyring_path(name: &str, ending: &str) -> String {
    format!("/etc/apt/keyrings/garboard-{name}.{ending}")
}

/// The follow-up that is owed from before a source is written until an update has tried it.
fn unconfirmed(name: &str) -> String {
    format!("confirm-apt-source-{name}")
}

fn keyring(key: Vec<u8>, origin: &str) -> Result<Keyring> {
    // The tags of a public-key packet, in the old and the new format.
    if let [0x98..=0x9a | 0xc6, ..] = key[..] {
        return Ok(("gpg", key));
    }
    let text = String::from_utf8_lossy(&key).replace("\r\n", "\n");
    let start = text.find(ARMOUR).with_context(|| format!("{origin} is not an OpenPGP public key"))?;
    Ok(("asc", text[start..].into()))
}
