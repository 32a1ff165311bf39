//! What every pass over the graph shares: the values found so far, and the nodes that are treated alike
//! whether the pass validates, plans or applies. Resources differ, and are left to each pass.

mod checks;
mod coverage;
mod ephemeral;
mod expansion;
mod instances;
mod modules;
mod named_values;
mod providers;
mod report;
mod scope;
mod subject;
mod transcript;

use std::sync::OnceLock;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Budget, FunctionContext};
use terrane_value::Value;

pub(crate) use checks::{CheckLog, Rule};
pub(crate) use coverage::Coverage;
pub(crate) use expansion::{Expansion, Repeat, Shape};
pub(crate) use instances::Instances;
pub(crate) use modules::Frames;
pub(crate) use named_values::unset_variable;
pub(crate) use providers::{Connection, ProviderPool};
pub(crate) use report::Report;
pub(crate) use scope::Place;
pub(crate) use subject::Subject;
pub use subject::conceal_secrets;

use crate::files::FileLog;
use crate::graph::{Graph, NodeId, NodeKind, Selected};
use crate::schedule::{self, Dag, Outcome, Steps};
use crate::{Context, Inputs, Selection};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// Inputs and resources are unknown, and each block stands for all its instances.
    Validate,
    Plan,
    /// A plan that goes on where it can: conditions are not judged, and a block whose instances cannot be
    /// told has none.
    Explore,
    Apply,
}

pub(crate) struct Walk<'a> {
    pub context: &'a Context<'a>,
    pub graph: &'a Graph<'a>,
    pub phase: Phase,
    pub report: Report,
    pub checks: CheckLog,
    pub coverage: Coverage<'a>,
    pub functions: FunctionContext,
    pub files: FileLog,
    pub budget: Budget,
    inputs: &'a Inputs,
    pool: &'a ProviderPool,
    leases: ephemeral::Leases<'a>,
    cells: Vec<OnceLock<Cell>>,
}

/// What a node has found. Lists have one entry for each instance of the node's module.
enum Cell {
    Frames(Frames),
    Values(Vec<Value>),
    Instances(Vec<Instances>),
    Connections(Vec<Connection>),
}

impl<'a> Walk<'a> {
    pub fn new(
        context: &'a Context<'a>,
        graph: &'a Graph<'a>,
        pool: &'a ProviderPool,
        phase: Phase,
        inputs: &'a Inputs,
    ) -> Self {
        Walk {
            context,
            graph,
            phase,
            report: Report::default(),
            checks: CheckLog::default(),
            coverage: Coverage::new(Selected::new(graph, &Selection::All), true),
            functions: FunctionContext { pure_only: phase != Phase::Apply, ..context.functions.clone() },
            files: FileLog::default(),
            budget: Budget::default(),
            inputs,
            pool,
            leases: ephemeral::Leases::default(),
            cells: std::iter::repeat_with(OnceLock::new).take(graph.nodes.len()).collect(),
        }
    }

    /// Does the work of any node but a resource's.
    pub fn visit(&self, node: NodeId) -> Outcome {
        let cell = match &self.graph.nodes[node].kind {
            NodeKind::Expand => Cell::Frames(self.expand_module(self.graph.nodes[node].module)?),
            NodeKind::Variable(variable) => Cell::Values(self.variable(node, variable)?),
            NodeKind::Local(local) => self.transcribed(node, self.local(node, local)?),
            NodeKind::Output(output) => self.transcribed(node, self.output(node, output, None)?),
            NodeKind::Provider(provider) => Cell::Connections(self.connect(node, provider)?),
            NodeKind::Check(check) => return self.check_block(node, check),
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
    ) -> Outcome {
        self.fill(node, Cell::Values(self.output(node, output, Some(value))?));
        Ok(())
    }

    fn fill(&self, node: NodeId, cell: Cell) {
        self.cells[node].get_or_init(|| cell);
    }

    /// The value of a variable, local or output in one module instance, once its node is done.
    pub fn value(&self, node: NodeId, frame: usize) -> Option<&Value> {
        match self.cells[node].get()? {
            Cell::Values(values) => values.get(frame),
            _ => None,
        }
    }

    /// Runs `steps` in the order of `dag`, keeping ephemeral resources open meanwhile.
    pub fn run(&self, dag: &Dag, steps: &dyn Steps) {
        let run = || schedule::run(dag, self.context.parallelism, &Supervised { walk: self, steps });
        if self.graph.has_ephemerals() {
            self.with_renewals(run)
        } else {
            run()
        }
        if self.context.interrupt.is_requested() {
            let detail = match self.phase {
                Phase::Apply => {
                    "The operations under way were allowed to finish, and no others were started."
                }
                Phase::Validate | Phase::Plan | Phase::Explore => "No object was changed.",
            };
            self.report.add(Diagnostic::error("Interrupted", detail));
        }
    }

    /// Closes what is still open, and gives all that was reported.
    pub fn finish(&self) -> Diagnostics {
        self.close_ephemerals();
        self.report.take()
    }
}

/// Adds what every pass does about interrupts and panics.
struct Supervised<'w, 'a> {
    walk: &'w Walk<'a>,
    steps: &'w dyn Steps,
}

impl Steps for Supervised<'_, '_> {
    fn begin(&self, step: usize) -> Outcome<usize> {
        self.steps.begin(step)
    }

    fn part(&self, step: usize, part: usize) -> Outcome {
        self.steps.part(step, part)
    }

    fn is_quick(&self, step: usize) -> bool {
        match self.walk.graph.nodes.get(step).map(|node| &node.kind) {
            None => self.steps.is_quick(step),
            Some(NodeKind::Resource(resource)) => {
                resource.is_in_process && resource.address.resource.is_managed()
            }
            Some(NodeKind::Provider(provider)) => provider.address.provider.is_builtin(),
            Some(kind) => !matches!(kind, NodeKind::Adoption(..)),
        }
    }

    fn is_background(&self, step: usize) -> bool {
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
    work: impl FnMut(T) -> Outcome<R>,
) -> Outcome<Vec<R>> {
    let mut outcomes = items.into_iter().map(work);
    let all = outcomes.by_ref().collect();
    outcomes.for_each(drop);
    all
}
