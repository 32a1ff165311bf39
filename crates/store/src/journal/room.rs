//! Disk space that the journal holds for the results of the operations under way.

use std::collections::BTreeMap;
use std::io;

use fs_err::File;

use super::ObjectKey;
use crate::disk;

/// For each result, beside what its plan lets us expect: the attributes that are still unknown.
const LEAST: u64 = 16 << 10;
/// Providers repeat what they are given in several attributes, and escaping and encryption add to that.
const GROWTH: u64 = 8;
/// Claimed beyond the need where the disk has it, which saves calls and takes a result that nobody expected.
const HEADROOM: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Room {
    /// How far the file has disk space.
    claimed: u64,
    promises: BTreeMap<ObjectKey, u64>,
    promised: u64,
}

impl Room {
    /// Sets space aside for a result whose object takes about `size` bytes. [`Room::claim`] gets it from the disk.
    pub fn promise(&mut self, key: ObjectKey, size: u64) {
        let room = LEAST + size * GROWTH;
        self.promised = self.promised + room - self.promises.insert(key, room).unwrap_or(0);
    }

    pub fn redeem(&mut self, key: &ObjectKey) {
        self.promised -= self.promises.remove(key).unwrap_or(0);
    }

    /// Makes sure that `file`, whose content ends at `written`, can take `length` more bytes and all promises.
    pub fn claim(&mut self, file: &File, written: u64, length: u64) -> io::Result<()> {
        let needed = written + length + self.promised;
        let extend = |end: u64| disk::reserve(file, self.claimed.max(written)..end).map(|()| end);
        if self.claimed < needed + HEADROOM / 2 {
            let barely = |_| if self.claimed >= needed { Ok(self.claimed) } else { extend(needed) };
            self.claimed = extend(needed + HEADROOM).or_else(barely)?;
        }
        Ok(())
    }
}
