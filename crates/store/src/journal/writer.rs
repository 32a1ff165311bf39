//! Appending to the journal. Writing survives a kill, and syncing a power cut too. Whoever finds no sync
//! under way makes one for all who wait.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fs_err::File;
use parking_lot::{Condvar, Mutex, MutexGuard};
use terrane_diag::Diagnostic;

use super::room::Room;
use super::{Change, EXTENSION, Entry, Header, ObjectKey, format, list};
use crate::{Cipher, disk};

/// The space that an intent leaves free for the run's last entries. Results leave half of it.
const MARGIN: u64 = 16 << 10;

/// The journal of this run. Its file is created by the first write.
pub(crate) struct Journal {
    stem: PathBuf,
    cipher: Option<Arc<dyn Cipher>>,
    log: Mutex<Log>,
    synced: Condvar,
}

#[derive(Default)]
struct Log {
    header: Header,
    /// For the next write.
    waiting: Vec<Entry>,
    /// Changes that could not be written. They must not hold up the results that have room.
    left_out: Vec<Entry>,
    file: Option<Arc<File>>,
    room: Room,
    /// The length of the file's content.
    written: u64,
    /// How much of it is synced.
    durable: u64,
    is_syncing: bool,
    /// A failed sync may have dropped data, and a later one would not say so.
    sync_failure: Option<Diagnostic>,
}

impl Log {
    fn new(header: Header, waiting: Vec<Entry>) -> Log {
        Log { header, waiting, ..Log::default() }
    }

    fn leave_out_changes(&mut self) {
        self.left_out.extend(self.waiting.extract_if(.., |entry| matches!(entry, Entry::Changes { .. })));
    }
}

fn changes_of(entry: &Entry) -> &[Change] {
    if let Entry::Changes { changes, .. } = entry { changes } else { &[] }
}

impl Journal {
    pub fn new(stem: PathBuf, cipher: Option<Arc<dyn Cipher>>, header: Header) -> Journal {
        Journal { stem, cipher, log: Mutex::new(Log::new(header, Vec::new())), synced: Condvar::new() }
    }

    /// Queues an entry for the next write.
    pub fn push(&self, entry: Entry) {
        self.log.lock().waiting.push(entry);
    }

    /// Writes what is queued and an intent, if there is room for its result too, an object of about `size` bytes.
    pub fn write_intent(&self, entry: Entry, key: &ObjectKey, size: u64) -> Result<(), Diagnostic> {
        let mut log = self.log.lock();
        log.room.promise(key.clone(), size);
        log.waiting.push(entry);
        self.append(&mut log, Some(MARGIN)).map_err(|error| {
            // The operation will not start, so nothing must say that it did.
            log.waiting.pop();
            log.room.redeem(key);
            log.leave_out_changes();
            failure(error)
        })
    }

    /// Writes what is queued and changes, in the room that was promised to them, and never in that of others.
    pub fn write_changes(&self, entry: Entry) -> Result<(), Diagnostic> {
        let mut log = self.log.lock();
        let changes = changes_of(&entry);
        changes.iter().filter_map(Change::key).for_each(|key| log.room.redeem(&key));
        // A new object is recorded again when its provisioners have finished.
        let unfinished = changes.iter().filter(|change| change.cause.is_creation()).filter_map(|change| {
            Some((change.key()?, change.object().filter(|object| object.is_tainted())?.size()))
        });
        let unfinished: Vec<_> = unfinished.collect();
        log.waiting.push(entry);
        self.append(&mut log, Some(MARGIN / 2)).inspect_err(|_| log.leave_out_changes()).map_err(failure)?;
        unfinished.into_iter().for_each(|(key, size)| log.room.promise(key, size));
        Ok(())
    }

    /// Writes what is queued, and tells whether the file now has every change.
    pub fn write_queued(&self) -> bool {
        let mut log = self.log.lock();
        self.append(&mut log, Some(0)).inspect_err(|_| log.leave_out_changes()).is_ok()
            && log.left_out.is_empty()
    }

    /// Writes what is queued, and syncs.
    pub fn flush(&self) -> Result<(), Diagnostic> {
        let mut log = self.log.lock();
        self.append(&mut log, Some(0)).inspect_err(|_| log.leave_out_changes()).map_err(failure)?;
        drop(log);
        self.sync()
    }

