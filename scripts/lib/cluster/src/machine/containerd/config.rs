//! Edits of containerd's config.toml that keep the operator's other keys, comments and spelling.

use toml_edit::{Array, DocumentMut, Item, Table, TableLike, Value as Toml};

use crate::{machine::cni_plugins, prelude::*};

pub const REGISTRY_FOLDER: &str = "/etc/containerd/certs.d";

/// Tells a config that we made or took over from that of an adopted node.
const CLAIM: &str = "# Garboard keeps the keys that Kubernetes needs, and leaves all others alone.";

const CRI: &str = "io.containerd.grpc.v1.cri";
const RUNTIME: &str = "io.containerd.cri.v1.runtime";
const IMAGES: &str = "io.containerd.cri.v1.images";
const RUNC: &str = "io.containerd.runc.v2";

pub struct Wanted<'a> {
    /// containerd's own version.
    pub program: Version,
    pub pause: &'a str,
    pub systemd_cgroups: bool,
    pub has_registries: bool,
}

#[derive(Clone)]
pub struct Config {
    document: DocumentMut,
    /// The names of the keys that were changed.
    pub changes: Vec<String>,
}

impl Config {
    pub fn parse(text: &str) -> Result<Self> {
        // The parser's own message quotes the line, which may hold a password.
        let document = text.parse().map_err(|error: toml_edit::TomlError| {
            let before = text.bytes().take(error.span().map_or(0, |span| span.start));
            let line = before.filter(|byte| *byte == b'\n').count() + 1;
            Code::Failed.with(format!("line {line}: {}", error.message()))
        })?;
        Ok(Self { document, changes: Vec::new() })
    }

    pub fn is_ours(&self) -> bool {
        self.document.to_string().contains(CLAIM)
    }

    pub fn text(&self, claim: bool) -> String {
        if claim && !self.is_ours() {
            format!("{CLAIM}\n{}", self.document)
        } else {
            self.document.to_string()
        }
    }

    /// A config of ours that sets nothing, and that every containerd reads.
    pub fn claimed_defaults() -> String {
        format!("{CLAIM}\nversion = 2\n")
    }

    /// containerd 2.2.0 and 2.2.1 add a default `config_path`, and then refuse the mirrors beside it. Only from
    /// version 3 on can a config turn that default off.
    pub fn has_mirrors_that_break(&self, program: Version) -> bool {
        let has_mirrors = |plugin: &str| {
            self.table(&["plugins", plugin, "registry", "mirrors"]).is_some_and(|table| !table.is_empty())
        };
        let has_own_path = self.get(&["plugins", IMAGES, "registry", "config_path"]).is_some();
        matches!(program, Version { major: 2, minor: 2, patch: ..2 })
            && (has_mirrors("cri") || has_mirrors(CRI) || has_mirrors(IMAGES) && !has_own_path)
    }

    pub fn has_imports(&self) -> bool {
        self.get(&["imports"]).and_then(Item::as_array).is_some_and(|imports| !imports.is_empty())
    }

    /// The text for a copy in another folder, from where relative imports would lead astray.
    pub fn for_elsewhere(&self) -> String {
        let mut document = self.document.clone();
        for import in
            document.get_mut("imports").and_then(Item::as_array_mut).into_iter().flat_map(Array::iter_mut)
        {
            if let Some(path) = import.as_str().filter(|path| !path.starts_with('/')) {
                *import = format!("/etc/containerd/{path}").into();
            }
        }
        document.to_string()
    }

    pub fn converge(&mut self, wanted: &Wanted) -> Result<()> {
        let version = self.settle_version(wanted.program)?;
        if let Some(disabled) = self.document.get_mut("disabled_plugins").and_then(Item::as_array_mut) {
            let count = disabled.len();
            disabled.retain(|name| !matches!(name.as_str(), Some("cri" | CRI | RUNTIME | IMAGES)));
            self.changes.extend((disabled.len() < count).then(|| "disabled_plugins".into()));
        }
        if version == 2 {
            self.set(&["plugins", CRI, "sandbox_image"], wanted.pause.into())?;
        } else {
            self.set(&["plugins", IMAGES, "pinned_images", "sandbox"], wanted.pause.into())?;
        }
        let runtime = if version == 2 { CRI } else { RUNTIME };
        self.converge_cgroups(runtime, wanted.systemd_cgroups)?;
        self.converge_cni(runtime, version > 2 && (wanted.program.major, wanted.program.minor) >= (2, 1))?;
        self.converge_registries(wanted)
    }

    pub fn converge_registries(&mut self, wanted: &Wanted) -> Result<()> {
        self.settle_version(wanted.program)?;
        let registry = self.registry_key();
        let entries =
            |key| self.table(&[&registry[..], &[key]].concat()).into_iter().flat_map(TableLike::iter);
        // containerd's CRI doesn't start with these beside a `config_path`.
        if entries("mirrors").next().is_some()
            || entries("configs").any(|(_, host)| host.get("tls").is_some())
        {
            ensure!(
                !wanted.has_registries,
                "its `registry.mirrors` or `registry.configs.*.tls` can't stand beside `containerd.registries`; \
                 move them into that setting"
            );
            return Ok(());
        }
        self.set(&[&registry[..], &["config_path"]].concat(), self.registry_folder().into())
    }

