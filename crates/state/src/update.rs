//! How an apply changes state, and how it has those changes made durable.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsResourceInstance, DeposedKey, Name, ProviderInstance};
use terrane_diag::Diagnostic;

use crate::pairing::{pair_instances, pair_up};
use crate::{Instance, Object, Output, State};

/// One change. It says what is there afterwards, so applying it twice does no harm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    /// Stores the current or a deposed object, or with `None` removes it.
    Object {
        addr: AbsResourceInstance,
        deposed: Option<DeposedKey>,
        provider: ProviderInstance,
        object: Option<Arc<Object>>,
    },
    /// Stores an output of the root module, or with `None` removes it.
    Output { name: Name, output: Option<Output> },
}

/// A call that is about to change a real object.
#[derive(Clone, Copy, Debug)]
pub struct Intent<'a> {
    pub addr: &'a AbsResourceInstance,
    pub deposed: Option<DeposedKey>,
    pub mutation: Mutation,
    /// About how many bytes the planned object takes, so that there can be room for the result.
    pub size: u64,
}

/// What a provider is asked to do to an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mutation {
    Create,
    Update,
    Delete,
}

/// How far the run of an action has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionStage {
    /// The change that it follows has been made.
    Due,
    Started,
    /// Its provider has said how it ended, well or not.
    Finished,
}

/// Where an apply reports to, from many threads at once. Whatever has an effect outside must come after an
/// [`Sink::intent`] or a [`Sink::barrier`], which make all that was recorded survive a power cut. After an
/// error the apply must start no further operation, but should still record the results of those under way.
pub trait Sink: Send + Sync {
    /// Gives the refreshed and moved state that the apply starts from. Called once, first.
    fn begin(&self, start: &State) -> Result<(), Diagnostic>;

    /// Announces a call that changes a real object. The next update of that object settles it.
    fn intent(&self, intent: Intent<'_>) -> Result<(), Diagnostic>;

    /// Comes before an effect that no intent announces, such as a provisioner.
    fn barrier(&self) -> Result<(), Diagnostic>;

    /// Notes how far an action has come. `Started` is an intent, and `Due` becomes durable with the next record.
    fn action(&self, _name: &str, stage: ActionStage) -> Result<(), Diagnostic> {
        if stage == ActionStage::Started { self.barrier() } else { Ok(()) }
    }

    /// Records changes that belong together, such as the two that depose an object: all survive, or none.
    /// Once it returns, they survive the end of the process.
    fn record(&self, updates: Vec<Update>) -> Result<(), Diagnostic>;
}

impl State {
    pub fn apply(&mut self, update: &Update) {
        match update {
            Update::Object { addr, deposed, provider, object } => {
                self.set_object(addr, *deposed, provider, object.clone());
            }
            Update::Output { name, output } => self.set_output(name.clone(), output.clone()),
        }
    }

    /// The updates that give this state the objects and outputs of `target`.
    pub fn updates_to(&self, target: &State) -> Vec<Update> {
        let mut updates = Vec::new();
        for (addr, before, after) in pair_instances(self, target).filter(|(_, before, after)| before != after)
        {
            let Some(provider) = after.or(before).map(|instance| &instance.provider) else { continue };
            let rebound = before.is_some_and(|before| before.provider != *provider);
            let [before, after] = [before, after].map(|side| side.into_iter().flat_map(Instance::objects));
            updates.extend(pair_up(before, after).filter(|(_, old, new)| rebound || old != new).map(
                |(deposed, _, object)| Update::Object {
                    addr: addr.clone(),
                    deposed,
                    provider: provider.clone(),
                    object: object.cloned(),
                },
            ));
        }
        let outputs = pair_up(&self.outputs, &target.outputs).filter(|(_, old, new)| old != new);
        updates.extend(
            outputs.map(|(name, _, new)| Update::Output { name: name.clone(), output: new.cloned() }),
        );
        updates
    }
}
