//! What the entries of one run add up to.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use terrane_state::{ActionStage, Mutation, Update};

use super::track::Track;
use super::{Actions, Cause, Change, Entry, Header, Intents, ObjectKey, Sequence, Upload};

/// It keeps the changes that were uploaded too, because the state can be put back at any time.
#[derive(Default)]
pub(crate) struct History {
    pub header: Header,
    groups: BTreeMap<Sequence, Arc<[Change]>>,
    pub(super) uploads: Vec<Upload>,
    /// This run's operations that have no result.
    pub open: Intents,
    /// Those of earlier runs.
    pub interrupted: Intents,
    pub actions: Actions,
    pub earlier_actions: Actions,
    /// The serials below this one were used by the runs whose results it took over.
    pub least_serial: u64,
}

impl History {
    pub fn new(header: Header, entries: impl IntoIterator<Item = Entry>) -> History {
        let mut history = History { header, ..History::default() };
        entries.into_iter().for_each(|entry| history.add(entry));
        history
    }

    pub fn add(&mut self, entry: Entry) {
        match entry {
            Entry::Header(header) => self.header = header,
            Entry::Intent { addr, deposed, operation } => {
                self.open.insert((addr, deposed), operation);
            }
            Entry::Interrupted { addr, deposed, operation } => {
                self.interrupted.insert((addr, deposed), operation);
            }
            Entry::Action { name, stage } => drop(self.actions.insert(name, stage)),
            Entry::EarlierAction { name, stage } => drop(self.earlier_actions.insert(name, stage)),
            Entry::Changes { number, changes } => {
                let own = changes.iter().filter(|change| !change.cause.is_another_runs());
                for key in own.filter_map(Change::key) {
                    self.open.remove(&key);
                }
                self.groups.insert(number, changes);
            }
            Entry::Upload(upload) => self.uploads.push(upload),
            Entry::Rejected => drop(self.uploads.pop()),
            Entry::Stored { number, lineage } => {
                self.header.lineage = lineage;
                self.uploads.push(Upload { number, serial: 0, fingerprint: None });
            }
        }
    }

    /// The cause of the next change at `key`, if an operation is open there. `changes_it` is false for a create that failed.
    pub fn cause_of_result(&self, key: &ObjectKey, changes_it: bool) -> Option<Cause> {
        self.open.get(key).map(|mutation| match mutation {
            Mutation::Create if !changes_it => Cause::Bookkeeping,
            Mutation::Create => Cause::Created,
            Mutation::Update | Mutation::Delete => Cause::Changed,
        })
    }

    /// The number of the latest changes.
    pub fn latest(&self) -> Sequence {
        self.groups.keys().next_back().copied().unwrap_or_default()
    }

    /// The entry for changes that come after all others.
    pub fn next_entry(&self, changes: Vec<Change>) -> Option<Entry> {
        let number = Sequence(self.latest().0.saturating_add(1));
        (!changes.is_empty()).then(|| Entry::Changes { number, changes: changes.into() })
    }

    pub fn has_changes(&self) -> bool {
        !self.groups.is_empty()
    }

    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.groups.values().flat_map(|changes| changes.iter())
    }

    pub fn changes_after(&self, number: Sequence) -> impl Iterator<Item = &Change> {
        self.groups.range((Excluded(number), Unbounded)).flat_map(|(_, changes)| changes.iter())
    }

    /// The changes of each managed object.
    pub(super) fn tracks(&self) -> BTreeMap<ObjectKey, Track<'_>> {
        let mut tracks = BTreeMap::<ObjectKey, Track>::new();
        for (number, changes) in &self.groups {
            for change in changes.iter() {
                let Some(key) = change.key().filter(|(address, _)| address.resource.is_managed()) else {
                    continue;
                };
                tracks
                    .entry(key)
                    .and_modify(|it| it.push(*number, change))
                    .or_insert_with(|| Track::new(*number, change));
            }
        }
        mark_new_objects(&mut tracks);
        tracks
    }

    /// The updates of outputs and data sources, which any apply works out again.
    pub(super) fn derived(&self) -> impl Iterator<Item = &Update> {
        self.changes().map(|change| &change.update).filter(|update| match update {
            Update::Object { addr, .. } => !addr.resource.is_managed(),
            Update::Output { .. } => true,
        })
    }

    /// The results that gave way to another run's, though they may have been the later ones.
    pub fn doubted(&self) -> Vec<String> {
        if !self.changes().any(|change| change.cause == Cause::Doubted) {
            return Vec::new();
        }
        let tracks = self.tracks();
        tracks
            .iter()
            .flat_map(|(key, track)| track.doubted().map(move |it| super::describe(key, it)))
            .collect()
    }

    /// A serial that this run has not used, even if the state was put back to one with serial `stored`.
    pub fn serial_after(&self, stored: u64) -> u64 {
        self.uploads
            .iter()
            .map(|upload| upload.serial)
            .fold(stored, u64::max)
            .saturating_add(1)
            .max(self.least_serial)
    }

    /// The entries that must outlive a journal whose changes are all stored.
    pub fn unsettled(&self) -> Vec<Entry> {
        let earlier = self.interrupted.clone().into_iter();
        let earlier =
            earlier.map(|((addr, deposed), operation)| Entry::Interrupted { addr, deposed, operation });
        let own = self.open.clone().into_iter();
        let own = own.map(|((addr, deposed), operation)| Entry::Intent { addr, deposed, operation });
        let earlier_actions = self.earlier_actions.clone().into_iter();
        let earlier_actions = earlier_actions.map(|(name, stage)| Entry::EarlierAction { name, stage });
        let actions = self.actions.clone().into_iter().filter(|(_, stage)| *stage != ActionStage::Finished);
        let actions = actions.map(|(name, stage)| Entry::Action { name, stage });
        earlier.chain(own).chain(earlier_actions).chain(actions).collect()
    }
}

fn mark_new_objects(tracks: &mut BTreeMap<ObjectKey, Track>) {
    let typed_id = |(address, _): &ObjectKey, change: &Change| {
        Some((address.resource.type_name.clone(), change.object()?.id()))
    };
    let steps =
        tracks.iter().flat_map(|(key, track)| track.steps().iter().map(move |step| (key, step.change)));
    let created: HashSet<_> =
        steps.filter(|(_, it)| it.cause.is_creation()).filter_map(|(key, it)| typed_id(key, it)).collect();
    for (key, track) in tracks.iter_mut().filter(|(_, track)| track.is_adopted()) {
        track.holds_new_object = typed_id(key, track.first()).is_some_and(|id| created.contains(&id));
    }
}
