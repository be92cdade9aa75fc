//! Finds the values of telling names in text of any syntax, and the passwords in URLs and other idioms.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::names::{is_harmless, is_harmless_literal, is_limit, is_switch, is_telling, says_password};
use super::pattern::pattern;

/// A line with none of these needs no closer look.
static HINT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        "(?i)pass|pw|psk|token|secret|credential|key|auth|cookie|bearer|data|://|curl|mysql|mariadb|identified|[$][1256ya]",
    )
});
/// A name, the quote that closes it, and what parts it from a value.
static NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w$.-]+)(\\?["']\]?)?(?:[ \t]*(:=|=>|[:=])[ \t]*|(>)|[ \t]+)"#));
/// A word of shell, with a group for each way to quote it.
const WORD: &str = r#"(?:'\\''([^']+)|'([^']+)|\\?"([^"\\]+)|([^\s'"\\]+))"#;
/// The group that matches is the credential.
static IDIOMS: LazyLock<Regex> = LazyLock::new(|| {
    let idioms = [
        r#"://[^\s/:"'\\]*:([^\s/"\\]+)@"#,
        // With a slash in it, unless that follows a port.
        r#"://[^\s/:"'\\@\[]*:((?:[0-9]*[^\s/"\\0-9${@][^\s/"\\@]*)?/[^\s"\\@]*)@"#,
        r"://([\w-]{20,})@",
        &format!(r"\b(?:mysql|mariadb)[\w-]* (?:[^|;&\n]{{0,200}}? )??-p{WORD}"),
        &format!(r"\bsshpass +-p *{WORD}"),
        r#"\becho +['"\\]*[\w.-]+:([^|\n]+?)['"\\]* *\| *(?:sudo +)?chpasswd"#,
        r"\bBearer +([\w.~+/=-]{16,})",
        r#"\bcurl (?:[^|;\n]{0,200} )?(?:-u|--user)[ =]['"\\]*[^\s:]+:([^\s'"\\]+)"#,
        // .netrc, SQL, PHP and crypt(3)
        r#"\blogin +\S+ +password +([^\s"\\]+)"#,
        r"(?i:\bpassword|\bidentified by) +'(?:\\'')?([^\s']+)'",
        r#"\(['"]\w*(?:PASSWORD|SECRET|TOKEN)['"], *['"]([^'"]+)"#,
        r"\$(?:[156y]|2[aby]|apr1)\$([\w./=$]{20,})",
    ];
    pattern(&idioms.join("|"))
});
static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r#"[^\s,\['"\\]+"#));
static SCHEME: LazyLock<Regex> = LazyLock::new(|| pattern("^(?i:bearer|basic|token) +"));
static BLOCK: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[|>][0-9+-]{0,2}$"));
static BASE64: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"^[\\"']*((?:[A-Za-z0-9+/]{4})*[A-Za-z0-9+/]{2}[A-Za-z0-9+/=]{2})(?:[\\"',}]|$)"#)
});
/// A line that is a map's entry, a list's item or a comment.
static NO_SCALAR: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:- |[#{\[])|:(?: |$)"));

/// As they open and close a value: in a quoted word of shell, in TOML, in a JSON string, and plainly.
const QUOTES: [&[u8]; 6] = [br"'\''", b"\"\"\"", b"'''", br#"\""#, b"\"", b"'"];

/// Which Kubernetes object a text is, and so how private its `data` is.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Manifest {
    /// A stream may tell its kind later, so what looks like base64 is private.
    #[default]
    Unknown,
    /// All of it is private, under any name.
    Secret,
    Other,
}

/// What is known at the end of a line.
#[derive(Debug, Clone, Default)]
pub struct Assignments {
    pub manifest: Manifest,
    /// The next line is a sentence, where a colon brings a cause rather than a value.
    pub is_prose: bool,
    /// The last pair was like `name: DB_PASSWORD`.
    expects_value: bool,
    /// Lines that are indented further than this are a private value.
    block: Option<usize>,
    /// Lines that are indented further than this are a map of private values.
    map: Option<usize>,
    /// Only the map's values that look like base64 are private.
    is_map_in_doubt: bool,
    /// The last line was a telling name at this column, with no value yet.
    bare_name: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Separator {
    Colon,
    Equals,
    Tag,
    Space,
}

struct Pair<'a> {
    line: &'a [u8],
    name: &'a str,
    start: usize,
    value: usize,
    separator: Separator,
    is_quoted: bool,
    opens_line: bool,
}

impl Assignments {
    pub fn scan(&mut self, line: &[u8], found: &mut Vec<Range<usize>>) {
        let line = line.trim_ascii_end();
        let (indent, is_prose) =
            (line.len() - line.trim_ascii_start().len(), std::mem::take(&mut self.is_prose));
        if line.is_empty() {
            return;
        }
        let is_item = line[indent..].starts_with(b"- ");
        self.expects_value &= !line[indent..].starts_with(b"- value:");
        self.block = self.block.or(self.bare_name.take().filter(|_| !NO_SCALAR.is_match(&line[indent..])));
        self.block = self.block.filter(|start| indent + usize::from(is_item) > *start);
        self.map = self.map.filter(|start| indent > *start);
        if self.block.is_some() {
            return found.extend(
                Some(indent + 2 * usize::from(is_item)..line.len())
                    .filter(|it| !is_harmless(&line[it.clone()])),
            );
        }
        if !self.expects_value && self.map.is_none() && !HINT.is_match(line) {
            return;
        }
        let idioms = IDIOMS.captures_iter(line).filter_map(|parts| parts.iter().skip(1).flatten().next());
        found.extend(idioms.filter(|it| !is_harmless(it.as_bytes())).map(|it| it.range()));

        let first = line.iter().position(|byte| !b" \t#;\"'-+".contains(byte)).unwrap_or_default();
        let (mut at, mut map_end) = (0, if self.map.is_some() { line.len() } else { 0 });
        while let Some(pair) = Pair::after(line, at, (!is_prose).then_some(first)) {
            at = pair.value;
            let rest = &line[pair.value..];
            let is_pair = matches!(pair.separator, Separator::Colon | Separator::Equals);
            let is_expected = is_pair && std::mem::take(&mut self.expects_value) && pair.name == "value";
            let is_listed = is_pair && pair.start < map_end && (!self.is_map_in_doubt || is_base64(rest));
            if is_pair
                && (pair.name == "stringData" || pair.name == "data" && self.manifest != Manifest::Other)
                && !is_listed
            {
                self.is_map_in_doubt = pair.name == "data" && self.manifest == Manifest::Unknown;
                match rest.first() {
                    None => self.map = Some(pair.start),
                    _ if rest == b"{" => self.map = Some(indent),
                    Some(b'{') if map_end < at => map_end = at + until(rest, |rest| rest[0] == b'}'),
                    _ => {}
                }
            } else if is_pair && matches!(pair.name, "name" | "key") && !is_listed {
                let word = rest.iter().skip_while(|byte| b"\\\"'".contains(byte));
                let word = word.take_while(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(byte));
                self.expects_value =
                    is_telling(&word.take(128).map(|&byte| char::from(byte)).collect::<String>());
            } else if is_expected || is_listed || pair.name != "$secret" && is_telling(pair.name) {
                let is_plural =
                    ["passwords", "tokens"].iter().any(|it| pair.name.to_lowercase().ends_with(it));
                if pair.separator == Separator::Colon
                    && (BLOCK.is_match(rest) || is_plural && rest.is_empty())
                {
                    self.block = Some(pair.start - usize::from(pair.is_quoted && pair.start > 0));
                } else if pair.separator == Separator::Colon && pair.opens_line && rest.is_empty() {
                    self.bare_name = Some(pair.start);
                } else if is_pair
                    && (is_plural && rest.starts_with(b"[")
                        || matches!(rest, [b'[', b'"' | b'\'', ..]) && says_password(pair.name))
                {
                    at += until(rest, |rest| rest[0] == b']');
                    let items =
                        ITEM.find_iter(&line[pair.value..at]).filter(|it| !is_harmless(it.as_bytes()));
                    found.extend(items.map(|it| pair.value + it.start()..pair.value + it.end()));
                } else if let Some(value) = pair.value(is_expected || is_listed) {
                    at = value.end;
                    let scheme = SCHEME.find(&line[value.clone()]).map_or(0, |it| it.end());
                    let value = value.start + scheme..value.end;
                    let (text, is_literal) = (&line[value.clone()], line[..value.start].ends_with(b"'"));
                    let stays = if is_literal { is_harmless_literal(text) } else { is_harmless(text) };
                    found.extend(Some(value).filter(|_| !stays && (is_listed || !is_limit(pair.name, text))));
                }
            }
        }
    }
}

impl<'a> Pair<'a> {
    /// `first` is where the line's first word starts.
    fn after(line: &'a [u8], at: usize, first: Option<usize>) -> Option<Self> {
        let parts = NAME.captures_at(line, at)?;
        let name = parts.get(1)?;
        let separator = match parts.get(3).or(parts.get(4)).map(|it| it.as_bytes()) {
            Some(b":") => Separator::Colon,
            Some(b">") => Separator::Tag,
            Some(_) => Separator::Equals,
            None => Separator::Space,
        };
        let is_inside_quotes =
            parts.get(2).is_none() && matches!(line[..name.start()].last(), Some(b'"' | b'\''));
        Some(Self {
            line,
            name: std::str::from_utf8(name.as_bytes()).ok()?,
            start: name.start(),
            value: parts.get(0)?.end(),
            separator,
            is_quoted: parts.get(2).is_some(),
            opens_line: first.is_some_and(|first| name.start() <= first) && !is_inside_quotes,
        })
    }

    /// `None` where the name turns out to be only a word, as in "reading the token: no such file".
    fn value(&self, is_certain: bool) -> Option<Range<usize>> {
        let (rest, before) = (&self.line[self.value..], self.line[..self.start].last());
        let is_flag = self.name.starts_with('-') && self.name.len() > 3;
        match self.separator {
            Separator::Tag if before == Some(&b'<') => {
                return Some(self.value..self.value + until(rest, |rest| rest.starts_with(b"</")));
            }
            Separator::Space if is_flag && is_switch(self.name) => return None,
            Separator::Space if is_flag && !rest.starts_with(b"-") => {}
            Separator::Space if self.line[..self.start].trim_ascii() == b"ENV" => {
                return Some(self.value..self.line.len());
            }
            Separator::Equals
                if before == Some(&b'"') && self.line.trim_ascii_start().starts_with(b"Environment=") =>
            {
                return Some(self.value..self.value + quoted_length(rest, b"\""));
            }
            Separator::Space if self.opens_line && says_password(self.name) && !self.is_quoted => {}
            Separator::Colon if !rest.starts_with(b"{") && !rest.starts_with(b"[") => {}
            Separator::Equals if !rest.starts_with(b"=") && rest != b"{" && rest != b"[" => {}
            _ => return None,
        }
        if let Some(quote) = QUOTES.into_iter().find(|quote| rest.starts_with(quote)) {
            let start = self.value + quote.len();
            return Some(start..start + quoted_length(&self.line[start..], quote));
        }
        let is_spaced = self.line[..self.value].last().is_some_and(u8::is_ascii_whitespace);
        let is_variable = !is_spaced && !self.name.contains(|letter: char| letter.is_ascii_lowercase());
        let length = match self.separator {
            // `PASSWORD= ./run` sets nothing.
            Separator::Equals
                if is_spaced && self.line[self.start + self.name.len()] == b'=' && !self.opens_line =>
            {
                0
            }
            Separator::Equals if self.opens_line && (is_variable || is_flag) => {
                until(rest, |rest| rest[0].is_ascii_whitespace())
            }
            Separator::Colon | Separator::Equals if self.opens_line && !self.is_quoted => {
                if self.separator == Separator::Colon && !is_spaced && !says_password(self.name) {
                    0
                } else {
                    rest.len()
                }
            }
            Separator::Colon if !is_spaced && !self.is_quoted => 0,
            _ => self.word(rest, before, is_certain || self.is_quoted || is_flag),
        };
        (length > 0).then(|| self.value..self.value + length)
    }

    /// The length of a value that has no quotes, and may have more after it on its line.
    fn word(&self, rest: &[u8], before: Option<&u8>, is_certain: bool) -> usize {
        let scheme = SCHEME.find(rest).map_or(0, |it| it.end());
        let ends: &[u8] = match (self.separator, before) {
            (Separator::Colon, _) => b",}",
            (_, Some(b'?' | b'&')) => b"&",
            _ => b"",
        };
        let length = scheme
            + until(&rest[scheme..], |rest| {
                let is_escape = rest.starts_with(b"\\n") || rest.starts_with(b"\\\"");
                is_escape
                    || rest[0].is_ascii_whitespace()
                    || b"\"'`".contains(&rest[0])
                    || ends.contains(&rest[0])
            });
        let (word, after) = rest.split_at(length);
        let goes_on =
            after.first().is_some_and(u8::is_ascii_whitespace) && !after.trim_ascii().starts_with(b"}");
        let is_in_map = matches!(self.line[..self.start].trim_ascii_end().last(), Some(b'{' | b','));
        let is_english = word.iter().skip(1).all(|byte| byte.is_ascii_lowercase() || b".:;)".contains(byte));
        match self.separator {
            _ if is_certain || scheme > 0 => length,
            // Messages spell out how settings refer to a secret.
            Separator::Colon if self.name == "secret" && word == b"NAME" => 0,
            Separator::Colon if is_in_map && !goes_on => length,
            Separator::Colon if is_english || goes_on && !word.iter().any(u8::is_ascii_digit) => 0,
            Separator::Space if goes_on => 0,
            _ => length,
        }
    }
}

/// Whether a text starts with a value in base64 that is no plain word or number.
fn is_base64(text: &[u8]) -> bool {
    BASE64
        .captures(text)
        .is_some_and(|it| it[1].iter().any(|byte| byte.is_ascii_uppercase() || *byte == b'='))
}

/// How far it is to the first place where `is_end`, or else to the end.
fn until(text: &[u8], is_end: impl Fn(&[u8]) -> bool) -> usize {
    (0..text.len()).find(|at| is_end(&text[*at..])).unwrap_or(text.len())
}

fn quoted_length(text: &[u8], quote: &[u8]) -> usize {
    let escapes: &[&[u8]] = match quote {
        b"\"" => &[br"\\", br#"\""#],
        br#"\""# => &[br"\\\\", br#"\\\""#],
        b"'" => &[br"'\''", b"''"],
        _ => &[],
    };
    let mut at = 0;
    while at < text.len() {
        match escapes.iter().find(|escape| text[at..].starts_with(escape)) {
            Some(escape) => at += escape.len(),
            None if text[at..].starts_with(quote) => break,
            None => at += 1,
        }
    }
    at
}
