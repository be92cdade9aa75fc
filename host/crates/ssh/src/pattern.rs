//! OpenSSH's patterns: `*`, `?`, and lists in which `!` vetoes.

pub fn matches(pattern: &str, text: &str) -> bool {
    let (pattern, text) = (pattern.as_bytes(), text.as_bytes());
    let (mut p, mut t) = (0, 0);
    // Only the latest star is ever retried, which keeps the time polynomial.
    let mut retry = None;
    while let Some(byte) = text.get(t) {
        match (pattern.get(p), retry) {
            (Some(b'*'), _) => {
                p += 1;
                retry = Some((p, t));
            }
            (Some(wanted), _) if wanted == byte || *wanted == b'?' => (p, t) = (p + 1, t + 1),
            (_, Some((after_star, from))) => {
                (p, t) = (after_star, from + 1);
                retry = Some((p, t));
            }
            _ => return false,
        }
    }
    pattern.iter().skip(p).all(|byte| *byte == b'*')
}

/// Some pattern matches, and no negated one does.
pub fn list_matches<'a>(patterns: impl IntoIterator<Item = &'a str>, text: &str) -> bool {
    let mut found = false;
    for pattern in patterns {
        match pattern.strip_prefix('!') {
            Some(negated) if matches(negated, text) => return false,
            Some(_) => {}
            None => found = found || matches(pattern, text),
        }
    }
    found
}

/// Whether one of ssh_config's lists of algorithms allows a name. `usual` is whether OpenSSH's default does.
pub fn allows(list: Option<&str>, name: &str, usual: bool) -> bool {
    let Some(list) = list else { return usual };
    let listed = |names: &str| list_matches(names.split(','), name);
    match list.split_at_checked(1) {
        Some(("+" | "^", added)) => usual || listed(added),
        Some(("-", removed)) => usual && !listed(removed),
        _ => listed(list),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn by_definition(pattern: &[u8], text: &[u8]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            ([b'*', rest @ ..], _) => (0..=text.len()).any(|skip| by_definition(rest, &text[skip..])),
            ([p, rest @ ..], [t, more @ ..]) => (p == t || *p == b'?') && by_definition(rest, more),
            _ => false,
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

        #[test]
        fn agrees_with_the_definition(pattern in "[ab*?]{0,6}", text in "[ab]{0,6}") {
            prop_assert_eq!(matches(&pattern, &text), by_definition(pattern.as_bytes(), text.as_bytes()));
        }
    }

    #[test]
    fn a_negation_vetoes_and_never_matches_alone() {
        assert!(list_matches(["*", "!b"], "a"));
        assert!(!list_matches(["*", "!b"], "b"));
        assert!(!list_matches(["!b"], "a"));
    }
}
