//! Splits a shell's output into headers and data.
//!
//! A header is `MARK ID NAME` and a newline; all bytes up to the next mark are that part's data.
//! The mark is random, and never in an argument, a variable of the environment or a file.

use garboard_effect::{Code, Error, Result};
use memchr::memmem::Finder;

const HEADER_LIMIT: usize = 64;

#[derive(Debug, PartialEq)]
pub enum Frame<'a> {
    Header { id: u64, name: &'a str },
    Data(&'a [u8]),
}

pub struct Splitter {
    mark: Finder<'static>,
}

impl Splitter {
    pub fn new(mark: &str) -> Self {
        Self { mark: Finder::new(mark).into_owned() }
    }

    /// The first frame of `bytes` and its length, or `None` until more has arrived.
    pub fn next<'a>(&self, bytes: &'a [u8]) -> Result<Option<(Frame<'a>, usize)>> {
        let mark = self.mark.needle();
        let Some(rest) = bytes.strip_prefix(mark) else {
            let end = self.mark.find(bytes).unwrap_or(bytes.len().saturating_sub(mark.len() - 1));
            return Ok((end > 0).then(|| (Frame::Data(bytes.split_at(end).0), end)));
        };
        let garbled = || Code::Failed.with("the shell sent a garbled reply");
        let Some(end) = rest.iter().take(HEADER_LIMIT).position(|&byte| byte == b'\n') else {
            return if rest.len() < HEADER_LIMIT { Ok(None) } else { Err(garbled()) };
        };
        let line = str::from_utf8(rest.split_at(end).0).map_err(|_| garbled())?;
        let (id, name) = line.trim().split_once(' ').ok_or_else(garbled)?;
        Ok(Some((Frame::Header { id: id.parse().map_err(|_| garbled())?, name }, mark.len() + end + 1)))
    }
}

/// The named parts of one reply, in order.
#[derive(Debug, Default)]
pub struct Reply(pub Vec<(String, Vec<u8>)>);

impl Reply {
    pub fn take(&mut self, name: &str) -> Option<Vec<u8>> {
        self.0.iter_mut().find(|part| part.0 == name).map(|part| std::mem::take(&mut part.1))
    }

    pub fn all(&self, name: &str) -> impl Iterator<Item = String> {
        let parts = self.0.iter().filter(move |part| part.0 == name);
        parts.map(|part| String::from_utf8_lossy(&part.1).into_owned())
    }

    /// A part's text, unless it is missing or empty.
    pub fn text(&self, name: &str) -> Option<String> {
        self.all(name).next().filter(|text| !text.is_empty())
    }

    /// Turns the part `error`, a code and a cause, into an error.
    pub fn checked(self) -> Result<Self> {
        let Some(error) = self.text("error") else { return Ok(self) };
        let (code, cause) = error.split_once(' ').unwrap_or(("failed", &error));
        Err(match Code::parse(code) {
            Code::Stopped => fenced(),
            code => code.with(cause.trim()),
        })
    }
}

fn fenced() -> Error {
    Code::Stopped
        .with("the change was refused, since this run no longer holds the node; see `garboard status`")
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const MARK: &str = "0123456789abcdef";

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn parts_survive_any_chunking(
            parts in vec((vec(any::<u8>(), 0..80), 0..MARK.len()), 1..6),
            chunk in 1..50usize,
        ) {
            let parts: Vec<_> =
                parts.into_iter().map(|(data, near)| [&data, &MARK.as_bytes()[..near]].concat()).collect();
            let mut stream = Vec::new();
            for (id, data) in parts.iter().chain([&Vec::new()]).enumerate() {
                stream.extend(format!("{MARK} {id} part\n").bytes().chain(data.iter().copied()));
            }
            let (splitter, mut buffer, mut seen) = (Splitter::new(MARK), Vec::new(), Vec::<Vec<u8>>::new());
            for bytes in stream.chunks(chunk) {
                buffer.extend(bytes);
                while let Some((frame, length)) = splitter.next(&buffer).unwrap() {
                    match frame {
                        Frame::Header { id, name } => {
                            prop_assert_eq!((id, name), (seen.len() as u64, "part"));
                            seen.push(Vec::new());
                        }
                        Frame::Data(data) => seen.last_mut().unwrap().extend(data),
                    }
                    buffer.drain(..length);
                }
            }
            prop_assert_eq!(seen.pop(), Some(Vec::new()));
            prop_assert_eq!(seen, parts);
        }
    }

    #[test]
    fn a_header_without_an_end_is_refused() {
        assert!(Splitter::new(MARK).next(format!("{MARK}{}", " ".repeat(100)).as_bytes()).is_err());
    }
}
