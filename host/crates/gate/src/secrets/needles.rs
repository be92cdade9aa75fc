//! Finds known texts, such as secrets, in other text: whole or in part.
//!
//! Output gets cut, wrapped and indented, so whole matches are not enough. Each secret is indexed
//! by its aligned blocks, and a hit is widened both ways: any run of [`FRAGMENT`] bytes holds a
//! whole block, and so is found. Adding a secret costs only its own length.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use super::encodings::spellings;
use super::origin::{Origin, Trust};

const BLOCK: usize = 8;

/// A piece of a secret at least this long is hidden like the whole.
pub const FRAGMENT: usize = 2 * BLOCK;

/// Found text shorter than this, such as `true` or `admin`, would hide ordinary words.
const SHORTEST_FOUND: usize = 6;

/// Longer secrets are hidden in their own spelling only: they are archives, not credentials.
const LONGEST_ENCODED: usize = 64 * 1024;

#[derive(Clone)]
struct Needle {
    text: Arc<[u8]>,
    label: Arc<str>,
    /// The shortest match that counts.
    enough: usize,
}

#[derive(Clone, Default)]
pub struct Needles {
    pub hides_short_captures: bool,
    needles: Vec<Needle>,
    known: HashSet<(Arc<[u8]>, usize)>,
    /// A block, and the needles and offsets at which it stands. Short needles are their own block.
    blocks: HashMap<Box<[u8]>, Vec<(usize, usize)>>,
    /// Bit N is set if some block is N bytes long.
    block_lengths: u16,
}

impl Needles {
    pub fn add(&mut self, text: &[u8], label: &str, trust: Trust) {
        let label = Arc::<str>::from(label);
        let text = text.trim_ascii();
        let is_one_word = !text.iter().any(u8::is_ascii_whitespace);
        match trust {
            Trust::Declared => {
                self.add_spellings(text, &label, true);
                let lines = text.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
                lines.filter(|line| line.len() >= 4).for_each(|line| self.add_needle(line, &label, true));
            }
            Trust::Found if text.len() >= SHORTEST_FOUND => {
                self.add_spellings(text, &label, is_one_word && !text.starts_with(b"{"));
                random_looking_words(text).for_each(|word| self.add_spellings(word, &label, true));
            }
            Trust::Found if self.hides_short_captures && *label != *Origin::KUBERNETES => {
                self.add_spellings(text, &label, true);
            }
            Trust::Found => {}
        }
    }

    /// Only all of the text counts, in any of its spellings.
    pub fn add_whole(&mut self, text: &[u8], label: &str) {
        self.add_spellings(text, &label.into(), false);
    }

    fn add_spellings(&mut self, text: &[u8], label: &Arc<str>, in_part: bool) {
        self.add_needle(text, label, in_part);
        if text.len() <= LONGEST_ENCODED {
            let label = Arc::from(format!("{label}, encoded"));
            spellings(text).iter().for_each(|form| self.add_needle(form, &label, in_part));
        }
    }

    fn add_needle(&mut self, text: &[u8], label: &Arc<str>, in_part: bool) {
        let enough = if in_part { text.len().min(FRAGMENT) } else { text.len() };
        let text = Arc::<[u8]>::from(text);
        if text.is_empty() || !self.known.insert((text.clone(), enough)) {
            return;
        }
        let (index, size) = (self.needles.len(), text.len().min(BLOCK));
        self.block_lengths |= 1 << size;
        let count = if enough == text.len() { 1 } else { usize::MAX };
        for (number, block) in text.chunks_exact(size).take(count).enumerate() {
            let places = self.blocks.entry(block.into()).or_default();
            // A block that repeats within one needle is kept a few times only, to bound the search.
            if places.iter().rev().take_while(|(needle, _)| *needle == index).count() < 4 {
                places.push((index, number * size));
            }
        }
        self.needles.push(Needle { text, label: label.clone(), enough });
    }

