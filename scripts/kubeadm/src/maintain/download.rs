//! The action `bundle`: all that a version needs from Kubernetes, fetched to this machine.
//!
//! SHA256SUMS lists a file only once it is whole, so a later run fetches just what is missing.

use std::collections::BTreeMap;

use garboard_sdk::prelude::*;

use crate::{
    Settings,
    prepare::{self, PROGRAMS, bundle},
    version::Version,
};

pub fn check(settings: &Settings) -> Result<()> {
    let missing = || Error::in_settings("/bundle", "set `bundle` to the folder that is to hold it");
    settings.prepare.bundle.as_ref().map(drop).ok_or_else(missing)
}

/// One architecture's part.
struct Folder<'a> {
    architecture: &'a str,
    path: String,
    sums: BTreeMap<String, String>,
}

impl<'a> Folder<'a> {
    fn all(settings: &'a Settings) -> Result<Vec<Self>> {
        let open = |architecture: &'a String| {
            let path = bundle::folder(settings.prepare.bundle.as_deref().unwrap_or_default(), architecture);
            let text = File::local(format!("{path}/SHA256SUMS")).read_text()?.unwrap_or_default();
            let sums = bundle::parse_sums(&text)
                .map_err(|why| Code::Failed.with(format!("{path}/SHA256SUMS, {why}")))?;
            Ok(Self { architecture, path, sums })
        };
        settings.maintain.download.architectures.iter().map(open).collect()
    }

    fn file(&self, name: &str) -> File {
        File::local(format!("{}/{name}", self.path))
    }

    fn list(&mut self, name: &str, digest: String) -> Result<()> {
        self.sums.insert(name.into(), digest);
        let lines = self.sums.iter().map(|(name, digest)| format!("{digest}  {name}\n"));
        self.file("SHA256SUMS").write(lines.collect::<String>()).map(drop)
    }
}

fn program_url(name: &str, architecture: &str, settings: &Settings) -> String {
    let base = settings.maintain.download.programs_url.trim_end_matches('/');
    format!("{base}/{name}")
        .replace("{version}", &settings.version.to_string())
        .replace("{arch}", architecture)
}

pub fn programs(settings: &Settings) -> Result<()> {
    for mut folder in Folder::all(settings)? {
        for program in PROGRAMS {
            let (name, url) = (format!("bin/{program}"), program_url(program, folder.architecture, settings));
            let published = http::get(format!("{url}.sha256")).follow_redirects().send()?.check()?.text()?;
            let digest = published.split_whitespace().next().unwrap_or_default().to_lowercase();
            let (file, draft) = (folder.file(&name).mode(0o755), folder.file(&format!("{name}.part")));
            if file.sha256()?.as_ref() != Some(&digest) {
                let curl = process::change([
                    "curl",
                    "--fail",
                    "--silent",
                    "--show-error",
                    "--location",
                    "--retry",
                    "2",
                ]);
                let curl = curl.args(["--globoff", "--create-dirs", "--url", &url, "--output", draft.path()]);
                if curl.run()?.is_withheld() {
                    continue;
                }
                if draft.sha256()?.as_ref() != Some(&digest) {
                    draft.remove()?;
                    bail!("{url} doesn't have the SHA-256 that is published beside it, so it was not kept");
                }
                file.upload(draft.path())?;
            }
            draft.remove()?;
            folder.list(&name, digest)?;
        }
    }
    Ok(())
}

fn listed_by_kubeadm(settings: &Settings) -> Result<Vec<String>> {
    let (program, wanted) = (&settings.maintain.download.kubeadm, settings.version);
    let found = match process::observe([program, "version", "--output", "short"]).text() {
        Ok(text) => Version::among(&text),
        Err(error) if error.may_pass() => None,
        Err(error) => return Err(error),
    };
    ensure!(
        found == Some(wanted),
        "only kubeadm {wanted} can list its images, and `{program}` is not that. On Linux, set `download.kubeadm` \
         to the bundle's own, such as {}/bin/kubeadm; or set `download.images`",
        bundle::folder(settings.prepare.bundle.as_deref().unwrap_or_default(), "amd64")
    );
    let list =
        process::observe([program, "config", "images", "list", &format!("--kubernetes-version={wanted}")]);
    let list = list.args(settings.image_repository.iter().map(|name| format!("--image-repository={name}")));
    Ok(list.text()?.lines().map(String::from).collect())
}

pub fn images(settings: &Settings) -> Result<()> {
    let own = &settings.maintain.download;
    let mut images = own.images.clone().map_or_else(|| listed_by_kubeadm(settings), Ok)?;
    images.extend(own.extra_images.iter().chain(settings.vip.iter().map(|vip| &vip.image)).cloned());
    let mut rows = Vec::new();
    for mut folder in Folder::all(settings)? {
        let architecture = folder.architecture;
        let programs = PROGRAMS
            .map(|name| [format!("{architecture}/bin/{name}"), program_url(name, architecture, settings)]);
        rows.extend(programs);
        for image in images.iter().map(|image| prepare::in_full(image)) {
            // skopeo would take a colon for the end of the path.
            let archive = format!("{}.tar", image.replace(['/', ':'], "_"));
            let name = format!("images/{archive}");
            rows.push([format!("{architecture}/{name}"), image.clone()]);
            let file = folder.file(&name);
            if folder.sums.contains_key(&name) && file.sha256()?.as_ref() == folder.sums.get(&name) {
                continue;
            }
            file.remove()?;
            folder.file("images").make_directory()?;
            let copy =
                process::change(["skopeo", "copy", "--quiet", "--retry-times=2", "--override-os=linux"])
                    .args([format!("--override-arch={architecture}"), format!("docker://{image}")])
                    .arg(format!("oci-archive:{archive}:{image}"))
                    .cwd(folder.file("images").path());
            if !copy.run()?.is_withheld() {
                folder.list(
                    &name,
                    file.sha256()?.with_context(|| format!("skopeo left no {}", file.path()))?,
                )?;
            }
        }
    }
    report::table("Bundle", ["file", "from"], rows);
    let apt = &settings.prepare.apt;
    let packages = apt.base_packages.iter().chain(&apt.extra_packages).map(String::as_str);
    let packages: Vec<_> = packages.chain(["containerd", "containernetworking-plugins"]).collect();
    if settings.version.minor < 31 {
        report::warn("kubeadm before 1.31 also needs crictl on each node, which is no part of a bundle");
    }
    report::note(format!(
        "nodes also need these packages, installed or from a mirror: {}",
        packages.join(", ")
    ));
    Ok(())
}
