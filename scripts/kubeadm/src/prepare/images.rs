//! The stage `images`: the bundle's archives, imported into containerd.
//!
//! An archive is deleted after its import, and a list of its images' names stays. A later run looks
//! for those in containerd, and so brings back what the kubelet's garbage collection took.

use garboard_sdk::prelude::*;

use super::{
    architecture,
    bundle::{self, Bundle},
    containerd::socket,
};
use crate::{Settings, facts::Facts};

const FOLDER: &str = "/var/lib/garboard-images";

fn look(node: &Node, settings: &Settings) -> Result<Facts> {
    let command = Facts::command(node, "look at the images", include_str!("images.sh"));
    Facts::of(command.args([socket(settings), FOLDER]))
}

/// Whether containerd has one whose name ends so.
pub fn has_image(node: &Node, ending: &str, settings: &Settings) -> Result<bool> {
    Ok(look(node, settings)?.all("image").any(|name| name.ends_with(ending)))
}

pub fn images(node: &Node, settings: &Settings) -> Result<()> {
    let Some(bundle) = &settings.prepare.bundle else { return Ok(()) };
    let facts = look(node, settings)?;
    let bundle = Bundle::open(&bundle::folder(bundle, architecture(facts.get("machine"))?))?;
    let mut leftovers: Vec<_> = facts.all("upload").collect();

    for (path, digest) in bundle.archives() {
        let names = facts.get(&format!("archive {digest}.names"));
        if !names.is_empty() && names.split(' ').all(|name| facts.lists("image", name)) {
            continue;
        }
        report::step(format!("import {path}"));
        let archive = node.file(format!("{FOLDER}/{digest}.tar")).sudo();
        bundle.upload(path, &archive)?;
        let import =
            node.change(["ctr", "--address", socket(settings), "--namespace", "k8s.io", "images", "import"]);
        let import = import.arg(archive.path()).sudo().timeout(settings.prepare.containerd.timeout);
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
    let items = |list: &Json| list.as_array().cloned().unwrap_or_default();
    let mut names = Vec::new();
    if index.succeeded()? {
        let manifests = items(&index.json::<Json>()?["manifests"]);
        names.extend(
            manifests.iter().map(|manifest| manifest["annotations"]["io.containerd.image.name"].clone()),
        );
        // skopeo and podman put the whole name where the standard has only a tag.
        let references =
            manifests.iter().map(|manifest| &manifest["annotations"]["org.opencontainers.image.ref.name"]);
        names.retain(Json::is_string);
        if names.is_empty() {
            names.extend(
                references.filter(|name| name.as_str().is_some_and(|name| name.contains('/'))).cloned(),
            );
        }
    }
    if names.is_empty() && manifest.succeeded()? {
        names.extend(
            items(&manifest.json()?)
                .iter()
                .flat_map(|image| items(&image["RepoTags"]))
                .map(|tag| tag.as_str().map(in_full).into()),
        );
    }
    Ok(names.iter().filter_map(Json::as_str).map(String::from).collect())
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
