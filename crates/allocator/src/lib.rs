//! The allocator of the program.
//!
//! A short run spends a third of its time on getting pages from the kernel, so it should touch few. mimalloc packs
//! small blocks tightly, but takes fresh pages for each size of middling block. The system's allocator takes those
//! sizes. It takes all sizes where the address space is limited, since mimalloc reserves a gibibyte of that at once.
//!
//! Internal to terrane: this crate offers no public API.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use libmimalloc_sys::{mi_malloc, mi_option_set_default, mi_option_t, mi_realloc, mi_reserve_os_memory_ex};
use mimalloc::MiMalloc;
use terrane_environment::memory::address_space_limit;

const MIDDLING: Range<usize> = 8 << 10..2 << 20;

/// So much is taken in small pages. mimalloc asks for huge ones, which pay off only in a long run: a virtual machine
/// that hands idle memory back to its host needs 8 ms for each, five times as long as for as much in small ones.
const FIRST_ARENA: usize = 64 << 20;

/// The first allocation settles this, so the arena comes before any of mimalloc's own.
static IS_CRAMPED: LazyLock<bool> = LazyLock::new(|| {
    let is_cramped = address_space_limit().is_some();
    if !is_cramped {
        // SAFETY: The id may be null. After a failure mimalloc reserves its own arena.
        unsafe { mi_reserve_os_memory_ex(FIRST_ARENA, true, false, false, std::ptr::null_mut()) };
        SURELY_SMALL.store(MIDDLING.start, Relaxed);
    }
    is_cramped
});

/// Any size below this is mimalloc's. Nearly every call needs only this one comparison.
static SURELY_SMALL: AtomicUsize = AtomicUsize::new(0);

pub struct BySize;

#[inline]
fn is_for_system(size: usize) -> bool {
    MIDDLING.contains(&size) || *IS_CRAMPED
}

#[inline]
fn is_usual(layout: Layout) -> bool {
    layout.size() < SURELY_SMALL.load(Relaxed) && is_plain(layout)
}

/// Apart, so that the usual call saves no registers.
#[inline(never)]
unsafe fn alloc_unusual(layout: Layout) -> *mut u8 {
    // SAFETY: The caller's promises are passed on.
    unsafe { if is_for_system(layout.size()) { System.alloc(layout) } else { MiMalloc.alloc(layout) } }
}

#[inline(never)]
unsafe fn dealloc_unusual(block: *mut u8, layout: Layout) {
    let is_system = is_for_system(layout.size());
    // SAFETY: The block goes back to the allocator that made it.
    unsafe { if is_system { System.dealloc(block, layout) } else { MiMalloc.dealloc(block, layout) } }
}

/// Whether any block of mimalloc will do. Its functions that take an alignment are slower, and pad some blocks.
#[inline]
fn is_plain(layout: Layout) -> bool {
    layout.align() <= size_of::<usize>()
}

/// Left alone, glibc gives middling blocks back to the kernel, and pays for each page anew. It also reserves
/// 64 MiB for each thread, whose freed blocks no other thread gets.
pub fn keep_freed_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for setting in [libc::M_MMAP_THRESHOLD, libc::M_TOP_PAD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: These only set sizes, and glibc refuses one that it cannot use.
        unsafe { libc::mallopt(setting, 2 * MIDDLING.end as libc::c_int) };
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: This only limits the number of arenas.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1)
    };
}

/// `mi_option_purge_delay`, which the bindings do not name. In milliseconds.
const PURGE_DELAY: mi_option_t = 15;

/// Left alone, mimalloc keeps freed pages for a second, which can add a whole copy of a large state to the peak.
pub fn return_freed_pages_soon() {
    // SAFETY: This only sets a number.
    unsafe { mi_option_set_default(PURGE_DELAY, 100) }
}

/// On exit mimalloc gives back its free blocks one by one, which splits the huge pages that the kernel is about to
/// take whole. Handlers run last to first, so this one ends the process before that.
pub fn skip_tidying_at_exit() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        use std::ffi::{c_int, c_void};
        unsafe extern "C" {
            fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
        }
        extern "C" fn end(status: c_int, _: *mut c_void) {
            // SAFETY: Rust has flushed its output by now, and nothing writes through C's buffers.
            unsafe { libc::_exit(status) }
        }
        // SAFETY: The handler lasts as long as the program, and ignores its argument.
        unsafe { on_exit(end, std::ptr::null_mut()) };
    }
}

// SAFETY: The size of a block decides its allocator, and callers give the same size when they return it.
unsafe impl GlobalAlloc for BySize {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller's promises are passed on.
        unsafe { if is_usual(layout) { mi_malloc(layout.size()).cast() } else { alloc_unusual(layout) } }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let is_system = is_for_system(layout.size());
        // SAFETY: The caller's promises are passed on.
        unsafe { if is_system { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) } }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: The block goes back to the allocator that made it.
        unsafe {
            if is_usual(layout) { MiMalloc.dealloc(block, layout) } else { dealloc_unusual(block, layout) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: The caller vouches for the block and for the new size. A block that changes its allocator is
        // copied, as far as both sizes reach, and is freed only once the new one exists.
        unsafe {
            match (is_for_system(layout.size()), is_for_system(size)) {
                (true, true) => System.realloc(block, layout, size),
                (false, false) if is_plain(layout) => mi_realloc(block.cast(), size).cast(),
                (false, false) => MiMalloc.realloc(block, layout, size),
                _ => {
                    let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
                    if !moved.is_null() {
                        moved.copy_from_nonoverlapping(block, layout.size().min(size));
                        self.dealloc(block, layout);
                    }
                    moved
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    #[global_allocator]
    static ALLOCATOR: super::BySize = super::BySize;

    #[test]
    fn a_block_has_the_alignment_of_its_type() {
        #[repr(align(128))]
        struct Wide(#[expect(dead_code)] u8);
        let blocks: Vec<_> =
            (0..100).map(|it| (Box::new(Wide(it)), Box::new(0u128), vec![0u64; 3])).collect();
        for (wide, double, words) in std::hint::black_box(&blocks) {
            assert!((&raw const **wide).is_aligned() && (&raw const **double).is_aligned());
            assert!(words.as_ptr().is_aligned());
        }
    }

    #[test]
    fn the_purge_delay_is_the_option_that_mimalloc_sets_to_a_second() {
        // SAFETY: This only reads a number.
        let delay = || unsafe { libmimalloc_sys::mi_option_get(super::PURGE_DELAY) };
        assert_eq!(delay(), 1000);
        super::return_freed_pages_soon();
        assert_eq!(delay(), 100);
    }

    #[test]
    fn a_block_keeps_its_content_through_every_size() {
        let mut numbers = Vec::new();
        (0..1_000_000u32).for_each(|number| numbers.push(number));
        for length in [1_000_000, 100_000, 100] {
            numbers.truncate(length);
            numbers.shrink_to_fit();
            assert!(numbers.iter().copied().eq(0..length as u32));
        }
    }
}
