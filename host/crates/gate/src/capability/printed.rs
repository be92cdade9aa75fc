//! What a command prints: shown as it comes, and as the evidence of its failure.

use garboard_effect::{Code, Command, OUTPUT_GAP, Result, TAIL_BYTES};
use garboard_shell::Stream;
use serde_json::Value as Json;

use super::Lines;
use crate::instance::Guest;
use crate::secrets::whole_lines;

/// How much of its output a failure carries.
const EVIDENCE_BYTES: usize = 4096;
/// A line is held until it ends, so that redaction sees it whole.
const LONGEST_WHOLE_LINE: usize = 128 << 20;
/// Leads a line whose start is lost, and which may thus begin in the middle of a secret.
const START_LOST: &str = "[start lost] ";

/// One command's output on its way to the operator.
#[derive(Default)]
pub struct Shown {
    streams: [Lines; 2],
    is_whole_wanted: bool,
    has_gap: bool,
    is_past_limit: bool,
}

impl Shown {
    pub fn of(command: &Command) -> Self {
        let lines = || if command.show_all { Lines::up_to(LONGEST_WHOLE_LINE) } else { Lines::default() };
        Self { streams: [lines(), lines()], is_whole_wanted: command.show_all, ..Self::default() }
    }

    pub fn push(&mut self, guest: &Guest, stream: Stream, bytes: &[u8]) {
        self.has_gap |= bytes == OUTPUT_GAP;
        self.is_past_limit |= !self.is_whole_wanted && guest.spend_output(bytes.len()).is_err();
        if !self.is_past_limit {
            self.streams[usize::from(stream == Stream::Stderr)].push(bytes, |line| guest.show_line(line));
        }
    }

    /// Fails only if all of it was wanted, and some is missing.
    pub fn finish(&mut self, guest: &Guest) -> Result<()> {
        self.streams.iter_mut().for_each(|lines| lines.finish(|line| guest.show_line(line)));
        if self.is_past_limit {
            let limit = guest.workflow.limits.output_bytes;
            guest.warn(format!(
                "output past {limit} bytes is not shown; raise `limits: {{ output }}` to see it"
            ));
        }
        if self.is_whole_wanted && (self.has_gap || self.streams.iter().any(Lines::has_cut_any)) {
            let advice = "have it write to a file on the node";
            return Err(
                Code::Limit.with(format!("the command ran, but some of its output is lost; {advice}"))
            );
        }
        Ok(())
    }
}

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
