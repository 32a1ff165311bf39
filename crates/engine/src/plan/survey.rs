//! Plans that carry on where an ordinary one fails, and the question "what if this object were there?".
//! The search for moves is built on these two.

use std::collections::BTreeMap;
use std::sync::Arc;

use terrane_addr::{ConfigResource, ModuleInstance, ProviderInstance};
use terrane_diag::Diagnostics;
use terrane_provider::RemoteObject;
use terrane_state::State;
use terrane_value::schema::Schema;
use terrane_value::{Path, Str, Value};

use super::planning::Planning;
use super::policy::Policy;
use super::{Moved, Setting};
use crate::decide::Question;
use crate::graph::resource_schema;
use crate::moves::{Declared, Movable, Removals};
use crate::walk::{FIRST_FRAME, Report, Subject};
use crate::{Action, Context, Inputs, PlanOptions, Reason, ResourceChange, Silent, Summary};

pub struct Surveyor<'a> {
    setting: Setting<'a>,
    inputs: Inputs,
}

/// What a plan would do to the managed resources.
pub struct Survey {
    /// Upgraded and refreshed, without the imports, and with the dependencies as they were stored.
    pub state: State,
    /// By address. Deposed objects are left out.
    pub instances: Vec<Surveyed>,
    /// Every declared module instance but the root, in order.
    pub modules: Vec<ModuleInstance>,
    /// The root outputs that could be evaluated, without marks.
    pub outputs: BTreeMap<Str, Value>,
    pub summary: Summary,
    /// Whether the instances of every block could be told, and no error stopped any.
    pub is_complete: bool,
    pub diagnostics: Diagnostics,
    /// Where each object that a written or implied move took along is stored, by its new address.
    pub moved: crate::moves::PreviousAddresses,
    /// The `moved` blocks that contradict the configuration or each other.
    pub move_faults: Diagnostics,
}

pub struct Surveyed {
    pub change: ResourceChange,
    /// With marks. `None` where nothing is declared.
    pub config: Option<Value>,
    /// A `moved`, `removed` or `import` block, a trigger or a taint already decides its fate.
    pub is_spoken_for: bool,
    /// It is not known yet whether its address is declared.
    pub is_undecided: bool,
    /// It is here only because `count` was added or removed.
    pub is_implied_move: bool,
}

/// What a plan would do with an object at another address.
pub struct Verdict {
    pub action: Action,
    pub planned: Value,
    pub replace_paths: Vec<Path>,
}

impl<'a> Surveyor<'a> {
    /// Validates the configuration.
    pub fn new(context: &Context<'a>, state: &State, inputs: &Inputs) -> Result<Self, Diagnostics> {
        let mut diagnostics = Diagnostics::new();
        let setting = Setting::prepare(context, state, inputs, &mut diagnostics).ok_or(diagnostics)?;
        Ok(Surveyor { setting, inputs: inputs.clone() })
    }

    /// Follows the written and implied moves, and refreshes if asked to.
    pub fn first_survey(&self, state: &State, refresh: bool) -> Survey {
        let mut diagnostics = Diagnostics::new();
        let (moves, moved) = super::apply_moves(self.setting.context.config, state, &mut diagnostics);
        let mut survey = self.walk(&moved, refresh, |planning| {
            let mut faults = Diagnostics::new();
            moves.validate(&planning.walk, &mut faults);
            faults
        });
        survey.diagnostics.extend(diagnostics);
        survey
    }

    /// Surveys a rearranged state of an earlier survey.
    pub fn survey(&self, state: State) -> Survey {
        self.walk(&Moved { state, ..Moved::default() }, false, |_| Diagnostics::new())
    }

