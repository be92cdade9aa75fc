//! The end of a command's output, which its failure carries.

use garboard_effect::TAIL_BYTES;
use serde_json::Value as Json;

use crate::secrets::whole_lines;

/// How much of its output a failure carries.
const EVIDENCE_BYTES: usize = 4096;
/// Leads a line whose start is lost, and which may thus begin in the middle of a secret.
const START_LOST: &str = "[start lost] ";

/// The end of one stream: whole lines, unless a long one would leave little to see.
pub fn evidence(text: &[u8], was_cut: bool) -> String {
    let text = text.trim_ascii_end();
    let lines = whole_lines(text, was_cut, EVIDENCE_BYTES);
    if lines.len() == text.len() || lines.len() >= EVIDENCE_BYTES / 2 {
        return String::from_utf8_lossy(lines).into_owned();
    }
    let start = text.len().saturating_sub(TAIL_BYTES);
    let before = &text[start..(text.len() - lines.len() - 1).max(start)];
    let (lead, start) = match before.iter().rposition(|&byte| byte == b'\n') {
        Some(newline) => ("", start + newline + 1),
        None if was_cut || start > 0 => (START_LOST, start),
        None => ("", 0),
    };
    format!("{lead}{}", String::from_utf8_lossy(&text[start..]))
}

/// Drops most of each line whose start is lost, since redaction may have missed the end of a secret there.
/// It is for details that have been redacted.
pub fn drop_lost_starts(details: &mut Json) {
    let Some(Json::String(output)) = details.get_mut("output") else { return };
    let shorten = |line: &str| match line.strip_prefix(START_LOST) {
        Some(rest) => {
            let kept = (rest.len() / 2).min(EVIDENCE_BYTES);
            format!("[cut] {}", &rest[rest.ceil_char_boundary(rest.len() - kept)..])
        }
        None => line.to_owned(),
    };
    *output = output.split_inclusive('\n').map(shorten).collect();
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn evidence_keeps_a_long_line_that_whole_lines_would_lose() {
        let long = "x".repeat(6000);
        assert_eq!(evidence(b"", false), "");
        assert_eq!(evidence(b"one\ntwo\n", false), "one\ntwo");
        assert_eq!(evidence(format!("before\n{long}\nafter\n").as_bytes(), true), format!("{long}\nafter"));
        assert_eq!(evidence("line\n".repeat(2000).as_bytes(), false).len(), 4094);
    }

    #[test]
    fn the_start_of_a_cut_line_is_never_shown() {
        let tail = format!("end-of-a-secret{}", "é".repeat(8000));
        let mut details = json!({ "output": evidence(tail.as_bytes(), true) });
        drop_lost_starts(&mut details);
        assert_eq!(details["output"], format!("[cut] {}", "é".repeat(EVIDENCE_BYTES / 2)));
    }
}
