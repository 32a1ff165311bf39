mod allocator;

#[global_allocator]
static ALLOCATOR: allocator::BySize = allocator::BySize;

fn main() {
    allocator::keep_freed_blocks();
    allocator::skip_tidying_at_exit();
    terrane::run(std::env::args_os().skip(1).collect())
}