    fn walk(&self, moved: &Moved, refresh: bool, check: impl FnOnce(&Planning<'_>) -> Diagnostics) -> Survey {
        let options = PlanOptions { inputs: self.inputs.clone(), ..PlanOptions::default() };
        let planning = Planning::run(&self.setting, moved, &options, Policy::survey(refresh));
        let diagnostics = planning.walk.finish();
        let is_complete = !diagnostics.has_errors() && planning.walk.is_fully_expanded();
        let move_faults = check(&planning);
        let mut entries = planning.draft.take();
        let mut state = moved.state.clone();
        entries.updates.iter().for_each(|update| state.apply(update));
        let summary = Summary::of(&entries.changes);
        entries.changes.retain(|change| change.address.resource.is_managed() && change.deposed.is_none());
        entries.changes.sort_by(|a, b| a.address.cmp(&b.address));
        let instances = entries.changes.into_iter().map(|change| Surveyed {
            config: entries.configurations.remove(&change.address),
            is_spoken_for: planning.is_spoken_for(&self.setting.removals, &change),
            is_undecided: change.action == Action::Delete && planning.is_undecided(&change.address),
            is_implied_move: change.moved_from.is_some() && !moved.results.is_written(&change.address),
            change,
        });
        let instances = instances.collect();
        let frames = self
            .setting
            .graph
            .modules
            .indices()
            .skip(1)
            .filter_map(|module| planning.walk.frames(module).ok());
        let mut modules: Vec<_> =
            frames.flat_map(|frames| &frames.all).map(|frame| frame.address.clone()).collect();
        modules.sort();
        let moved = moved.results.moved.clone();
        let outputs = (self.setting.graph.root_outputs())
            .filter_map(|(node, it)| {
                Some((it.name.clone(), planning.walk.value(node, FIRST_FRAME)?.unmark_deep().0))
            })
            .collect();
        Survey { state, instances, modules, outputs, summary, is_complete, diagnostics, moved, move_faults }
    }

    /// Has the provider plan `destination` with another object as its prior. `None` if it refuses.
    pub fn judge(&self, destination: &Surveyed, prior: &RemoteObject) -> Option<Verdict> {
        let config = destination.config.as_ref()?;
        let question = Question { config, prior: Some(prior), forced: None, create_before_destroy: false };
        let decision = self.with_subject(destination, |subject| subject.decide(&question).ok())?;
        Some(Verdict {
            action: decision.action,
            planned: decision.planned.value,
            replace_paths: decision.replace_paths,
        })
    }

    /// What the provider says along the way is dropped.
    pub(super) fn with_subject<T>(
        &self,
        destination: &Surveyed,
        ask: impl FnOnce(&Subject<'_>) -> Option<T>,
    ) -> Option<T> {
        let (graph, address) = (&self.setting.graph, &destination.change.address);
        let resource = graph.resource(graph.find_resource(&address.config())?)?;
        ask(&Subject {
            deferrals: &Default::default(),
            address: address.clone(),
            deposed: None,
            block: Some(resource.block),
            schema: resource.schema.clone(),
            connection: &self.setting.pool.connection(&destination.change.provider)?,
            substitute: None,
            meta: resource.provider_meta.as_ref(),
            report: &Report::default(),
            observer: &Silent,
        })
    }

    pub fn schema(&self, change: &ResourceChange) -> Option<Arc<Schema>> {
        resource_schema(
            self.setting.context.providers,
            &change.provider.config.provider,
            &change.address.resource,
        )
        .ok()
    }

    /// What a provider was last configured with.
    pub fn provider_settings(&self, provider: &ProviderInstance) -> Option<Value> {
        self.setting.pool.settings(provider)
    }

    /// The same with its marks. A provider can copy a sensitive setting into an object, as with default tags.
    pub fn provider_secrets(&self, provider: &ProviderInstance) -> Option<Value> {
        self.setting.pool.secrets(provider)
    }

    /// The resources that a block depends on, directly or not.
    pub fn dependencies(&self, resource: &ConfigResource) -> terrane_state::Dependencies {
        let graph = &self.setting.graph;
        graph.find_resource(resource).map(|node| graph.dependencies(node, None).clone()).unwrap_or_default()
    }
}

impl Planning<'_> {
    fn is_spoken_for(&self, removals: &Removals<'_>, change: &ResourceChange) -> bool {
        let address = &change.address;
        change.importing.is_some()
            || matches!(change.reason, Some(Reason::ReplaceBecauseTainted | Reason::ReplaceByTriggers))
            || self.moved.state.object(address, None).is_some_and(|object| object.is_tainted())
            || removals.lookup(&address.config()).is_some()
            // The block's author put it there on purpose. An implied move says nothing of the kind.
            || (change.moved_from.is_some()
                && self.moved.results.is_written(address)
                && self.walk.contains(&Movable::Instance(address.clone())))
    }
}
