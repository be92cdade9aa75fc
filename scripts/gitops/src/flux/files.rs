//! The two files of an earlier bootstrap. Flux installs itself from them, so a change to its installation
//! is a change to them, and goes into the pull request.

use garboard_sdk::prelude::*;

use super::{
    cluster::{self, Sync},
    flags::{self, Flags},
    stored_versions,
};
use crate::{draft::Draft, settings::Flux};

pub const NAMES: [&str; 2] = ["gotk-components.yaml", "gotk-sync.yaml"];

pub fn paths(flux: &Flux, root: &str) -> [String; 2] {
    NAMES.map(|name| format!("{root}/{}/{name}", flux.namespace))
}

/// A file that is missing has no objects, like the empty one that waits for the first bootstrap.
pub fn objects(path: &str, content: Option<&[u8]>) -> Result<Vec<Json>> {
    json::all_from_yaml(content.unwrap_or_default()).context(path)
}

/// Whether gotk-sync.yaml itself makes the root decrypt. It is refused if it does so by other keys.
pub fn decrypts(draft: &Draft, flux: &Flux, root: &str) -> Result<bool> {
    let [_, path] = paths(flux, root);
    let root = Sync::among(flux, &objects(&path, draft.content(&path))?).root.unwrap_or_default();
    cluster::refuse_other_decryption(flux, &root)?;
    Ok(root["spec"]["decryption"].is_object())
}

/// The text of gotk-components.yaml for these flags.
pub fn export(flux: &Flux, wanted: &Flags) -> Result<Vec<u8>> {
    let export = process::observe(["flux", "install", "--export", "--namespace", &flux.namespace]);
    export.args(flags::words(wanted)).bytes()
}

fn update_components(draft: &mut Draft, flux: &Flux, path: &str, earlier: &[String]) -> Result<()> {
    let installed = flags::of_components(&objects(path, draft.content(path))?);
    let wanted = flags::wanted(flux, &installed, earlier);
    if wanted != installed {
        flags::refuse_downgrade(&installed, &wanted)?;
        flags::check_program(&wanted)?;
        let components = export(flux, &wanted)?;
        if flags::raises_minor(&installed, &wanted) {
            stored_versions::check(&objects(path, Some(&components))?)?;
        }
        draft.write(path, components);
    }
    Ok(())
}

fn update_source(draft: &mut Draft, flux: &Flux, path: &str, earlier: &[String]) -> Result<()> {
    let text = str::from_utf8(draft.content(path).unwrap_or_default()).context(path)?;
    let mut documents: Vec<_> = text.split("\n---").map(String::from).collect();
    for document in &mut documents {
        let Some(source) = Sync::among(flux, &objects(path, Some(document.as_bytes()))?).source else {
            continue;
        };
        let installed = flags::of_source(&source);
        let mut spec = json!({});
        for (name, value) in flags::wanted(flux, &installed, earlier) {
            match name.as_str() {
                _ if installed.get(&name) == Some(&value) => {}
                "secret-name" => spec["secretRef"] = json!({ "name": value }),
                "recurse-submodules" => spec["recurseSubmodules"] = (value == "true").into(),
                _ => spec["interval"] = value.into(),
            }
        }
        if spec != json!({}) {
            let edited = Value::from(document.as_str()).merged(&json!({ "spec": spec }))?.into_text()?;
            *document = format!("\n{}{}", edited.trim(), if document.ends_with('\n') { "\n" } else { "" });
            draft.write(path, documents.join("\n---").into_bytes());
            break;
        }
    }
    Ok(())
}

/// Carries `flux.version` and `flux.args` into the files, if a bootstrap has filled them.
pub fn update(draft: &mut Draft, flux: &Flux, root: &str, earlier: &[String]) -> Result<()> {
    let [components, sync] = paths(flux, root);
    update_components(draft, flux, &components, earlier)?;
    update_source(draft, flux, &sync, earlier)
}
