//! The lines of authorized_keys, as sshd(8) describes them.

use base64::{Engine, engine::general_purpose::STANDARD};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Key<'a> {
    pub options: &'a str,
    kind: &'a str,
    /// In base64. It tells one key from another.
    body: &'a str,
    comment: &'a str,
}

/// Splits at the first blank outside double quotes. `None` if a quote is left open.
fn first_field(text: &str) -> Option<(&str, &str)> {
    let (mut is_quoted, mut previous) = (false, ' ');
    for (index, sign) in text.char_indices() {
        match sign {
            '"' if previous != '\\' => is_quoted = !is_quoted,
            ' ' | '\t' if !is_quoted => return Some((&text[..index], text[index..].trim_start())),
            _ => {}
        }
        previous = sign;
    }
    (!is_quoted).then_some((text, ""))
}

pub fn are_options(text: &str) -> bool {
    !text.starts_with('#') && !text.contains(char::is_control) && first_field(text) == Some((text, ""))
}

fn content(line: &str) -> &str {
    line.trim_start_matches('\u{feff}').trim()
}

fn is_remark(line: &str) -> bool {
    content(line).is_empty() || content(line).starts_with('#')
}

impl<'a> Key<'a> {
    fn parse(line: &'a str) -> Option<Self> {
        let after = |options: &'a str, text: &'a str| {
            let (kind, rest) = first_field(text)?;
            let (body, comment) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
            // Each key starts with the length of its kind's name, in four bytes.
            body.starts_with("AAAA").then_some(Self { options, kind, body, comment: comment.trim_start() })
        };
        let line = Some(content(line)).filter(|_| !is_remark(line))?;
        after("", line).or_else(|| first_field(line).and_then(|(options, rest)| after(options, rest)))
    }

    /// Whether its body is of its kind, and has lost nothing in being copied.
    fn is_whole(&self) -> bool {
        let bytes = STANDARD.decode(self.body).unwrap_or_default();
        let (mut rest, mut fields) = (bytes.as_slice(), Vec::new());
        while let Some((length, after)) = rest.split_first_chunk() {
            let Some((field, after)) = after.split_at_checked(u32::from_be_bytes(*length) as usize) else {
                break;
            };
            fields.push(field);
            rest = after;
        }
        let fewest = if self.kind == "ssh-ed25519" { 2 } else { 3 };
        rest.is_empty() && fields.len() >= fewest && fields[0] == self.kind.as_bytes()
    }

    fn line(&self) -> String {
        [self.options, self.kind, self.body, self.comment].join(" ").trim().into()
    }
}

/// The keys that the operator gave. An error never quotes the text, which may be a private key.
pub fn given(text: &str) -> Result<Vec<Key<'_>>, String> {
    if text.contains("PRIVATE KEY-----") {
        return Err("this is a private key; give the public one, from the file that ends with .pub".into());
    }
    let is_plain = |line: &str| !line.contains(|sign: char| sign.is_control() && sign != '\t');
    let lines = text.lines().zip(1..).filter(|(line, _)| !is_remark(line));
    let keys = lines.map(|(line, number)| {
        let key = Key::parse(line).filter(|key| key.is_whole() && is_plain(line));
        key.ok_or_else(|| {
            format!("line {number} is not a whole public key, such as `ssh-ed25519 AAAA… name`")
        })
    });
    let keys = keys.collect::<Result<Vec<_>, _>>()?;
    if keys.is_empty() { Err("it holds no key".into()) } else { Ok(keys) }
}

/// Remarks, and lines that stay, keep their bytes. New and changed keys go to the end.
pub fn edited(old: &str, keys: &[Key], absent: bool, exclusive: bool) -> String {
    let stays = |line: &&str| match Key::parse(line) {
        Some(key) if keys.iter().any(|wanted| wanted.body == key.body) => !absent && keys.contains(&key),
        _ => !exclusive || is_remark(line),
    };
    let mut new: String = old.split_inclusive('\n').filter(stays).collect();
    let ending = if old.contains("\r\n") { "\r\n" } else { "\n" };
    for key in keys.iter().filter(|_| !absent) {
        if !new.lines().any(|line| Key::parse(line).as_ref() == Some(key)) {
            if !new.is_empty() && !new.ends_with('\n') {
                new += ending;
            }
            new += &(key.line() + ending);
        }
    }
    new
}

/// Whether some old key is gone, or has new options.
pub fn loses_access(old: &str, new: &str) -> bool {
    let is_kept = |key: Key| {
        let mut kept = new.lines().filter_map(Key::parse);
        kept.any(|it| it.body == key.body && (it.options == key.options || it.options.is_empty()))
    };
    !old.lines().filter_map(Key::parse).all(is_kept)
}
