//! Laying a run's results over a stored state, which others may have changed or put back.
//!
//! Each object is judged alone. The run's result is taken only where it is certain to be the later one. Where that
//! cannot be told, the stored object stays if the next refresh will find out the truth. If instead an object that
//! may exist would drop out of the state, the two are in conflict, and a person decides.

use std::collections::{BTreeMap, HashMap, HashSet};

use terrane_addr::Name;
use terrane_state::{Attributes, Object, State, Update};

use super::change::digest;
use super::evidence::object_at;
use super::track::{Step, Track, is_equal, is_same_object};
use super::{Cause, Change, Evidence, History, ObjectKey, describe};

#[derive(Default)]
pub(crate) struct Reconciled {
    /// What the stored state lacks.
    pub missing: Vec<Change>,
    /// What the stored state has in place of the run's results, and keeps.
    pub superseding: Vec<Change>,
    /// The run's results that neither fit nor can be dropped.
    pub conflicts: Vec<Change>,
}

impl Reconciled {
    pub fn apply(&self, state: &mut State) {
        self.missing.iter().for_each(|change| state.apply(&change.update));
    }

    pub fn describe_conflicts(&self) -> Vec<String> {
        self.conflicts.iter().filter_map(|change| Some(describe(&change.key()?, change.object()))).collect()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Agreed,
    Ours,
    Theirs,
    TheirsInDoubt,
    Conflict,
}

/// Outputs and data sources never conflict. They are taken from the run only `with_derived`.
pub(crate) fn reconcile(
    history: &History,
    state: &State,
    evidence: Evidence,
    with_derived: bool,
) -> Reconciled {
    let tracks = history.tracks();
    let judge = Judge::new(&tracks, state, evidence);
    let mut verdicts: BTreeMap<_, _> = tracks.iter().map(|(key, it)| (key, judge.verdict(key, it))).collect();
    judge.refuse_revivals(&tracks, &mut verdicts);
    // One conflict can make another.
    loop {
        let before = verdicts.clone();
        judge.keep_moves_whole(&tracks, &mut verdicts);
        judge.refuse_twins(&tracks, &mut verdicts);
        if verdicts == before {
            break;
        }
    }
    let mut reconciled = Reconciled::default();
    for ((key, track), verdict) in tracks.iter().zip(verdicts.into_values()) {
        let ours = || Change::to(state, track.last().update.clone(), track.overall_cause());
        match verdict {
            // The result may still bring an identity, or another provider.
            Verdict::Agreed if track.number() > evidence.perhaps_seen => reconciled.missing.push(ours()),
            Verdict::Agreed => {}
            Verdict::Ours => reconciled.missing.push(ours()),
            Verdict::Theirs => reconciled.superseding.push(theirs(key, track, state, Cause::Superseded)),
            Verdict::TheirsInDoubt => reconciled.superseding.push(theirs(key, track, state, Cause::Doubted)),
            Verdict::Conflict => reconciled.conflicts.push(track.last().clone()),
        }
    }
    let derived = history.derived().filter(|_| with_derived);
    reconciled.missing.extend(derived.map(|update| Change::to(state, update.clone(), Cause::Bookkeeping)));
    reconciled
}

/// The stored object, as a further step of the track.
fn theirs((address, deposed): &ObjectKey, track: &Track, state: &State, cause: Cause) -> Change {
    let mut update = track.last().update.clone();
    if let Update::Object { provider, object, .. } = &mut update {
        *object = state.object(address, *deposed).cloned();
        state.instance(address).into_iter().for_each(|instance| provider.clone_from(&instance.provider));
    }
    Change { update, before: track.result().map(digest), removed_id: None, cause }
}

/// A resource type and an id.
type TypedId<'a> = (&'a Name, String);

fn typed_id<'a>((address, _): &'a ObjectKey, object: &Object) -> Option<TypedId<'a>> {
    Some((&address.resource.type_name, object.id()?))
}

struct Judge<'a> {
    state: &'a State,
    evidence: Evidence,
    /// Where the run moved or deposed objects to, by their digest and by their id.
    moved_by_digest: HashMap<String, &'a ObjectKey>,
    moved_by_id: HashMap<TypedId<'a>, &'a ObjectKey>,
    /// The stored objects at keys that the run never touched.
    elsewhere: HashSet<&'a Attributes>,
}

