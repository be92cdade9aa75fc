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
        let Source { name, suite, heading, .. } = source;
        let url = source.url.trim_end_matches('/');
        let file = |path: &str| self.node.file(path).sudo().mode(0o644);
        let list = file(&format!("/etc/apt/sources.list.d/garboard-{name}.sources"));
        state::this_run().delete(&self.fresh_key())?;
        let is_ours = !self.is_listed_elsewhere(url, list.path())?;
        state::this_run().set_json(&self.added_key(), &(url, is_ours.then(|| list.path())))?;
        if !is_ours {
            return list.remove().map(drop);
        }
        let (ending, content) = match key {
            Key::File(path) => keyring(File::local(path).read_existing()?, path)?,
            Key::Url(url) => self.fetch(url)?,
        };
        let keys = format!("/etc/apt/keyrings/garboard-{name}.{ending}");
        if !content.is_empty() {
            file(&keys).write(content)?;
        }
        let components: String =
            source.components.iter().map(|names| format!("Components: {names}\n")).collect();
        let fields = format!("Types: deb\nURIs: {url}/\nSuites: {suite}\n{components}Signed-By: {keys}\n");
        list.write(format!("{heading}\n{fields}")).map(drop)
    }

    /// In this run's store until the next update: the added source's URL, and its file if that is ours.
    fn added_key(&self) -> String {
        format!("apt-source/{}", self.node.name)
    }

    /// Judges the first update after [`Apt::add_source`]. apt only warns of a repository that it can't
    /// reach, or can no longer verify, and goes on with its old lists.
    pub(super) fn confirm_source(&self, update: Result<Output>) -> Result<()> {
        let store = state::this_run();
        let Some((url, our_file)) = store.get_json::<(String, Option<String>)>(&self.added_key())? else {
            return update.map(drop);
        };
        store.delete(&self.added_key())?;
        let complaint = match update {
            Err(error) if error.code == Code::Exited => {
                let output = error.details.as_ref().and_then(|details| details["output"].as_str());
                let complaints =
                    output.unwrap_or_default().lines().filter(|line| line.starts_with(['E', 'W']));
                [error.message.as_str()].into_iter().chain(complaints).collect::<Vec<_>>().join("\n")
            }
            Err(error) => return Err(error),
            Ok(output) if output.is_withheld() => return Ok(()),
            Ok(output) => {
                let warnings = output.stderr_text()?;
                let is_failure = |line: &&str| line.contains(&url) && line.contains("Failed to fetch");
                let Some(line) = warnings.lines().find(is_failure) else { return Ok(()) };
                line.to_owned()
            }
        };
        // The words of gpgv, and those of sqv, which Debian 13 uses.
        let has_expired = ["EXPKEYSIG", "is not live"].iter().any(|words| complaint.contains(words));
        let advice = match (&our_file, has_expired) {
            (Some(_), true) => {
                "Its signing key has expired; name a current copy of the key. The source was removed again"
            }
            (Some(_), false) => "The source was removed again",
            (None, true) => {
                "Its signing key has expired, and the node lists it in a file of its own below /etc/apt; renew \
                 the key there, or remove that entry"
            }
            (None, false) => "The node lists it in a file of its own below /etc/apt",
        };
        if let Some(path) = our_file {
            self.node.file(path).sudo().remove()?;
        }
        bail!("apt's update with the repository {url} failed: {}. {advice}", complaint.trim_end())
    }

    /// apt is asked, since a source may be commented out or disabled.
    fn is_listed_elsewhere(&self, url: &str, ours: &str) -> Result<bool> {
        let ask = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI) $(SOURCESENTRY)"];
        let output = self.node.observe(ask).sudo().env("LC_ALL", "C").output()?;
        // As apt spells it.
        let uri = format!("{}/", url.replacen(":///", ":/", 1));
        // With two keyrings for one repository, apt refuses to work at all.
        if output.stderr_text()?.contains(&format!("Signed-By regarding source {uri} ")) {
            return Ok(true);
        }
        let listed = output.text()?;
        let mut sources = listed.lines().filter_map(|line| line.split_once(' '));
        Ok(sources.any(|(found, place)| found == uri && !place.starts_with(ours)))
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

fn keyring(key: Vec<u8>, origin: &str) -> Result<Keyring> {
    // The tags of a public-key packet, in the old and the new format.
    if let [0x98..=0x9a | 0xc6, ..] = key[..] {
        return Ok(("gpg", key));
    }
    let text = String::from_utf8_lossy(&key).replace("\r\n", "\n");
    let start = text.find(ARMOUR).with_context(|| format!("{origin} is not an OpenPGP public key"))?;
    Ok(("asc", text[start..].into()))
}
