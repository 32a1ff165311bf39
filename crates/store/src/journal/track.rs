//! What one run did at one address.

use terrane_state::Object;

use super::change::{digest, digest_with_identity};
use super::{Cause, Change, Sequence};

#[derive(Clone, Copy)]
pub(super) struct Step<'h> {
    pub number: Sequence,
    pub change: &'h Change,
}

/// The changes of one object key, oldest first. There is at least one.
pub(super) struct Track<'h> {
    steps: Vec<Step<'h>>,
    /// Its object was created at another key of the same history, and then moved or deposed.
    pub holds_new_object: bool,
}

impl<'h> Track<'h> {
    pub fn new(number: Sequence, change: &'h Change) -> Track<'h> {
        Track { steps: vec![Step { number, change }], holds_new_object: false }
    }

    pub fn push(&mut self, number: Sequence, change: &'h Change) {
        self.steps.push(Step { number, change });
    }

    pub fn steps(&self) -> &[Step<'h>] {
        &self.steps
    }

    pub fn first(&self) -> &'h Change {
        self.steps[0].change
    }

    pub fn last(&self) -> &'h Change {
        self.steps[self.steps.len() - 1].change
    }

    /// The latest that is known of the key.
    pub fn result(&self) -> Option<&'h Object> {
        self.last().object()
    }

    fn own_last(&self) -> &Step<'h> {
        self.steps.iter().rfind(|step| !step.change.cause.is_another_runs()).unwrap_or(&self.steps[0])
    }

    /// The number of the run's own last change.
    pub fn number(&self) -> Sequence {
        self.own_last().number
    }

    /// Whether the result is an object that the run created, however another run has updated it since.
    pub fn still_holds_own_object(&self) -> bool {
        self.is_created() && is_same_object(self.own_last().change.object(), self.result())
    }

    /// The id of the object that was there at first, if the run removed or replaced it.
    pub fn initial_id(&self) -> Option<String> {
        self.first().before.as_ref().and(self.steps.iter().find_map(|step| step.change.removed_id.clone()))
    }

    /// The last change up to `number`.
    pub fn as_of(&self, number: Sequence) -> Option<&'h Change> {
        self.steps.iter().rfind(|step| step.number <= number).map(|step| step.change)
    }

    /// Whether the result is an object that no state from before the run can hold.
    pub fn is_created(&self) -> bool {
        self.result().is_some() && (self.holds_new_object || self.has_creation())
    }

    fn has_creation(&self) -> bool {
        self.steps.iter().any(|step| step.change.cause.is_creation())
    }

    /// Whether the result is an object that came here from another address, or by an import.
    pub fn is_adopted(&self) -> bool {
        self.first().is_arrival() && self.result().is_some() && !self.has_creation()
    }

    /// Whether no other run could bring back what it replaced.
    pub fn is_irreversible(&self) -> bool {
        self.last().cause == Cause::Edit || self.last().is_built_in()
    }

    /// Whether it ends as it began, with nothing created that still exists.
    pub fn is_void(&self) -> bool {
        !self.is_created() && self.first().before == self.result().map(digest)
    }

    /// The steps that came after the key last held `object`, if it ever did.
    pub fn since(&self, object: Option<&Object>) -> Option<&[Step<'h>]> {
        // What the run did without knowing of another run's result does not follow from that result.
        let unaware = self.steps.windows(2).rposition(|pair| {
            pair[0].change.cause.is_another_runs() && !pair[1].change.cause.is_another_runs()
        });
        let steps = &self.steps[unaware.map_or(0, |position| position + 1)..];
        let digests = [object.map(digest), object.map(digest_with_identity)];
        steps
            .iter()
            .rposition(|step| digests.contains(&step.change.before))
            .map(|position| &steps[position..])
    }

    /// The results that a [`Cause::Doubted`] change displaced.
    pub fn doubted(&self) -> impl Iterator<Item = Option<&'h Object>> {
        let pairs = self.steps.windows(2).filter(|pair| pair[1].change.cause == Cause::Doubted);
        pairs.map(|pair| pair[0].change.object())
    }

    /// One cause for all steps together, as a later run takes them over.
    pub fn overall_cause(&self) -> Cause {
        match self.steps.iter().any(|step| step.change.cause == Cause::Changed) {
            _ if self.is_created() => Cause::Recovered,
            true => Cause::Changed,
            false => Cause::Bookkeeping,
        }
    }
}

/// Whether both are absent, or equal but for what another engine drops.
pub(super) fn is_equal(a: Option<&Object>, b: Option<&Object>) -> bool {
    a.zip(b).map_or(a.is_none() && b.is_none(), |(a, b)| a.same_in_every_engine(b))
}

/// Whether both are views of one real object, as far as a state can tell.
pub(super) fn is_same_object(a: Option<&Object>, b: Option<&Object>) -> bool {
    a.zip(b).is_some_and(|(a, b)| a.is_view_of(b))
}
