//! What every pass over the graph shares: the values found so far, and the nodes that are treated alike
//! whether the pass validates, plans or applies. Resources differ, and are left to each pass.

mod actions;
mod checks;
mod coverage;
mod deferral;
mod departed;
mod ephemeral;
mod expansion;
mod instances;
mod lists;
mod modules;
mod named_values;
mod policy;
mod providers;
mod report;
mod scope;
mod subject;
mod transcript;
mod unknowns;

use std::sync::OnceLock;

use index_vec::IndexVec;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Budget, FunctionContext};
use terrane_value::Value;

pub(crate) use checks::{CheckLog, Rule};
pub(crate) use deferral::Deferrals;
pub(crate) use expansion::{Expansion, Repeat, Shape};
pub(crate) use instances::Instances;
pub(crate) use lists::unknown_in_query;
pub(crate) use modules::{FIRST_FRAME, FrameId, Frames};
pub(crate) use named_values::unset_variable;
pub(crate) use policy::WalkPolicy;
pub(crate) use providers::{Connection, ProviderPool};
pub(crate) use report::Report;
pub(crate) use scope::Place;
pub(crate) use subject::Subject;
pub use subject::conceal_secrets;

use coverage::Coverage;
use policy::{Conditions, UnknownKeys};

use crate::files::FileLog;
use crate::graph::{Graph, NodeId, NodeKind, Selected};
use crate::schedule::{self, Dag, Failed, Reported, StepId, Steps};
use crate::{Context, Inputs, Selection};

pub(crate) struct Walk<'a> {
    pub context: &'a Context<'a>,
    pub graph: &'a Graph<'a>,
    pub policy: WalkPolicy,
    pub report: Report,
    pub checks: CheckLog,
    pub coverage: Coverage<'a>,
    pub deferrals: Deferrals,
    pub functions: FunctionContext,
    pub files: FileLog,
    pub budget: Budget,
    inputs: &'a Inputs,
    pool: &'a ProviderPool,
    leases: ephemeral::Leases<'a>,
    cells: IndexVec<NodeId, OnceLock<Cell>>,
}

/// What a node has found. Lists have one entry for each instance of the node's module.
enum Cell {
    Frames(Frames),
    Values(IndexVec<FrameId, Value>),
    Instances(IndexVec<FrameId, Instances>),
    Connections(Vec<Connection>),
    /// Of an action.
    Expansions(IndexVec<FrameId, Expansion>),
}

impl<'a> Walk<'a> {
    pub fn new(
        context: &'a Context<'a>,
        graph: &'a Graph<'a>,
        pool: &'a ProviderPool,
        policy: WalkPolicy,
        inputs: &'a Inputs,
    ) -> Self {
        Walk {
            context,
            graph,
            policy,
            report: Report::default(),
            checks: CheckLog::default(),
            coverage: Coverage::new(Selected::new(graph, &Selection::All)),
            deferrals: Deferrals::for_nodes(if policy.defers { graph.nodes.len() } else { 0 }),
            functions: FunctionContext { pure_only: !policy.is_applying, ..context.functions.clone() },
            files: FileLog::default(),
            budget: Budget::default(),
            inputs,
            pool,
            leases: ephemeral::Leases::default(),
            cells: std::iter::repeat_with(OnceLock::new).take(graph.nodes.len()).collect(),
        }
    }

    /// Covers only a part of the configuration.
    pub fn selecting(self, selection: &'a Selection) -> Self {
        Walk { coverage: Coverage::new(Selected::new(self.graph, selection)), ..self }
    }

    /// Does the work of any node but a resource's.
    pub fn visit(&self, node: NodeId) -> Reported {
        let cell = match &self.graph.nodes[node].kind {
            NodeKind::Expand => Cell::Frames(self.expand_module(self.graph.nodes[node].module)?),
            NodeKind::Variable(variable) => Cell::Values(self.variable(node, variable)?.into()),
            NodeKind::Local(local) => self.transcribed(node, self.local(node, local)?),
            NodeKind::Output(output) => self.transcribed(node, self.output(node, output, None)?),
            NodeKind::Provider(provider) => Cell::Connections(self.connect(node, provider)?),
            NodeKind::Check(check) => return self.check_block(node, check),
            NodeKind::Action(action) => Cell::Expansions(self.expand_action(node, action)?),
            NodeKind::Trigger(_) | NodeKind::List(_) => return Ok(()),
            NodeKind::Close | NodeKind::Resource(_) | NodeKind::Adoption(..) => return Ok(()),
        };
        self.fill(node, cell);
        Ok(())
    }

    /// Judges an output's preconditions, and gives it a value that is known already.
    pub fn visit_settled_output(
        &self,
        node: NodeId,
        output: &terrane_config::Output,
        value: &Value,
    ) -> Reported {
        self.fill(node, Cell::Values(self.output(node, output, Some(value))?.into()));
        Ok(())
    }

    fn fill(&self, node: NodeId, cell: Cell) {
        self.cells[node].get_or_init(|| cell);
    }

    /// The value of a variable, local or output in one module instance, once its node is done.
    pub fn value(&self, node: NodeId, frame: FrameId) -> Option<&Value> {
        match self.cells[node].get()? {
            Cell::Values(values) => values.get(frame),
            _ => None,
        }
    }

