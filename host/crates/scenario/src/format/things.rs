//! Files and Kubernetes objects, as a scenario gives or expects them.

use garboard_effect::Result;
use garboard_environment::Tree;
use garboard_sim::{fits, path_fault};
use serde_json::Value as Json;

use super::place::{Fields, refuse, text};

#[derive(Debug, Clone, Default)]
pub struct FileSpec {
    pub content: Option<String>,
    pub mode: Option<u32>,
    pub owner: Option<String>,
    pub group: Option<String>,
    pub link: Option<String>,
    pub is_folder: bool,
    /// Only expected files have these two.
    pub contains: Vec<String>,
    pub is_absent: bool,
}

/// By path.
pub type Files = Vec<(String, FileSpec)>;

pub const EXPECTED_ONLY: &[&str] = &["contains", "absent"];

/// About what they take on a simulated disk, with the folders above them.
pub fn size(files: &Files) -> usize {
    let folders = |path: &str| (path.matches('/').count() + 1) * (path.len() + 64);
    files.iter().map(|(path, file)| folders(path) + file.content.as_ref().map_or(0, String::len)).sum()
}

impl FileSpec {
    pub fn read(tree: &Tree, more_keys: &[&str]) -> Result<Self> {
        if tree.as_str().is_some() {
            return Ok(Self { content: Some(text(tree, "a file")?), ..Self::default() });
        }
        let fields = Fields::of(
            tree,
            "a file",
            &[&["content", "mode", "owner", "group", "link", "folder"], more_keys],
        )?;
        let octal = |text: &str| u32::from_str_radix(text.trim_start_matches("0o"), 8).ok();
        let file = Self {
            content: fields.text("content")?,
            mode: fields
                .parsed("mode", "octal, such as 0644", |text| octal(text).filter(|mode| *mode <= 0o7777))?,
            owner: fields.text("owner")?,
            group: fields.text("group")?,
            link: fields.text("link")?,
            is_folder: fields.flag("folder")?.unwrap_or(false),
            contains: fields.texts("contains")?,
            is_absent: fields.flag("absent")?.unwrap_or(false),
        };
        let kinds = [file.content.is_some(), file.link.is_some(), file.is_folder, file.is_absent];
        if kinds.iter().filter(|is| **is).count() > 1 {
            return refuse(&tree.at, "a file has only one of `content`, `link`, `folder` and `absent`");
        }
        Ok(file)
    }

    pub fn read_all(fields: Fields, key: &str) -> Result<Files> {
        fields.map(key, |path, entry| {
            let file = Self::read(&entry.value, &[])?;
            let fault = path_fault(path).or_else(|| path_fault(file.link.as_deref()?));
            fault.map_or(Ok(file), |fault| refuse(&entry.key_at, fault))
        })
    }
}

/// Which objects are meant. What is left out matches any.
#[derive(Debug, Clone)]
pub struct Which {
    pub kind: String,
    pub namespace: Option<String>,
    pub name: Option<String>,
}

impl Which {
    pub const KEYS: &[&str] = &["kind", "namespace", "name"];

    pub fn read(fields: Fields) -> Result<Self> {
        Ok(Self {
            kind: fields.required("kind")?,
            namespace: fields.text("namespace")?,
            name: fields.text("name")?,
        })
    }

    pub fn read_all(fields: Fields, key: &str) -> Result<Vec<Self>> {
        fields.list(key, |tree| Self::read(Fields::of(tree, &format!("each of `{key}`"), &[Self::KEYS])?))
    }

    pub fn of(object: &Json) -> Self {
        let text = |json: &Json| json.as_str().map(str::to_owned);
        let (kind, metadata) = (text(&object["kind"]).unwrap_or_default(), &object["metadata"]);
        Self { kind, namespace: text(&metadata["namespace"]), name: text(&metadata["name"]) }
    }

    pub fn matches(&self, object: &Json) -> bool {
        let has = |key: &str, pattern: &Option<String>| {
            let text = object["metadata"][key].as_str().unwrap_or_default();
            pattern.as_ref().is_none_or(|pattern| fits(pattern, text))
        };
        object["kind"] == *self.kind && has("namespace", &self.namespace) && has("name", &self.name)
    }
}

impl std::fmt::Display for Which {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let namespace = self.namespace.as_ref().map(|namespace| format!("{namespace}/")).unwrap_or_default();
        write!(f, "{} {namespace}{}", self.kind, self.name.as_deref().unwrap_or("*"))
    }
}

/// `needs` are the keys that it must have, beside `kind` and a name.
pub fn object(tree: &Tree, needs: &[&str]) -> Result<Json> {
    let object = tree.to_json();
    for pointer in needs.iter().chain(&["/kind", "/metadata/name"]) {
        if !object.pointer(pointer).is_some_and(Json::is_string) {
            return refuse(
                &tree.at,
                format!("this object needs `{}`, as text", pointer[1..].replace('/', ".")),
            );
        }
    }
    Ok(object)
}

pub fn objects(fields: Fields, key: &str) -> Result<Vec<Json>> {
    fields.list(key, |tree| object(tree, &["/apiVersion"]))
}
