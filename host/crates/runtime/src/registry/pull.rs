//! Fetching a module. A registry is trusted for nothing that a digest can tell.

use std::time::Duration;

use futures::StreamExt;
use garboard_effect::{Code, OrCode, Result};
use oci_client::{
    Reference, RegistryOperation,
    manifest::{
        IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
        OCI_IMAGE_MEDIA_TYPE, OciImageManifest,
    },
};
use tokio::sync::OnceCell;

use super::{
    CONFIG_TYPE, LAYER_TYPE, Store,
    client::{Registry, parse},
};
use crate::origin::{Binary, MAX_MODULE_MIB, check_pin, sha256_of};

/// The others are asked for so that an image is refused as an image, and not as missing.
const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_MEDIA_TYPE,
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
];
const MAX_MANIFEST_MIB: usize = 4;
const MANIFEST_TIME: Duration = Duration::from_secs(60);

/// A pinned module that this reference has led to before needs no network. The store alone would
/// let a pin pick another module than the reference names.
pub(crate) async fn pull(
    text: &str,
    pin: Option<&str>,
    store: &Store,
    tell: impl Fn(&str),
) -> Result<Binary> {
    let reference = parse(text)?;
    let stored = |sha256: &str| Some(Binary { bytes: store.get(sha256)?.into(), sha256: sha256.to_owned() });
    let was_at = |sha256: &&str| store.has_link(&reference.whole(), sha256);
    if let Some(binary) = pin.filter(|_| reference.digest().is_none()).filter(was_at).and_then(stored) {
        return Ok(binary);
    }
    let connection = OnceCell::new();
    let registry = || connection.get_or_try_init(|| Registry::connect(&reference, RegistryOperation::Pull));
    let keep = |bytes: &[u8]| {
        if let Err(cause) = store.put(&reference.whole(), bytes) {
            tell(&format!("{text} will be fetched again, as {} can't keep it: {cause}", store.0.display()));
        }
    };

    let known = reference.digest().and_then(|digest| digest.strip_prefix("sha256:"));
    let known = known.filter(was_at).and_then(|sha256| store.get(sha256));
    let is_known = known.is_some();
    let manifest = match known {
        Some(manifest) => manifest,
        None => fetch_manifest(registry().await?, &reference).await?,
    };
    let (sha256, size) = layer_of(&manifest)?;
    match pin {
        Some(pin) if pin == sha256_of(&manifest) => {
            return Err(Code::Invalid.with(format!(
                "the pin is the manifest's digest, which belongs after `@` in the reference; the .wasm file's is `sha256: {sha256}`"
            )));
        }
        Some(pin) => check_pin(&sha256, pin)?,
        None if reference.digest().is_none() => {
            tell(&format!(
                "{text} is not pinned, so it may change: its workflow should say `sha256: {sha256}`"
            ));
        }
        None => {}
    }
    if !is_known {
        keep(&manifest);
    }
    if let Some(binary) = stored(&sha256) {
        if !was_at(&sha256.as_str()) {
            keep(&binary.bytes);
        }
        return Ok(binary);
    }
    tell(&format!("fetching {text}"));
    let bytes = fetch_layer(registry().await?, &reference, &sha256, size).await?;
    keep(&bytes);
    Ok(Binary { bytes: bytes.into(), sha256 })
}

/// The client checks it against a digest in the reference.
async fn fetch_manifest(registry: &Registry, reference: &Reference) -> Result<Vec<u8>> {
    let asking =
        registry.ask(|| registry.client.pull_manifest_raw(reference, &registry.login.auth, &MANIFEST_TYPES));
    let answer =
        tokio::time::timeout(MANIFEST_TIME, asking).await.or_code(Code::Unreachable, "fetch its manifest")?;
    Ok(answer?.0.into())
}

/// The .wasm file's digest and size.
fn layer_of(manifest: &[u8]) -> Result<(String, usize)> {
    if manifest.len() > MAX_MANIFEST_MIB << 20 {
        return Err(Code::Invalid.with(format!("its manifest is larger than {MAX_MANIFEST_MIB} MiB")));
    }
    let manifest = serde_json::from_slice::<OciImageManifest>(manifest).ok();
    let layers =
        manifest.filter(|manifest| manifest.config.media_type == CONFIG_TYPE).map(|manifest| manifest.layers);
    let (sha256, size) = match layers.as_deref() {
        Some([layer]) if layer.media_type == LAYER_TYPE => (layer.digest.strip_prefix("sha256:"), layer.size),
        _ => (None, 0),
    };
    let sha256 = sha256.ok_or_else(|| {
        Code::Invalid.with(format!(
            "it is not a WebAssembly artifact with one {LAYER_TYPE} layer and a SHA-256 digest: publish it with `garboard push`"
        ))
    })?;
    let size = usize::try_from(size).ok().filter(|size| *size as u64 <= MAX_MODULE_MIB << 20);
    let too_large =
        || Code::Invalid.with(format!("it is larger than {MAX_MODULE_MIB} MiB, the limit for a module"));
    Ok((sha256.to_owned(), size.ok_or_else(too_large)?))
}

async fn fetch_layer(
    registry: &Registry,
    reference: &Reference,
    sha256: &str,
    size: usize,
) -> Result<Vec<u8>> {
    let digest = format!("sha256:{sha256}");
    // By its digest alone, so that no URL in the manifest is followed.
    let mut stream =
        registry.ask(|| registry.client.pull_blob_stream(reference, digest.as_str())).await?.stream;
    let mut bytes = Vec::with_capacity(size);
    while bytes.len() <= size
        && let Some(chunk) = stream.next().await
    {
        match chunk {
            Ok(chunk) => bytes.extend_from_slice(&chunk),
            Err(cause) if bytes.len() < size => {
                return Err(Code::Unreachable.with(format!("its download broke off ({cause}): try again")));
            }
            Err(_) => break,
        }
    }
    if sha256_of(&bytes) != sha256 {
        return Err(Code::Invalid.with(format!(
            "what the registry sent is not {digest}, which its manifest names: push the module again"
        )));
    }
    Ok(bytes)
}
