//! Guessing which name was meant.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Many mistakes among many names would cost their product, and nobody reads that many hints. The count is for the
/// whole process, because it only decides whether a hint is given.
const MOST_COMPARISONS: usize = 1_000_000;
static COMPARISONS: AtomicUsize = AtomicUsize::new(0);

/// The candidate closest to `given`, if it is close enough to be a typing mistake.
pub fn nearest<S: AsRef<str>>(given: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    if COMPARISONS.load(Relaxed) > MOST_COMPARISONS {
        return None;
    }
    let allowed = (given.chars().count() / 3).clamp(1, 3);
    candidates
        .into_iter()
        .inspect(|_| _ = COMPARISONS.fetch_add(1, Relaxed))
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
