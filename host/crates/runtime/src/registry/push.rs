//! Publishing a module.

use bytes::Bytes;
use garboard_effect::{Code, OrCode, Result};
use oci_client::{RegistryOperation, manifest::OCI_IMAGE_MEDIA_TYPE};
use serde::Serialize;
use serde_json::json;

use super::{
    CONFIG_TYPE, LAYER_TYPE,
    client::{Registry, parse},
};
use crate::{WasmModule, origin::sha256_of};

/// A fixed time, so that the same module always has the same manifest.
const CREATED: &str = "1970-01-01T00:00:00Z";

#[derive(Debug, Serialize)]
pub struct Pushed {
    /// With its tag.
    pub reference: String,
    /// Of the .wasm file, for a workflow's `sha256:`.
    pub sha256: String,
    /// A reference that pins by itself, with the manifest's digest.
    pub pinned: String,
}

pub(crate) async fn push(module: &WasmModule, wasm: Bytes, text: &str) -> Result<Pushed> {
    let reference = parse(text)?;
    if reference.digest().is_some() {
        return Err(Code::Invalid.with("a module is pushed to a tag, not to a digest"));
    }
    let digest = |bytes: &[u8]| format!("sha256:{}", sha256_of(bytes));
    let component = module.program.linked.instance_pre().component();
    let (engine, shape) = (component.engine(), component.component_type());
    let exports: Vec<_> = shape.exports(engine).map(|(name, _)| name).collect();
    let imports: Vec<_> = shape.imports(engine).map(|(name, _)| name).collect();
    let config = json!({
        "created": CREATED,
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [digest(&wasm)],
        "component": { "exports": exports, "imports": imports },
    });
    let config = Bytes::from(config.to_string());
    let descriptor =
        |kind, blob: &[u8]| json!({ "mediaType": kind, "digest": digest(blob), "size": blob.len() });
    let manifest = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_MEDIA_TYPE,
        "config": descriptor(CONFIG_TYPE, &config),
        "layers": [descriptor(LAYER_TYPE, &wasm)],
        "annotations": {
            "org.opencontainers.image.title": module.description.name,
            "org.opencontainers.image.version": module.description.version,
            "org.opencontainers.image.description": module.description.summary,
        },
    });
    let manifest = manifest.to_string();
    let pinned =
        format!("oci://{}/{}@{}", reference.registry(), reference.repository(), digest(manifest.as_bytes()));

    let registry = Registry::connect(&reference, RegistryOperation::Push).await?;
    for blob in [wasm, config] {
        let digest = digest(&blob);
        registry.ask(|| registry.client.push_blob(&reference, blob.clone(), &digest)).await?;
    }
    let kind = OCI_IMAGE_MEDIA_TYPE.parse().or_code(Code::Failed, "name the manifest's type")?;
    registry
        .ask(|| registry.client.push_manifest_raw(&reference, manifest.clone(), Clone::clone(&kind)))
        .await?;
    Ok(Pushed { reference: format!("oci://{}", reference.whole()), sha256: module.sha256.clone(), pinned })
}
