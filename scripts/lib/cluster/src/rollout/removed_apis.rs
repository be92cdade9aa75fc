//! Objects that the next minor's API server could neither read nor delete.

use crate::prelude::*;

/// A line for each kind that `wanted` drops, and of which the cluster has objects.
pub fn obstacles(wanted: Version) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    for (version, kind) in releases::dropped_kinds(wanted) {
        let objects = unless_missing(kubectl::objects(version, kind).items())?.unwrap_or_default();
        problems.extend(objects.first().map(|first| {
            format!(
                "Kubernetes {wanted} has no {kind} of {version}, and the cluster has {}, such as {}; delete them first",
                objects.len(),
                json::text(&first["metadata"]["name"])
            )
        }));
    }
    Ok(problems)
}
