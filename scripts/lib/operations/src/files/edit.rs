//! What `line` and `block` share: reading a file, placing new lines, and writing it back.

use regex_lite::Regex;

use super::{destination::Destination, lines::Lines, require};
use crate::prelude::*;

/// A regular expression that is searched for in single lines.
pub struct Pattern(Regex);

impl Pattern {
    pub fn of(key: &str, text: Option<&str>) -> Result<Option<Self>> {
        let refusal = |cause| {
            Error::in_settings(format!("/{key}"), format!("`{key}` is no regular expression: {cause}"))
        };
        require(text != Some(""), key, &format!("`{key}` is empty, and would match every line"))?;
        text.map(|text| Regex::new(text).map(Self).map_err(refusal)).transpose()
    }

    pub fn matches(&self, line: &[u8]) -> bool {
        self.0.is_match(&String::from_utf8_lossy(line))
    }
}

/// Where new lines go.
pub enum Place {
    Start,
    End,
    After(Pattern),
    Before(Pattern),
}

impl Place {
    pub fn of(after: Option<&str>, before: Option<&str>) -> Result<Self> {
        require(after.is_none() || before.is_none(), "before", "give `after` or `before`, not both")?;
        Ok(match (Pattern::of("after", after)?, Pattern::of("before", before)?) {
            _ if before == Some("BOF") => Self::Start,
            (Some(pattern), _) if after != Some("EOF") => Self::After(pattern),
            (_, Some(pattern)) => Self::Before(pattern),
            _ => Self::End,
        })
    }

    pub fn insert(&self, lines: &mut Lines, new: &[&str]) {
        let last = |pattern: &Pattern| lines.iter().rposition(|line| pattern.matches(line));
        let found = match self {
            Self::Start => Some(0),
            Self::End => None,
            Self::After(pattern) => last(pattern).map(|number| number + 1),
            Self::Before(pattern) => last(pattern),
        };
        let number = found.unwrap_or(lines.len());
        lines.splice(number..number, new);
    }
}

/// The lines of a `text`, however it was saved.
pub fn lines_of(text: &Value) -> Result<Vec<&str>> {
    let refusal = |why| Error::in_settings("/text", why);
    let Value::Plain(bytes) = text else {
        return Err(refusal(
            "an edit reads the file, so `text` can't hold a secret; write the whole file with `file`",
        ));
    };
    let text = str::from_utf8(bytes).map_err(|_| refusal("`text` is not UTF-8"))?;
    let lines: Vec<_> = text.trim_start_matches('\u{feff}').lines().collect();
    require(
        !lines.iter().any(|line| line.contains(['\r', '\0'])),
        "text",
        "`text` holds a NUL or a lone CR",
    )?;
    Ok(lines)
}

/// What to do about a file that isn't there.
#[derive(Clone, Copy)]
pub enum IfMissing {
    Fail,
    Create,
    /// There is nothing to remove from it.
    Leave,
}

impl IfMissing {
    pub fn of(create: bool, absent: bool) -> Result<Self> {
        require(!(create && absent), "create", "`create` doesn't go with `absent: true`")?;
        Ok(match (create, absent) {
            (true, _) => Self::Create,
            (_, true) => Self::Leave,
            _ => Self::Fail,
        })
    }
}

pub fn converge(
    call: &Call,
    mut destination: Destination,
    if_missing: IfMissing,
    edit: impl FnOnce(&mut Lines) -> Result<()>,
) -> Result<Changed> {
    let (path, file) = (destination.path, destination.file(call)?);
    let old = match (file.read()?, if_missing) {
        (None, IfMissing::Leave) => return Ok(false.into()),
        (None, IfMissing::Fail) => bail!(Code::NotFound, "{path} does not exist; `create: true` makes it"),
        (old, _) => old,
    };
    let mut lines = Lines::parse(old.as_deref().unwrap_or_default()).context(path)?;
    edit(&mut lines).context(path)?;
    let new = lines.to_bytes();
    let is_edited = old.as_ref() != Some(&new);
    if !is_edited && destination.attributes.is_empty() {
        return Ok(false.into());
    }

    // Named, since the host would otherwise close a file in which it sees a secret.
    let found = file.stat()?;
    let old_mode = found.as_ref().filter(|old| old.kind == FileKind::File).map(|old| old.mode);
    destination.attributes.mode = destination.attributes.mode.or(old_mode.map(Mode));
    let new = Value::from(new);
    if is_edited {
        destination.accept(call, &new, found)?;
    }
    destination.file(call)?.write(new).map(Changed::from)
}
