//! `repository`: a signed source of packages.

use garboard_sdk::{
    apt::{self, Key},
    syntax::{is_word, url_fault},
};

use super::{
    look,
    packages::{Manager, apt_of},
};
use crate::prelude::*;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Repository {
    /// Its files on the node are named `garboard-NAME`.
    pub name: String,
    /// Where it is. dnf fills in `$releasever` and `$basearch`.
    pub url: Option<String>,
    /// For apt, such as `stable`, or `/` for a flat repository [the node's release, such as `trixie`].
    pub suite: Option<String>,
    /// For apt [`main`, and none for a flat repository].
    pub components: Option<OneOrMany<String>>,
    /// Its OpenPGP public key, on the operator's machine.
    #[schemars(extend("x-local" = "path"))]
    pub key_file: Option<String>,
    /// Or where the node fetches the key from, by HTTPS. For apt, it needs curl.
    pub key_url: Option<String>,
    /// Removes it and its key. Its packages stay.
    #[serde(default)]
    pub absent: bool,
    /// The package manager [that of the node's distribution].
    pub manager: Option<Manager>,
}

pub fn check(repository: &Repository) -> Result<()> {
    let refuse = |key: &str, why: &str| Err(Error::in_settings(key, why));
    let Repository { name, url, suite, components, key_file, key_url, .. } = repository;
    if !is_word(name, "-_.") || name.len() > 64 {
        return refuse("/name", "use up to 64 letters, digits, `-`, `_` and `.`");
    }
    if repository.absent {
        return Ok(());
    }
    let Some(url) = url else { return refuse("", "it needs a `url`") };
    if let Some(fault) = url_fault(url, &["https", "http", "file"]) {
        return refuse("/url", &fault);
    }
    if key_file.is_some() == key_url.is_some() {
        return refuse("", "it needs the key that signs it, by either `key_file` or `key_url`");
    }
    // Whoever can change a key on its way can sign anything.
    if let Some(fault) = key_url.as_ref().and_then(|url| url_fault(url, &["https", "file"])) {
        return refuse("/key_url", &format!("{fault}. A key that has no such URL goes in `key_file`"));
    }
    if suite.as_ref().is_some_and(|suite| !is_word(&format!("a{suite}"), "-_./+") || suite.is_empty()) {
        return refuse("/suite", "give one suite, such as `stable` or `/`");
    }
    match components {
        Some(_) if is_flat(repository) => refuse("/components", "a flat repository has no components"),
        Some(all) if all.is_empty() || !all.iter().all(|name| is_word(name, "-_./+")) => {
            refuse("/components", "give a list of names, such as `[main, contrib]`")
        }
        _ => Ok(()),
    }
}

fn is_flat(repository: &Repository) -> bool {
    repository.suite.as_ref().is_some_and(|suite| suite.ends_with('/'))
}

pub fn converge(call: &Call, repository: &Repository) -> Result<Changed> {
    let command = look::command(call, "look at the distribution", include_str!("repository.sh"))?;
    let facts = look::as_root(command.arg(repository.manager.map_or("", Manager::name)))?;
    let changed = match Manager::chosen(&facts)? {
        Manager::Apt => for_apt(call, repository, facts.get("release")),
        Manager::Dnf => for_dnf(call, repository, facts.has("dnf")),
    };
    changed.map(Changed::from)
}

fn for_apt(call: &Call, repository: &Repository, release: &str) -> Result<bool> {
    let (apt, name) = (apt_of(call)?, &repository.name);
    let Some(url) = repository.url.as_ref().filter(|_| !repository.absent) else {
        return apt.remove_source(name);
    };
    let suite = repository.suite.as_deref().unwrap_or(release);
    ensure!(!suite.is_empty(), "/etc/os-release has no VERSION_CODENAME; set `suite`");
    let mut source = apt::source(name, url, suite);
    if !is_flat(repository) {
        source = source.components(repository.components.as_ref().map_or("main".into(), |all| all.join(" ")));
    }
    let key = repository.key_file.clone().map(Key::File).or(repository.key_url.clone().map(Key::Url));
    apt.converge_source(&source, &key.context("the repository has no key")?)
}

fn for_dnf(call: &Call, repository: &Repository, has_dnf: bool) -> Result<bool> {
    let (node, name) = (call.node()?, &repository.name);
    let id = format!("garboard-{name}");
    // It is owed from before the repository is written until dnf has read its lists.
    let untried = format!("confirm-dnf-repository-{name}");
    let list = call.file(format!("/etc/yum.repos.d/{id}.repo"))?.mode(0o644);
    let keyring = call.file(format!("/etc/pki/rpm-gpg/{id}.asc"))?.mode(0o644);
    let remove = || -> Result<bool> {
        let changed = list.remove()? | keyring.remove()?;
        node.settle(&untried).map(|()| changed)
    };
    let Some(url) = repository.url.as_ref().filter(|_| !repository.absent) else { return remove() };
    ensure!(
        repository.suite.is_none() && repository.components.is_none(),
        Code::Invalid,
        "`suite` and `components` are for apt, and the node's package manager is dnf"
    );
    if !has_dnf {
        look::refuse_unless_planning("the node has no dnf".into())?;
    }

    let mut changed = match &repository.key_file {
        Some(path) => keyring.write(armoured(path)?)?,
        None => false,
    };
    let key_url = repository.key_url.clone().unwrap_or(format!("file://{}", keyring.path()));
    let fields = format!("name={name}\nbaseurl={url}\nenabled=1\ngpgcheck=1\ngpgkey={key_url}\n");
    changed |= list.clone().owes(&untried).write(format!("# Written by Garboard.\n[{id}]\n{fields}"))?;

    let fetch = node.change(["dnf", "makecache", "--refresh"]).sudo_if(call.sudo).timeout(mins(10));
    let fetch = fetch.args([format!("--repo={id}"), format!("--setopt={id}.skip_if_unavailable=false")]);
    match node.run_if_owed(&untried, fetch) {
        Err(error) if matches!(error.code, Code::Exited | Code::Timeout) => {
            remove()?;
            Err(error.context(format!("dnf can't read the repository {url}, so it was removed again")))
        }
        tried => Ok(tried? || changed),
    }
}

/// rpm takes no binary key.
fn armoured(path: &str) -> Result<String> {
    let key = String::from_utf8_lossy(&File::local(path).read_existing()?).replace("\r\n", "\n");
    let start = key.find("-----BEGIN PGP PUBLIC KEY BLOCK-----");
    let why = || format!("{path} is not a public key as `gpg --export --armor` writes it, which dnf needs");
    Ok(key[start.with_context(why)?..].into())
}
