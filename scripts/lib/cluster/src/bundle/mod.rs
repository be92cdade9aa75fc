//! An air-gapped bundle on the operator's machine. Only what its SHA256SUMS lists is ever used.

pub mod fetch;
pub mod images;

use std::collections::BTreeMap;

use crate::prelude::*;

/// The part of a bundle that is for one architecture.
pub struct Bundle {
    folder: String,
    /// Digests by path.
    sums: BTreeMap<String, String>,
}

/// Kubernetes' name for what `uname -m` prints.
pub fn architecture(machine: &str) -> Result<&'static str> {
    match machine {
        "x86_64" => Ok("amd64"),
        "aarch64" | "arm64" => Ok("arm64"),
        other => bail!("its architecture is {other}, not amd64 or arm64"),
    }
}

pub fn folder(bundle: &str, architecture: &str) -> String {
    format!("{}/{architecture}", bundle.trim_end_matches('/'))
}

impl Bundle {
    pub fn open(folder: &str) -> Result<Self> {
        let path = format!("{folder}/SHA256SUMS");
        let sums = parse_sums(&File::local(&path).read_existing_text()?)
            .map_err(|why| Code::Failed.with(format!("{path}, {why}")))?;
        Ok(Self { folder: folder.into(), sums })
    }

    /// The image archives' paths and digests.
    pub fn archives(&self) -> impl Iterator<Item = (&String, &String)> {
        self.sums.iter().filter(|(path, _)| path.starts_with("images/") && path.ends_with(".tar"))
    }

    /// Uploads a file if the node's differs, but never one with a wrong checksum.
    pub fn upload(&self, path: &str, to: &File) -> Result<bool> {
        self.verify(path)?;
        to.upload(&format!("{}/{path}", self.folder))
    }

    /// Each file is hashed once in a run, however many nodes get it.
    fn verify(&self, path: &str) -> Result<()> {
        let (folder, file) = (&self.folder, format!("{}/{path}", self.folder));
        let listed =
            self.sums.get(path).with_context(|| format!("{folder}/SHA256SUMS doesn't list {path}"))?;
        let hash = || File::local(&file).sha256()?.with_context(|| format!("{file} does not exist"));
        let found = state::this_run().get_or_make(&format!("bundle/{listed}/{file}"), hash)?.into_text()?;
        ensure!(
            found == *listed,
            "{file} has the SHA-256 {found}, but SHA256SUMS says {listed}; copy it again"
        );
        Ok(())
    }
}

/// Everything that is wrong with one architecture's folder.
pub fn problems(folder: &str, programs: &[&str]) -> Result<Vec<String>> {
    let mut results = Vec::new();
    match Bundle::open(folder) {
        Err(error) => results.push(Err(error)),
        Ok(bundle) => {
            let mut paths: Vec<_> = bundle.archives().map(|(path, _)| path.clone()).collect();
            let present = File::local(format!("{folder}/images")).entries()?.unwrap_or_default();
            let present = present.iter().filter(|name| name.ends_with(".tar") && !name.starts_with('.'));
            paths.extend(present.map(|name| format!("images/{name}")));
            paths.extend(programs.iter().map(|name| format!("bin/{name}")));
            paths.sort();
            paths.dedup();
            results.extend(paths.iter().map(|path| bundle.verify(path)));
        }
    }
    let errors = results.into_iter().filter_map(Result::err);
    errors.map(|error| if error.code == Code::Stopped { Err(error) } else { Ok(error.message) }).collect()
}

/// What `sha256sum` writes, in text or binary mode or with `--tag`.
pub fn parse_sums(text: &str) -> Result<BTreeMap<String, String>, String> {
    let mut sums = BTreeMap::new();
    for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines().map(str::trim)) {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let tagged = line.strip_prefix("SHA256 (").and_then(|rest| rest.rsplit_once(") = "));
        let plain =
            || line.split_once([' ', '\t']).map(|(sum, path)| (path.trim_start_matches([' ', '*']), sum));
        let is_sum = |sum: &str| sum.len() == 64 && sum.bytes().all(|digit| digit.is_ascii_hexdigit());
        let Some((path, sum)) = tagged.or_else(plain).filter(|(_, sum)| is_sum(sum)) else {
            return Err(format!("line {number}: expected a SHA-256 and a path, as sha256sum writes them"));
        };
        let (path, sum) = (path.trim_start_matches("./"), sum.to_lowercase());
        if path.split('/').any(|step| matches!(step, "" | "..")) {
            return Err(format!("line {number}: `{path}` is not a path inside the folder"));
        }
        if sums.insert(path.to_owned(), sum.clone()).is_some_and(|earlier| earlier != sum) {
            return Err(format!("line {number}: {path} is listed twice, with different checksums"));
        }
    }
    Ok(sums)
}
