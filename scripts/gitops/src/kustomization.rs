//! Keeps kustomizations listing what they should. Flux prunes whatever a kustomization leaves out.

use std::collections::{BTreeMap, BTreeSet};

use garboard_sdk::prelude::*;

use crate::{
    draft::{Draft, folders_above, is_below},
    flux::files::{self as flux_files, decrypts},
    remote::Blob,
    settings::{Environments, Flux},
    yaml,
};

const EMPTY: &[u8] = b"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nresources: []\n";

/// Our patch, as far as the Secret's name.
const DECRYPTION_PATCH: &str =
    "- {op: add, path: /spec/decryption, value: {provider: sops, secretRef: {name: ";

/// The names that a folder's kustomization may have.
pub fn files(folder: &str) -> [String; 3] {
    ["kustomization.yaml", "kustomization.yml", "Kustomization"].map(|name| format!("{folder}/{name}"))
}

fn find(draft: &Draft, folder: &str) -> Option<String> {
    files(folder).into_iter().find(|file| draft.has(file))
}

fn bare(resource: &str) -> &str {
    resource.trim_start_matches("./").trim_end_matches('/')
}

/// How a folder's kustomization reaches a file: by the topmost folder between that has one, or itself.
fn resource(draft: &Draft, folder: &str, path: &str) -> Option<String> {
    let between = folders_above(path).take_while(|above| is_below(above, folder));
    let is_manifest = (path.ends_with(".yaml") || path.ends_with(".yml"))
        && !path.contains("/.")
        && !files(folder).iter().any(|own| own == path);
    let target =
        between.filter(|above| find(draft, above).is_some()).last().or(is_manifest.then_some(path))?;
    Some(target.strip_prefix(folder)?.strip_prefix('/')?.into())
}

fn with_resources(text: &[u8], wanted: &BTreeSet<String>, is_gone: impl Fn(&str) -> bool) -> Result<Vec<u8>> {
    let document = json::from_yaml(text)?;
    let texts = |key| json::items(&document[key]).iter().filter_map(Json::as_str);
    let patches = json::items(&document["patches"]).iter().filter_map(|patch| patch["path"].as_str());
    let used = ["resources", "bases", "components", "patchesStrategicMerge"].into_iter().flat_map(texts);
    let used: Vec<_> = used.chain(patches).map(bare).collect();
    let gone: Vec<_> = texts("resources").filter(|resource| is_gone(bare(resource))).collect();
    // A folder whose files are listed one by one would otherwise be included twice.
    let is_used = |new: &str| used.iter().any(|old| *old == new || is_below(old, new));
    let added: Vec<_> =
        wanted.iter().filter(|new| !is_used(new) && !is_gone(new)).map(|new| json!(new)).collect();
    yaml::edit_list(text, "resources", &gone, &added)
}

fn edit(draft: &mut Draft, file: &str, change: impl FnOnce(&Draft, &[u8]) -> Result<Vec<u8>>) -> Result<()> {
    let old = draft.content(file).with_context(|| format!("{file} is not a plain file"))?;
    let new = change(draft, old).with_context(|| format!("edit {file}"))?;
    draft.write(file, new);
    Ok(())
}

/// Seeds a template's file. A kustomization also lists the manifests that its folder had before.
pub fn seed(draft: &mut Draft, path: &str, blob: &Blob) -> Result<()> {
    match folders_above(path).next().filter(|folder| files(folder).iter().any(|file| file == path)) {
        None => draft.seed(path, blob.clone()),
        Some(folder) if find(draft, folder).is_some() => {}
        Some(folder) => {
            let before = draft.base.paths.iter().filter(|path| draft.has(path));
            let before = before.filter_map(|path| resource(draft, folder, path)).collect();
            draft.write(path, with_resources(&blob.content, &before, |_| false).context(path)?);
        }
    }
    Ok(())
}

