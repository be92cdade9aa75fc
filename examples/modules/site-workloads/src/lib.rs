//! Takes the place of the control-plane example's `workloads`:
//!
//! ```yaml
//! - use: site_workloads.wasm
//!   replaces: control-plane/workloads
//!   allow: { kubectl: [site], cluster_kinds: [Namespace] }
//!   with: { owner: platform-team }
//! ```

use garboard_sdk::prelude::*;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    /// Who runs this site.
    owner: String,
}

pub fn workflow() -> Workflow<Settings> {
    Workflow::new("site-workloads", env!("CARGO_PKG_VERSION"))
        .summary("A site's own objects")
        .wants(Permission::Kubectl, ["site"])
        .wants(Permission::ClusterKinds, ["Namespace"])
        .action(
            Action::new("apply", "Apply the site's objects").stages([Stage::once("workloads", workloads)]),
        )
}

garboard_sdk::export!(workflow);

fn workloads(settings: &Settings) -> Result<()> {
    kubectl::apply(&json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": "site" } }))?;
    kubectl::apply(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": { "namespace": "site", "name": "site" },
        "data": { "owner": settings.owner },
    }))?;
    Ok(())
}

#[test]
fn it_names_the_owner_and_survives_any_interruption() {
    let mut bed = garboard_sdk::testing::Bed::new(workflow, json!({ "owner": "platform-team" }));
    bed.sweep("apply");
    assert_eq!(bed.world.cluster.get("ConfigMap", "site", "site").unwrap()["data"]["owner"], "platform-team");
}
