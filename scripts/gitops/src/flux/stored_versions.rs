//! The API server refuses a definition that lacks a version in which objects may still be stored. Flux applies
//! definitions first, so it would then deliver nothing at all.

use garboard_sdk::prelude::*;

use super::cluster;

fn check_definition(new: &Json) -> Result<()> {
    let name = json::text(&new["metadata"]["name"]);
    let live = match kubectl::objects("apiextensions.k8s.io/v1", "CustomResourceDefinition").name(name).get()
    {
        Ok(live) => live.unwrap_or_default(),
        Err(error) if cluster::is_not_made_yet(&error) => return Ok(()),
        Err(error) => {
            return Err(error).context("raising Flux's minor version needs the cluster to answer");
        }
    };
    let is_removed =
        |version: &&Json| json::items(&new["spec"]["versions"]).iter().all(|it| it["name"] != **version);
    let storage = json::items(&live["spec"]["versions"]).iter().filter(|it| it["storage"] == true);
    // `flux migrate` moves objects only as far as the installed definition's storage version.
    if let Some(version) = storage.map(|it| &it["name"]).find(is_removed) {
        bail!(
            "the installed Flux stores {name} as {version}, which the new Flux lacks; raise `flux.version` \
             by one minor version at a time, and run `flux migrate` before each"
        );
    }
    if let Some(version) = json::items(&live["status"]["storedVersions"]).iter().find(is_removed) {
        bail!(
            "the cluster may still store {name} as {version}, which the new Flux lacks; run `flux migrate` \
             against the cluster, and `flux migrate -f .` in your repositories, and then apply again"
        );
    }
    Ok(())
}

/// Refuses these components of Flux unless the cluster can take their definitions.
pub fn check(components: &[Json]) -> Result<()> {
    components.iter().filter(|it| it["kind"] == "CustomResourceDefinition").try_for_each(check_definition)
}
