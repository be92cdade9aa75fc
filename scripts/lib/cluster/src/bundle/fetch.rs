//! Filling a bundle. SHA256SUMS lists a file only once it is whole, so a later run fetches just what is missing.

use std::collections::BTreeMap;

use super::parse_sums;
use crate::{bundle, prelude::*};

/// One architecture's part.
pub struct Folder<'a> {
    architecture: &'a str,
    path: String,
    sums: BTreeMap<String, String>,
}

impl<'a> Folder<'a> {
    pub fn open(bundle: &str, architecture: &'a str) -> Result<Self> {
        let path = bundle::folder(bundle, architecture);
        let text = File::local(format!("{path}/SHA256SUMS")).read_text()?.unwrap_or_default();
        let sums = parse_sums(&text).map_err(|why| Code::Failed.with(format!("{path}/SHA256SUMS, {why}")))?;
        Ok(Self { architecture, path, sums })
    }

    /// Its SHA-256 must be published beside it.
    pub fn fetch_program(&mut self, program: &str, url: &str) -> Result<()> {
        let name = format!("bin/{program}");
        let published = http::get(format!("{url}.sha256")).follow_redirects().send()?.check()?.text()?;
        let digest = published.split_whitespace().next().unwrap_or_default().to_lowercase();
        let (file, draft) = (self.file(&name).mode(0o755), self.file(&format!("{name}.part")));
        if file.sha256()?.as_ref() != Some(&digest) {
            let curl = process::change(["curl", "--fail", "--silent", "--show-error", "--location"])
                .args(["--retry", "2", "--globoff", "--create-dirs"])
                .args(["--url", url, "--output", draft.path()]);
            if curl.run()?.is_withheld() {
                return Ok(());
            }
            if draft.sha256()?.as_ref() != Some(&digest) {
                draft.remove()?;
                bail!("{url} doesn't have the SHA-256 that is published beside it, so it was not kept");
            }
            file.upload(draft.path())?;
        }
        draft.remove()?;
        self.list(&name, digest)
    }

    /// Returns its archive's path in the folder.
    pub fn fetch_image(&mut self, image: &str) -> Result<String> {
        // skopeo would take a colon for the end of the path.
        let archive = format!("{}.tar", image.replace(['/', ':'], "_"));
        let name = format!("images/{archive}");
        let file = self.file(&name);
        if self.sums.contains_key(&name) && file.sha256()?.as_ref() == self.sums.get(&name) {
            return Ok(name);
        }
        file.remove()?;
        self.file("images").make_directory()?;
        let copy = process::change(["skopeo", "copy", "--quiet", "--retry-times=2", "--override-os=linux"])
            .args([format!("--override-arch={}", self.architecture), format!("docker://{image}")])
            .arg(format!("oci-archive:{archive}:{image}"));
        if !copy.cwd(self.file("images").path()).run()?.is_withheld() {
            self.list(&name, file.sha256()?.with_context(|| format!("skopeo left no {}", file.path()))?)?;
        }
        Ok(name)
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
