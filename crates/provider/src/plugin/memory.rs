//! How much memory there is for providers.

use std::path::Path;
use std::sync::LazyLock;

/// In bytes: the machine's memory, or the limit of terrane's control group if that is lower.
pub fn available() -> Option<u64> {
    static AVAILABLE: LazyLock<Option<u64>> = LazyLock::new(|| {
        let membership = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        physical().into_iter().chain(group_limit(Path::new("/sys/fs/cgroup"), &membership)).min()
    });
    *AVAILABLE
}

fn physical() -> Option<u64> {
    // SAFETY: `sysconf` only reads a setting of the system.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    // SAFETY: as above.
    let page_size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    u64::try_from(pages).ok()?.checked_mul(page_size.try_into().ok()?)
}

/// The lowest limit of the group and of those above it. A container of version 1 shows its own at the top.
fn group_limit(groups: &Path, membership: &str) -> Option<u64> {
    let own = Path::new(membership.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default());
    let files = own.ancestors().map(|group| groups.join(group).join("memory.max"));
    let files = files.chain([groups.join("memory/memory.limit_in_bytes")]);
    files.filter_map(|file| std::fs::read_to_string(file).ok()?.trim().parse().ok()).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_the_group_counts() {
        let groups = tempfile::tempdir().unwrap();
        assert_eq!(group_limit(groups.path(), ""), None);
        for (group, limit) in [("ci", "4096\n"), ("ci/job", "max\n"), ("other", "1\n")] {
            std::fs::create_dir(groups.path().join(group)).unwrap();
            std::fs::write(groups.path().join(group).join("memory.max"), limit).unwrap();
        }
        assert_eq!(group_limit(groups.path(), "0::/ci/job\n"), Some(4096));
    }
}
