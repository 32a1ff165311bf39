//! The lock file's checksums: `zh:` of a zip file, and `h1:` of the files in a package.

use std::fs::Metadata;
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aws_lc_rs::digest::{Context, SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use fs_err as fs;

use crate::digest::Digests;
use crate::files;
use crate::platform::{file_identity, settles_at};

const CACHE_FOLDER: &str = "checksums-v2";

pub(crate) fn sha256_hex(bytes: &[u8]) -> String {
    hex::encode(digest(&SHA256, bytes))
}

fn file_sha256(path: &Path) -> io::Result<String> {
    let mut file = fs::File::open(path)?;
    let size = file.metadata()?.len();
    crate::digest::copy(&mut file, size, &mut io::sink())
}

pub(super) fn of_zip(path: &Path) -> io::Result<String> {
    Ok(format!("zh:{}", file_sha256(path)?))
}

/// The `h1:` checksum of an unpacked package. A large provider takes a second to read, so the answer is
/// remembered in `cache_dir` under the identity of its files.
pub(super) fn of_folder(dir: &Path, cache_dir: Option<&Path>) -> io::Result<String> {
    of_unpacked(dir, &Digests::default(), cache_dir)
}

/// The same, without reading the files that are still as they were unpacked.
pub(super) fn of_unpacked(dir: &Path, digests: &Digests, cache_dir: Option<&Path>) -> io::Result<String> {
    let listing = Listing::of(dir)?;
    let Some(cache_dir) = cache_dir else { return listing.checksum(digests) };
    let identity = listing.identity();
    let entry = cache_dir.join(CACHE_FOLDER).join(&identity);
    if let Some(known) = recall(&entry, &identity) {
        return Ok(known);
    }
    let is_settled = listing.settle();
    let checksum = listing.checksum(digests)?;
    if is_settled && Listing::of(dir)?.identity() == identity {
        // A cache that cannot be written only costs time.
        let _ = files::write(&entry, sealed(&checksum, &identity).as_bytes());
    }
    Ok(checksum)
}

/// The text of a cache entry. A damaged one must be a miss, or it would condemn a sound package. So must one from
/// before the system last started: a power cut can zero a package's files and leave their identity as it was.
fn sealed(checksum: &str, identity: &str) -> String {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    format!("{checksum} {}", sha256_hex(format!("{checksum} {identity} {boot}").as_bytes()))
}

fn recall(entry: &Path, identity: &str) -> Option<String> {
    let text = entry.is_file().then(|| fs::read_to_string(entry).ok())??;
    let (checksum, _) = text.split_once(' ')?;
    (text == sealed(checksum, identity)).then(|| checksum.to_owned())
}

/// The files of a package, sorted by their relative names.
struct Listing(Vec<(String, PathBuf, Metadata)>);

impl Listing {
    fn of(dir: &Path) -> io::Result<Listing> {
        let (mut found, mut pending) = (Vec::new(), vec![(String::new(), dir.to_owned())]);
        while let Some((prefix, dir)) = pending.pop() {
            for entry in fs::read_dir(dir)? {
                let entry = entry?;
                let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
                if entry.file_type()?.is_dir() {
                    pending.push((name + "/", entry.path()));
                } else {
                    found.push((name, entry.path(), fs::metadata(entry.path())?));
                }
            }
        }
        found.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(Listing(found))
    }

    fn identity(&self) -> String {
        let lines: String =
            self.0.iter().map(|(name, _, file)| format!("{name:?} {}\n", file_identity(file))).collect();
        sha256_hex(lines.as_bytes())
    }

    /// Waits until any further write would show in [`Listing::identity`], unless that takes long.
    fn settle(&self) -> bool {
        let latest = self.0.iter().map(|(.., file)| settles_at(file)).max().unwrap_or(SystemTime::UNIX_EPOCH);
        let wait = latest.duration_since(SystemTime::now()).unwrap_or_default();
        (wait < Duration::from_millis(50)).then(|| std::thread::sleep(wait)).is_some()
    }

    fn checksum(&self, digests: &Digests) -> io::Result<String> {
        let mut summary = Context::new(&SHA256);
        for (name, path, file) in &self.0 {
            let digest = digests.get(file).map_or_else(|| file_sha256(path), |known| Ok(known.to_owned()))?;
            summary.update(format!("{digest}  {name}\n").as_bytes());
        }
        Ok(format!("h1:{}", BASE64_STANDARD.encode(summary.finish())))
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use terrane_environment::Environment;
    use zip::write::SimpleFileOptions;

    use super::*;
    use crate::archive::{Format, unpack};

    #[test]
    fn a_file_is_hashed_as_it_is_unpacked_and_again_only_if_it_changes() {
        let scratch = tempfile::tempdir().unwrap();
        let (archive, dir) = (scratch.path().join("a.zip"), scratch.path().join("package"));
        let mut zip = zip::ZipWriter::new(fs::File::create(&archive).unwrap());
        // Two names for one file.
        for (name, content) in [("binary", "one"), ("./binary", "two"), ("docs/empty", "")] {
            zip.start_file(name, SimpleFileOptions::default()).unwrap();
            zip.write_all(content.as_bytes()).unwrap();
        }
        zip.finish().unwrap();
        let mut digests = unpack(&Environment::default(), &archive, Format::Zip, &dir).unwrap();
        let binary = fs::metadata(dir.join("binary")).unwrap();
        assert_eq!(digests.get(&binary), Some(&*sha256_hex(b"two")));
        assert_eq!(of_unpacked(&dir, &digests, None).unwrap(), of_folder(&dir, None).unwrap());

        digests.insert(&binary, "planted".into());
        assert_ne!(of_unpacked(&dir, &digests, None).unwrap(), of_folder(&dir, None).unwrap());
        fs::write(dir.join("binary"), "three").unwrap();
        assert_eq!(of_unpacked(&dir, &digests, None).unwrap(), of_folder(&dir, None).unwrap());
    }

    #[test]
    fn the_cache_answers_until_a_file_changes_however_stealthily() {
        let (package, cache) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let binary = package.path().join("binary");
        let checksum = || of_folder(package.path(), Some(cache.path())).unwrap();
        fs::write(&binary, "one").unwrap();
        let first = checksum();
        assert_eq!(first, of_folder(package.path(), None).unwrap());

        let entry = files::entries(&cache.path().join(CACHE_FOLDER)).remove(0);
        let sound = fs::read_to_string(&entry).unwrap();
        let foreign = sealed("h1:other", "another package");
        for damaged in ["\0".repeat(sound.len()), sound.replace("h1:", "h1:x"), sound[..47].into(), foreign] {
            fs::write(&entry, damaged).unwrap();
            assert_eq!(checksum(), first);
        }

        let planted = "h1:planted".to_owned();
        fs::write(&entry, sealed(&planted, files::name_of(&entry))).unwrap();
        assert_eq!(checksum(), planted);

        let modified = fs::metadata(&binary).unwrap().modified().unwrap();
        fs::write(&binary, "two").unwrap();
        std::fs::File::open(&binary).unwrap().set_modified(modified).unwrap();
        assert!(![first, planted].contains(&checksum()));
    }
}
