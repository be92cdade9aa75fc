//! Names and comments that are safe in every language.

use std::collections::BTreeSet;

const WIDTH: usize = 110;
const LONGEST_NAME: usize = 63;
/// In characters. A description that many `$ref`s share is written once for each.
const LONGEST_PROSE: usize = 2000;

/// Whether it can stand in any string literal as it is, and gives an identifier.
pub fn is_plain(name: &str) -> bool {
    name.len() <= LONGEST_NAME
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
}

/// `key-file`, `key_file` and `keyFile` all give `key_file`.
pub fn snake(name: &str) -> String {
    let mut spaced =
        String::from(if name.starts_with(|first: char| first.is_ascii_digit()) { "x" } else { "" });
    let mut follows_lower = false;
    for letter in name.chars() {
        if follows_lower && letter.is_ascii_uppercase() {
            spaced.push('_');
        }
        follows_lower = letter.is_ascii_lowercase();
        spaced.push(letter.to_ascii_lowercase());
    }
    spaced.split(['-', '_', '.']).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("_")
}

pub fn pascal(name: &str) -> String {
    snake(name).split('_').map(capitalised).collect()
}

pub fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

/// Plain words, as string literals.
pub fn quoted(words: &[String], between: &str) -> String {
    words.iter().map(|word| format!("\"{word}\"")).collect::<Vec<_>>().join(between)
}

/// The identifiers of one scope.
pub struct Names {
    reserved: String,
    taken: BTreeSet<String>,
}

impl Names {
    /// `reserved` are words with spaces between them.
    pub fn besides(reserved: impl Into<String>) -> Self {
        Self { reserved: reserved.into(), taken: BTreeSet::new() }
    }

    /// A reserved word gets a `_`, and a name that is taken gets a number.
    pub fn take(&mut self, mut name: String) -> String {
        if self.reserved.split_whitespace().any(|word| word == name) {
            name.push('_');
        }
        while self.taken.contains(&name) {
            name += &self.taken.len().to_string();
        }
        self.taken.insert(name.clone());
        name
    }
}

/// One line of visible characters, with nothing that ends a block comment, or starts a documentation test.
pub fn prose(text: &str) -> String {
    let is_visible =
        |letter: char| letter.is_ascii_graphic() || letter.is_alphanumeric() || "…–—‘’“”".contains(letter);
    let visible =
        text.chars().take(LONGEST_PROSE).map(|letter| if is_visible(letter) { letter } else { ' ' });
    let mut line = visible.collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
    for (run, broken) in [("*/", "* /"), ("``", "`"), ("~~", "~"), ("??", "?")] {
        while line.contains(run) {
            line = line.replace(run, broken);
        }
    }
    line
}

/// With a full stop, which a summary lacks.
pub fn sentence(prose: &str) -> String {
    if prose.is_empty() || prose.ends_with('.') { prose.into() } else { format!("{prose}.") }
}

/// Lines of prose that each start with `lead`. None if there are no words.
pub fn comment(lead: &str, prose: &str) -> String {
    let mut lines: Vec<String> = Vec::new();
    for word in prose.split_whitespace() {
        // At a line's start, a mark or a number could be read as a list or a directive.
        let may_start_line = word.starts_with(|first: char| first.is_alphabetic() || "`\"[(".contains(first));
        match lines.last_mut() {
            // A backslash at a line's end would join the next line to it.
            Some(line) if line.len() + word.len() < WIDTH || !may_start_line || line.ends_with('\\') => {
                *line += &format!(" {word}");
            }
            _ => lines.push(format!("{lead}{word}")),
        }
    }
    lines.iter().map(|line| format!("{line}{}\n", if line.ends_with('\\') { "." } else { "" })).collect()
}