/// Gives each application environment a kustomization, of what its folder holds.
pub fn environments(draft: &mut Draft, environments: &Environments) -> Result<()> {
    for name in &environments.names {
        let folder = format!("{}/{name}", environments.path);
        if find(draft, &folder).is_none() {
            let held = draft.paths().filter_map(|path| resource(draft, &folder, path)).collect();
            draft.write(&files(&folder)[0], with_resources(EMPTY, &held, |_| false)?);
        }
    }
    Ok(())
}

/// Lists a file in the kustomizations above it, as far as the root, and drops files that we remove.
pub fn link(draft: &mut Draft, root: &str, path: &str) -> Result<()> {
    for folder in folders_above(path).take_while(|folder| folder.len() >= root.len()) {
        let Some(file) = find(draft, folder) else { continue };
        edit(draft, &file, |draft, text| {
            let wanted = resource(draft, folder, path).into_iter().collect();
            with_resources(text, &wanted, |resource| is_removed(draft, &format!("{folder}/{resource}")))
        })?;
    }
    Ok(())
}

fn is_removed(draft: &Draft, target: &str) -> bool {
    let is_in = |path: &String| path == target || is_below(path, target);
    draft.base.paths.iter().any(is_in) && !draft.paths().any(is_in)
}

/// Brings the root's kustomization up to date, if there is one.
pub fn root(
    draft: &mut Draft,
    root: &str,
    template: &BTreeMap<String, Blob>,
    retired: &[String],
) -> Result<()> {
    let Some(file) = find(draft, root) else { return Ok(()) };
    let wanted = match files(root).iter().find_map(|file| template.get(file)) {
        Some(own) => {
            let own = json::from_yaml(&own.content).context("read the template's root kustomization")?;
            json::items(&own["resources"]).iter().filter_map(Json::as_str).map(bare).map(Into::into).collect()
        }
        None => template.keys().filter_map(|path| resource(draft, root, path)).collect(),
    };
    edit(draft, &file, |draft, text| {
        with_resources(text, &wanted, |resource| {
            retired.iter().any(|old| bare(old) == resource)
                || is_removed(draft, &format!("{root}/{resource}"))
        })
    })
}

/// Makes the root Kustomization decrypt. It is a patch, since a bootstrap rewrites gotk-sync.yaml but leaves
/// the kustomization beside it.
pub fn decrypt(draft: &mut Draft, root: &str, flux: &Flux) -> Result<()> {
    let folder = format!("{root}/{}", flux.namespace);
    let file = find(draft, &folder).unwrap_or_else(|| format!("{folder}/kustomization.yaml"));
    let generated = BTreeSet::from(flux_files::NAMES.map(String::from));
    if !draft.has(&file) {
        draft.write(&file, with_resources(EMPTY, &generated, |_| false)?);
    }
    generated.iter().for_each(|name| draft.seed(&format!("{folder}/{name}"), Vec::new()));
    if decrypts(draft, flux, root)? {
        return Ok(());
    }
    edit(draft, &file, |_, text| {
        let document = json::from_yaml(text)?;
        let mut patches = json::items(&document["patches"]).iter().map(|patch| json::text(&patch["patch"]));
        if let Some(last) = patches.rfind(|patch| patch.contains("decryption")) {
            let mut words = last.split(|c: char| !c.is_ascii_alphanumeric() && !"-.".contains(c));
            if words.any(|word| word == flux.age_secret) {
                return Ok(text.into());
            }
            ensure!(
                last.starts_with(DECRYPTION_PATCH),
                "a patch there makes Flux decrypt by other keys; name their Secret in `flux.age_secret`, and \
                 the age key is added beside them"
            );
        }
        let patch = format!("{DECRYPTION_PATCH}'{}'}}}}}}", flux.age_secret);
        let target = json!({ "kind": "Kustomization", "name": flux.namespace });
        yaml::edit_list(text, "patches", &[], &[json!({ "patch": patch, "target": target })])
    })?;
    link(draft, root, &file)
}
