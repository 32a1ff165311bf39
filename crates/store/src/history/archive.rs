//! The versions that this machine keeps, under the user's state folder.
//!
//! Each state has a folder, named by a digest of its place, and each version a numbered file there: a line that gives
//! the format, a line of JSON, and the state, compressed with gzip and then encrypted if the stored one is. Nothing is
//! synced, since gzip's checksum shows a torn file and the history is only a convenience.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use fs_err::os::unix::fs::OpenOptionsExt;
use serde::{Deserialize, Serialize};
use terrane_state::State;

use super::Label;
use crate::{Cipher, Store, disk};

const TITLE: &str = "terrane history 1\n";
const CLEAR: &str = "clear";
const SEALED: &str = "sealed";
/// Its time says when the folders of all states were last pruned.
const SWEPT: &str = "swept";

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const MOST_AGE: Duration = DAY.saturating_mul(90);
const OF_ONE_STATE: Bounds = Bounds { files: 200, bytes: 100 << 20 };
const OF_OTHER_STATES: Bounds = Bounds { files: usize::MAX, bytes: 1 << 30 };
/// An undo needs the last version and the one before, however large they are.
const ALWAYS_KEPT: usize = 2;

struct Bounds {
    files: usize,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Heading {
    /// Seconds since 1970.
    pub time: i64,
    /// Of the bytes in the backend.
    pub fingerprint: String,
    pub label: Option<Label>,
}

/// The folder of one state.
pub(super) struct Archive<'s> {
    pub folder: PathBuf,
    /// An empty file of this name is in each folder to which this root module has added clear text.
    marker: String,
    cipher: Option<&'s dyn Cipher>,
}

impl<'s> Archive<'s> {
    pub fn of(store: &'s Store) -> io::Result<Archive<'s>> {
        let environment = &store.environment;
        let given =
            environment.raw_variable("XDG_STATE_HOME").map(PathBuf::from).filter(|it| it.is_absolute());
        let base = given.or_else(|| Some(environment.home()?.join(".local/state")));
        let base = base.ok_or_else(|| io::Error::other("neither XDG_STATE_HOME nor HOME is set"))?;
        let place = match store.backend.files(&store.workspace) {
            Some(files) => {
                real_path(&environment.absolute(files.state)).into_os_string().into_encoded_bytes()
            }
            None => [store.backend.server().unwrap_or_default(), &store.location()].concat().into_bytes(),
        };
        let folder = base.join("terrane/history").join(crate::digest(&place));
        let marker =
            format!("{}.root", crate::digest(real_path(environment.dir()).as_os_str().as_encoded_bytes()));
        Ok(Archive { folder, marker, cipher: store.cipher.as_deref() })
    }

    /// Newest first, with their numbers.
    pub fn files(&self) -> io::Result<Vec<(u64, PathBuf)>> {
        let number = |path: &Path| {
            path.extension().filter(|it| *it == CLEAR || *it == SEALED)?;
            path.file_stem()?.to_str()?.parse::<u64>().ok()
        };
        let mut files: Vec<_> =
            paths_in(&self.folder)?.into_iter().filter_map(|path| Some((number(&path)?, path))).collect();
        files.sort_by(|a, b| b.cmp(a));
        Ok(files)
    }

    /// Adds a version, unless it is the newest already. A run's later write takes the place of its earlier one.
    pub fn add(&self, state: &State, mut heading: Heading) -> io::Result<()> {
        let newest = self.files()?.into_iter().next();
        let mut number = newest.as_ref().map_or(0, |(number, _)| *number).saturating_add(1);
        if let Some(((earlier_number, _), earlier)) =
            newest.as_ref().and_then(|file| Some((file, open(&file.1).ok()?.0)))
        {
            match (heading.label.take(), earlier.label) {
                (None, _) if earlier.fingerprint == heading.fingerprint => return Ok(()),
                (Some(label), Some(earlier)) if label.continues(&earlier) => {
                    (heading.label, number) = (Some(label.joined_to(earlier)), *earlier_number);
                }
                (label, _) => heading.label = label,
            }
        }
        self.write(number, state, &heading)?;
        let files = self.files()?.into_iter().map(|(_, path)| path);
        prune(files, &OF_ONE_STATE, ALWAYS_KEPT)?;
        sweep(&self.folder)
    }

    fn write(&self, number: u64, state: &State, heading: &Heading) -> io::Result<()> {
        let mut compressor = flate2::write::GzEncoder::new(Vec::new(), Compression::fast());
        state.write_compact(&mut compressor)?;
        let compressed = compressor.finish()?;
        let (payload, extension) = match self.cipher.filter(|cipher| cipher.encrypts()) {
            Some(cipher) => {
                (cipher.seal(&compressed).map_err(|it| io::Error::other(it.detail.clone()))?, SEALED)
            }
            None => (compressed, CLEAR),
        };
        let head = [TITLE.as_bytes(), &serde_json::to_vec(heading)?, b"\n"].concat();
        std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&self.folder).map_err(|error| {
            io::Error::new(error.kind(), format!("cannot create {}: {error}", self.folder.display()))
        })?;
        let mut options = fs_err::OpenOptions::new();
        options.write(true).create(true).truncate(true).mode(disk::PRIVATE);
        if extension == CLEAR {
            options.open(self.folder.join(&self.marker))?;
        }
        let temporary = self.folder.join(format!("{}.tmp", std::process::id()));
        let mut file = options.open(&temporary)?;
        file.write_all(&head)
            .and_then(|()| file.write_all(&payload))
            .and_then(|()| fs_err::rename(&temporary, self.folder.join(format!("{number:08}.{extension}"))))
            .inspect_err(|_| drop(remove(&temporary)))
    }

