//! Output, line by line.

use crate::privacy::Scanner;

/// The rest of a longer line is dropped. Splitting it instead could split a secret.
const LONGEST_LINE: usize = 64 * 1024;

/// Gathers output into lines, so that redaction sees a secret whole however it arrived.
pub struct Lines {
    longest: usize,
    partial: Vec<u8>,
    is_cut: bool,
    has_cut_any: bool,
    scanner: Scanner,
}

impl Default for Lines {
    fn default() -> Self {
        Self::up_to(LONGEST_LINE)
    }
}

impl Lines {
    pub fn up_to(longest: usize) -> Self {
        Self { longest, partial: Vec::new(), is_cut: false, has_cut_any: false, scanner: Scanner::default() }
    }

    pub fn has_cut_any(&self) -> bool {
        self.has_cut_any
    }

    pub fn push(&mut self, bytes: &[u8], mut show: impl FnMut(Line)) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            let room = self.longest - self.partial.len();
            self.is_cut |= piece.len() > room;
            self.partial.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.ends_with(b"\n") {
                self.finish(&mut show);
            }
        }
    }

    pub fn finish(&mut self, mut show: impl FnMut(Line)) {
        let (partial, is_cut) = (std::mem::take(&mut self.partial), std::mem::take(&mut self.is_cut));
        self.has_cut_any |= is_cut;
        if !partial.is_empty() {
            show(Line { private: self.scanner.line(&partial), text: partial, is_cut });
        }
    }
}

pub struct Line {
    pub text: Vec<u8>,
    pub private: Vec<std::ops::Range<usize>>,
    pub is_cut: bool,
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn lines_are_the_same_however_output_is_chunked(text in "[ab\n]{0,60}", size in 1..20usize) {
            let (mut lines, mut shown) = (Lines::default(), Vec::new());
            text.as_bytes().chunks(size).for_each(|chunk| lines.push(chunk, |line| shown.push(line.text)));
            lines.finish(|line| shown.push(line.text));
            prop_assert_eq!(shown, text.split_inclusive('\n').map(Vec::from).collect::<Vec<_>>());
        }
    }
}
