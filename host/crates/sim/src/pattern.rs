//! Patterns, in which `*` stands for any text.

pub fn fits(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(mut rest) = text.strip_prefix(parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else { return false };
        rest = after;
    }
    rest.ends_with(last)
}

pub fn fits_any(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| fits(pattern, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_pattern_agrees_with_its_definition() {
        fn by_definition(pattern: &[u8], text: &[u8]) -> bool {
            match pattern {
                [] => text.is_empty(),
                [b'*', rest @ ..] => (0..=text.len()).any(|skip| by_definition(rest, &text[skip..])),
                [first, rest @ ..] => text.first() == Some(first) && by_definition(rest, &text[1..]),
            }
        }
        let spelt = |letters: &'static [u8], number: usize| {
            let rests =
                std::iter::successors(Some(number), |rest| Some(rest.checked_sub(1)? / letters.len()));
            String::from_iter(
                rests.filter_map(|rest| Some(char::from(letters[rest.checked_sub(1)? % letters.len()]))),
            )
        };
        // All of up to five letters.
        for pattern in (0..364).map(|number| spelt(b"ab*", number)) {
            for text in &Vec::from_iter((0..63).map(|number| spelt(b"ab", number))) {
                let expected = by_definition(pattern.as_bytes(), text.as_bytes());
                assert_eq!(fits(&pattern, text), expected, "{pattern} {text}");
            }
        }
    }
}
