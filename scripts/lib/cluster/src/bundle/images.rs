//! The stage `images`: the bundle's archives, imported into containerd.
//!
//! An archive is deleted after its import, and a list of its images' names stays. A later run looks
//! for those in containerd, and so brings back what the kubelet's garbage collection took.

use garboard_sdk::json::items;

use super::Bundle;
use crate::{bundle, prelude::*};

const FOLDER: &str = "/var/lib/garboard-images";

fn look(node: &Node, socket: &str) -> Result<Facts> {
    let command = Facts::command(node, "look at the images", include_str!("images.sh"));
    Facts::of(command.args([socket, FOLDER]))
}

/// Whether containerd has one whose name ends so.
pub fn has_image(node: &Node, socket: &str, ending: &str) -> Result<bool> {
    Ok(look(node, socket)?.all("image").any(|name| name.ends_with(ending)))
}

/// `socket` is containerd's, and `timeout` is for one archive.
pub fn import(node: &Node, bundle: Option<&str>, socket: &str, timeout: TimeSpan) -> Result<()> {
    let Some(bundle) = bundle else { return Ok(()) };
    let facts = look(node, socket)?;
    let bundle = Bundle::open(&bundle::folder(bundle, bundle::architecture(facts.get("machine"))?))?;
    let mut leftovers: Vec<_> = facts.all("upload").collect();

    for (path, digest) in bundle.archives() {
        let names = facts.get(&format!("archive {digest}.names"));
        if !names.is_empty() && names.split(' ').all(|name| facts.lists("image", name)) {
            continue;
        }
        report::step(format!("import {path}"));
        let archive = node.file(format!("{FOLDER}/{digest}.tar")).sudo();
        bundle.upload(path, &archive)?;
        let import = node.change(["ctr", "--address", socket, "--namespace", "k8s.io", "images", "import"]);
        let import = import.arg(archive.path()).sudo().timeout(timeout);
        if !import.run().with_context(|| format!("import {path}"))?.is_withheld() {
            let names = names_in(node, archive.path())?.join(" ");
            ensure!(!names.is_empty(), "{path} gives no image a name; save it again by its tag");
            node.file(format!("{FOLDER}/{digest}.names")).sudo().write(names + "\n")?;
        }
        archive.remove()?;
        leftovers.retain(|leftover| *leftover != archive.path());
    }
    leftovers.into_iter().try_for_each(|path| node.file(path).sudo().remove().map(drop))
}

/// From an OCI archive's index, or else from the manifest that `docker save` writes.
fn names_in(node: &Node, archive: &str) -> Result<Vec<String>> {
    let member = |name| node.observe(["tar", "-xOf", archive, "--no-anchored", name]).sudo();
    let [index, manifest] = outputs([member("index.json"), member("manifest.json")])?;
    let mut names = Vec::new();
    if index.succeeded()? {
        let index: Json = index.json()?;
        let annotated =
            |key| items(&index["manifests"]).iter().filter_map(move |it| it["annotations"][key].as_str());
        names.extend(annotated("io.containerd.image.name").map(String::from));
        if names.is_empty() {
            // skopeo and podman put the whole name where the standard has only a tag.
            let references = annotated("org.opencontainers.image.ref.name");
            names.extend(references.filter(|name| name.contains('/')).map(String::from));
        }
    }
    if names.is_empty() && manifest.succeeded()? {
        let manifest: Json = manifest.json()?;
        let tags = items(&manifest).iter().flat_map(|image| items(&image["RepoTags"]));
        names.extend(tags.filter_map(Json::as_str).map(in_full));
    }
    Ok(names)
}

/// As containerd stores one of Docker's short names.
pub fn in_full(name: &str) -> String {
    match name.split_once('/') {
        None => format!("docker.io/library/{name}"),
        Some(("docker.io", rest)) if !rest.contains('/') => in_full(rest),
        Some((host, _)) if host.contains(['.', ':']) || host == "localhost" => name.into(),
        Some(_) => format!("docker.io/{name}"),
    }
}
