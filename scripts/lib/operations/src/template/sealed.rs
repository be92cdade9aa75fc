//! What a template can print but not read: secrets, and values that are not known yet.
//!
//! Each stands in text as `OPEN how:content CLOSE`, where the content is a handle, a name, or more
//! such text for the host to transform. No other text may hold those two characters, so none can forge a seal.

use std::cell::RefCell;
use std::collections::BTreeMap;

use garboard_sdk::prelude::*;

use super::errors;

/// Unicode keeps these noncharacters for a program's internal use.
pub const OPEN: char = '\u{fdd0}';
pub const CLOSE: char = '\u{fdd1}';

pub const HANDLE: &str = "handle";
pub const UNKNOWN: &str = "unknown";

/// `how` is one of the two above, or one of the host's transforms.
pub fn seal(how: &str, content: &str) -> String {
    format!("{OPEN}{how}:{content}{CLOSE}")
}

pub fn is_sealed(text: &str) -> bool {
    text.contains(OPEN) || text.contains(CLOSE)
}

/// Every text from outside passes here.
pub fn admit(text: &str) -> errors::Result<&str> {
    if is_sealed(text) {
        return Err(errors::mistake("a text holds U+FDD0 or U+FDD1, which templates keep for their own use"));
    }
    Ok(text)
}

/// Refuses text with a part that is not known yet.
pub fn check_known(text: &str) -> Result<()> {
    match text.split(OPEN).skip(1).find_map(|seal| seal.strip_prefix(UNKNOWN)?.strip_prefix(':')) {
        Some(rest) => Err(errors::not_known(rest.split(CLOSE).next().unwrap_or_default())),
        None => Ok(()),
    }
}

/// Turns sealed text into a secret of the host's.
pub struct Opener {
    may_ask_host: bool,
    /// By seal. The host limits how many secrets a stage makes, so none is made twice.
    opened: RefCell<BTreeMap<String, Value>>,
}

impl Opener {
    pub fn new(may_ask_host: bool) -> Self {
        Self { may_ask_host, opened: RefCell::default() }
    }

    pub fn open(&self, text: &str) -> Result<Value> {
        check_known(text)?;
        let broken = || Code::Invalid.with("a secret was cut apart; print it whole");
        // For each seal that is open: where it starts, and the parts that came before it.
        let (mut outer, mut parts, mut done) = (Vec::new(), Vec::new(), 0);
        for (at, mark) in text.match_indices([OPEN, CLOSE]) {
            let plain = text.get(done..at).ok_or_else(broken)?;
            parts.extend((!plain.is_empty()).then(|| Value::from(plain)));
            done = at + mark.len();
            if mark.starts_with(OPEN) {
                let (how, _) = text[done..].split_once(':').ok_or_else(broken)?;
                outer.push((at, how, std::mem::take(&mut parts)));
                done += how.len() + 1;
            } else {
                let (start, how, before) = outer.pop().ok_or_else(broken)?;
                let content = std::mem::replace(&mut parts, before);
                parts.push(self.open_one(&text[start..done], how, content)?);
            }
        }
        if !outer.is_empty() {
            return Err(broken());
        }
        parts.extend((done < text.len()).then(|| Value::from(&text[done..])));
        self.join(parts)
    }

    fn open_one(&self, seal: &str, how: &str, content: Vec<Value>) -> Result<Value> {
        if let Some(opened) = self.opened.borrow().get(seal) {
            return Ok(opened.clone());
        }
        let content = self.join(content)?;
        if how == HANDLE {
            return Ok(Secret::deserialize(json!({ "$secret": content.into_text()? }))?.into());
        }
        if !self.may_ask_host {
            return Ok(content);
        }
        let opened = match how {
            "base64" => content.base64(),
            "from-base64" => content.decode_base64(),
            "json" => content.json_quoted(),
            "shell" => content.shell_quoted(),
            "trim" => content.trim(),
            "url" => content.url_encoded(),
            _ => bail!(Code::Invalid, "a secret has no transform `{how}`"),
        }?;
        self.opened.borrow_mut().insert(seal.into(), opened.clone());
        Ok(opened)
    }

    /// A secret that stands alone stays as it is, so that it can still be compared and parsed.
    fn join(&self, mut parts: Vec<Value>) -> Result<Value> {
        if parts.len() <= 1 {
            return Ok(parts.pop().unwrap_or_default());
        }
        // A rehearsal needs to know only that it would be a secret.
        if !self.may_ask_host {
            return Ok(parts.into_iter().find(|part| matches!(part, Value::Secret(_))).unwrap_or_default());
        }
        secrets::join(parts)
    }
}
