//! Applying a plan. Each result is made durable before anything that depends on it starts.

mod destroy;
mod invoke;
mod make;
mod outputs;
mod provision;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use terrane_addr::{DeposedKey, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::{CheckObject, CheckResults, CheckStatus, Intent, Mutation, Sink, State, Update};

use crate::dependencies::destroyed_by;
use crate::graph::{Graph, NodeId, NodeKind, ROOT, ResourceNode};
use crate::moves::Removals;
use crate::order::{ChangeId, Order, Step};
use crate::schedule::{Failed, Reported, StepId, Steps};
use crate::walk::{ProviderPool, Subject, Walk, WalkPolicy, each};
use crate::{Context, Event, Inputs, Mode, Operation, Plan, ResourceChange, Selection};

/// Gives the state as it is afterwards, also after errors. `sink` has been told all of it but the check results.
pub fn apply(
    context: &Context<'_>,
    plan: &Plan,
    ephemeral: &Inputs,
    sink: &dyn Sink,
) -> (State, Diagnostics) {
    try_apply(context, plan, ephemeral, sink).unwrap_or_else(|errors| (plan.prior_state.clone(), errors))
}

fn try_apply(
    context: &Context<'_>,
    plan: &Plan,
    ephemeral: &Inputs,
    sink: &dyn Sink,
) -> Result<(State, Diagnostics), Diagnostics> {
    require_applicable(context, plan, ephemeral)?;
    let inputs = plan.inputs(ephemeral);
    let mut context = context.clone();
    context.functions.plan_timestamp = Some(plan.timestamp);
    let graph = Graph::build(&context, &plan.prior_state)?;
    let order = Order::new(&graph, plan)?;
    let pool = ProviderPool::default();
    sink.begin(&plan.prior_state)?;
    let policy = WalkPolicy::APPLY.following_configuration(plan.mode == Mode::Normal);
    let walk = Walk::new(&context, &graph, &pool, policy, &inputs).selecting(&plan.selection);
    let applier = Applier {
        walk,
        removals: Removals::collect(context.config, &mut Diagnostics::new()),
        plan,
        order,
        sink,
        state: Mutex::new(plan.prior_state.clone()),
        deposed: Mutex::default(),
        due: Mutex::default(),
        is_sink_broken: AtomicBool::new(false),
    };
    Ok(applier.run())
}

/// What an apply checks before it begins.
pub fn require_applicable(context: &Context<'_>, plan: &Plan, inputs: &Inputs) -> Result<(), Diagnostics> {
    if plan.errored {
        return Err(
            Diagnostic::error("Cannot apply an incomplete plan", "Planning ended with errors.").into()
        );
    }
    let missing = plan.ephemeral_variables.iter().filter(|name| !inputs.contains_key(*name)).map(|name| {
        let detail =
            format!("The ephemeral variable {name:?} was set when planning, and a plan does not keep it.");
        Diagnostic::error("No value for required variable", detail).hint("Set it again for the apply.")
    });
    let missing: Diagnostics = missing.collect();
    if !missing.is_empty() {
        return Err(missing);
    }
    crate::files::require_same_files(plan, &context.functions)
}

/// As in the reference, what an apply does not judge again is stored as unknown.
fn unjudged(planned: &CheckResults) -> CheckResults {
    let mut all = planned.clone();
    for result in all.values_mut().filter(|result| !result.objects.is_empty()) {
        result.status = CheckStatus::Unknown;
        result.objects.values_mut().for_each(|object| *object = CheckObject::default());
    }
    all
}

/// About how many bytes a value takes in a state.
fn stored_size(value: &terrane_value::Value) -> u64 {
    /// For a name, punctuation and a short value.
    const EACH: u64 = 32;
    EACH + value.as_str().map_or(0, str::len) as u64 + value.children().iter().map(stored_size).sum::<u64>()
}

struct Applier<'a> {
    walk: Walk<'a>,
    plan: &'a Plan,
    order: Order,
    removals: Removals<'a>,
    sink: &'a dyn Sink,
    state: Mutex<State>,
    /// Where the old object of a change went when the new one was made.
    deposed: Mutex<FxHashMap<ChangeId, DeposedKey>>,
    /// The positions of the invocations that follow a change that is made, and have not started.
    due: Mutex<BTreeSet<usize>>,
    is_sink_broken: AtomicBool,
}

/// Results that become durable together. Only then are their operations reported as finished.
#[derive(Default)]
struct Batch<'s> {
    updates: Vec<Update>,
    finished: Vec<Finished<'s>>,
}

struct Finished<'s> {
    subject: Subject<'s>,
    operation: Operation,
    started: std::time::Instant,
    value: terrane_value::Value,
    failed: bool,
}