    /// The longest match through a block that starts at `at`. What ends by `hidden` is old news.
    fn match_at(&self, text: &[u8], at: usize, hidden: usize) -> Option<(Range<usize>, &Needle)> {
        let sizes = (1..=BLOCK).filter(|size| self.block_lengths & (1 << size) != 0);
        let places = sizes.filter_map(|size| self.blocks.get(text.get(at..at + size)?)).flatten();
        let widen = |&(index, offset): &(usize, usize)| {
            let needle = &self.needles[index];
            let (head, tail) = needle.text.split_at(offset);
            let same = |(a, b): &(&u8, &u8)| a == b;
            let before = text[..at].iter().rev().zip(head.iter().rev()).take_while(same).count();
            let after = text[at..].iter().zip(tail).take_while(same).count();
            (before + after >= needle.enough && at + after > hidden)
                .then_some((at - before..at + after, needle))
        };
        places.filter_map(widen).min_by_key(|(range, _)| (std::cmp::Reverse(range.end), range.start))
    }

    /// Disjoint and in order, each with the label of the longest secret in it.
    pub fn find(&self, text: &[u8]) -> Vec<(Range<usize>, &str)> {
        let mut found: Vec<(Range<usize>, &str)> = Vec::new();
        let mut at = 0;
        while at < text.len() && !self.needles.is_empty() {
            let hidden = found.last().map_or(0, |(range, _)| range.end);
            if let Some((mut range, needle)) = self.match_at(text, at, hidden) {
                let mut label = &*needle.label;
                while let Some((earlier, its_label)) = found.pop_if(|(earlier, _)| earlier.end > range.start)
                {
                    if earlier.len() >= range.len() {
                        label = its_label;
                    }
                    range.start = range.start.min(earlier.start);
                }
                // A secret that reaches further is found again by one of its later blocks, unless it
                // is only known whole. Those start outside other secrets in practice.
                at = at.max(range.end.saturating_sub(FRAGMENT + BLOCK));
                found.push((range, label));
            }
            at += 1;
        }
        found
    }

    /// `mark` gets each secret's label and the text that matched.
    pub fn replace<'a>(&self, text: &'a [u8], mark: impl FnMut(&str, &[u8]) -> String) -> Cow<'a, [u8]> {
        splice(text, self.find(text), mark)
    }
}

/// Puts what `mark` gives in the place of each part. The parts are disjoint and in order.
pub fn splice<L>(
    text: &[u8],
    parts: Vec<(Range<usize>, L)>,
    mut mark: impl FnMut(L, &[u8]) -> String,
) -> Cow<'_, [u8]> {
    if parts.is_empty() {
        return text.into();
    }
    let (mut clean, mut done) = (Vec::new(), 0);
    for (range, label) in parts {
        let (before, part) = (&text[done..range.start], &text[range.clone()]);
        // A number in JSON becomes a string, so that the document still parses.
        let is_number = part.iter().all(u8::is_ascii_digit)
            && text.get(range.end).is_some_and(|next| b",}\n".contains(next));
        let quote = match before.trim_ascii_end() {
            [.., b'\\', b'"', b':'] if is_number => "\\\"",
            [.., b'"', b':'] if is_number => "\"",
            _ => "",
        };
        clean.extend_from_slice(before);
        clean.extend_from_slice(format!("{quote}{}{quote}", mark(label, part)).as_bytes());
        done = range.end;
    }
    clean.extend_from_slice(&text[done..]);
    clean.into()
}

pub fn marker(label: &str) -> String {
    format!("[secret {label}]")
}

/// The end of an output, without a line that was cut: the stump of a secret would not be recognised.
pub fn whole_lines(text: &[u8], was_cut: bool, most: usize) -> &[u8] {
    if !was_cut && text.len() <= most {
        return text;
    }
    let end = &text[text.len().saturating_sub(most)..];
    end.iter().position(|&byte| byte == b'\n').map_or(&[], |newline| &end[newline + 1..])
}

