//! Quoting and diffs.

use std::time::Duration;

pub fn for_node(text: &str, node: &str) -> String {
    text.replace("{node}", node)
}

/// YAML for this text, in a block or between brackets.
pub fn quoted(text: &str) -> String {
    let mut yaml = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\t' => yaml.extend(c.escape_default()),
            _ if c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}'..='\u{ffff}') => {
                yaml += &format!("\\u{:04x}", u32::from(c));
            }
            _ => yaml.push(c),
        }
    }
    yaml + "\""
}

/// Hunks of a unified diff.
pub fn diff(expected: &str, seen: &str) -> String {
    let diff = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(expected, seen);
    diff.unified_diff().context_radius(3).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every text of up to `longest` of these letters.
    fn texts(letters: &str, longest: usize) -> Vec<String> {
        let longer = |shorter: Vec<String>, _| {
            let grown = shorter.iter().flat_map(|text| letters.chars().map(move |c| format!("{text}{c}")));
            grown.chain([String::new()]).collect()
        };
        (0..longest).fold(vec![String::new()], longer)
    }

    #[test]
    fn every_short_quoted_text_reads_back() {
        for text in texts("a \"'\\\n\r#\u{0}\u{7f}\u{85}\u{2028}\u{feff}é", 3) {
            assert_eq!(serde_saphyr::from_str::<String>(&quoted(&text)).unwrap(), text);
        }
    }
}
