//! Reading the history, newest first. A version is fetched only when it is nearly due, so an undo costs a few
//! downloads however long the history is.

use std::iter::{Peekable, from_fn};

use terrane_diag::Diagnostic;
use terrane_state::State;

use super::archive::Archive;
use super::{KeptBytes, KeptVersion, Label, Versions};
use crate::{BackendError, BackendResult, Store};

/// How many versions are downloaded at once, at most.
const MOST_AT_ONCE: usize = 8;

/// One stored version of a state.
#[derive(Clone, Debug)]
pub struct Revision {
    pub state: State,
    /// Seconds since 1970. For another engine's write outside a bucket, when this machine first saw it.
    pub time: Option<i64>,
    /// Only terrane's writes have one.
    pub label: Option<Label>,
}

type Warn<'s> = &'s dyn Fn(Diagnostic);
type Source<'s> = Peekable<Box<dyn Iterator<Item = Revision> + 's>>;

impl Revision {
    /// Clocks differ, so the serial decides where it can.
    fn is_newer_than(&self, other: &Revision) -> bool {
        match self.state.lineage == other.state.lineage {
            true => self.state.serial > other.state.serial,
            false => self.time > other.time,
        }
    }
}

impl Store {
    /// The stored state, unless it is missing or damaged, and then all that is kept of earlier ones.
    pub fn revisions<'s>(
        &'s self,
        warn: Warn<'s>,
    ) -> Result<impl Iterator<Item = Revision> + 's, Diagnostic> {
        let mut current = match self.fetch() {
            Ok(stored) => stored.version.map(|_| Revision { state: stored.state, time: None, label: None }),
            Err(_) if self.is_damaged() => None,
            Err(error) => return Err(error),
        };
        let in_bucket = self.backend.versions().into_iter().flat_map(move |it| self.in_bucket(it, warn));
        let [mut bucket, mut archive]: [Source<'s>; 2] =
            [Box::new(in_bucket) as Box<dyn Iterator<Item = Revision>>, Box::new(self.in_archive(warn))]
                .map(Iterator::peekable);
        Ok(from_fn(move || {
            let mut next = current.take().or_else(|| match (bucket.peek(), archive.peek()) {
                (Some(remote), Some(local)) if local.is_newer_than(remote) => archive.next(),
                _ => bucket.next().or_else(|| archive.next()),
            })?;
            for source in [&mut archive, &mut bucket] {
                while let Some(same) = source.next_if(|it| it.state == next.state) {
                    (next.time, next.label) = (same.time.or(next.time), next.label.or(same.label));
                }
            }
            next.time = next.label.as_ref().map(|label| label.time).or(next.time);
            Some(next)
        }))
    }

    fn in_archive<'s>(&'s self, warn: Warn<'s>) -> impl Iterator<Item = Revision> + 's {
        // Without a folder for it, nothing was kept.
        Archive::of(self).into_iter().flat_map(move |archive| {
            let place = format!("in {}", archive.folder.display());
            let files =
                archive.files().inspect_err(|error| warn(left_out(&place, error))).unwrap_or_default();
            files.into_iter().filter_map(move |(_, path)| {
                let (heading, state) =
                    archive.read(&path).inspect_err(|it| warn(left_out(&place, it))).ok()?;
                Some(Revision { state, time: Some(heading.time), label: heading.label })
            })
        })
    }

    fn in_bucket<'s>(
        &'s self,
        bucket: &'s dyn Versions,
        warn: Warn<'s>,
    ) -> impl Iterator<Item = Revision> + 's {
        let refused = move |error: &BackendError| warn(left_out("in the bucket", error));
        let listed = bucket.list(&self.workspace).inspect_err(refused).unwrap_or_default();
        // What stops one download, such as a policy or cold storage, holds for the older ones too.
        let downloads = downloads(bucket, &self.workspace, listed)
            .map_while(move |(version, fetched)| Some((version, fetched.inspect_err(refused).ok()?)));
        downloads.filter_map(move |(version, fetched)| {
            let KeptBytes { bytes, label } = fetched.filter(|it| !it.bytes.is_empty())?;
            let opened =
                self.open_bytes(&bytes, "One").inspect_err(|it| warn(left_out("in the bucket", &it.detail)));
            Some(Revision {
                state: opened.ok()?.state,
                time: version.time.map(|time| time.as_second()),
                label: label.or(version.label).and_then(|text| Label::decode(&text, &bytes)),
            })
        })
    }
}

/// In batches that grow, since most callers want only the first few.
fn downloads<'s>(
    bucket: &'s dyn Versions,
    workspace: &'s str,
    listed: Vec<KeptVersion>,
) -> impl Iterator<Item = (KeptVersion, BackendResult<Option<KeptBytes>>)> + 's {
    let (mut listed, mut size) = (listed.into_iter(), 1);
    let batches = from_fn(move || {
        size = MOST_AT_ONCE.min(size * 2);
        let batch: Vec<_> = listed.by_ref().take(size).collect();
        let fetched: Vec<_> = std::thread::scope(|scope| {
            let threads: Vec<_> =
                batch.iter().map(|it| scope.spawn(move || bucket.fetch(workspace, it))).collect();
            threads
                .into_iter()
                .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        });
        (!batch.is_empty()).then(|| batch.into_iter().zip(fetched))
    });
    batches.flatten()
}

fn left_out(place: &str, cause: &dyn std::fmt::Display) -> Diagnostic {
    Diagnostic::warning("The history is incomplete", format!("Versions {place} cannot be read. {cause}"))
}

/// Only the last version of each run, with a label that stands for the whole run.
pub fn by_run(revisions: impl Iterator<Item = Revision>) -> impl Iterator<Item = Revision> {
    let mut revisions = revisions.peekable();
    from_fn(move || {
        let mut last = revisions.next()?;
        while let Some(label) = &last.label
            && let Some(earlier) =
                revisions.next_if(|it| it.label.as_ref().is_some_and(|it| label.continues(it)))
        {
            last.label = last.label.zip(earlier.label).map(|(label, earlier)| label.joined_to(earlier));
        }
        Some(last)
    })
}