impl<'a> Judge<'a> {
    fn new(tracks: &'a BTreeMap<ObjectKey, Track>, state: &'a State, evidence: Evidence) -> Judge<'a> {
        let adopted = tracks.iter().filter(|(_, track)| track.is_adopted());
        let adopted: Vec<_> =
            adopted.filter_map(|(key, track)| Some((key, track.first().object()?))).collect();
        let untouched = state.instances().filter(|_| !evidence.is_own).filter_map(|(address, instance)| {
            instance.current.as_ref().filter(|_| !tracks.contains_key(&(address, None)))
        });
        Judge {
            state,
            evidence,
            moved_by_digest: adopted.iter().map(|(key, object)| (digest(object), *key)).collect(),
            moved_by_id: adopted.iter().filter_map(|(key, it)| Some((typed_id(key, it)?, *key))).collect(),
            elsewhere: untouched.map(|object| &object.attributes).collect(),
        }
    }

    fn verdict(&self, key: &'a ObjectKey, track: &Track) -> Verdict {
        let stored = object_at(self.state, key);
        if is_equal(stored, track.result()) {
            return Verdict::Agreed;
        }
        match track.since(stored) {
            Some(_) if self.evidence.is_own => Verdict::Ours,
            // What the run took from another run is not its own to defend against that run.
            _ if track.last().cause.is_another_runs() && !track.still_holds_own_object() => Verdict::Theirs,
            None if track.is_void() && track.steps().iter().all(|step| step.change.object().is_none()) => {
                Verdict::Theirs
            }
            None if track.is_void() => Verdict::TheirsInDoubt,
            since if track.number() <= self.evidence.perhaps_seen => {
                self.uploaded(track, stored, since.is_some())
            }
            Some(steps) => self.stored_is_earlier(key, track, steps),
            None if track.result().is_none() && !track.is_irreversible() => Verdict::TheirsInDoubt,
            None => Verdict::Conflict,
        }
    }

    /// The result was uploaded, and a state with a higher serial has something else.
    fn uploaded(&self, track: &Track, stored: Option<&Object>, is_earlier: bool) -> Verdict {
        let result = track.result();
        let is_kept = is_same_object(stored, result)
            || result.is_some_and(|it| self.elsewhere.contains(&it.attributes));
        let drops_new_object = track.is_created() && !is_kept;
        match track.number() <= self.evidence.seen {
            false if drops_new_object => Verdict::Conflict,
            false => Verdict::TheirsInDoubt,
            // The other run may have seen it, and then merged or edited the file.
            true if drops_new_object || is_earlier => Verdict::TheirsInDoubt,
            true => Verdict::Theirs,
        }
    }

    /// Another run has written without knowing the result, and the key holds what it held before `steps`. That
    /// run may have left the object alone, or have found it changed and put it right.
    fn stored_is_earlier(&self, key: &'a ObjectKey, track: &Track, steps: &[Step]) -> Verdict {
        let is_unseen = steps.iter().all(|step| step.number > self.evidence.perhaps_seen);
        let Some(stored) = object_at(self.state, key) else {
            return if is_unseen { Verdict::Ours } else { Verdict::Conflict };
        };
        let has = |is_cause: fn(Cause) -> bool| steps.iter().any(|step| is_cause(step.change.cause));
        let is_same = !has(Cause::is_creation) && is_same_object(Some(stored), track.result());
        let is_only_read = is_same && !has(|cause| cause != Cause::Bookkeeping);
        let is_only_marked =
            is_only_read && track.result().is_some_and(|it| it.attributes == stored.attributes);
        match track.result() {
            _ if is_unseen && (track.is_irreversible() || is_only_marked) => Verdict::Ours,
            _ if is_only_read => Verdict::Theirs,
            None if self.destination(key, track).is_some() => Verdict::Ours,
            None => Verdict::TheirsInDoubt,
            Some(_) if is_same => Verdict::TheirsInDoubt,
            Some(_) if is_unseen && self.destination(key, track).is_some() => Verdict::Ours,
            _ => Verdict::Conflict,
        }
    }

    /// Where the run moved or deposed the object that was at `key`.
    fn destination(&self, key: &'a ObjectKey, track: &Track) -> Option<&'a ObjectKey> {
        let stored = object_at(self.state, key);
        if is_same_object(stored, track.result()) && !track.is_created() {
            return None;
        }
        let mut earlier = track.steps().iter().filter_map(|step| step.change.before.as_ref());
        let by_digest = earlier.find_map(|before| self.moved_by_digest.get(before));
        by_digest.or_else(|| self.moved_by_id.get(&typed_id(key, stored?)?)).copied().filter(|to| *to != key)
    }

    /// Half a move would leave an object at two addresses or at none, or bring back one that was destroyed.
    fn keep_moves_whole(
        &self,
        tracks: &'a BTreeMap<ObjectKey, Track>,
        verdicts: &mut BTreeMap<&'a ObjectKey, Verdict>,
    ) {
        use Verdict::{Agreed, Conflict, Ours};
        for (from, track) in tracks {
            let Some(to) = self.destination(from, track) else { continue };
            let has_it = |key| is_same_object(object_at(self.state, key), tracks[to].first().object());
            let attributes = |object: Option<&'a Object>| object.map(|it| &it.attributes);
            let is_as_stored = attributes(object_at(self.state, from)) == attributes(tracks[to].result());
            let is_whole = match (verdicts[from], verdicts[to]) {
                (_, Ours) if has_it(to) => true,
                (Ours | Agreed, Ours) => {
                    is_as_stored || (has_it(from) && track.is_irreversible()) || self.evidence.is_own
                }
                (Ours, arrival) => arrival == Agreed || !has_it(from),
                (_, arrival) => arrival != Ours,
            };
            if !is_whole {
                verdicts.extend([(from, Conflict), (to, Conflict)]);
            }
        }
    }

    /// An object that the run moved, or made again under the same id, is still within reach of another run through its
    /// old entry. If that entry is gone, the other run may have destroyed it.
    fn refuse_revivals(
        &self,
        tracks: &'a BTreeMap<ObjectKey, Track>,
        verdicts: &mut BTreeMap<&'a ObjectKey, Verdict>,
    ) {
        let stored_id = |key| object_at(self.state, key).and_then(Object::id);
        let mut vanished = HashSet::<TypedId>::new();
        for (key, track) in tracks.iter().filter(|_| !self.evidence.is_own) {
            let reachable = track.steps().iter().filter(|step| step.number <= self.evidence.perhaps_seen);
            let ids = reachable.filter_map(|step| step.change.object()?.id()).chain(track.initial_id());
            let stored = stored_id(key);
            vanished.extend(
                ids.filter(|id| Some(id) != stored.as_ref()).map(|id| (&key.0.resource.type_name, id)),
            );
        }
        for (key, track) in tracks.iter().filter(|_| !vanished.is_empty()) {
            let id = track.result().and_then(|result| typed_id(key, result));
            if verdicts[key] == Verdict::Ours
                && id.is_some_and(|id| vanished.contains(&id) && Some(id.1) != stored_id(key))
            {
                verdicts.insert(key, Verdict::Conflict);
            }
        }
    }

    /// An object that is kept at one address and added at another would be destroyed as an orphan.
    fn refuse_twins(
        &self,
        tracks: &'a BTreeMap<ObjectKey, Track>,
        verdicts: &mut BTreeMap<&'a ObjectKey, Verdict>,
    ) {
        let kept = verdicts.iter().filter(|(key, verdict)| {
            !matches!(verdict, Verdict::Ours | Verdict::Agreed)
                || tracks[**key].last().cause.is_another_runs()
        });
        // In a state that was deleted, the run also puts back what it took over from another run.
        let kept = kept.filter_map(|(key, verdict)| {
            let put_back = || tracks[*key].result().filter(|_| *verdict == Verdict::Ours);
            Some((typed_id(key, object_at(self.state, key).or_else(put_back)?)?, *key))
        });
        let kept: HashMap<_, _> = kept.collect();
        for (key, track) in tracks.iter().filter(|_| !kept.is_empty()) {
            let twin = track.result().and_then(|result| kept.get(&typed_id(key, result)?));
            let is_added = !is_same_object(object_at(self.state, key), track.result());
            if let Some(twin) =
                twin.filter(|twin| **twin != key && verdicts[key] == Verdict::Ours && is_added)
            {
                verdicts.extend([(key, Verdict::Conflict), (*twin, Verdict::Conflict)]);
            }
        }
    }
}
