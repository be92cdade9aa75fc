//! Lines for people. All text passes through here, and is cleaned on its way.
//!
//! Only Garboard's own words begin at the left edge. A guest's text is indented, also after its line
//! breaks, and on a terminal it is wrapped here, so that no amount of padding can reach the edge.

use console::{Style, measure_text_width};

use super::text::clean;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Notice,
    Bad,
    Info,
}

#[derive(Debug, Clone, Default)]
pub struct Page {
    text: String,
    /// `None` for a pipe, where lines are never wrapped.
    pub width: Option<usize>,
    pub colour: bool,
}

impl Page {
    pub fn new(width: Option<usize>, colour: bool) -> Self {
        Self { text: String::new(), width, colour }
    }

    /// A page that suits this stream.
    pub fn on(stream: &console::Term) -> Self {
        let colour = match stream.target() {
            console::TermTarget::Stderr => console::colors_enabled_stderr(),
            _ => console::colors_enabled(),
        };
        Self::new(stream.size_checked().map(|(_, columns)| columns.into()), colour)
    }

    pub fn take(&mut self) -> String {
        std::mem::take(&mut self.text)
    }

    pub fn blank(&mut self) {
        self.text.push('\n');
    }

    pub fn line(&mut self, indent: usize, tone: Tone, text: &str) {
        self.led(indent, (Tone::Plain, ""), tone, text);
    }

    /// `lead` and then `text`, whose further lines stand under its first where there is room.
    pub fn led(&mut self, indent: usize, (lead_tone, lead): (Tone, &str), tone: Tone, text: &str) {
        let mut lead = clean(lead);
        let mut used = indent + measure_text_width(&lead);
        let width = self.width.unwrap_or(usize::MAX);
        if !lead.is_empty() && used + 8 > width {
            self.line(indent, lead_tone, lead.trim_end());
            return self.line(indent + 2, tone, text);
        }
        let hang = if used > width / 2 { indent + 2 } else { used.max(2) };
        let mut margin = indent;
        for line in text.strip_suffix('\n').unwrap_or(text).split('\n') {
            let line = clean(line);
            let mut rest = line.as_str();
            loop {
                let guard =
                    usize::from(rest.trim_start().starts_with(':') || lead.trim_start().starts_with(':'));
                let (piece, after) = cut(rest, width.saturating_sub(used + guard));
                self.row(margin, (lead_tone, &std::mem::take(&mut lead)), (tone, piece));
                (margin, used, rest) = (hang, hang, after);
                if rest.is_empty() {
                    break;
                }
            }
        }
    }

    /// One line that the terminal wraps by itself, so that it can be copied whole. Not for a guest's text.
    pub fn unwrapped(&mut self, lead: (Tone, &str), text: &str) {
        self.row(0, (lead.0, &clean(lead.1)), (Tone::Plain, &clean(text)));
    }

    /// The same, with a faint remark after it.
    pub fn remarked(&mut self, text: &str, remark: &str) {
        self.row(0, (Tone::Plain, &clean(text)), (Tone::Faint, &clean(remark)));
    }

    /// Hunks of a unified diff.
    pub fn diff(&mut self, indent: usize, diff: &str) {
        for line in diff.split_terminator('\n') {
            let (sign, text) = line.split_at_checked(1).unwrap_or(("", line));
            let tone = match sign {
                "+" => Tone::Good,
                "-" => Tone::Bad,
                "@" => Tone::Info,
                _ => Tone::Plain,
            };
            self.led(indent, (tone, sign), tone, text);
        }
    }

    pub fn table(&mut self, indent: usize, header: &[impl AsRef<str>], rows: &[Vec<String>]) {
        // A column is padded to this at most, so that one long cell can't inflate every row.
        const WIDEST: usize = 72;
        let header: Vec<String> = header.iter().map(|cell| clean(cell.as_ref())).collect();
        let rows: Vec<Vec<String>> =
            rows.iter().map(|row| row.iter().map(|cell| clean(cell)).collect()).collect();
        let mut widths: Vec<usize> = Vec::new();
        for row in rows.iter().chain([&header]) {
            widths.resize(widths.len().max(row.len()), 0);
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).min(WIDEST).max(*width);
            }
        }
        for (tone, row) in
            [(Tone::Strong, &header)].into_iter().chain(rows.iter().map(|row| (Tone::Plain, row)))
        {
            let filled = row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1);
            let Some((last, others)) = row[..filled].split_last() else { continue };
            let pad = |(cell, width): (&String, &usize)| {
                format!("{cell}{}", " ".repeat(width.saturating_sub(measure_text_width(cell)) + 2))
            };
            self.led(indent, (tone, &others.iter().zip(&widths).map(pad).collect::<String>()), tone, last);
        }
    }

    fn row(&mut self, margin: usize, lead: (Tone, &str), body: (Tone, &str)) {
        let lead = if body.1.is_empty() { (lead.0, lead.1.trim_end()) } else { lead };
        if !(lead.1.is_empty() && body.1.is_empty()) {
            self.text.extend(std::iter::repeat_n(' ', margin));
        }
        // CI runners obey a line whose first word starts with `::`, however far it is indented.
        if lead.1.chars().chain(body.1.chars()).skip_while(|c| c.is_whitespace()).take(2).eq("::".chars()) {
            self.text.push('\\');
        }
        for (tone, text) in [lead, body] {
            self.text.push_str(&paint(self.colour, tone, text));
        }
        self.text.push('\n');
    }
}

/// `text` must be clean.
pub fn paint(colour: bool, tone: Tone, text: &str) -> String {
    let style = Style::new().force_styling(true);
    let style = match tone {
        _ if !colour || text.is_empty() => return text.to_owned(),
        Tone::Plain => return text.to_owned(),
        Tone::Strong => style.bold(),
        Tone::Faint => style.dim(),
        Tone::Good => style.green(),
        Tone::Notice => style.yellow(),
        Tone::Bad => style.red(),
        Tone::Info => style.cyan(),
    };
    style.apply_to(text).to_string()
}

/// What fits in `room` columns, ending at a space if one is near, and the rest.
fn cut(text: &str, room: usize) -> (&str, &str) {
    if text.len() <= room {
        return (text, "");
    }
    let (mut used, mut space) = (0, None);
    for (at, c) in text.char_indices() {
        if c == ' ' && used > room / 2 {
            space = Some(at);
        }
        // Terminals disagree on the width of symbols and joined emoji, so each counts for at least one.
        used += if c.is_ascii() { 1 } else { measure_text_width(c.encode_utf8(&mut [0; 4])).max(1) };
        if used > room && at > 0 {
            return space.map_or(text.split_at(at), |space| (&text[..space], &text[space + 1..]));
        }
    }
    (text, "")
}
