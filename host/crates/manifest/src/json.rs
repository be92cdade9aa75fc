//! JSON values one after another, which kubectl tries first if a file starts with a brace.

use std::fmt;
use std::str::Utf8Chunk;

use serde::de::{Deserializer, IgnoredAny, Visitor};

use crate::problem::{Cause, Position, Problem};
use crate::scalar::Scalar;
use crate::tree::{Builder, Tree};

pub struct Stream<'a> {
    /// What follows the last JSON value that was read.
    pub text: &'a str,
    pub at: Position,
    is_json: bool,
    /// Why `text` isn't JSON, if it starts as JSON does.
    pub complaint: Option<Problem>,
}

impl<'a> Stream<'a> {
    pub fn new(text: &'a str) -> Self {
        let is_json = text.trim_start().starts_with('{');
        Self { text, at: Position { line: 1, column: 1 }, is_json, complaint: None }
    }

    pub fn next_tree(&mut self, builder: &mut Builder) -> Result<Option<Tree>, Problem> {
        if !self.is_json {
            return Ok(None);
        }
        // serde_json checks the syntax and finds the end, so `feed` meets only valid JSON.
        let mut values = serde_json::Deserializer::from_str(self.text).into_iter::<IgnoredAny>();
        match values.next() {
            Some(Ok(_)) => {
                let (mut value, rest) = self.text.split_at(values.byte_offset());
                while !value.is_empty() {
                    let (token, after) = value.split_at(token_length(value));
                    feed(token, self.at, builder).map_err(|cause| cause.at(self.at))?;
                    (self.at, value) = (self.at.after(token), after);
                }
                self.text = rest.trim_start_matches([' ', '\t']);
                self.at.column += (rest.len() - self.text.len()) as u64;
                return Ok(builder.finish());
            }
            Some(Err(error)) => self.complaint = self.complain(&error),
            None => self.text = "",
        }
        Ok(None)
    }

    fn complain(&self, error: &serde_json::Error) -> Option<Problem> {
        self.text.trim_start().strip_prefix('{')?.trim_start().strip_prefix('"')?;
        let (lines, column) = (error.line().saturating_sub(1) as u64, error.column().max(1) as u64);
        let column = if lines == 0 { self.at.column + column - 1 } else { column };
        let detail = error.to_string().split(" at line ").next()?.to_owned();
        Some(Cause::Syntax { format: "JSON", detail }.at(Position { line: self.at.line + lines, column }))
    }
}

fn is_filler(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n' | b',' | b':')
}

fn token_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    match bytes[0] {
        b'{' | b'}' | b'[' | b']' => 1,
        b'"' => {
            let mut end = 1;
            while bytes[end] != b'"' {
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            end + 1
        }
        first if is_filler(&first) => bytes.iter().take_while(|byte| is_filler(byte)).count(),
        _ => bytes.iter().take_while(|byte| !is_filler(byte) && !matches!(byte, b'}' | b']')).count(),
    }
}

fn feed(token: &str, at: Position, builder: &mut Builder) -> Result<(), Cause> {
    let scalar = match token.as_bytes()[0] {
        b'{' => return builder.start_map(None, at),
        b'[' => return builder.start_list(None, at),
        b'}' | b']' => return builder.end(),
        first if is_filler(&first) => return Ok(()),
        b'"' => Scalar::Text(serde_json::from_str(token).unwrap_or_else(|_| with_lone_surrogates(token))),
        b'n' => Scalar::Null,
        b't' | b'f' => Scalar::Bool(token == "true"),
        _ => token.parse().map_or_else(|_| Scalar::Float(token.parse().unwrap_or(f64::NAN)), Scalar::Int),
    };
    builder.scalar(scalar, None, at)
}

/// Go reads half a surrogate pair as U+FFFD. serde_json gives it only among bytes, as three that aren't UTF-8.
fn with_lone_surrogates(token: &str) -> String {
    struct Lossy;
    impl Visitor<'_> for Lossy {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a string")
        }

        fn visit_bytes<E>(self, bytes: &[u8]) -> Result<String, E> {
            let mark = |chunk: &Utf8Chunk| if chunk.invalid() == [0xed] { "\u{fffd}" } else { "" };
            Ok(bytes.utf8_chunks().flat_map(|chunk| [chunk.valid(), mark(&chunk)]).collect())
        }
    }
    serde_json::Deserializer::from_str(token).deserialize_bytes(Lossy).unwrap_or_default()
}
