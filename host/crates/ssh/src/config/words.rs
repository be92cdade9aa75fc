//! Splits one line of ssh_config.

/// A line's keyword and the text after it, or nothing for a blank line or a comment.
pub fn keyword(line: &str) -> Option<(&str, &str)> {
    let line = line.trim_ascii();
    if line.is_empty() || line.starts_with('#') {
        return None;
    }
    let (keyword, rest) = line.split_at(line.find([' ', '\t', '=']).unwrap_or(line.len()));
    let rest = rest.trim_ascii_start();
    Some((keyword.trim_matches('"'), rest.strip_prefix('=').unwrap_or(rest).trim_ascii_start()))
}

/// Both kinds of quote group words, a backslash escapes only quotes, spaces and itself, and a word
/// that starts with `#` starts a comment. That is close to a shell's rules, but not the same.
pub fn split(text: &str) -> Result<Vec<String>, &'static str> {
    let mut words = Vec::new();
    let mut chars = text.chars().peekable();
    loop {
        while chars.next_if(|c| matches!(c, ' ' | '\t')).is_some() {}
        if matches!(chars.peek(), None | Some('#')) {
            return Ok(words);
        }
        let (mut word, mut quote) = (String::new(), None);
        while let Some(c) = chars.next() {
            match (c, quote) {
                ('\\', _) => {
                    let escapable =
                        |c: &char| matches!(c, '\'' | '"' | '\\') || (*c == ' ' && quote.is_none());
                    word.push(chars.next_if(escapable).unwrap_or('\\'));
                }
                (' ' | '\t', None) => break,
                ('"' | '\'', None) => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                _ => word.push(c),
            }
        }
        if quote.is_some() {
            return Err("a quote is never closed");
        }
        words.push(word);
    }
}
