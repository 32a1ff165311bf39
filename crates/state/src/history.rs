//! Earlier versions of a state: how one is listed, and what going back to it means.

use terrane_addr::{AbsResourceInstance, DeposedKey, Target};

use crate::{Change, ObjectDiff, State, StateDiff, moves};

/// One run that changed the state.
#[derive(Clone, Debug)]
pub struct HistoryEntry {
    pub serial: u64,
    pub lineage: String,
    /// Seconds since 1970.
    pub time: Option<i64>,
    /// These three are known only of terrane's own writes.
    pub who: Option<String>,
    pub command: Option<String>,
    pub commit: Option<String>,
    /// From the version before.
    pub diff: StateDiff,
}

/// Why some addresses cannot be taken from an earlier version.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RestoreError {
    #[error("Neither that version nor the current state has {0}.")]
    Unknown(Target),
    #[error("The object that was at {from} has moved to {to}, so it would be at both addresses.")]
    Moved { from: AbsResourceInstance, to: AbsResourceInstance },
}

impl StateDiff {
    /// Whether an object came to, left or changed at an address in `target`.
    pub fn touches(&self, target: &Target) -> bool {
        self.objects.iter().any(|object| {
            target.contains(&object.address)
                || matches!(&object.change, Change::Moved { from } if target.contains(from))
        })
    }
}

impl State {
    /// This state with all that `targets` contain as it is in `earlier`.
    pub fn with_parts_of(&self, earlier: &State, targets: &[Target]) -> Result<State, Box<RestoreError>> {
        let is_selected = |address| targets.iter().any(|target| target.contains(address));
        let moved = moves::find(earlier, self);
        if let Some((from, to)) = moved.iter().find(|(from, to)| is_selected(*from) && !is_selected(*to)) {
            return Err(RestoreError::Moved { from: from.clone(), to: to.clone() }.into());
        }
        let mut result = self.clone();
        for target in targets {
            let (present, wanted) = (self.select(target), earlier.select(target));
            if present.is_empty() && wanted.is_empty() {
                return Err(RestoreError::Unknown(target.clone()).into());
            }
            present.iter().for_each(|address| drop(result.remove_instance(address)));
            for (address, instance) in wanted.iter().filter_map(|it| Some((it, earlier.instance(it)?))) {
                let mut instance = instance.clone();
                // The instances of a resource share their provider, and the others are not to change.
                let siblings = result.resources.get(&address.abs_resource());
                if let Some(config) = siblings.and_then(|it| it.provider_config()) {
                    instance.provider.config = config.clone();
                }
                result.insert_instance(address, instance);
            }
        }
        Ok(result)
    }

    /// The managed objects that `later` no longer knows: those that `diff` removes, and those in whose place it
    /// puts another.
    pub fn forgotten_in(
        &self,
        later: &State,
        diff: &StateDiff,
    ) -> Vec<(AbsResourceInstance, Option<DeposedKey>)> {
        let is_forgotten = |ObjectDiff { address, deposed, change, .. }: &&ObjectDiff| {
            let Some(own) = self.object(address, *deposed).filter(|_| address.resource.is_managed()) else {
                return false;
            };
            let is_displaced = || {
                let successor = later.object(address, *deposed).and_then(|it| it.telling_id());
                match own.telling_id() {
                    Some(own) => successor.is_some_and(|successor| own != successor),
                    // A password has no id, and nothing can read it back.
                    None => !own.sensitive_paths.is_empty(),
                }
            };
            // An object may only go from current to deposed, or back.
            let stays =
                || later.instance(address).is_some_and(|it| it.objects().any(|(_, it)| it.is_view_of(own)));
            (*change == Change::Removed || (*change == Change::Changed && is_displaced())) && !stays()
        };
        diff.objects.iter().filter(is_forgotten).map(|it| (it.address.clone(), it.deposed)).collect()
    }
}
