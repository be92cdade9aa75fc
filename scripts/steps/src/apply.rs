//! `apply`: local manifests.

use garboard_sdk::prelude::*;

use crate::settings::Step;

pub fn converge(step: &Step, paths: &[String]) -> Result<()> {
    // Everything is read first, so that a missing file leaves the cluster as it was.
    let texts = paths.iter().map(|path| kubectl::read_manifests(path)).collect::<Result<Vec<_>>>()?;
    for (path, text) in texts.into_iter().flatten() {
        let mut manifests = kubectl::manifests(text);
        if let Some(namespace) = &step.namespace {
            manifests = manifests.namespace(namespace);
        }
        manifests.apply().context(path)?;
    }
    Ok(())
}