    /// Runs `steps` in the order of `dag`, keeping ephemeral resources open meanwhile.
    pub fn run(&self, dag: &Dag<StepId>, steps: &dyn Steps) {
        let run = || schedule::run(dag, self.context.parallelism, &Supervised { walk: self, steps });
        if self.graph.has_ephemerals() {
            self.with_renewals(run)
        } else {
            run()
        }
        if self.context.interrupt.is_requested() {
            let detail = if self.policy.is_applying {
                "The operations under way were allowed to finish, and no others were started."
            } else {
                "No object was changed."
            };
            self.report.add(Diagnostic::error("Interrupted", detail));
        }
    }

    /// A walk with no other steps than the graph's nodes.
    pub fn run_nodes(&self, visit: impl Fn(NodeId) -> Reported + Sync) {
        self.run(&self.graph.dag.as_steps(), &EachNode { graph: self.graph, visit });
    }

    /// Does `count` pieces of work side by side, after the walk.
    pub fn run_parts(&self, count: usize, work: impl Fn(usize) -> Reported + Sync) {
        if count > 0 {
            // The steps that have the numbers of nodes count as quick.
            let mut dag = Dag::with_steps(self.graph.nodes.len());
            let step = dag.add_step();
            self.run(&dag, &Parts { step, count, work });
        }
    }

    /// Closes what is still open, and gives all that was reported.
    pub fn finish(&self) -> Diagnostics {
        self.close_ephemerals();
        let mut diagnostics = self.report.take();
        self.name_unknown_sources(&mut diagnostics);
        diagnostics
    }

    /// Lets go of the providers at once, and leaves the values to be freed.
    pub fn into_garbage(mut self) -> impl Send + 'static {
        let connections =
            self.cells.iter_mut().filter(|cell| matches!(cell.get(), Some(Cell::Connections(_))));
        connections.for_each(|cell| drop(cell.take()));
        self.cells
    }
}

struct Parts<F> {
    step: StepId,
    count: usize,
    work: F,
}

impl<F: Fn(usize) -> Reported + Sync> Steps for Parts<F> {
    fn begin(&self, step: StepId) -> Reported<usize> {
        Ok(if step == self.step { self.count } else { 0 })
    }

    fn part(&self, _: StepId, part: usize) -> Reported {
        (self.work)(part)
    }
}

struct EachNode<'g, 'a, F> {
    graph: &'g Graph<'a>,
    visit: F,
}

impl<F: Fn(NodeId) -> Reported + Sync> Steps for EachNode<'_, '_, F> {
    fn begin(&self, step: StepId) -> Reported<usize> {
        self.graph.node_at(step).map_or(Ok(()), &self.visit).map(|()| 0)
    }
}

/// Adds what every pass does about interrupts and panics.
struct Supervised<'w, 'a> {
    walk: &'w Walk<'a>,
    steps: &'w dyn Steps,
}

impl Supervised<'_, '_> {
    /// The read of another root's outputs takes no turn, since it may wait for that root, which needs them.
    fn in_turn<R>(&self, step: StepId, work: impl FnOnce() -> Reported<R>) -> Reported<R> {
        let graph = self.walk.graph;
        let reads_state =
            || graph.node_at(step).and_then(|node| graph.resource(node)).is_some_and(|it| it.reads_state());
        match self.walk.context.neighbours.filter(|_| !reads_state()) {
            Some(neighbours) => {
                neighbours.turns().take(|| if self.is_stopped() { Err(Failed) } else { work() })
            }
            None => work(),
        }
    }
}

impl Steps for Supervised<'_, '_> {
    fn begin(&self, step: StepId) -> Reported<usize> {
        if self.is_quick(step) {
            self.steps.begin(step)
        } else {
            self.in_turn(step, || self.steps.begin(step))
        }
    }

    fn part(&self, step: StepId, part: usize) -> Reported {
        self.in_turn(step, || self.steps.part(step, part))
    }

    fn is_quick(&self, step: StepId) -> bool {
        match self.walk.graph.node_at(step).map(|node| &self.walk.graph.nodes[node].kind) {
            None => self.steps.is_quick(step),
            Some(NodeKind::Resource(resource)) => {
                resource.is_in_process && resource.address.resource.is_managed()
            }
            Some(NodeKind::Provider(provider)) => provider.address.provider.is_builtin(),
            Some(kind) => !matches!(kind, NodeKind::Adoption(..)),
        }
    }

    fn is_background(&self, step: StepId) -> bool {
        self.steps.is_background(step)
    }

    fn is_stopped(&self) -> bool {
        self.walk.context.interrupt.is_requested() || self.steps.is_stopped()
    }

    fn crashed(&self) {
        let detail = "terrane met a fault of its own. Finished work is kept, and what depended on this step was skipped.";
        self.walk.report.add(Diagnostic::error("Internal error", detail));
    }
}

/// Does all of them even after a failure, so that every error is reported.
pub(crate) fn each<T, R>(
    items: impl IntoIterator<Item = T>,
    work: impl FnMut(T) -> Reported<R>,
) -> Reported<Vec<R>> {
    let outcomes = items.into_iter().map(work);
    // Collecting results would make room for four, where there is mostly one.
    let (mut all, mut verdict) = (Vec::with_capacity(outcomes.size_hint().0), Ok(()));
    outcomes.for_each(|outcome| verdict = verdict.and(outcome.map(|it| all.push(it))));
    verdict.map(|()| all)
}
