//! The folders `group_vars` and `host_vars`, beside an inventory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::VAULT_HEADER;
use crate::problems::{Problem, Problems};
use crate::source::Source;
use crate::yaml::{self, Dialect};
use crate::{Location, Map};

const ENDINGS: [&str; 4] = ["", ".yml", ".yaml", ".json"];
const MAX_FOLDER_DEPTH: usize = 8;
const MAX_FILES_EACH: usize = 1000;

pub(super) struct VarsFolder {
    path: PathBuf,
    /// Listed once, so that a host with no file costs no system call.
    names: HashSet<String>,
    inventory: Location,
}

impl VarsFolder {
    pub fn open(beside: Option<&Path>, name: &str, inventory: &Location) -> Result<Self, Problem> {
        let path = beside.map(|folder| folder.join(name)).filter(|path| path.is_dir());
        let names = path.as_deref().map(|path| list(path, inventory)).transpose()?.unwrap_or_default();
        Ok(Self {
            path: path.unwrap_or_default(),
            names: names.into_iter().collect(),
            inventory: inventory.clone(),
        })
    }

    /// From the first of NAME, NAME.yml, NAME.yaml and NAME.json that exists. A folder's files are read in order.
    pub fn vars(&self, name: &str, problems: &mut Problems) -> Result<Map, Problem> {
        let mut files = Vec::new();
        if !self.names.is_empty()
            && let Some(file) = ENDINGS.iter().find_map(|ending| self.names.get(&format!("{name}{ending}")))
        {
            self.collect(self.path.join(file), 0, &mut files, &mut 0)?;
        }
        let mut vars = Map::new();
        for file in files {
            let mut source = Source::read(&file, None)?;
            // A relative path in a variable starts at the inventory, wherever the variable is kept.
            source.whole = Location::whole(&source.whole.file, self.inventory.folder());
            if source.text.starts_with(VAULT_HEADER) {
                problems.warn(&source.whole, "this vault is left out; use `secrets` for its values");
                continue;
            }
            let tree = yaml::parse(&source, Dialect::Ansible, problems)?;
            let entries = problems.entries(&tree, "a file of variables").into_iter();
            vars.extend(entries.map(|(key, entry)| (key.clone(), entry.clone())));
        }
        Ok(vars)
    }

    fn collect(
        &self,
        path: PathBuf,
        depth: usize,
        files: &mut Vec<PathBuf>,
        seen: &mut usize,
    ) -> Result<(), Problem> {
        *seen += 1;
        if depth > MAX_FOLDER_DEPTH || *seen > MAX_FILES_EACH {
            return Err(self.inventory.problem(format!(
                "{} is past the limit of {MAX_FOLDER_DEPTH} levels or {MAX_FILES_EACH} files; is there a link that loops?",
                path.display()
            )));
        }
        if !path.is_dir() {
            files.push(path);
            return Ok(());
        }
        for name in list(&path, &self.inventory)? {
            let ending = name.rfind('.').map_or("", |dot| &name[dot..]);
            if !name.starts_with('.') && !name.ends_with('~') && ENDINGS.contains(&ending) {
                self.collect(path.join(name), depth + 1, files, seen)?;
            }
        }
        Ok(())
    }
}

fn list(folder: &Path, inventory: &Location) -> Result<Vec<String>, Problem> {
    let name = |entry: io::Result<fs::DirEntry>| Ok(entry?.file_name().to_string_lossy().into_owned());
    let names: io::Result<Vec<_>> = fs::read_dir(folder).and_then(|entries| entries.map(name).collect());
    let mut names =
        names.map_err(|cause| inventory.problem(format!("can't list {}: {cause}", folder.display())))?;
    names.sort();
    Ok(names)
}
