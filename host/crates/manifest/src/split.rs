//! Cuts YAML into documents. Like kubectl, it looks at lines, before any parser does.

/// Each document's text, and the number of its first line.
pub fn documents(mut text: &str, mut line: u64) -> impl Iterator<Item = (&str, u64)> {
    std::iter::from_fn(move || {
        let (whole, first_line) = (text, line);
        let (mut length, mut has_content, mut has_directive) = (0, false, false);
        for row in whole.split_inclusive('\n') {
            // Directives belong to the document whose marker follows them.
            let marker = row.strip_prefix("---").filter(|_| has_content || !has_directive);
            if marker.is_some_and(|rest| rest.starts_with([' ', '\t']) && !is_blank(rest)) && length > 0 {
                break;
            }
            line += 1;
            text = &text[row.len()..];
            if marker.is_some_and(is_blank) {
                return Some((&whole[..length], first_line));
            }
            length += row.len();
            has_directive |= row.starts_with('%');
            has_content = has_content || !(row.starts_with('%') || is_blank(row));
        }
        (length > 0).then(|| (&whole[..length], first_line))
    })
}

/// Whether one line has nothing but space and a comment. A lone carriage return starts another line.
fn is_blank(row: &str) -> bool {
    row.split('\r').map(str::trim_start).all(|part| part.is_empty() || part.starts_with('#'))
}
