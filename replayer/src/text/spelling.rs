//! Guesses at what a mistyped name was meant to be.

/// The candidate that `typed` is most likely a slip for.
pub(crate) fn closest<'a>(
    typed: &str,
    candidates: impl Iterator<Item = &'a str>,
) -> Option<&'a str> {
    let distance = |candidate: &&str| strsim::osa_distance(typed, candidate);
    candidates.min_by_key(distance).filter(|best| distance(best) <= typed.len().div_ceil(4))
}
