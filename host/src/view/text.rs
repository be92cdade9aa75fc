//! Making any text safe to show, and the small phrases that all views share.

use std::fmt::Write;

/// Whether a terminal would obey this character, or it could hide or reorder what stands near it.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// Whether a `[` after this text would start a command to a CI runner, as these do anywhere in a line.
pub fn opens_command(text: &str) -> bool {
    ["##", "##vso", "##teamcity"].iter().any(|start| text.ends_with(start))
}

/// One line. What is unsafe is spelt out, not dropped, so that a diff hides nothing.
pub fn clean(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    let mut column = 0;
    for c in text.chars() {
        let before = line.len();
        match c {
            '\t' => line.extend(std::iter::repeat_n(' ', 8 - column % 8)),
            '\n' | '\r' => line.extend(c.escape_default()),
            '[' if opens_command(&line) => line += "\\[",
            _ if is_unsafe(c) => line.extend(c.escape_unicode()),
            _ => line.push(c),
        }
        column += if is_unsafe(c) { line.len() - before } else { 1 };
    }
    line
}

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One word for a POSIX shell.
pub fn quote(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./,:=@+".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        return word.to_owned();
    }
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

/// A journalled command line, as it would be typed.
pub fn typed(command_line: &[String]) -> String {
    command_line.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

pub fn duration(milliseconds: u64) -> String {
    let seconds = milliseconds / 1000;
    match seconds {
        0 => format!("{milliseconds}ms"),
        1..60 => format!("{seconds}.{}s", milliseconds % 1000 / 100),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// A name's stem and the number that ends it: as a sort key, wk-2 comes before wk-10.
pub fn numbered(name: &str) -> (&str, Option<u64>) {
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    (stem, name[stem.len()..].parse().ok())
}

/// `cp-1, wk-1..wk-200`, in at most `most` parts and a count of the rest.
pub fn node_list(nodes: &[impl AsRef<str>], most: usize) -> String {
    let mut names: Vec<&str> = nodes.iter().map(AsRef::as_ref).collect();
    names.sort_unstable_by_key(|name| (numbered(name), *name));
    names.dedup();
    let follows = |a: &&str, b: &&str| match (numbered(a), numbered(b)) {
        ((stem, Some(a)), (other, Some(b))) => stem == other && a.checked_add(1) == Some(b),
        _ => false,
    };
    let mut parts = Vec::new();
    for run in names.chunk_by(follows) {
        match run {
            [first, _, _, .., last] => parts.push((format!("{first}..{last}"), run.len())),
            _ => parts.extend(run.iter().map(|name| (name.to_string(), 1))),
        }
    }
    let mut list = parts.iter().take(most).map(|(part, _)| part.as_str()).collect::<Vec<_>>().join(", ");
    let rest: usize = parts.iter().skip(most).map(|(_, nodes)| nodes).sum();
    if rest > 0 {
        let _ = write!(list, " and {rest} more");
    } else if names.len() > 3 {
        let _ = write!(list, " ({} nodes)", names.len());
    }
    list
}

/// `STAGE on NODES`, or the stage alone if it ran for no node.
pub fn stage_on(stage: &str, nodes: &[impl AsRef<str>], most: usize) -> String {
    let nodes: Vec<&str> = nodes.iter().map(AsRef::as_ref).filter(|node| !node.is_empty()).collect();
    match (stage, nodes.is_empty()) {
        (_, true) => clean(stage),
        ("", false) => clean(&node_list(&nodes, most)),
        _ => clean(&format!("{stage} on {}", node_list(&nodes, most))),
    }
}

/// Such as `https://192.0.2.10:6443 (context prod) through cp-1`.
pub fn cluster(server: &str, context: Option<&str>, via: Option<&str>) -> String {
    let context = context.map(|name| format!(" (context {name})")).unwrap_or_default();
    let via = via.map(|node| format!(" through {node}")).unwrap_or_default();
    format!("{server}{context}{via}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsafe_characters_are_spelt_out() {
        assert_eq!(clean("a\x1b[2J\r\n\u{202e}é"), r"a\u{1b}[2J\r\n\u{202e}é");
        assert_eq!(clean("ab\tc\td"), "ab      c       d");
    }

    #[test]
    fn runs_of_nodes_are_folded() {
        assert_eq!(node_list(&["wk-10", "wk-2", "cp"], 9), "cp, wk-2, wk-10");
        assert_eq!(node_list(&["n1", "n2", "n3", "n4", "n6"], 9), "n1..n4, n6 (5 nodes)");
        assert_eq!(node_list(&["a", "b", "n1", "n2", "n3", "n4"], 1), "a and 5 more");
    }

    #[test]
    fn durations_keep_two_or_three_figures() {
        assert_eq!([7, 1250, 61_000, 3_720_000].map(duration), ["7ms", "1.2s", "1m01s", "1h02m"]);
    }
}
