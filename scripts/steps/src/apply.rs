//! `apply`: local manifests.

use garboard_sdk::prelude::*;

use crate::settings::Step;

pub fn converge(step: &Step, paths: &[String]) -> Result<()> {
    let mut manifests = kubectl::local_manifests(paths).ignore_fields(&step.ignore_fields);
    if let Some(namespace) = &step.namespace {
        manifests = manifests.namespace(namespace);
    }
    manifests.apply().map(drop)
}
