//! Finds earlier secrets, which this run never read, by the places that the present ones take.

use std::collections::HashSet;

use crate::secrets::Needles;

/// Shorter text would hide ordinary words and numbers everywhere.
const SHORTEST: usize = 4;

/// What `old` has between the words that surround a secret on a line of `new`.
pub fn secrets_in<'a>(secrets: &Needles, old: &'a [u8], new: &[u8]) -> Vec<&'a [u8]> {
    let is_newline = |byte: &u8| *byte == b'\n';
    let staying: HashSet<_> = new.split(is_newline).collect();
    let holed = secrets.replace(new, |_, _| "\0".into());
    let frames: HashSet<_> = holed.split(is_newline).filter_map(frame).collect();
    let between = |line: &'a [u8]| {
        frames.iter().filter_map(move |(before, after)| line.strip_prefix(*before)?.strip_suffix(*after))
    };
    let going = old.split(is_newline).filter(|line| !staying.contains(line));
    going.flat_map(between).filter(|text| text.trim_ascii().len() >= SHORTEST).collect()
}

/// What stands before a line's first hole, and after its last.
fn frame(line: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut pieces = line.split(|byte| *byte == 0);
    pieces.next().zip(pieces.next_back())
}
