//! Sharing computation between cores. Results never depend on how it was shared, and where no thread can be had the
//! caller does all of it.

use std::ops::Range;
use std::sync::LazyLock;

use parking_lot::Mutex;

use crate::memory;
use crate::threads::{self, Task};

/// With more, starting threads and joining results would cost what they save.
const MOST_PARTS: usize = 8;

pub fn count() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| {
        std::thread::available_parallelism().map_or(1, usize::from).min(memory::most_threads())
    });
    *CORES
}

/// How many parts of at least `least` are worth making of `total`.
pub fn parts(total: usize, least: usize) -> usize {
    if total / 2 < least { 1 } else { (total / least).min(count()).min(MOST_PARTS) }
}

/// Does `other` on another core while the caller does `own`, if that `is_worth` a thread.
pub fn side_by_side<A, B: Send>(
    is_worth: bool,
    own: impl FnOnce() -> A,
    other: impl Fn() -> B + Sync,
) -> (A, B) {
    threads::scope(|scope| {
        let helper = (is_worth && count() > 1).then(|| scope.spawn(&other).ok()).flatten();
        (own(), helper.map_or_else(&other, Task::finish))
    })
}

/// The results of `work` for consecutive ranges that cover `0..total`, each at least `least` long unless it is all.
pub fn in_parts<T: Send>(total: usize, least: usize, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    let parts = parts(total, least);
    let part = &|index: usize| work(total * index / parts..total * (index + 1) / parts);
    threads::scope(|scope| {
        let helpers: Vec<_> =
            (1..parts).map(|index| (index, scope.spawn(move || part(index)).ok())).collect();
        let others =
            helpers.into_iter().map(|(index, helper)| helper.map_or_else(|| part(index), Task::finish));
        [part(0)].into_iter().chain(others).collect()
    })
}

/// Reads the later parts of a text while `own` reads from its start.
///
/// Each part starts after a `mark`, which only suggests that an item ends there. So a part counts only once `own` has
/// ended an item at that very place, and asks for it. `part` gives nothing if anything is amiss, and `own` then reads on.
pub fn reading_ahead<T: Send, R>(
    text: &str,
    mark: &str,
    parts: usize,
    part: impl Fn(Range<usize>) -> Option<T> + Sync,
    own: impl FnOnce(&dyn Fn(usize) -> Option<T>) -> R,
) -> R {
    let share = |index: usize| text.ceil_char_boundary(text.len() / parts * index);
    let find =
        |index| memchr::memmem::find(&text.as_bytes()[share(index)..share(index + 1)], mark.as_bytes());
    let cut = |index| Some(share(index) + find(index)? + mark.len());
    let starts: Vec<usize> = (1..parts).filter_map(cut).collect();
    if starts.is_empty() {
        return own(&|_| None);
    }
    let (ends, part) = (starts.iter().copied().skip(1).chain([text.len()]), &part);
    threads::scope(|scope| {
        let ranges = starts.iter().zip(ends);
        let helpers: Vec<_> =
            ranges.map(|(&from, to)| Mutex::new(scope.spawn(move || part(from..to)).ok())).collect();
        own(&|position| helpers[starts.binary_search(&position).ok()?].lock().take()?.finish())
    })
}

/// Frees something large on another core. A process that ends meanwhile does not wait for that.
pub fn discard(garbage: impl Send + 'static) {
    if count() > 1 {
        drop(threads::detach(move || drop(garbage)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_cover_everything_once_and_in_order() {
        for total in [0, 1, 19, 20, 1001] {
            assert!(in_parts(total, 10, |range| range).into_iter().flatten().eq(0..total));
        }
    }

    #[test]
    fn a_panic_of_the_other_side_reaches_the_caller() {
        assert!(std::panic::catch_unwind(|| side_by_side(true, || (), || panic!("on purpose"))).is_err());
    }

    #[test]
    fn a_part_is_given_only_where_it_starts_and_only_once() {
        let text = "aé;bbb;ccc;ddd;";
        let part = |range: Range<usize>| Some(&text[range]);
        let found = reading_ahead(text, ";", 3, part, |ahead| [4, 8, 8, 12].map(ahead));
        assert_eq!(found, [None, Some("ccc;"), None, Some("ddd;")]);
    }
}
