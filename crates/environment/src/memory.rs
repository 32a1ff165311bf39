//! How the address space is shared out where it is limited, as by `ulimit -v`.
//!
//! A stack takes all its address space at once, however little of it is touched.

use std::sync::LazyLock;

use rustix::process::{Resource, getrlimit};

/// The most address space that the process may take. Allocates nothing, so an allocator can ask.
pub fn address_space_limit() -> Option<usize> {
    getrlimit(Resource::As).current.and_then(|bytes| bytes.try_into().ok())
}

static LIMIT: LazyLock<usize> = LazyLock::new(|| address_space_limit().unwrap_or(usize::MAX));

/// The stack of a thread that parses or evaluates. Both recurse, within the limits on nesting.
pub fn stack_bytes() -> usize {
    (*LIMIT / 48).clamp(32 << 20, 256 << 20) & !0xfffff
}

/// How many such threads a walk may have.
pub fn most_threads() -> usize {
    (*LIMIT / 4 / stack_bytes()).max(1)
}

/// What is left for values, whose copies on the way to a provider or a file need room too.
pub fn value_bytes() -> usize {
    *LIMIT / 6
}
