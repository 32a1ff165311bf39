//! SHA-256 of large files. One core reads or inflates while another hashes and writes.

use std::collections::HashMap;
use std::fs::Metadata;
use std::io::{self, Read, Write};
use std::sync::mpsc;

use aws_lc_rs::digest::{Context, SHA256};

use crate::platform::file_identity;

const CHUNK: usize = 1 << 20;
/// How many chunks the reader may be ahead. A shorter file is not worth a thread.
const CHUNKS_AHEAD: usize = 4;

/// The digests of files that were hashed as they were written. A file that has changed since has none.
#[derive(Default)]
pub(crate) struct Digests(HashMap<String, String>);

impl Digests {
    pub fn insert(&mut self, file: &Metadata, digest: String) {
        self.0.insert(file_identity(file), digest);
    }

    pub fn get(&self, file: &Metadata) -> Option<&str> {
        self.0.get(&file_identity(file)).map(String::as_str)
    }
}

/// Copies all of `source`, which probably has `size` bytes, and gives its digest in hexadecimal.
pub(crate) fn copy(source: &mut dyn Read, size: u64, copy: &mut (impl Write + Send)) -> io::Result<String> {
    let mut hash = Context::new(&SHA256);
    let mut consume = |chunk: &[u8]| {
        hash.update(chunk);
        copy.write_all(chunk)
    };
    if size > (CHUNK * CHUNKS_AHEAD) as u64 {
        read_ahead(source, consume)?;
    } else {
        let mut chunk = vec![0; (size as usize).clamp(8 << 10, CHUNK)];
        while fill(source, &mut chunk)? {
            consume(&chunk)?;
        }
    }
    Ok(hex::encode(hash.finish()))
}

/// Reads on this thread, and hands the chunks to `consume` on another.
fn read_ahead(
    source: &mut dyn Read,
    mut consume: impl FnMut(&[u8]) -> io::Result<()> + Send,
) -> io::Result<()> {
    std::thread::scope(|scope| {
        let (give, filled) = mpsc::sync_channel::<Vec<u8>>(CHUNKS_AHEAD);
        let (give_back, spare) = mpsc::channel();
        let consumer = std::thread::Builder::new().spawn_scoped(scope, move || {
            filled.iter().try_for_each(|chunk| consume(&chunk).map(|()| drop(give_back.send(chunk))))
        })?;
        loop {
            let mut chunk = spare.try_recv().unwrap_or_else(|_| vec![0; CHUNK]);
            // A consumer that takes no more has failed.
            if !fill(source, &mut chunk)? || give.send(chunk).is_err() {
                break;
            }
        }
        drop(give);
        consumer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Fills `chunk`, or shortens it to what was left. False if that was nothing.
fn fill(source: &mut dyn Read, chunk: &mut Vec<u8>) -> io::Result<bool> {
    let mut length = 0;
    while length < chunk.len() {
        match source.read(&mut chunk[length..]) {
            Ok(0) => break,
            Ok(more) => length += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    chunk.truncate(length);
    Ok(length > 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: usize = CHUNK * (CHUNKS_AHEAD + 3);

    #[test]
    fn every_length_is_copied_whole_whatever_size_was_expected() {
        let bytes: Vec<u8> = (0..251).collect::<Vec<u8>>().repeat(LARGE / 251 + 1);
        for length in [0, 1, CHUNK - 1, CHUNK, LARGE, LARGE + 1] {
            let content = &bytes[..length];
            for size in [0, length, LARGE] {
                let mut written = Vec::new();
                let digest = copy(&mut &*content, size as u64, &mut written).unwrap();
                assert_eq!(digest, hex::encode(aws_lc_rs::digest::digest(&SHA256, content)));
                assert!(written == content, "{length} bytes, {size} expected");
            }
        }
    }

    #[test]
    fn a_failure_on_either_side_ends_the_copy() {
        let mut full_disk = &mut [0; 10][..];
        let error = copy(&mut io::repeat(0), u64::MAX, &mut full_disk).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::WriteZero);

        let unreadable = std::fs::File::open("/").unwrap();
        let mut source = io::repeat(0).take(LARGE as u64).chain(unreadable);
        let error = copy(&mut source, u64::MAX, &mut io::sink()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::IsADirectory);
    }
}
