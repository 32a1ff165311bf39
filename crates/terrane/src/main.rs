use terrane_allocator::{BySize, keep_freed_blocks, return_freed_pages_soon, skip_tidying_at_exit};

#[global_allocator]
static ALLOCATOR: BySize = BySize;

fn main() {
    keep_freed_blocks();
    return_freed_pages_soon();
    skip_tidying_at_exit();
    terrane::run(std::env::args_os().skip(1).collect())
}
