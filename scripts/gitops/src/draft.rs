//! What a repository should hold, and the changes that take a branch there.

use std::collections::{BTreeMap, BTreeSet};

use garboard_sdk::prelude::*;

use crate::{
    flux::{files, flags},
    kustomization,
    remote::{Blob, Changes, Snapshot},
    sealed::{self, Sealed},
    settings::{Repository, Settings},
    templates,
};

/// Binds a repository to a cluster, and lists the encrypted files and the flags of Flux that are ours.
const MARKER: &str = ".garboard-cluster";
const FORMAT: u32 = 1;

pub fn is_below(path: &str, folder: &str) -> bool {
    path.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

/// The folders above a path, nearest first.
pub fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(at, _)| &path[..at])
}

/// A branch with changes laid over it.
pub struct Draft<'a> {
    pub base: &'a Snapshot,
    pub changes: Changes,
}

impl Draft<'_> {
    pub fn has(&self, path: &str) -> bool {
        self.changes.get(path).map_or(self.base.paths.contains(path), Option::is_some)
    }

    pub fn content(&self, path: &str) -> Option<&[u8]> {
        match self.changes.get(path) {
            Some(change) => change.as_ref().map(|blob| blob.content.as_slice()),
            None => self.base.contents.get(path).map(Vec::as_slice),
        }
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.base.paths.iter().chain(self.changes.keys()).filter(|path| self.has(path))
    }

    pub fn write(&mut self, path: &str, blob: impl Into<Blob>) {
        self.changes.insert(path.into(), Some(blob.into()));
    }

    /// Writes a file that is the operator's from then on.
    pub fn seed(&mut self, path: &str, blob: impl Into<Blob>) {
        if !self.has(path) {
            self.write(path, blob);
        }
    }

    fn drop_idle_changes(&mut self) {
        let base = self.base;
        self.changes.retain(|path, blob| {
            blob.as_ref().is_none_or(|blob| base.contents.get(path) != Some(&blob.content))
        });
    }

    /// Git would let a new file silently take the place of a folder, and the other way round.
    fn finish(self) -> Result<Changes> {
        for path in self.paths() {
            if let Some(file) = folders_above(path).find(|folder| self.has(folder)) {
                bail!(
                    "{file} would be both a file and a folder; rename it in the template or the repository"
                );
            }
        }
        Ok(self.changes)
    }
}

pub struct Wanted<'a> {
    settings: &'a Settings,
    repository: &'a Repository,
    cluster: String,
    /// Flux's root, in the Flux repository.
    root: Option<String>,
    template: BTreeMap<String, Blob>,
    sealed: BTreeMap<String, Sealed<'a>>,
}

impl<'a> Wanted<'a> {
    pub fn new(settings: &'a Settings, repository: &'a Repository) -> Result<Self> {
        let is_flux = repository.name == settings.repositories.flux.name;
        let root = is_flux.then(|| settings.root()).transpose()?;
        let read = |folder| templates::read(folder, &templates::values(settings)?);
        let template = repository.template.as_deref().map(read).transpose()?.unwrap_or_default();
        for folder in &repository.owned {
            let is_filled = template.keys().any(|path| is_below(path, folder));
            ensure!(
                is_filled,
                "the template has nothing in the owned folder {folder}, which would be emptied"
            );
            let system = root.iter().map(|root| format!("{root}/{}/", settings.flux.namespace));
            let holds_flux = system.into_iter().any(|system| is_below(&system, folder));
            ensure!(!holds_flux, "the folder {folder} can't be owned, since Flux keeps its own files there");
        }
        let sealed = root.as_ref().map(|root| sealed::files(settings, root)).transpose()?.unwrap_or_default();
        Ok(Self { settings, repository, cluster: settings.cluster_name()?, root, template, sealed })
    }

    fn is_owned(&self, path: &str) -> bool {
        self.repository.owned.iter().any(|folder| is_below(path, folder))
    }