    pub fn read(&self, path: &Path) -> io::Result<(Heading, State)> {
        let (heading, mut rest) = open(path)?;
        let mut payload = Vec::new();
        rest.read_to_end(&mut payload)?;
        let compressed = match self.cipher {
            Some(cipher) => cipher.open(&payload).map_err(|it| io::Error::other(it.detail.clone()))?.plain,
            None if is_sealed(path) => {
                return Err(io::Error::other("They are encrypted, and no key is configured."));
            }
            None => payload,
        };
        let mut plain = Vec::new();
        flate2::read::GzDecoder::new(&compressed[..]).read_to_end(&mut plain).map_err(|_| damaged())?;
        Ok((heading, State::decode(&plain).map_err(|_| damaged())?))
    }

    /// Once the state is encrypted, nothing may stay that is not: neither here, nor of this root's deleted workspaces
    /// and earlier backends, which are never written again.
    pub fn drop_clear_text(&self) -> io::Result<()> {
        if !self.cipher.is_some_and(|cipher| cipher.encrypts()) {
            return Ok(());
        }
        let is_ours = |folder: &&PathBuf| **folder == self.folder || folder.join(&self.marker).exists();
        for folder in paths_in(disk::folder(&self.folder))?.iter().filter(is_ours) {
            paths_in(folder)?.iter().filter(|path| !is_sealed(path)).try_for_each(|path| remove(path))?;
        }
        Ok(())
    }

    /// Tells how many versions there were.
    pub fn purge(&self) -> io::Result<usize> {
        let count = self.files()?.len();
        disk::unless_missing(fs_err::remove_dir_all(&self.folder)).map(|_| count)
    }
}

/// The same for a file that exists, and for one that is still to be made or was deleted.
fn real_path(path: &Path) -> PathBuf {
    let real = |part: &Path| Some(part.canonicalize().ok()?.join(path.strip_prefix(part).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.to_owned()).components().collect()
}

fn is_sealed(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == SEALED)
}

fn damaged() -> io::Error {
    io::Error::other("Their files are damaged.")
}

fn open(path: &Path) -> io::Result<(Heading, impl Read + use<>)> {
    let (mut file, mut title, mut heading) =
        (BufReader::new(fs_err::File::open(path)?), Vec::new(), Vec::new());
    file.read_until(b'\n', &mut title)?;
    file.read_until(b'\n', &mut heading)?;
    if title != TITLE.as_bytes() && title.starts_with(b"terrane history ") {
        return Err(io::Error::other("Another version of terrane wrote them."));
    }
    Ok((serde_json::from_slice(&heading).map_err(|_| damaged())?, file))
}

fn paths_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = disk::unless_missing(fs_err::read_dir(folder))?.into_iter().flatten();
    entries.map(|entry| Ok(entry?.path())).collect()
}

/// Another run may have been quicker.
fn remove(path: &Path) -> io::Result<()> {
    disk::unless_missing(fs_err::remove_file(path)).map(drop)
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

fn is_older(path: &Path, age: Duration) -> bool {
    modified(path).is_none_or(|time| time.elapsed().is_ok_and(|elapsed| elapsed > age))
}

fn prune(newest_first: impl Iterator<Item = PathBuf>, bounds: &Bounds, spared: usize) -> io::Result<()> {
    let mut bytes = 0;
    for (position, path) in newest_first.enumerate() {
        bytes += path.metadata().map_or(0, |it| it.len());
        if position >= spared
            && (position >= bounds.files || bytes > bounds.bytes || is_older(&path, MOST_AGE))
        {
            remove(&path)?;
        }
    }
    Ok(())
}

/// Once a day, prunes the folders beside `own`, whose states may no longer be written.
fn sweep(own: &Path) -> io::Result<()> {
    let all_states = disk::folder(own);
    let marker = all_states.join(SWEPT);
    if !is_older(&marker, DAY) {
        return Ok(());
    }
    fs_err::write(&marker, b"\n")?;
    let folders: Vec<_> = paths_in(all_states)?.into_iter().filter(|it| it.is_dir()).collect();
    let mut files = folders.iter().map(|it| paths_in(it)).collect::<io::Result<Vec<_>>>()?.concat();
    files.sort_by_cached_key(|path| std::cmp::Reverse(modified(path)));
    // A folder that is new may be about to get its first file.
    let idle: Vec<_> = folders.iter().filter(|folder| is_older(folder, DAY)).collect();
    let is_own = |path: &PathBuf| path.parent() == Some(own);
    prune(files.into_iter().filter(|path| !is_own(path)), &OF_OTHER_STATES, 0)?;
    // This fails for each that is not empty.
    idle.into_iter().for_each(|folder| drop(std::fs::remove_dir(folder)));
    Ok(())
}
