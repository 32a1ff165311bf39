//! The allocator of the program.
//!
//! mimalloc is fast and asks for huge pages, which the kernel clears whole on first touch. It packs small
//! blocks tightly, but reserves up to megabytes for each size of middling block, so in a short run most of
//! what is cleared is never used. The system's allocator takes those sizes. It takes all sizes where the address
//! space is limited, since mimalloc reserves a gibibyte of that at once.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ops::Range;
use std::sync::LazyLock;

use mimalloc::MiMalloc;
use terrane_environment::memory::address_space_limit;

const MIDDLING: Range<usize> = 8 << 10..2 << 20;

static IS_CRAMPED: LazyLock<bool> = LazyLock::new(|| address_space_limit().is_some());

pub struct BySize;

fn is_for_system(size: usize) -> bool {
    MIDDLING.contains(&size) || *IS_CRAMPED
}

/// Left alone, glibc gives middling blocks back to the kernel, and pays for each page anew.
pub fn keep_freed_blocks() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    for setting in [libc::M_MMAP_THRESHOLD, libc::M_TOP_PAD, libc::M_TRIM_THRESHOLD] {
        // SAFETY: These only set sizes, and glibc refuses one that it cannot use.
        unsafe { libc::mallopt(setting, 2 * MIDDLING.end as libc::c_int) };
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if *IS_CRAMPED {
        // SAFETY: This only limits the number of arenas, each of which reserves 64 MiB.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 2) };
    }
}

// SAFETY: The size of a block decides its allocator, and callers give the same size when they return it.
unsafe impl GlobalAlloc for BySize {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: The caller's promises are passed on.
        unsafe { if is_for_system(layout.size()) { System.alloc(layout) } else { MiMalloc.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        let is_system = is_for_system(layout.size());
        // SAFETY: The caller's promises are passed on.
        unsafe { if is_system { System.alloc_zeroed(layout) } else { MiMalloc.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let is_system = is_for_system(layout.size());
        // SAFETY: The block goes back to the allocator that made it.
        unsafe { if is_system { System.dealloc(block, layout) } else { MiMalloc.dealloc(block, layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: The caller vouches for the block and for the new size. A block that changes its allocator is
        // copied, as far as both sizes reach, and is freed only once the new one exists.
        unsafe {
            match (is_for_system(layout.size()), is_for_system(size)) {
                (true, true) => System.realloc(block, layout, size),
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
