//! A plan as a comment for a pull request.
//!
//! Text that isn't Garboard's own stands only in code spans and code blocks, where nothing is markup
//! or a mention, and never begins a line, where it could be a command to a runner or a Git host.

use garboard_effect::Summary;

use super::{
    ending::{counts, verdict},
    page::Page,
    problems::Problems,
    report::Report,
    text::{clean, count, stage_on},
};

/// GitHub takes 65,536 characters in a comment. This leaves room for a job's own remarks.
pub const MOST_BYTES: usize = 60_000;
/// For the two notices of a cut.
const NOTICE_BYTES: usize = 600;
const LONGEST_LINE: usize = 2000;
const MOST_PROBLEM_LINES: usize = 40;
const DIFF_LEFT_OUT: &str = "*This diff is left out.*\n\n";

enum Piece {
    Text(String),
    Diff(String),
}

pub fn document(report: &Report, summary: &Summary) -> String {
    let mut head = String::from("## Garboard plan");
    if !report.environment.is_empty() {
        head += &format!(": {} on {}", span(&summary.action), span(&report.environment));
    }
    head += &format!("\n\n**{}: {}**\n\n", verdict(summary).1, counts(summary));
    for cluster in &report.clusters {
        head += &format!("Cluster: {}\n\n", span(cluster));
    }
    if report.recorded {
        head += "Planned against a recording. What it lacks is known only after the apply.\n\n";
    }
    fit(head, &pieces(report, summary))
}

fn pieces(report: &Report, summary: &Summary) -> Vec<Piece> {
    let mut pieces = Vec::new();
    add_section(&mut pieces, "Error", summary.error.iter().map(|error| remark(&error.message)).collect());
    add_section(&mut pieces, "Problems", problems(&report.problems, true));
    let left_out = stage_on("", &summary.unreachable, usize::MAX);
    let left_out = (!left_out.is_empty()).then(|| remark(&left_out));
    add_section(&mut pieces, "Left out as unreachable", Vec::from_iter(left_out));
    for (name, stage) in report.stages.iter().filter(|(_, stage)| !stage.changes.is_empty()) {
        pieces.push(Piece::Text(format!("### Would change: {}\n\n", span(name))));
        let mut heading = String::new();
        for (nodes, summary, diff) in stage.changes.merged() {
            if nodes != heading {
                let place = if nodes.is_empty() { "Once".into() } else { format!("On {}", span(&nodes)) };
                pieces.push(Piece::Text(format!("{place}:\n\n")));
                heading = nodes;
            }
            pieces.push(Piece::Text(format!("- {}\n\n", span(&summary))));
            pieces.extend(diff.filter(|diff| !diff.is_empty()).map(|diff| Piece::Diff(folded(diff))));
        }
    }
    // After the changes, so that a flood of these can't push a change out of sight.
    let warning = |((stage, text), nodes): (&(String, String), &Vec<String>)| {
        remark(format!("{}\n{text}", stage_on(stage, nodes, 4)).trim_start())
    };
    add_section(&mut pieces, "Not known yet", problems(&report.deferred, false));
    add_section(&mut pieces, "Warnings", report.warnings.iter().map(warning).collect());
    pieces
}

fn add_section(pieces: &mut Vec<Piece>, title: &str, blocks: Vec<String>) {
    pieces.extend((!blocks.is_empty()).then(|| Piece::Text(format!("### {title}\n\n"))));
    pieces.extend(blocks.into_iter().map(Piece::Text));
}

/// Diffs give way first, so that every change is at least named.
fn fit(head: String, pieces: &[Piece]) -> String {
    let mut room = MOST_BYTES.saturating_sub(head.len() + NOTICE_BYTES);
    let mut claim = |bytes: usize| room.checked_sub(bytes).map(|left| room = left).is_some();
    let least = |piece: &Piece| if let Piece::Text(text) = piece { text.len() } else { DIFF_LEFT_OUT.len() };
    let shown = pieces.iter().take_while(|piece| claim(least(piece))).count();
    let (mut body, mut diffs_left_out) = (String::new(), 0);
    for piece in &pieces[..shown] {
        body += match piece {
            Piece::Text(text) => text,
            Piece::Diff(diff) if claim(diff.len().saturating_sub(DIFF_LEFT_OUT.len())) => diff,
            Piece::Diff(_) => {
                diffs_left_out += 1;
                DIFF_LEFT_OUT
            }
        };
    }
    let missing = match (shown < pieces.len(), diffs_left_out) {
        (false, 0) => return head + &body,
        (false, diffs) => count(diffs, "diff"),
        (true, _) => "its end, which may hold more changes".into(),
    };
    let notice = format!(
        "**This plan is cut to fit a comment, and lacks {missing}.** The job's log has all of it.\n\n"
    );
    format!("{head}{notice}{body}{notice}")
}

fn problems(problems: &Problems, with_output: bool) -> Vec<String> {
    let write = |problem: &super::problems::Problem| {
        let mut page = Page::default();
        problem.write(&mut page, with_output);
        shortened(&page.take())
    };
    problems.iter().map(write).collect()
}

fn remark(text: &str) -> String {
    let mut page = Page::default();
    page.line(2, super::Tone::Plain, text);
    shortened(&page.take())
}

/// `text` comes from a page, which has indented it and guarded its lines.
fn shortened(text: &str) -> String {
    let mut lines: Vec<_> = text.lines().map(line).collect();
    if lines.len() > MOST_PROBLEM_LINES {
        let rest = lines.split_off(MOST_PROBLEM_LINES).len();
        lines.push(format!("({} left out)", count(rest, "more line")));
    }
    block("text", &lines)
}

fn folded(diff: &str) -> String {
    let signed = |text: &str| {
        let is_command = text.trim_start().starts_with("::");
        match text.starts_with(['+', '-', '@', '\\', ' ']) {
            _ if is_command => format!(" \\{}", text.strip_prefix(' ').unwrap_or(text)),
            true => text.to_owned(),
            false => format!(" {text}"),
        }
    };
    let lines: Vec<_> = diff.split_terminator('\n').map(|text| signed(&line(text))).collect();
    let [added, removed] = ['+', '-'].map(|sign| lines.iter().filter(|line| line.starts_with(sign)).count());
    format!(
        "<details><summary>diff: +{added} -{removed}</summary>\n\n{}</details>\n\n",
        block("diff", &lines)
    )
}

fn line(text: &str) -> String {
    let mut line = clean(text);
    if line.len() > LONGEST_LINE {
        let rest = line.split_off(line.floor_char_boundary(LONGEST_LINE)).len();
        line += &format!(" (cut: {} left out)", count(rest, "more byte"));
    }
    line
}

/// More backticks than stand together anywhere in `text`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn block(language: &str, lines: &[String]) -> String {
    let text = lines.join("\n");
    let fence = fence(&text, 3);
    format!("{fence}{language}\n{text}\n{fence}\n\n")
}

fn span(text: &str) -> String {
    // GitHub's parser takes no run of more than 80 backticks for the end of a span.
    let text = line(text).replace(&"`".repeat(8), &"\\u{60}".repeat(8));
    let fence = fence(&text, 1);
    let pad = if text.is_empty() || text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}
