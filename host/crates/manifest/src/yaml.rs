//! Feeds a YAML parser's events to the builder.
//!
//! The parser is a port of libyaml, as kubectl's is, so it takes the same tabs and loose indentation.

use std::borrow::Cow;
use std::io::{BufReader, Read};

use libyaml_safer::{Encoding, EventData, Mark, Parser, ScalarStyle};

use crate::problem::{Cause, Position, Problem};
use crate::scalar::Scalar;
use crate::shield;
use crate::tree::{Builder, Tree};

/// Parses what `split` took for one document. It holds several only if its lines end with lone carriage returns.
pub fn parse(text: &str, first_line: u64, builder: &mut Builder) -> Result<Vec<Tree>, Problem> {
    if text.is_empty() {
        return Ok(Vec::new());
    }
    // Files that were joined each bring their byte order mark.
    let text = text.trim_start_matches('\u{feff}');
    // kubectl takes one carriage return off each line, and ends the last line, before its parser sees them.
    let text: Cow<str> =
        if text.contains("\r\r\n") { text.replace("\r\n", "\n").into() } else { text.into() };
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    let marked = shield::insert_marks(&text);
    let has_marks = matches!(marked, Cow::Owned(_));

    let mut parser = Parser::new();
    parser.set_encoding(Encoding::Utf8);
    // The parser keeps four bytes for each character that it is given, so it gets a few at a time.
    parser.set_input(BufReader::with_capacity(1024, marked.as_bytes().chain(ending.as_bytes())));
    let mut trees = Vec::new();
    loop {
        let event = parser.parse().map_err(|error| explain(&error, &text, first_line))?;
        let at = position(event.start_mark, first_line);
        match event.data {
            EventData::Scalar { anchor, tag, value, style, .. } => {
                let value = if has_marks { shield::remove_marks(&value) } else { value };
                Scalar::resolve(value, tag.as_deref(), style == ScalarStyle::Plain)
                    .and_then(|scalar| builder.scalar(scalar, anchor, at))
            }
            EventData::MappingStart { anchor, .. } => builder.start_map(anchor, at),
            EventData::SequenceStart { anchor, .. } => builder.start_list(anchor, at),
            EventData::MappingEnd | EventData::SequenceEnd => builder.end(),
            EventData::Alias { anchor } => builder.alias(&anchor, at),
            EventData::DocumentEnd { .. } => {
                trees.extend(builder.finish());
                crate::check_count(trees.len()).map_err(|error| Cause::Limit(error.message))
            }
            EventData::StreamStart { .. } | EventData::DocumentStart { .. } => Ok(()),
            EventData::StreamEnd => return Ok(trees),
        }
        .map_err(|cause| cause.at(at))?;
    }
}

fn position(mark: Mark, first_line: u64) -> Position {
    Position { line: first_line + mark.line, column: mark.column + 1 }
}

fn explain(error: &libyaml_safer::Error, text: &str, first_line: u64) -> Problem {
    let Some(mark) = error.problem_mark() else {
        let is_refused =
            |c: char| (c.is_control() && !"\t\r\n\u{85}".contains(c)) || "\u{fffe}\u{ffff}".contains(c);
        let before = text.split(is_refused).next().unwrap_or_default();
        let detail =
            "this is a control character; save the file as UTF-8, or as UTF-16 with a byte order mark";
        return Cause::Syntax { format: "YAML", detail: detail.into() }.at(Position {
            line: first_line,
            column: 1,
        }
        .after(before));
    };
    let detail = match (error.problem(), error.context().zip(error.context_mark())) {
        // kubectl drops such text without a word, and with it whatever objects or fields it holds.
        ("did not find expected <document start>", _) => {
            "the document has ended before this text; check its indentation, or put `---` above it".into()
        }
        ("found character that cannot start any token", _) => {
            "nothing can start with this character; indent with spaces, not tabs, and put such text in quotes"
                .into()
        }
        (problem, Some((context, start))) if start.line != mark.line => {
            format!("{problem} {context} that starts at line {}", first_line + start.line)
        }
        (problem, Some((context, _))) => format!("{problem} {context}"),
        (problem, None) => problem.into(),
    };
    Cause::Syntax { format: "YAML", detail }.at(position(mark, first_line))
}
