//! Unpacking archives, which can write nothing outside their folder.

use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};
use std::process::Stdio;

use fs_err as fs;
use terrane_environment::Environment;

use crate::digest::{self, Digests};
use crate::error::{Error, Result, bail};
use crate::platform::{create_private, set_mode, symlink};

pub(crate) const MOST_BYTES: u64 = 8 << 30;
const MOST_ENTRIES: u64 = 1_000_000;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Zip,
    Tar,
    TarGzip,
    /// A tar file, and the program that decompresses it.
    TarThrough(&'static str),
}

const EXTENSIONS: [(&str, Format); 10] = [
    ("zip", Format::Zip),
    ("tar", Format::Tar),
    ("tar.gz", Format::TarGzip),
    ("tgz", Format::TarGzip),
    ("tar.bz2", Format::TarThrough("bzip2")),
    ("tbz2", Format::TarThrough("bzip2")),
    ("tar.xz", Format::TarThrough("xz")),
    ("txz", Format::TarThrough("xz")),
    ("tar.zst", Format::TarThrough("zstd")),
    ("tzst", Format::TarThrough("zstd")),
];

impl Format {
    pub fn of_file(name: &str) -> Option<Format> {
        EXTENSIONS
            .iter()
            .find(|(extension, _)| name.ends_with(&format!(".{extension}")))
            .map(|(_, format)| *format)
    }
}

/// Unpacks into a new folder.
pub(crate) fn unpack(
    environment: &Environment,
    archive: &Path,
    format: Format,
    dir: &Path,
) -> Result<Digests> {
    let file = fs::File::open(archive)?;
    fs::create_dir_all(dir)?;
    let mut folder = Folder { root: dir, bytes: 0, entries: 0, digests: Digests::default() };
    match format {
        Format::Zip => folder.unzip(file),
        Format::Tar => folder.untar(BufReader::new(file)),
        Format::TarGzip => folder.untar(flate2::read::MultiGzDecoder::new(file)),
        Format::TarThrough(program) => folder.untar_through(environment, program, file),
    }
    .map_err(|error| error.within("cannot unpack the archive"))?;
    Ok(folder.digests)
}

struct Folder<'a> {
    root: &'a Path,
    bytes: u64,
    entries: u64,
    digests: Digests,
}

