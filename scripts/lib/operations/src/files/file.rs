//! `file`: one file's content, mode and owner.

use super::{attributes::Attributes, destination::Destination, paths, require, sha256};
use crate::{prelude::*, template::Scope};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WantedFile {
    /// A relative path starts in the login user's home.
    pub path: String,
    /// Text, or a secret.
    pub content: Option<Value>,
    /// A local file to upload.
    #[schemars(extend("x-local" = "path"))]
    pub source: Option<String>,
    /// A local Jinja template to render.
    #[schemars(extend("x-local" = "template"))]
    pub template: Option<String>,
    /// Removes the file.
    #[serde(default)]
    pub absent: bool,
    /// In quotes, such as "0644" [as it is, or 0644; closed to others for a secret or a private source].
    #[schemars(extend("minLength" = 1))]
    pub mode: Option<Mode>,
    /// A user's name [as it is].
    #[schemars(extend("minLength" = 1))]
    pub owner: Option<String>,
    /// A group's name [as it is].
    pub group: Option<String>,
    /// Shell that must accept new content before it is written. `%s` is a file that holds it.
    #[schemars(extend("minLength" = 1))]
    pub validate: Option<String>,
    /// Shows the content in plans, and keeps it in recordings, although the file is private.
    #[serde(default)]
    pub show_diff: bool,
    /// Makes the file private, whatever its mode. It outranks `show_diff`.
    #[serde(default)]
    pub hide_diff: bool,
}

impl WantedFile {
    fn destination(&self) -> Destination<'_> {
        let &Self { mode, show_diff, hide_diff, .. } = self;
        let attributes = Attributes::new(mode, &self.owner, &self.group);
        Destination { path: &self.path, attributes, validate: self.validate.as_deref(), show_diff, hide_diff }
    }
}

pub fn check(file: &WantedFile) -> Result<()> {
    paths::check(&file.path)?;
    paths::check_source("source", file.source.as_deref())?;
    paths::check_source("template", file.template.as_deref())?;
    let destination = file.destination();
    let has_attributes = !destination.attributes.is_empty();
    let contents = [file.content.is_some(), file.source.is_some(), file.template.is_some()];
    let ways = contents.into_iter().chain([file.absent]).filter(|way| *way).count();
    let why = "`file` needs exactly one of `content`, `source`, `template` and `absent: true`, \
               or only a mode or owner for a file that is there";
    require(ways == 1 || ways == 0 && has_attributes, "", why)?;
    require(!(file.absent && has_attributes), "absent", "an absent file has no mode, owner or group")?;
    let why = "`validate` goes with `content`, `source` or `template`";
    require(file.validate.is_none() || contents.contains(&true), "validate", why)?;
    destination.check()
}

pub fn converge(call: &Call, wanted: &WantedFile) -> Result<Changed> {
    let destination = wanted.destination();
    let changed = match (&wanted.content, &wanted.template, &wanted.source) {
        (Some(content), ..) => write(call, destination, content),
        (_, Some(template), _) => write(call, destination, &Scope::of(call).render_file(template)?),
        (.., Some(source)) => upload(call, destination, source),
        _ if wanted.absent => destination.file(call)?.remove(),
        _ => set_attributes(call, destination),
    };
    changed.map(Changed::from)
}

fn write(call: &Call, destination: Destination, content: &Value) -> Result<bool> {
    let file = destination.file(call)?;
    let may_differ = || match content {
        Value::Plain(bytes) => differs(&file, Some(sha256(bytes))),
        Value::Secret(_) => Ok(true),
    };
    if destination.validate.is_some() && may_differ()? {
        destination.accept(call, content, file.stat()?)?;
    }
    file.write(content)
}

fn upload(call: &Call, destination: Destination, source: &str) -> Result<bool> {
    let (file, local) = (destination.file(call)?, File::local(source));
    if destination.validate.is_some() && differs(&file, local.sha256()?)? {
        let others = file.stat()?.into_iter().chain(local.stat()?);
        destination.accept(call, &local.read_existing()?.into(), others)?;
    }
    file.upload(source)
}

/// A recording keeps no private file's digest. The write then decides, and there is nothing to validate.
fn differs(file: &File, digest: Option<String>) -> Result<bool> {
    match file.sha256() {
        Err(error) if error.code == Code::Withheld => Ok(false),
        found => Ok(found? != digest),
    }
}

fn set_attributes(call: &Call, Destination { path, attributes, .. }: Destination) -> Result<bool> {
    match call.file(path)?.stat()? {
        Some(old) if old.kind == FileKind::File => attributes.set_on_existing(call, path, &old),
        Some(old) if old.kind == FileKind::Directory => bail!("{path} is a folder; use `folder` for it"),
        Some(old) => bail!("{path} is {}; name a regular file", paths::kind_name(old.kind)),
        None => {
            bail!(Code::NotFound, "{path} does not exist; give `content`, `source` or `template` to make it")
        }
    }
}
