//! Reads a template folder, and fills in its `${NAME}` values.

use std::collections::BTreeMap;

use garboard_sdk::{git, prelude::*};

use crate::{
    remote::Blob,
    settings::{Repository, Settings},
};

pub type Values = BTreeMap<String, String>;

pub fn values(settings: &Settings) -> Result<Values> {
    let mut values = Values::new();
    let mut set = |name: &str, value: &str| values.insert(name.into(), value.into());
    set("CLUSTER_NAME", &settings.cluster_name()?);
    set("FLUX_PATH", &settings.root()?);
    set("FLUX_NAMESPACE", &settings.flux.namespace);
    set("FLUX_URL", &settings.clone_url(&settings.repositories.flux));
    set("AGE_SECRET", &settings.flux.age_secret);
    for name in ["API_HOST", "INTERFACE"].into_iter().filter(|name| !settings.values.contains_key(*name)) {
        if let Some(value) = settings.output(&name.to_lowercase())? {
            set(name, &value);
        }
    }
    if let Some(manifests) = &settings.repositories.manifests {
        set("MANIFESTS_URL", &settings.clone_url(manifests));
        set("MANIFESTS_BRANCH", &manifests.branch);
    }
    if let Some(hook) = &settings.webhook {
        set("WEBHOOK_URL", &hook.url);
        set("WEBHOOK_NAMESPACE", &hook.namespace);
        set("WEBHOOK_SECRET", &hook.secret);
    }
    values.extend(settings.values.clone());
    Ok(values)
}

/// Unknown names, `${NAME:=default}` and the escape `$${NAME}` are Flux's, and stay.
fn fill(text: &str, values: &Values) -> String {
    let mut pieces = text.split("${");
    let mut before = pieces.next().unwrap_or_default();
    let mut filled = before.to_owned();
    for piece in pieces {
        let known = piece.split_once('}').and_then(|(name, rest)| Some([values.get(name)?.as_str(), rest]));
        filled.extend(known.filter(|_| !before.ends_with('$')).unwrap_or(["${", piece]));
        before = piece;
    }
    filled
}

/// Whether it has a Secret with a value that is neither encrypted nor left for Flux to fill in.
fn has_plain_secret(text: &str) -> bool {
    let documents = text.split("\n---").filter(|document| document.contains("Secret"));
    documents.filter_map(|document| json::from_yaml(document.as_bytes()).ok()).any(|object| {
        let maps = ["data", "stringData"].into_iter().filter_map(|key| object[key].as_object());
        let mut values = maps.flat_map(|map| map.values());
        let is_safe = |text: &str| text.is_empty() || text.starts_with("ENC[") || text.contains("${");
        object["kind"] == "Secret" && values.any(|value| !value.as_str().is_some_and(is_safe))
    })
}

/// Clones or fast-forwards the template, if it comes from Git.
pub fn fetch(settings: &Settings, repository: &Repository) -> Result<()> {
    let (Some(folder), Some(source)) = (&repository.template, &repository.template_from) else {
        return Ok(());
    };
    let login = |remote: git::Remote, token| remote.token(&settings.forgejo.owner, token);
    let has_moved =
        source.token.iter().fold(git::remote(&source.url), login).sync(folder, &source.reference)?;
    ensure!(
        !(has_moved && run::is_plan()),
        Code::Withheld,
        "the template in {folder} is known once it is fetched"
    );
    Ok(())
}

/// The folder's files, by their path in the repository.
pub fn read(folder: &str, values: &Values) -> Result<BTreeMap<String, Blob>> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![String::new()]);
    while let Some(below) = folders.pop() {
        let names = File::local(format!("{folder}/{below}")).entries()?;
        let names = names.with_context(|| format!("there is no template folder {folder}"))?;
        for name in names.iter().filter(|name| *name != ".git") {
            let file = File::local(format!("{folder}/{below}{name}"));
            let (source, path) = (file.path(), fill(&format!("{below}{name}"), values));
            let about = file.stat()?.with_context(|| format!("{source} has vanished"))?;
            if about.kind == FileKind::Directory {
                folders.push(format!("{below}{name}/"));
                continue;
            }
            ensure!(about.kind == FileKind::File, "{source} is neither a file nor a folder; replace it");
            let is_unfit =
                |step: &str| matches!(step, "" | "." | ".." | ".git") || step.contains(char::is_control);
            ensure!(!path.split('/').any(is_unfit), "{source} would become {path:?}, which Git can't hold");
            let mut content = file.read()?.with_context(|| format!("{source} has vanished"))?;
            if let Ok(text) = str::from_utf8(&content).map(|text| fill(text, values)) {
                ensure!(!has_plain_secret(&text), "{source} has a Secret in the clear; move it to `secrets`");
                content = text.into();
            }
            files.insert(path, Blob { content, is_executable: about.mode & 0o100 != 0 });
        }
    }
    Ok(files)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_names_are_filled_in_and_only_once() {
        let values = Values::from([("A".into(), "${B}".into()), ("B".into(), "b$".into())]);
        assert_eq!(
            fill("${A} ${B}${B} ${C} $${B} ${B:=x} $B ${", &values),
            "${B} b$b$ ${C} $${B} ${B:=x} $B ${"
        );
    }
}