    /// The files whose content [`Self::changes`] needs.
    pub fn reads(&self) -> BTreeSet<String> {
        let system = self.root.iter().map(|root| format!("{root}/{}/", self.settings.flux.namespace));
        let linked: Vec<_> = self.sealed.keys().cloned().chain(system).collect();
        let kustomizations =
            linked.iter().flat_map(|path| folders_above(path)).flat_map(kustomization::files);
        let owned = self.template.keys().filter(|path| self.is_owned(path));
        let of_flux = self.root.iter().flat_map(|root| files::paths(&self.settings.flux, root));
        let others = kustomizations.chain(of_flux).chain([MARKER.into()]);
        owned.chain(self.sealed.keys()).cloned().chain(others).collect()
    }

    /// What earlier runs noted. Another cluster's repository is refused.
    fn marker(&self, base: &Snapshot) -> Result<Json> {
        let Some(marker) = base.contents.get(MARKER) else { return Ok(Json::Null) };
        let marker = json::from_yaml(marker).context(MARKER)?;
        ensure!(marker["format"] == FORMAT, "{MARKER} is not in format {FORMAT}; upgrade Garboard");
        let (theirs, ours) = (&marker["cluster"], &self.cluster);
        ensure!(
            theirs == ours,
            "it belongs to the cluster {theirs}, not \"{ours}\"; name another repository"
        );
        Ok(marker)
    }

    /// New flags alone are not worth a pull request, since Flux's files already agree with them.
    fn update_marker(&self, draft: &mut Draft, old: &Json) {
        let encrypted = json!(Vec::from_iter(self.sealed.keys()));
        if draft.changes.is_empty() && old["encrypted"] == encrypted {
            return;
        }
        let mut marker = json!({ "format": FORMAT, "cluster": self.cluster, "encrypted": encrypted });
        let given = flags::names_given(&self.settings.flux);
        if self.root.is_some() && !given.is_empty() {
            marker["flux_flags"] = given.into();
        }
        if marker != *old {
            draft.write(MARKER, format!("{marker:#}\n").into_bytes());
        }
    }

    pub fn changes(&self, base: &Snapshot) -> Result<Changes> {
        let marker = self.marker(base)?;
        let noted =
            |key| Vec::from_iter(json::items(&marker[key]).iter().map(|it| json::text(it).to_owned()));
        let ours = noted("encrypted");
        let mut draft = Draft { base, changes: Changes::new() };
        let is_retired = |path: &&String| {
            let is_wanted = self.template.contains_key(*path) || self.sealed.contains_key(*path);
            !is_wanted && (self.is_owned(path) || ours.contains(path))
        };
        draft.changes.extend(base.paths.iter().filter(is_retired).map(|path| (path.clone(), None)));

        let root_files: Vec<_> = self.root.iter().flat_map(|root| kustomization::files(root)).collect();
        for (path, blob) in self.template.iter().filter(|(path, _)| !root_files.contains(path)) {
            if self.is_owned(path) {
                draft.write(path, blob.clone());
            } else if !self.sealed.contains_key(path) {
                kustomization::seed(&mut draft, path, blob)?;
            }
        }
        for (path, file) in &self.sealed {
            let content = file.content(self.settings, base.contents.get(path), ours.contains(path));
            draft.write(path, content.context(path)?);
        }
        match &self.root {
            Some(root) => {
                files::update(&mut draft, &self.settings.flux, root, &noted("flux_flags"))?;
                kustomization::decrypt(&mut draft, root, &self.settings.flux)?;
                let secrets = self.sealed.keys().filter(|path| is_below(path, root));
                secrets.into_iter().try_for_each(|path| kustomization::link(&mut draft, root, path))?;
                kustomization::root(&mut draft, root, &self.template, &self.settings.flux.retired)?;
            }
            None => kustomization::environments(&mut draft, &self.settings.environments)?,
        }
        draft.drop_idle_changes();
        self.update_marker(&mut draft, &marker);
        draft.finish()
    }

    /// Files that hold secrets in the clear, or are named as an encrypted file's source would be.
    pub fn leftovers(&self, base: &Snapshot) -> BTreeSet<String> {
        let sources = self.sealed.keys().filter(|path| path.contains(".sops."));
        let sources =
            sources.map(|path| path.replace(".sops.", ".")).filter(|path| base.paths.contains(path));
        let plain = base.plain_secrets.iter().filter(|path| !self.template.contains_key(*path));
        sources.chain(plain.cloned()).collect()
    }
}
