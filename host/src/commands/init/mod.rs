mod template;

use std::{
    collections::BTreeMap,
    io::Write,
    path::{Path, PathBuf},
};

use garboard_effect::{Code, Node, OrCode, Result};
use garboard_environment::{Environment, dotenv_variables, inventory_nodes, is_dotenv};
use serde_json::json;

use crate::{
    exit::Exit,
    flags::Global,
    view::{
        self, Tone,
        text::{count, node_list},
    },
};

/// Write a first environment file, for an inventory that you have
#[derive(clap::Args)]
#[command(after_help = "Examples:
  garboard init --from inventory.env
  garboard init --from ../ansible/hosts.ini -f staging.yaml")]
pub struct Init {
    /// A .env file, an Ansible inventory, or what `terraform output -json` printed
    #[arg(long, value_name = "INVENTORY")]
    from: PathBuf,
    /// The environment's name [the file's, or else its folder's]
    #[arg(long)]
    name: Option<String>,
}

impl Init {
    pub fn perform(self, global: &Global) -> Result<Exit> {
        let (file, shown) = (&global.file, global.file.display());
        if file.symlink_metadata().is_ok() {
            return Err(Code::Invalid.with(format!("{shown} exists already; name a new file with -f")));
        }
        if self.from.is_dir() {
            return Err(Code::Invalid.with(format!(
                "--from: {} is a folder; name the file in it that lists the hosts, such as inventory.ini or hosts.yaml",
                self.from.display()
            )));
        }
        let nodes = inventory_nodes(&self.from)?;
        let variables = if is_dotenv(&self.from)? { dotenv_variables(&self.from)? } else { BTreeMap::new() };
        let (folder, source) = (folder_of(file)?, folder_of(&self.from)?);
        let name = self.name.unwrap_or_else(|| default_name(file, &folder));
        let text = template::fill(template::STARTER, |key| match key {
            "name" => Some(name.clone()),
            "inventory" => Some(path_from(&folder, &source.join(self.from.file_name()?))),
            _ => {
                let variable = variables.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(key));
                let value = variable.map(|(_, value)| value.as_str()).or_else(|| shared_var(&nodes, key))?;
                let value = Some(value.trim()).filter(|value| !value.is_empty())?;
                let is_path =
                    (key.ends_with("_PATH") || key.ends_with("_DIR")) && !value.contains([':', '~']);
                Some(if is_path { path_from(&folder, &source.join(value)) } else { value.to_owned() })
            }
        });
        let environment = save(file, &folder, &text)?;
        environment.warnings.iter().for_each(|warning| view::print_note(warning));

        let names: Vec<_> = nodes.iter().map(|node| &node.name).collect();
        let document = || json!({ "file": file.to_string_lossy(), "environment": name, "nodes": names });
        view::answer(global.json, document, |page| {
            page.line(
                0,
                Tone::Plain,
                &format!("Wrote {shown}: `{name}`, with {}.", count(nodes.len(), "node")),
            );
            page.line(2, Tone::Faint, &node_list(&names, 8));
            page.unwrapped((Tone::Strong, "Next, read it, and then: "), &global.suggest("plan"));
        });
        Ok(Exit::Done)
    }
}

/// The text of a var, if all the nodes that have it agree, and it is no template.
fn shared_var<'a>(nodes: &'a [Node], name: &str) -> Option<&'a str> {
    let mut values = nodes.iter().filter_map(|node| node.vars.get(name));
    let first = values.next()?;
    first.as_str().filter(|text| !text.contains("{{") && values.all(|other| other == first))
}

/// The file takes its name only once it is known to load.
fn save(file: &Path, folder: &Path, text: &str) -> Result<Environment> {
    let writing = format!("writing {}", file.display());
    let mut builder = tempfile::Builder::new();
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    let mut draft = builder.tempfile_in(folder).or_code(Code::Invalid, &writing)?;
    draft.write_all(text.as_bytes()).or_code(Code::Failed, &writing)?;
    let environment = Environment::load(draft.path()).map_err(|error| {
        let why = error.message.replace(&*draft.path().to_string_lossy(), &file.to_string_lossy());
        Code::Invalid.with(format!("nothing was written, since it would not load:\n{why}"))
    })?;
    draft.persist_noclobber(file).or_code(Code::Failed, &writing)?;
    Ok(environment)
}

fn folder_of(file: &Path) -> Result<PathBuf> {
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    folder.canonicalize().or_code(Code::Invalid, format_args!("finding the folder {}", folder.display()))
}

fn default_name(file: &Path, folder: &Path) -> String {
    let stem = file.file_stem().filter(|stem| *stem != "garboard").or(folder.file_name());
    let stem = stem.unwrap_or_default().to_string_lossy().to_lowercase();
    let words: Vec<_> =
        stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    if words.is_empty() { "cluster".into() } else { words.join("-").chars().take(63).collect() }
}

/// A spelling that suits a colleague too: from the folder if it is near, else from the home.
fn path_from(folder: &Path, path: &Path) -> String {
    let in_home =
        std::env::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    let is_hidden = in_home.as_ref().is_some_and(|path| path.to_string_lossy().starts_with("~/."));
    let near = pathdiff::diff_paths(path, folder).filter(|relative| {
        !relative.starts_with("..") || !is_hidden && path.components().take(2).eq(folder.components().take(2))
    });
    let near = near.map(|relative| match relative.components().next() {
        Some(std::path::Component::ParentDir) => relative,
        _ => Path::new(".").join(relative),
    });
    let path = near.or(in_home).unwrap_or_else(|| path.to_owned());
    path.components().collect::<PathBuf>().to_string_lossy().into_owned()
}
