//! Overwriting a state file in place without ever losing it.
//!
//! A peer that waits for the lock holds the file open, so a rename would make it write to a file that is
//! gone. The new bytes go to a sidecar first, and a file that a crash tore is read from there.

use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fs_err::File;

use crate::disk;

const MAGIC: &[u8] = b"terrane sidecar 1\n";
/// The least that a disk writes at once.
const SECTOR: usize = 512;
const READ_ATTEMPTS: usize = 20;

pub(super) fn sidecar_path(path: &Path) -> PathBuf {
    disk::hidden_beside(path, "sidecar")
}

/// The file's content, made whole if it is torn. Writes nothing.
pub(super) fn read(path: &Path) -> io::Result<Option<Vec<u8>>> {
    read_with_damage(path).map(|content| content.map(|(bytes, _)| bytes))
}

/// Also tells whether the bytes come from the sidecar.
fn read_with_damage(path: &Path) -> io::Result<Option<(Vec<u8>, bool)>> {
    let stamp = || path.metadata().ok().map(|it| (it.ino(), it.len(), it.mtime(), it.mtime_nsec()));
    for _ in 0..READ_ATTEMPTS {
        let before = stamp();
        let Some(bytes) = disk::unless_missing(fs_err::read(path))? else { return Ok(None) };
        let sidecar = fs_err::read(sidecar_path(path)).unwrap_or_default();
        // Without the lock, another run may have been writing meanwhile. A pipe cannot be read twice.
        if stamp() == before || !path.is_file() {
            return Ok(Some(match Sidecar::parse(&sidecar).filter(|sidecar| sidecar.mends(&bytes)) {
                Some(sidecar) => (sidecar.new.to_vec(), true),
                None => (bytes, false),
            }));
        }
    }
    Err(io::Error::other(format!("{} keeps changing while it is read", path.display())))
}

/// [`repair`] that does not read the file unless a write was cut short.
pub(super) fn finish_interrupted(file: &File) -> io::Result<()> {
    if sidecar_path(file.path()).exists() { repair(file).map(drop) } else { Ok(()) }
}

/// Finishes a write that a crash cut short, and returns the content.
pub(super) fn repair(file: &File) -> io::Result<Vec<u8>> {
    let (bytes, torn) = read_with_damage(file.path())?.unwrap_or_default();
    if torn {
        disk::write_at(file, &bytes, 0)?;
        disk::truncate(file, bytes.len() as u64)?;
    }
    let sidecar = sidecar_path(file.path());
    if sidecar.exists() {
        disk::sync(file)?;
        disk::remove(&sidecar)?;
    }
    Ok(bytes)
}

/// Replaces `old`, which [`repair`] returned. Spaces pad the file, so that it is valid JSON between the steps.
pub(super) fn overwrite(file: &File, old: &[u8], new: &[u8]) -> io::Result<()> {
    let sidecar = sidecar_path(file.path());
    let length = old.len().max(new.len());
    let sums: Vec<u8> = sector_sums(old, length).flat_map(u32::to_le_bytes).collect();
    let head = [MAGIC, &(sums.len() as u64).to_le_bytes(), &sums].concat();
    let mut checksum = crc32fast::Hasher::new();
    [&head, new].into_iter().for_each(|part| checksum.update(part));
    disk::write_new(&sidecar, &[&head, new, &checksum.finalize().to_le_bytes()], disk::PRIVATE)?;
    // Growing comes first, so that a full disk fails while the old bytes are whole.
    let grown = disk::sync_folder(&sidecar)
        .and_then(|()| disk::write_at(file, &vec![b' '; length - old.len()], old.len() as u64));
    if let Err(error) = grown {
        drop(disk::truncate(file, old.len() as u64).and_then(|()| disk::remove(&sidecar)));
        return Err(error);
    }
    match new.len() < length {
        true => disk::write_at(file, &[new, &vec![b' '; length - new.len()]].concat(), 0)?,
        false => disk::write_at(file, new, 0)?,
    }
    disk::truncate(file, new.len() as u64)?;
    disk::sync(file)?;
    disk::remove(&sidecar)
}

/// The checksum of each sector of `bytes` when it is padded to `length`.
fn sector_sums(bytes: &[u8], length: usize) -> impl Iterator<Item = u32> {
    (0..length).step_by(SECTOR).map(move |start| {
        let part = &bytes[start.min(bytes.len())..(start + SECTOR).min(bytes.len())];
        let mut sum = crc32fast::Hasher::new();
        sum.update(part);
        sum.update(&[b' '; SECTOR][part.len()..]);
        sum.finalize()
    })
}

pub(super) fn is_json(bytes: &[u8]) -> bool {
    serde_json::from_slice::<serde::de::IgnoredAny>(bytes).is_ok()
}

struct Sidecar<'a> {
    /// The sector sums of what was being replaced.
    old_sums: &'a [[u8; 4]],
    new: &'a [u8],
}

impl<'a> Sidecar<'a> {
    /// `None` if the sidecar itself was cut short, when the file had not been touched yet.
    fn parse(bytes: &'a [u8]) -> Option<Sidecar<'a>> {
        let (body, checksum) = bytes.split_last_chunk()?;
        let (length, rest) = body.strip_prefix(MAGIC)?.split_first_chunk()?;
        let (sums, new) = rest.split_at_checked(u64::from_le_bytes(*length).try_into().ok()?)?;
        (crc32fast::hash(body) == u32::from_le_bytes(*checksum))
            .then_some(Sidecar { old_sums: sums.as_chunks().0, new })
    }

    /// Whether `current` is our unfinished write, rather than the old bytes or a later writer's.
    fn mends(&self, current: &[u8]) -> bool {
        let length = self.old_sums.len() * SECTOR;
        let old = || self.old_sums.iter().map(|sum| u32::from_le_bytes(*sum));
        if current.len() > length {
            return !is_json(current);
        }
        let mut sectors = sector_sums(current, length).zip(old().zip(sector_sums(self.new, length)));
        let is_mixture = sectors.all(|(sum, (old, new))| sum == old || sum == new);
        !sector_sums(current, length).eq(old()) && (is_mixture || !is_json(current))
    }
}
