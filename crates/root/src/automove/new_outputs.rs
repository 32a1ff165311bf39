//! Lets one half of a split root read the outputs that the other half declares, before any apply has stored them.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_environment::Environment;
use terrane_provider::RemoteStates;
use terrane_value::{Str, Value};

use crate::backend::{OtherStates, StateLocation};

pub type Outputs = Vec<(Str, Value)>;

/// Shared by all roots of a search.
#[derive(Default)]
pub struct NewOutputs(Mutex<BTreeMap<StateLocation, Offer>>);

#[derive(Default)]
struct Offer {
    outputs: Outputs,
    is_read: bool,
}

impl NewOutputs {
    /// Says whether they differ from those before.
    pub fn offer(&self, state: &StateLocation, outputs: Outputs) -> bool {
        let mut offers = self.0.lock();
        let offer = offers.entry(state.clone()).or_default();
        std::mem::replace(&mut offer.outputs, outputs) != offer.outputs
    }

    pub fn were_read(&self, state: &StateLocation) -> bool {
        self.0.lock().get(state).is_some_and(|offer| offer.is_read && !offer.outputs.is_empty())
    }

    fn read(&self, state: &StateLocation) -> Outputs {
        let read = |offer: &mut Offer| {
            offer.is_read = true;
            offer.outputs.clone()
        };
        self.0.lock().get_mut(state).map(read).unwrap_or_default()
    }
}

pub struct WithNewOutputs {
    pub stored: OtherStates,
    pub environment: Environment,
    pub new: Arc<NewOutputs>,
}

impl RemoteStates for WithNewOutputs {
    fn validate(&self, backend: &str, config: &Value) -> Result<(), Diagnostic> {
        self.stored.validate(backend, config)
    }

    fn outputs(
        &self,
        source: &AbsResourceInstance,
        backend: &str,
        config: &Value,
        workspace: &str,
    ) -> Result<Option<Outputs>, Diagnostic> {
        let store = self.stored.open(source, backend, config, workspace)?;
        let (stored, new) =
            (OtherStates::read(&store)?, self.new.read(&StateLocation::of(&store, &self.environment)));
        Ok(if new.is_empty() { stored } else { Some(stored.into_iter().flatten().chain(new).collect()) })
    }
}