/// Keys, tokens and lines of PEM: long, unbroken, and not just lower-case words.
fn random_looking_words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let is_token = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=_.-".contains(byte);
    let is_mixed = |word: &[u8]| {
        word.iter().any(u8::is_ascii_alphabetic)
            && word.iter().any(|b| b.is_ascii_digit() || b.is_ascii_uppercase())
    };
    text.split(move |byte| !is_token(byte)).filter(move |word| word.len() >= FRAGMENT && is_mixed(word))
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::STANDARD};
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn redacted(secret: &str, trust: Trust, text: &str) -> String {
        let mut needles = Needles::default();
        needles.add(secret.as_bytes(), "it", trust);
        String::from_utf8_lossy(&needles.replace(text.as_bytes(), |label, _| marker(label))).into_owned()
    }

    #[test]
    fn a_declared_secret_of_any_length_is_hidden() {
        assert_eq!(redacted("x7", Trust::Declared, "a x7 b x7"), "a [secret it] b [secret it]");
        assert_eq!(redacted("hunter2\n", Trust::Declared, "=hunter2;"), "=[secret it];");
        assert_eq!(redacted("", Trust::Declared, "text"), "text");
    }

    #[test]
    fn a_found_document_hides_its_keys_but_not_its_words() {
        let document = "apiVersion: v1\nserver: https://192.0.2.10:6443\ntoken: Zm9vYmFyMTIzNDU2Nzg5MA\n";
        let text = "server: https://192.0.2.10:6443 refused Zm9vYmFyMTIzNDU2Nzg5MA";
        assert_eq!(
            redacted(document, Trust::Found, text),
            "server: https://192.0.2.10:6443 refused [secret it]"
        );
        assert_eq!(redacted(document, Trust::Found, document), "[secret it]\n");
        assert_eq!(redacted("admin", Trust::Found, "admin.conf"), "admin.conf");
    }

    #[test]
    fn overlapping_secrets_leave_nothing_between_them() {
        let mut needles = Needles::default();
        needles.add(b"abcdefghij", "first", Trust::Declared);
        needles.add(b"hijklmnop", "second", Trust::Declared);
        assert_eq!(&*needles.replace(b"<abcdefghijklmnop>", |label, _| marker(label)), b"<[secret first]>");
    }

    #[test]
    fn a_repetitive_secret_is_hidden_whole() {
        let secret = "ab".repeat(50_000);
        assert_eq!(redacted(&secret, Trust::Declared, &format!("<{secret}>")), "<[secret it]>");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

        #[test]
        fn common_encodings_are_hidden(secret in "[!-~][ -~]{8,40}[!-~]", user in "[a-z]{0,5}") {
            let forms = [
                secret.clone(),
                hex::encode(&secret),
                STANDARD.encode(format!("{user}:{secret}\n")),
                url::form_urlencoded::byte_serialize(secret.replace(['*', '~'], "").as_bytes()).collect(),
                serde_json::json!(secret).to_string(),
                crate::text::shell_quoted(&secret),
            ];
            for (number, form) in forms.iter().enumerate() {
                let secret = if number == 3 { secret.replace(['*', '~'], "") } else { secret.clone() };
                let clean = redacted(&secret, Trust::Declared, form);
                let left = clean.replace("[secret it, encoded]", "").replace("[secret it]", "");
                prop_assert!(left.len() <= if number == 2 { 16 } else { 2 }, "{form} became {clean}");
                prop_assert_ne!(&clean, form);
            }
        }

        #[test]
        fn any_long_piece_is_hidden(secret in "[A-Za-z0-9]{40,200}", start in 0..24usize, length in FRAGMENT..200) {
            let piece = &secret[start..secret.len().min(start + length)];
            prop_assert_eq!(redacted(&secret, Trust::Declared, &format!("é {piece} é")), "é [secret it] é");
        }

        #[test]
        fn other_text_is_left_alone(secret in "[A-Z]{6,30}", text in "[g-z \n]{0,200}") {
            prop_assert_eq!(redacted(&secret, Trust::Declared, &text), text);
        }
    }
}