impl Applier<'_> {
    fn run(self) -> (State, Diagnostics) {
        self.walk.context.observer.observe(Event::ApplyStarted { total: self.order.operations(self.plan) });
        self.announce_imports();
        self.walk.run(&self.order.dag, &self);
        // A failure to record has been reported, and the caller still gets the state.
        let _ = self.record(self.closing_updates());
        self.missed_actions().into_iter().for_each(|warning| self.walk.report.add(warning));
        let diagnostics = self.walk.finish();
        let mut state = self.state.into_inner();
        state.check_results = match self.plan.mode {
            _ if matches!(&self.plan.selection, Selection::Only(targets) if targets.is_empty()) => {
                state.check_results
            }
            Mode::Normal | Mode::Destroy => self.walk.check_results(&unjudged(&self.plan.checks)),
            Mode::RefreshOnly => self.walk.check_results(&self.plan.checks),
        };
        (state, diagnostics)
    }

    /// The imported objects are in the state that the apply starts from, so they are stored by now.
    fn announce_imports(&self) {
        for change in &self.plan.changes {
            if let Some(importing) = &change.importing {
                self.announce(change, Operation::Import, &importing.shown(&change.before));
            }
        }
    }

    /// Reports an operation that only concerns the state.
    fn announce(&self, change: &ResourceChange, operation: Operation, value: &terrane_value::Value) {
        let (observer, address, deposed) = (self.walk.context.observer, &change.address, change.deposed);
        observer.observe(Event::Started { address, deposed, operation, value });
        let elapsed = std::time::Duration::ZERO;
        observer.observe(Event::Finished { address, deposed, operation, value, elapsed, failed: false });
    }

    /// The root outputs, and in a destroy the end of the data sources.
    fn closing_updates(&self) -> Vec<Update> {
        let state = self.state.lock();
        let mut updates = self.output_updates(&state);
        if self.plan.mode == Mode::Destroy && !self.walk.report.has_errors() {
            let is_destroyed =
                destroyed_by(&self.plan.selection, &self.plan.prior_state, &Default::default());
            let data = state.instances().filter(|(it, _)| !it.resource.is_managed() && is_destroyed(it));
            updates.extend(data.map(|(addr, it)| Update::Object {
                addr,
                deposed: None,
                provider: it.provider.clone(),
                object: None,
            }));
        }
        updates
    }

    fn record(&self, updates: Vec<Update>) -> Reported {
        if updates.is_empty() {
            return Ok(());
        }
        let mut state = self.state.lock();
        updates.iter().for_each(|update| state.apply(update));
        drop(state);
        self.sunk(self.sink.record(updates))
    }

    /// Announces a call that changes a real object. The built-in provider has none.
    fn intend(&self, subject: &Subject<'_>, mutation: Mutation, planned: &terrane_value::Value) -> Reported {
        if subject.connection.address.config.provider.is_builtin() {
            return Ok(());
        }
        let (addr, deposed, size) = (&subject.address, subject.deposed, stored_size(planned));
        self.sunk(self.sink.intent(Intent { addr, deposed, mutation, size }))
    }

    fn sunk(&self, result: Result<(), Diagnostic>) -> Reported {
        result.map_err(|error| {
            if !self.is_sink_broken.swap(true, Ordering::SeqCst) {
                self.walk.report.add(error);
            }
            Failed
        })
    }

    fn commit(&self, batch: &mut Batch<'_>) -> Reported {
        let recorded = self.record(std::mem::take(&mut batch.updates));
        for Finished { subject, operation, started, value, failed } in batch.finished.drain(..) {
            subject.end(operation, started, &value, failed);
        }
        recorded
    }

    fn batched<'s>(
        &'s self,
        changes: &[ChangeId],
        work: impl Fn(ChangeId, &mut Batch<'s>) -> Reported,
    ) -> Reported {
        let mut batch = Batch::default();
        let done = each(changes, |&change| work(change, &mut batch));
        self.commit(&mut batch).and(done.map(drop))
    }

    fn begin_node(&self, node: NodeId) -> Reported<usize> {
        match &self.walk.graph.nodes[node].kind {
            NodeKind::Resource(resource) if resource.mode() == ResourceMode::Ephemeral => {
                self.open_all(node, resource)?;
            }
            NodeKind::Resource(resource) if self.plan.mode == Mode::Destroy => {
                self.walk.recall_resource(node, resource, &self.plan.prior_state)?;
            }
            NodeKind::Resource(resource) => self.walk.foresee_resource(node, resource, self.plan)?,
            NodeKind::Provider(_) if !self.order.is_used_provider[node] => {}
            NodeKind::Output(output) if self.walk.graph.nodes[node].module == ROOT => {
                match self.settled_output(output) {
                    Some(value) => self.walk.visit_settled_output(node, output, value)?,
                    None => self.walk.visit(node)?,
                }
            }
            _ => self.walk.visit(node)?,
        }
        Ok(0)
    }

    fn open_all(&self, node: NodeId, resource: &ResourceNode<'_>) -> Reported {
        let all = self.walk.expand_resource(node, resource)?;
        let positions =
            all.iter().flat_map(|instances| (0..instances.len()).map(move |position| (instances, position)));
        each(positions, |(instances, position)| {
            let place = instances.place_at(position);
            let subject = self.walk.subject_at(resource, instances, position)?;
            self.walk.between_conditions(node, resource, instances, position, || {
                let config =
                    self.walk.among(place, &instances.memo, |evaluator| subject.configuration(evaluator))?;
                make::require_known(&subject, &config)?;
                self.walk.open_ephemeral(&subject, &config).map(Some)
            })
        })
        .map(drop)
    }
}

impl Steps for Applier<'_> {
    fn begin(&self, step: StepId) -> Reported<usize> {
        match &self.order.steps[step] {
            Step::Node(node) if self.order.is_needed[step] => return self.begin_node(*node),
            Step::Node(_) | Step::Barrier => {}
            Step::Make(node, changes) => {
                self.batched(changes, |change, batch| self.make(*node, change, batch))?
            }
            Step::Destroy(changes) => self.batched(changes, |change, batch| self.destroy(change, batch))?,
            Step::Forget(changes) => self.forget(changes)?,
            Step::Invoke(invocations) => self.invoke_step(invocations.clone())?,
        }
        Ok(0)
    }

    fn is_quick(&self, step: StepId) -> bool {
        matches!(self.order.steps[step], Step::Barrier)
    }

    fn is_stopped(&self) -> bool {
        self.is_sink_broken.load(Ordering::SeqCst)
    }
}
