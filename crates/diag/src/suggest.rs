//! Guessing which name was meant.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Many mistakes among many names would cost their product, and nobody reads that many hints. So only the first long
/// searches are made. The count is for the whole process, because it only decides whether a hint is given.
const MOST_LONG_SEARCHES: usize = 30;
static LONG_SEARCHES: AtomicUsize = AtomicUsize::new(0);
/// The most candidates of a search that is always made.
const SHORT: usize = 30;

/// The candidate closest to `given`, if it is close enough to be a typing mistake.
pub fn nearest<S: AsRef<str>>(given: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    within((given.chars().count() / 3).clamp(1, 3), given, candidates)
}

/// The same for long texts, such as addresses, of which half may differ.
pub fn closest<S: AsRef<str>>(given: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    within(given.chars().count().div_ceil(2), given, candidates)
}

fn within<S: AsRef<str>>(allowed: usize, given: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    let mut candidates = candidates.into_iter();
    let first: Vec<S> = candidates.by_ref().take(SHORT + 1).collect();
    if first.len() > SHORT && LONG_SEARCHES.fetch_add(1, Relaxed) >= MOST_LONG_SEARCHES {
        return None;
    }
    (first.into_iter().chain(candidates))
        .filter(|name| name.as_ref() != given && name.as_ref().len().abs_diff(given.len()) <= 4 * allowed)
        .map(|name| (strsim::osa_distance(given, name.as_ref()), name))
        .filter(|(distance, _)| *distance <= allowed)
        .min_by(|a, b| (a.0, a.1.as_ref()).cmp(&(b.0, b.1.as_ref())))
        .map(|(_, name)| name)
}

/// A ready hint for [`crate::Diagnostic::maybe_hint`].
pub fn did_you_mean<S: AsRef<str>>(given: &str, candidates: impl IntoIterator<Item = S>) -> Option<String> {
    nearest(given, candidates).map(|name| format!("Did you mean {:?}?", name.as_ref()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_close_names() {
        assert_eq!(nearest("inptu", ["output", "input"]), Some("input"));
        assert_eq!(nearest("region", ["output", "input"]), None);
    }
}
