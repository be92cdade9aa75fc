//! The operational secrets: those of the settings, over those of the operator's own SOPS file.

use std::collections::BTreeMap;

use garboard_sdk::prelude::*;

use crate::{check, settings::Settings, sops};

/// By path, and then by key.
pub type Entries = BTreeMap<String, BTreeMap<String, Value>>;

pub fn are_set(settings: &Settings) -> bool {
    !settings.operational.is_empty() || settings.operational_from.is_some()
}

/// SOPS leaves keys in the clear, so the encrypted map `shape` says what the decrypted one holds.
fn collect(entries: &mut Entries, path: &str, shape: &Json, decrypted: &Secret) -> Result<()> {
    for (key, inner) in shape.as_object().into_iter().flatten() {
        let below = if path.is_empty() { key.clone() } else { format!("{path}/{key}") };
        if below == "sops" {
            continue;
        }
        let value = decrypted.pointer(&format!("/{}", key.replace('~', "~0").replace('/', "~1")))?;
        if inner.is_object() {
            ensure!(
                check::is_path(&below),
                "`{below}` is no path of letters, digits, `-`, `_` and `.`; rename it"
            );
            collect(entries, &below, inner, &value)?;
        } else {
            let is_text = !(inner.is_array() || inner.is_null());
            ensure!(
                is_text && !path.is_empty(),
                "`{below}` must be text under a path, as in `shop/db: {{ user: … }}`"
            );
            entries.entry(path.into()).or_default().insert(key.clone(), value.into());
        }
    }
    Ok(())
}

fn read(settings: &Settings, path: &str) -> Result<Entries> {
    let file = File::local(path).read_existing()?;
    let shape = json::from_yaml(file.as_slice())?;
    ensure!(shape["sops"].is_object(), "it is not encrypted; run `sops encrypt --in-place` on it");
    let decrypted =
        sops::decrypt(&settings.age, &file).context("`age.key` or a key of yours must decrypt it")?;
    let mut entries = Entries::new();
    collect(&mut entries, "", &shape, &decrypted)?;
    Ok(entries)
}

pub fn entries(settings: &Settings) -> Result<Entries> {
    let from_file =
        |path: &String| read(settings, path).with_context(|| format!("`operational_from`, {path}"));
    let mut entries = settings.operational_from.as_ref().map(from_file).transpose()?.unwrap_or_default();
    for (path, keys) in &settings.operational {
        entries.entry(path.clone()).or_default().extend(keys.clone());
    }
    Ok(entries)
}
