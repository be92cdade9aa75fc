//! "Did you mean".

/// The candidate that `word` is most likely a slip for, if any is close. Letter case, and `-` for `_`, cost nothing.
pub fn suggest<'a, S>(word: &str, candidates: impl IntoIterator<Item = &'a S>) -> Option<&'a str>
where
    S: AsRef<str> + ?Sized + 'a,
{
    const LONGEST_WORD: usize = 256;
    if word.len() > LONGEST_WORD {
        return None;
    }
    let fold = |text: &str| text.to_lowercase().replace('-', "_");
    let word = fold(word);
    let slips = (word.len() / 3).clamp(1, 3);
    let distance = |candidate: &str| {
        let candidate = fold(candidate);
        let near = (candidate.len().abs_diff(word.len()) <= slips)
            .then(|| strsim::osa_distance(&word, &candidate))
            .filter(|distance| *distance <= slips);
        let shared = word.len().min(candidate.len()) >= 3
            && (candidate.starts_with(&word) || word.starts_with(&candidate));
        near.or(shared.then_some(slips + 1))
    };
    candidates
        .into_iter()
        .map(AsRef::as_ref)
        .filter_map(|candidate| Some((distance(candidate)?, candidate)))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
