//! How much of a run's work the writer of a stored state had seen.
//!
//! A higher serial does not say: someone may have put an old state back and applied on top of it. A serial only
//! ever proves that a state does *not* come from an upload. What proves that it does is content.

use std::collections::BTreeMap;

use terrane_state::{Attributes, Object, State};

use super::track::{Track, is_equal, is_same_object};
use super::{Cause, History, ObjectKey, Sequence, Upload};
use crate::store::Fetched;

type Tracks<'h> = BTreeMap<ObjectKey, Track<'h>>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Evidence {
    /// The state is, byte for byte, one that the run started from or uploaded, so it holds nobody else's news.
    pub is_own: bool,
    /// Its writer has built on the changes up to this one.
    pub(super) seen: Sequence,
    /// Its writer cannot have seen the changes after this one.
    pub(super) perhaps_seen: Sequence,
}

impl Evidence {
    /// `backup` gives the state that the last run on a local file started from.
    pub fn gather(history: &History, stored: &Fetched, backup: impl FnOnce() -> Option<State>) -> Evidence {
        let (state, tracks) = (&stored.state, history.tracks());
        let older: Vec<&Upload> = history.uploads.iter().filter(|it| it.serial < state.serial).collect();
        let perhaps_seen = older.last().map(|upload| upload.number).unwrap_or_default();
        if is_own(history, &tracks, stored) {
            return Evidence { is_own: true, seen: Sequence::default(), perhaps_seen };
        }
        let witness = latest_witness(&tracks, state);
        let witnessed = witness.and_then(|witness| older.iter().find(|upload| upload.number >= witness));
        let backup = (!older.is_empty()).then(backup).flatten();
        let backed_up = backup.filter(|backup| backup.lineage == state.lineage).and_then(|backup| {
            let has_serial = |upload: &Upload| upload.serial == backup.serial || upload.fingerprint.is_none();
            older.iter().rfind(|upload| has_serial(upload) && holds(&backup, &tracks, upload.number))
        });
        let seen = witnessed.into_iter().chain(backed_up).map(|upload| upload.number).max();
        Evidence { is_own: false, seen: seen.unwrap_or_default(), perhaps_seen }
    }
}

fn is_own(history: &History, tracks: &Tracks, stored: &Fetched) -> bool {
    let is_upload = |upload: &Upload| match &upload.fingerprint {
        Some(_) => upload.fingerprint == stored.fingerprint,
        // Without one, the results have to speak for it.
        None => history.header.lineage == stored.state.lineage && holds(&stored.state, tracks, upload.number),
    };
    history.header.base == stored.fingerprint
        || history.header.base.as_ref() == stored.version.as_ref().map(|version| &version.0)
        || history.uploads.iter().any(is_upload)
}

/// Whether `state` has exactly the results up to `number`.
fn holds(state: &State, tracks: &Tracks, number: Sequence) -> bool {
    tracks.iter().all(|(key, track)| {
        track.as_of(number).is_none_or(|change| is_equal(change.object(), object_at(state, key)))
    })
}

/// The last create whose object is in `state`, and could only have got there from an upload.
fn latest_witness(tracks: &Tracks, state: &State) -> Option<Sequence> {
    let steps = tracks.iter().flat_map(|(key, track)| track.steps().iter().map(move |step| (key, step)));
    let witnesses = steps.filter(|(key, step)| {
        let object = step.change.object();
        step.change.cause == Cause::Created
            && is_same_object(object, object_at(state, key))
            && object.is_some_and(has_unrepeatable_id)
    });
    witnesses.map(|(_, step)| step.number).max()
}

/// An id that occurs elsewhere in the attributes may be a name, which another run would have chosen too.
fn has_unrepeatable_id(object: &Object) -> bool {
    let (Attributes::Json(json), Some(id)) = (&object.attributes, object.id()) else { return false };
    json.as_str().matches(&id).count() == 1
}

pub(super) fn object_at<'s>(state: &'s State, (address, deposed): &ObjectKey) -> Option<&'s Object> {
    state.object(address, *deposed).map(|object| &**object)
}