impl Folder<'_> {
    /// As in the reference, a link becomes a file that holds its target. Checksums depend on that.
    fn unzip(&mut self, file: fs::File) -> Result<()> {
        let mut zip = zip::ZipArchive::new(BufReader::with_capacity(64 << 10, file)).map_err(Error::new)?;
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index).map_err(Error::new)?;
            let (size, mode) = (entry.size(), entry.unix_mode().unwrap_or(0));
            let path = self.admit(Path::new(&*entry.name().map_err(Error::new)?), size)?;
            if entry.is_dir() {
                fs::create_dir_all(path)
            } else {
                self.write(&path, &mut entry, size, mode)
            }?;
        }
        Ok(())
    }

    /// Links are made last, so that no file is written through one.
    fn untar(&mut self, reader: impl Read) -> Result<()> {
        let mut links = Vec::new();
        for entry in tar::Archive::new(reader).entries()? {
            let mut entry = entry?;
            let (kind, size, mode) =
                (entry.header().entry_type(), entry.size(), entry.header().mode().unwrap_or(0));
            let path = self.admit(&entry.path()?, size)?;
            match entry.link_name()?.map(|target| target.into_owned()) {
                Some(target) if kind.is_symlink() => links.push((path, target)),
                Some(target) if kind.is_hard_link() => {
                    links.push((path, fs::canonicalize(self.admit(&target, 0)?)?))
                }
                _ if kind.is_dir() => fs::create_dir_all(path)?,
                _ if kind.is_pax_global_extensions() => {}
                _ => self.write(&path, &mut entry, size, mode)?,
            }
        }
        for (path, _) in &links {
            fs::create_dir_all(path.parent().unwrap_or(self.root))?;
        }
        self.link(&links)
    }

    /// Every link's folder exists by now, so none can be placed behind another link.
    fn link(&self, links: &[(PathBuf, PathBuf)]) -> Result<()> {
        let root = fs::canonicalize(self.root)?;
        for (path, target) in links {
            let is_hard = target.starts_with(&root);
            if is_hard { fs::hard_link(target, path) } else { symlink(target, path) }?;
        }
        match links.iter().find(|(path, _)| !fs::canonicalize(path).is_ok_and(|real| real.starts_with(&root)))
        {
            Some((_, target)) => bail!("a link to {target:?} leads to no file inside the archive"),
            None => Ok(()),
        }
    }

    fn untar_through(&mut self, environment: &Environment, program: &str, file: fs::File) -> Result<()> {
        let child = environment
            .command(program)
            .arg("-dc")
            .stdin(file.into_file())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn();
        let mut child = child.map_err(|error| Error::new(error).within(format!("cannot run {program}")))?;
        let unpacked = child.stdout.take().map_or(Ok(()), |mut output| {
            self.untar(&mut output)?;
            io::copy(&mut output.take(1 << 20), &mut io::sink()).map(drop).map_err(Error::from)
        });
        let has_succeeded = child.wait()?.success();
        unpacked.and_then(|()| if has_succeeded { Ok(()) } else { bail!("{program} cannot read it") })
    }

    /// Where an entry goes, if it is within the folder and the limits.
    fn admit(&mut self, name: &Path, size: u64) -> Result<PathBuf> {
        (self.entries, self.bytes) = (self.entries + 1, self.bytes.saturating_add(size));
        if self.entries > MOST_ENTRIES || self.bytes > MOST_BYTES {
            bail!("it exceeds the limit of {MOST_ENTRIES} entries or {} GiB", MOST_BYTES >> 30);
        }
        place_within(self.root, name)
    }

    fn write(&mut self, path: &Path, content: &mut dyn Read, size: u64, mode: u32) -> io::Result<()> {
        path.parent().map(fs::create_dir_all).transpose()?;
        // Nobody else may write before it is complete, or the digest would not be that of the file.
        let mut file = create_private(path)?;
        // One byte more shows a false size, and lets the reader reach its checksum.
        let mut content = content.take(size + 1);
        let digest = digest::copy(&mut content, size, &mut file)?;
        if content.limit() != 1 {
            return Err(io::Error::other("an entry does not have the size that it declares"));
        }
        set_mode(path, if mode & 0o111 == 0 { 0o644 } else { 0o755 })?;
        self.digests.insert(&file.metadata()?, digest);
        Ok(())
    }
}

pub(crate) fn place_within(root: &Path, name: &Path) -> Result<PathBuf> {
    if !name.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        bail!("the entry {name:?} would be written outside its folder");
    }
    Ok(root.join(name))
}

#[cfg(test)]
mod tests {
    use tar::EntryType::{self, Link, Regular, Symlink};

    use super::*;

    /// Unpacks entries (kind, name, link target) into `out`, beside a file called `outside`.
    fn unpacked(entries: &[(EntryType, &str, &str)]) -> (tempfile::TempDir, Result<()>) {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("outside"), "kept").unwrap();
        let mut builder = tar::Builder::new(Vec::new());
        for (kind, name, target) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(0);
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        fs::write(dir.path().join("a.tar"), builder.into_inner().unwrap()).unwrap();
        let outcome =
            unpack(&Environment::default(), &dir.path().join("a.tar"), Format::Tar, &dir.path().join("out"));
        (dir, outcome.map(drop))
    }

    #[test]
    fn links_within_the_archive_work() {
        let (dir, outcome) =
            unpacked(&[(Symlink, "d/soft", "../a"), (Regular, "./a", ""), (Link, "hard", "a")]);
        outcome.unwrap();
        assert!(dir.path().join("out/d/soft").is_file() && dir.path().join("out/hard").is_file());
    }

    #[test]
    fn nothing_reaches_outside() {
        for entries in [
            &[(Regular, "../outside", "")][..],
            &[(Symlink, "up", ".."), (Regular, "up/outside", "")],
            &[(Symlink, "up", ".."), (Symlink, "up/new", "x")],
            &[(Symlink, "peek", "../outside")],
            &[(Link, "hard", "../outside"), (Regular, "hard", "")],
        ] {
            let (dir, outcome) = unpacked(entries);
            assert!(outcome.is_err(), "{entries:?}");
            assert_eq!(fs::read_to_string(dir.path().join("outside")).unwrap(), "kept");
            assert_eq!(crate::files::entries(dir.path()).len(), 3);
        }
    }
}
