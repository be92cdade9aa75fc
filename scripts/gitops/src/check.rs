//! Refuses bad settings before anything connects.

use garboard_cluster::problems::require;
use garboard_sdk::{prelude::*, syntax};

use crate::settings::{Age, OpenBao, Repository, Settings};

/// A test, and what a text that fails it is not.
type Rule = (fn(&str) -> bool, &'static str);

const NAME: Rule = (is_name, "a name of letters, digits, `-`, `_` and `.`");
const OBJECT: Rule = (is_object_name, "a Kubernetes name");
const PATH: Rule = (is_path, "a relative path of names, such as `clusters/lab`");
const URL: Rule = (is_url, "an http or https URL without a user or password");
const RECIPIENT: Rule = (is_recipient, "an age recipient; `age-keygen -y` prints a key's");

fn is_name(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    is_plain && !matches!(text, "" | "." | ".git") && !text.contains("..") && !text.starts_with('-')
}

fn is_object_name(text: &str) -> bool {
    is_name(text) && !text.contains(|c: char| c.is_ascii_uppercase() || c == '_')
}

pub fn is_path(text: &str) -> bool {
    text.split('/').all(is_name)
}

fn is_url(text: &str) -> bool {
    syntax::url_fault(text, &["https", "http"]).is_none() && !text.contains(['#', '{', '}'])
}

/// Only its shape: sops checks the checksum in the preflight.
fn is_recipient(text: &str) -> bool {
    let is_plain = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    text.starts_with("age1") && text.len() >= 62 && is_plain
}

/// The text is not quoted, since a mistaken one may be a key or hold a password.
fn each<'a>((test, what): Rule, pointer: &str, texts: impl IntoIterator<Item = &'a String>) -> Result<()> {
    let key = pointer.trim_start_matches('/').replace('/', ".");
    require(texts.into_iter().all(|text| test(text)), pointer, format!("`{key}` needs {what}"))
}

fn age(pointer: &str, age: &Age) -> Result<()> {
    each(RECIPIENT, &format!("{pointer}/recipient"), [&age.recipient])?;
    each(RECIPIENT, &format!("{pointer}/others"), &age.others)
}

fn repository(pointer: &str, repository: &Repository) -> Result<()> {
    each(NAME, &format!("{pointer}/name"), [&repository.name])?;
    each(PATH, &format!("{pointer}/branch"), [&repository.branch])?;
    each(PATH, &format!("{pointer}/owned"), &repository.owned)?;
    if let Some(source) = &repository.template_from {
        each(URL, &format!("{pointer}/template_from/url"), [&source.url])?;
        each(PATH, &format!("{pointer}/template_from/ref"), [&source.reference])?;
        let has_folder = repository.template.is_some();
        require(
            has_folder,
            &format!("{pointer}/template_from"),
            "set `template`, the folder to clone it into",
        )?;
    }
    let has_source = repository.owned.is_empty() || repository.template.is_some();
    require(has_source, &format!("{pointer}/owned"), "owned folders need a `template` to come from")
}

fn openbao(bao: &OpenBao) -> Result<()> {
    age("/openbao/recovery", &bao.recovery)?;
    each(OBJECT, "/openbao/namespace", [&bao.namespace])?;
    each(OBJECT, "/openbao/pods", &bao.pods)?;
    each(PATH, "/openbao/mount", [&bao.mount])?;
    require(!bao.pods.is_empty(), "/openbao/pods", "name at least one pod")?;
    let is_absolute = bao.keep_in.strip_prefix('/').is_some_and(is_path);
    require(is_absolute, "/openbao/keep_in", "`keep_in` needs an absolute path")?;
    let can_split = (bao.shares.clamp(1, 2)..=bao.shares).contains(&bao.threshold);
    require(can_split, "/openbao/threshold", "the threshold must be from 2 to `shares`, or 1 for one share")
}

pub fn settings(settings: &Settings) -> Result<()> {
    let Settings { forgejo, repositories, flux, .. } = settings;
    each(URL, "/forgejo/url", [&forgejo.url])?;
    require(!forgejo.url.contains('?'), "/forgejo/url", "the server's URL can't have a query")?;
    each(NAME, "/forgejo/owner", [&forgejo.owner])?;
    let is_signature = ![&forgejo.author, &forgejo.email].iter().any(|text| text.contains(['<', '>', '\n']));
    require(is_signature, "/forgejo", "`author` and `email` can't hold `<`, `>` or a line break")?;
    each(NAME, "/cluster", &settings.cluster)?;
    repository("/repositories/flux", &repositories.flux)?;
    if let Some(manifests) = &repositories.manifests {
        repository("/repositories/manifests", manifests)?;
        let differs = !manifests.name.eq_ignore_ascii_case(&repositories.flux.name);
        require(differs, "/repositories/manifests/name", "the two repositories need different names")?;
    }
    each(NAME, "/environments/names", &settings.environments.names)?;
    each(PATH, "/environments/path", [&settings.environments.path])?;
    age("/age", &settings.age)?;
    for (index, secret) in settings.secrets.iter().enumerate() {
        each(OBJECT, &format!("/secrets/{index}/name"), [&secret.name])?;
        each(OBJECT, &format!("/secrets/{index}/namespace"), [&secret.namespace])?;
        each(NAME, &format!("/secrets/{index}/data"), secret.data.keys())?;
        each(PATH, &format!("/secrets/{index}/file"), &secret.file)?;
    }
    each(PATH, "/operational", settings.operational.keys())?;
    require(!settings.operational.contains_key("sops"), "/operational", "SOPS keeps the name `sops`")?;
    each(PATH, "/operational_file", [&settings.operational_file])?;
    each(PATH, "/flux/path", &flux.path)?;
    each(OBJECT, "/flux/namespace", [&flux.namespace])?;
    each(OBJECT, "/flux/age_secret", [&flux.age_secret])?;
    let is_version = flux.version.iter().all(|v| v.starts_with('v') && v.split('.').count() >= 3);
    require(is_version, "/flux/version", "`flux.version` needs a version such as v2.7.0")?;
    if let Some(hook) = &settings.webhook {
        each(URL, "/webhook/url", [&hook.url])?;
        each(NAME, "/webhook/repository", [&hook.repository])?;
        each(OBJECT, "/webhook", [&hook.namespace, &hook.secret, &hook.listener, &hook.pipeline])?;
        require(!hook.events.is_empty(), "/webhook/events", "name at least one event")?;
    }
    settings.openbao.iter().try_for_each(openbao)
}
