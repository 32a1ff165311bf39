//! How the roots of a run read each other's outputs: from a plan while planning, and otherwise as they are stored.

use std::collections::BTreeMap;
use std::sync::Arc;

use index_vec::IndexVec;
use parking_lot::{Condvar, Mutex};
use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_engine::{Forecast, Neighbours, Turns};
use terrane_environment::Environment;
use terrane_provider::RemoteStates;
use terrane_state::{Output, State};
use terrane_value::{Str, Value};

use super::RootId;
use super::links::Link;
use super::secrets::Secrets;
use crate::backend::{OtherStates, StateLocation};

type Outputs = BTreeMap<Str, Output>;

pub(super) struct Exchange {
    pub roots: BTreeMap<StateLocation, RootId>,
    turns: Turns,
    desks: Mutex<IndexVec<RootId, Desk>>,
    changed: Condvar,
}

#[derive(Default)]
struct Desk {
    /// `None` if there is no state.
    stored: Option<Outputs>,
    offer: Offer,
}

#[derive(Clone, Default)]
pub(super) enum Offer {
    #[default]
    Stored,
    /// A plan is to come. Plans start in the order of these numbers.
    Awaited(usize),
    Planned(Arc<Forecast>),
    Failed,
}

impl Exchange {
    pub fn new(roots: BTreeMap<StateLocation, RootId>, parallelism: usize) -> Exchange {
        let desks = Mutex::new(roots.values().map(|_| Desk::default()).collect());
        Exchange { roots, turns: Turns::new(parallelism), desks, changed: Condvar::new() }
    }

    pub fn store(&self, root: RootId, state: Option<&State>) {
        self.desks.lock()[root].stored = state.map(|state| state.outputs.clone());
    }

    pub fn offer(&self, root: RootId, offer: Offer) {
        self.desks.lock()[root].offer = offer;
        self.changed.notify_all();
    }

    pub fn has_failed(&self, root: RootId) -> bool {
        matches!(self.desks.lock()[root].offer, Offer::Failed)
    }

    pub fn forecast(&self, root: RootId) -> Option<Arc<Forecast>> {
        if let Offer::Planned(forecast) = &self.desks.lock()[root].offer {
            Some(forecast.clone())
        } else {
            None
        }
    }

    /// Waits only for a plan that has started before the reader's own, so no two wait for each other.
    fn read(&self, reader: RootId, root: RootId) -> (Offer, Option<Outputs>) {
        let mut desks = self.desks.lock();
        self.changed.wait_while(&mut desks, |desks| {
            matches!((&desks[root].offer, &desks[reader].offer), (Offer::Awaited(theirs), Offer::Awaited(own)) if theirs < own)
        });
        // A root that reads its own state sees what the last apply stored.
        (if reader == root { Offer::Stored } else { desks[root].offer.clone() }, desks[root].stored.clone())
    }
}

/// One root's side of the exchange.
pub(crate) struct Neighbourhood {
    pub name: String,
    pub(super) id: RootId,
    pub(super) exchange: Arc<Exchange>,
    pub(super) other_states: OtherStates,
    pub(super) environment: Environment,
    pub(super) reads: Mutex<Reads>,
    /// The sensitive outputs of other states, as far as they are known.
    pub(crate) secrets: Mutex<Secrets>,
    /// Those among them that this root has read itself. Only they may go into its plan, which may not be encrypted.
    pub(super) secrets_read: Mutex<Secrets>,
}

/// What one plan has read.
#[derive(Default)]
pub(super) struct Reads {
    pub links: Vec<Link>,
    /// One of those roots had no plan to offer, so this plan's errors are not its own.
    pub is_cut_off: bool,
    forecasts: BTreeMap<AbsResourceInstance, Arc<Forecast>>,
}

impl Neighbourhood {
    fn values(&self, outputs: Outputs) -> Vec<(Str, Value)> {
        for output in outputs.values().filter(|it| it.sensitive) {
            [&self.secrets, &self.secrets_read].iter().for_each(|it| it.lock().add(&output.value));
        }
        outputs.into_iter().map(|(name, it)| (name, it.value)).collect()
    }
}

impl RemoteStates for Neighbourhood {
    fn validate(&self, backend: &str, config: &Value) -> Result<(), Diagnostic> {
        self.other_states.validate(backend, config)
    }

    fn outputs(
        &self,
        source: &AbsResourceInstance,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<Vec<(Str, Value)>>, Diagnostic> {
        let store = self.other_states.open(source, backend, config, workspace)?;
        let Some(&upstream) = self.exchange.roots.get(&StateLocation::of(&store, &self.environment)) else {
            return Ok(OtherStates::stored_outputs(&store)?.map(|it| self.values(it)));
        };
        let (offer, stored) = self.exchange.read(self.id, upstream);
        let mut reads = self.reads.lock();
        reads.links.extend((upstream != self.id).then(|| Link { upstream, source: source.config() }));
        match offer {
            Offer::Stored => Ok(stored.map(|it| self.values(it))),
            Offer::Planned(forecast) => {
                reads.forecasts.insert(source.clone(), forecast.clone());
                Ok(Some(forecast.outputs.clone().into_iter().collect()))
            }
            Offer::Awaited(_) | Offer::Failed => {
                reads.is_cut_off = true;
                Err(Diagnostic::error(
                    "Unable to find remote state",
                    "The root that it belongs to has no plan.",
                ))
            }
        }
    }
}

impl Neighbours for Neighbourhood {
    fn turns(&self) -> &Turns {
        &self.exchange.turns
    }

    fn forecast(&self, source: &AbsResourceInstance) -> Option<Arc<Forecast>> {
        self.reads.lock().forecasts.get(source).cloned()
    }
}
