//! A file's lines, kept so that all that isn't edited is saved as it was read.

use std::ops::Range;

use crate::prelude::*;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug)]
pub struct Lines {
    has_byte_order_mark: bool,
    /// Each line's bytes, which need not be UTF-8, and its ending.
    lines: Vec<(Vec<u8>, &'static [u8])>,
    lacks_last_ending: bool,
}

impl Lines {
    pub fn parse(content: &[u8]) -> Result<Self> {
        let is_wide = content.starts_with(b"\xff\xfe") || content.starts_with(b"\xfe\xff");
        ensure!(!is_wide && !content.contains(&0), "it is binary or UTF-16, so it has no lines to edit");
        let text = content.strip_prefix(BYTE_ORDER_MARK).unwrap_or(content);
        let endings: &[&'static [u8]] = if text.contains(&b'\n') { &[b"\r\n", b"\n"] } else { &[b"\r"] };
        let last_byte = if text.contains(&b'\n') { b'\n' } else { b'\r' };
        let mut parsed = Self {
            has_byte_order_mark: text.len() < content.len(),
            lines: Vec::new(),
            lacks_last_ending: false,
        };
        for line in text.split_inclusive(|byte| *byte == last_byte) {
            let ended = endings.iter().find_map(|ending| Some((line.strip_suffix(*ending)?, *ending)));
            parsed.lacks_last_ending = ended.is_none();
            let (line, ending) = ended.unwrap_or((line, parsed.ending_near(parsed.len())));
            parsed.lines.push((line.to_vec(), ending));
        }
        Ok(parsed)
    }

    pub fn len(&self) -> usize {
        self.lines.len()
    }

    /// Without their endings.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        self.lines.iter().map(|(line, _)| line.as_slice())
    }

    /// The numbers, from 0, of the lines that pass the test.
    pub fn find(&self, test: impl Fn(&[u8]) -> bool) -> Vec<usize> {
        self.iter().enumerate().filter(|(_, line)| test(line)).map(|(number, _)| number).collect()
    }

    pub fn set(&mut self, number: usize, line: &str) {
        self.lines[number].0 = line.into();
    }

    /// New lines end as the one before them does.
    pub fn splice(&mut self, range: Range<usize>, new: &[&str]) {
        let ending = self.ending_near(range.start);
        self.lines.splice(range, new.iter().map(|line| (line.as_bytes().to_vec(), ending)));
    }

    pub fn remove_all(&mut self, test: impl Fn(&[u8]) -> bool) {
        self.lines.retain(|(line, _)| !test(line));
    }

    fn ending_near(&self, number: usize) -> &'static [u8] {
        self.lines.get(number.saturating_sub(1)).map_or(&b"\n"[..], |(_, ending)| *ending)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = if self.has_byte_order_mark { BYTE_ORDER_MARK.to_vec() } else { Vec::new() };
        for (line, ending) in &self.lines {
            bytes.extend_from_slice(line);
            bytes.extend_from_slice(ending);
        }
        // An empty line is there only by its ending.
        if let Some((_, ending)) =
            self.lines.last().filter(|(line, _)| self.lacks_last_ending && !line.is_empty())
        {
            bytes.truncate(bytes.len() - ending.len());
        }
        bytes
    }
}