    /// The operator's own, or the first of several, since pulls fail with a list.
    pub fn registry_folder(&self) -> String {
        let path = self.string(&[&self.registry_key()[..], &["config_path"]].concat());
        path.split(':').find(|folder| !folder.is_empty()).unwrap_or(REGISTRY_FOLDER).into()
    }

    /// Where its pause image comes from, unless that is a registry that Kubernetes has given up.
    pub fn pause_repository(&self) -> Option<&str> {
        let keys = [&["plugins", CRI, "sandbox_image"][..], &["plugins", IMAGES, "pinned_images", "sandbox"]];
        let (repository, name) = keys.into_iter().find_map(|key| self.string(key).rsplit_once('/'))?;
        (name.starts_with("pause:") && repository != "k8s.gcr.io").then_some(repository)
    }

    fn registry_key(&self) -> [&'static str; 3] {
        ["plugins", if self.version() > Some(2) { IMAGES } else { CRI }, "registry"]
    }

    pub fn version(&self) -> Option<i64> {
        self.get(&["version"]).and_then(Item::as_integer)
    }

    /// A config with no version and no plugins, as Docker ships it, gets the program's newest.
    fn settle_version(&mut self, program: Version) -> Result<i64> {
        let newest = match (program.major, program.minor) {
            (..2, _) => 2,
            (2, ..3) => 3,
            _ => 4,
        };
        if self.get(&["version"]).is_none() && self.table(&["plugins"]).is_none_or(TableLike::is_empty) {
            self.set(&["version"], newest.into())?;
        }
        match self.get(&["version"]).map_or(Some(1), Item::as_integer) {
            Some(version @ 2..=4) if version <= newest => Ok(version),
            Some(version @ 2..=4) => {
                bail!("it is in version {version}, which containerd {program} can't read")
            }
            Some(version) => {
                bail!("it is in version {version}, and only 2, 3 and 4 are known; convert or remove it")
            }
            None => bail!("its `version` is not a number"),
        }
    }

    /// For runc, and for every other runtime with its shim, such as NVIDIA's.
    fn converge_cgroups(&mut self, plugin: &str, systemd: bool) -> Result<()> {
        let runtimes = ["plugins", plugin, "containerd", "runtimes"];
        // A table of the file replaces the built-in one whole, with its type.
        let runc_type = [&runtimes[..], &["runc", "runtime_type"]].concat();
        if self.string(&runc_type).is_empty() {
            self.set(&runc_type, RUNC.into())?;
        }
        let all = self.table(&runtimes).into_iter().flat_map(TableLike::iter);
        let like_runc =
            all.filter(|(_, runtime)| runtime.get("runtime_type").and_then(Item::as_str) == Some(RUNC));
        for name in like_runc.map(|(name, _)| name.to_owned()).collect::<Vec<_>>() {
            self.set(&[&runtimes[..], &[&name, "options", "SystemdCgroup"]].concat(), systemd.into())?;
        }
        Ok(())
    }

    /// `bin_dir` and `bin_dirs` must never both be set.
    fn converge_cni(&mut self, plugin: &str, knows_lists: bool) -> Result<()> {
        let (one, many) = (["plugins", plugin, "cni", "bin_dir"], ["plugins", plugin, "cni", "bin_dirs"]);
        let is_right = |folder: &str| folder.trim_end_matches('/') == cni_plugins::FOLDER;
        let mut folders = self.get(&many).and_then(Item::as_array).cloned().unwrap_or_default();
        let has_one = !self.string(&one).is_empty();
        if !knows_lists || has_one && folders.is_empty() {
            return if is_right(self.string(&one)) {
                Ok(())
            } else {
                self.set(&one, cni_plugins::FOLDER.into())
            };
        }
        if has_one {
            self.set(&one, "".into())?;
        }
        if !folders.iter().filter_map(Toml::as_str).any(is_right) {
            folders.push(cni_plugins::FOLDER);
            self.set(&many, folders.into())?;
        }
        Ok(())
    }

    fn get(&self, path: &[&str]) -> Option<&Item> {
        path.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    fn table(&self, path: &[&str]) -> Option<&dyn TableLike> {
        self.get(path)?.as_table_like()
    }

    fn string(&self, path: &[&str]) -> &str {
        self.get(path).and_then(Item::as_str).unwrap_or_default()
    }

    /// Leaves a value that only is spelt otherwise, and keeps the comments around one that it replaces.
    fn set(&mut self, path: &[&str], mut value: Toml) -> Result<()> {
        let Some((key, parents)) = path.split_last() else { return Ok(()) };
        let mut item = self.document.as_item_mut();
        let no_table =
            || format!("`{}` can't be set, since something above it is not a table", path.join("."));
        for parent in parents {
            let new = if item.is_inline_table() {
                Item::Value(toml_edit::InlineTable::new().into())
            } else {
                let mut table = Table::new();
                table.set_implicit(true);
                Item::Table(table)
            };
            item = item.as_table_like_mut().with_context(no_table)?.entry(parent).or_insert(new);
        }
        let table = item.as_table_like_mut().with_context(no_table)?;
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(Toml::String(old)) if value.as_str() == Some(old.value()) => return Ok(()),
            Some(Toml::Boolean(old)) if value.as_bool() == Some(*old.value()) => return Ok(()),
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => drop(table.insert(key, Item::Value(value))),
        }
        self.changes.push((*key).into());
        Ok(())
    }
}
