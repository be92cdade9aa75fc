//! Words as a shell reads them.

/// Words as a person would type them in a shell.
pub fn shell_words<'a>(words: impl IntoIterator<Item = &'a String>) -> String {
    let quote = |word: &String| {
        let is_bare = |c: char| c.is_alphanumeric() || "-_=+/.,:@%".contains(c);
        if !word.is_empty() && word.chars().all(is_bare) { word.clone() } else { shell_quoted(word) }
    };
    words.into_iter().map(quote).collect::<Vec<_>>().join(" ")
}

pub fn shell_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