    /// For when no more results will come: tries again to write all that is left, and frees the unused space.
    pub fn close(&self) -> Result<(), Diagnostic> {
        let mut log = self.log.lock();
        let left_out = std::mem::take(&mut log.left_out);
        log.waiting.splice(..0, left_out);
        let appended = self.append(&mut log, None);
        log.room = Room::default();
        // The space may be all that the state needs, and nothing else depends on this.
        log.file.iter().for_each(|file| drop(disk::truncate(file, log.written)));
        drop(log);
        appended.map_err(failure).and(self.sync())
    }

    /// Returns once all that has been written is durable.
    pub fn sync(&self) -> Result<(), Diagnostic> {
        let mut log = self.log.lock();
        let wanted = log.written;
        self.synced.wait_while(&mut log, |log| log.is_syncing && log.durable < wanted);
        log.sync_failure.clone().map_or(Ok(()), Err)?;
        let Some(file) = log.file.clone().filter(|_| log.durable < wanted.min(log.written)) else {
            return Ok(());
        };
        let (length, is_new) = (log.written, log.durable == 0);
        log.is_syncing = true;
        let result = MutexGuard::unlocked(&mut log, || make_durable(&file, is_new));
        log.is_syncing = false;
        match &result {
            Ok(()) => log.durable = length,
            Err(error) => log.sync_failure = Some(error.clone()),
        }
        self.synced.notify_all();
        result
    }

    /// The file, once there is one.
    pub fn path(&self) -> Option<PathBuf> {
        self.log.lock().file.as_ref().map(|file| file.path().to_owned())
    }

    /// The changes that no write has managed to take.
    pub fn unwritten(&self) -> Vec<Change> {
        let log = self.log.lock();
        log.left_out.iter().chain(&log.waiting).flat_map(changes_of).cloned().collect()
    }

    /// Drops everything, which the stored state must hold by now, but for `kept`.
    pub fn restart(&self, header: Header, kept: Vec<Entry>) -> Result<(), Diagnostic> {
        let mut log = self.log.lock();
        self.synced.wait_while(&mut log, |log| log.is_syncing);
        // Changes must not be uploaded without room to say so.
        let margin = kept.iter().any(|entry| !changes_of(entry).is_empty()).then_some(MARGIN);
        let mut fresh = Log::new(header, kept);
        self.append(&mut fresh, margin).map_err(failure)?;
        fresh.file.as_ref().map_or(Ok(()), |file| make_durable(file, true))?;
        fresh.durable = fresh.written;
        std::mem::replace(&mut *log, fresh).file.map_or(Ok(()), |old| remove(old.path()))
    }

    /// With a `margin`, it fails unless that much room is left afterwards, beside all that is promised.
    fn append(&self, log: &mut Log, margin: Option<u64>) -> io::Result<()> {
        if log.waiting.is_empty() {
            return Ok(());
        }
        let line =
            |entries| format::line(entries, log.durable, self.cipher.as_deref()).map_err(io::Error::other);
        let bytes = match log.written {
            0 => [
                format::first_line(),
                line(&[&[Entry::Header(log.header.clone())], &log.waiting[..]].concat())?,
            ]
            .concat(),
            _ => line(&log.waiting)?,
        };
        let file = match &log.file {
            Some(file) => file,
            None => log.file.insert(Arc::new(self.create()?)),
        };
        margin.map_or(Ok(()), |margin| log.room.claim(file, log.written, bytes.len() as u64 + margin))?;
        // What a failed write leaves is a torn tail, which the next one overwrites. Cutting it off would free the room.
        disk::write_at(file, &bytes, log.written)?;
        log.written += bytes.len() as u64;
        log.waiting.clear();
        Ok(())
    }

    fn create(&self) -> io::Result<File> {
        disk::create_folder(&self.stem)?;
        let mut number = list(&self.stem)?.last().map_or(0, |(number, _)| *number);
        loop {
            number = number.wrapping_add(1);
            match disk::create(
                &self.stem.with_added_extension(format!("{number}.{EXTENSION}")),
                disk::PRIVATE,
            ) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                // Where files cannot be locked, the state lock alone keeps other runs off this one.
                created => return created.inspect(|file| drop(file.file().lock())),
            }
        }
    }
}

fn make_durable(file: &File, is_new: bool) -> Result<(), Diagnostic> {
    disk::sync(file)
        .and_then(|()| if is_new { disk::sync_folder(file.path()) } else { Ok(()) })
        .map_err(failure)
}

/// Removes a journal for good: one that came back after a power cut could undo later changes.
pub(super) fn remove(path: &Path) -> Result<(), Diagnostic> {
    disk::remove(path).and_then(|()| disk::sync_folder(path)).map_err(failure)
}

fn failure(error: io::Error) -> Diagnostic {
    Diagnostic::error("Cannot write the journal", format!("{error}."))
}
