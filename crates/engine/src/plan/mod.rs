//! Planning: a function of configuration, state and providers. Nothing here can write state.

mod adopt;
mod assemble;
mod data;
mod declared;
mod generate;
mod guard;
mod imports;
mod inventory;
mod ledger;
mod leftovers;
mod managed;
mod planner;
mod probe;
mod reading;
mod survey;
mod triggers;
mod verify;

use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_state::State;

pub use adopt::import;
pub(crate) use assemble::stored_output;
pub use survey::{Survey, Surveyed, Surveyor, Verdict};
pub use verify::verify;

use crate::graph::{Graph, NodeKind};
use crate::moves::{MoveResults, Moves, Removals};
use crate::validate::validate_graph;
use crate::walk::{Phase, ProviderPool, unset_variable};
use crate::{Context, Inputs, Mode, Plan, PlanOptions, Selection};
use planner::{Planner, Purpose};

/// Validates, refreshes in memory, and plans. After some errors there is a partial plan, marked as such.
pub fn plan(context: &Context<'_>, state: &State, options: &PlanOptions<'_>) -> (Option<Plan>, Diagnostics) {
    let mut diagnostics = option_faults(options);
    let plan = Setting::prepare(context, state, &options.inputs, &mut diagnostics)
        .and_then(|setting| setting.plan(state, options, Purpose::Plan, &mut diagnostics));
    diagnostics.remove_repeats();
    (plan, diagnostics)
}

/// What the `refresh` command stores. As in the reference, its outputs come from an ordinary plan, so they
/// show what is configured where that differs from what was read.
pub fn refresh(
    context: &Context<'_>,
    state: &State,
    options: &PlanOptions<'_>,
) -> (Option<Plan>, Diagnostics) {
    let mut diagnostics = Diagnostics::new();
    let options = PlanOptions { mode: Mode::Normal, ..options.clone() };
    let plan = Setting::prepare(context, state, &options.inputs, &mut diagnostics)
        .and_then(|setting| setting.plan(state, &options, Purpose::Refresh, &mut diagnostics));
    diagnostics.remove_repeats();
    let without_changes =
        |plan| Plan { mode: Mode::RefreshOnly, changes: Vec::new(), outputs: Default::default(), ..plan };
    (plan.map(without_changes), diagnostics)
}

/// What the walks of one operation share.
struct Setting<'a> {
    /// With the time of the plan.
    context: Context<'a>,
    graph: Graph<'a>,
    pool: ProviderPool,
    removals: Removals<'a>,
}

/// A state after the `moved` blocks.
#[derive(Default)]
struct Moved {
    state: State,
    results: MoveResults,
}

impl<'a> Setting<'a> {
    /// `None` if the configuration is not valid.
    fn prepare(
        context: &Context<'a>,
        state: &State,
        inputs: &Inputs,
        diagnostics: &mut Diagnostics,
    ) -> Option<Self> {
        let graph = diagnostics.absorb(Graph::build(context, state))?;
        let variables = context.config.module.variables.values();
        let unset = variables.filter(|it| it.default.is_none() && !inputs.contains_key(&it.name));
        diagnostics.extend(unset.map(unset_variable));
        diagnostics.extend(validate_graph(context, &graph));
        let removals = Removals::collect(context.config, diagnostics);
        let mut context = context.clone();
        context.functions.plan_timestamp = Some((context.functions.clock)());
        (!diagnostics.has_errors()).then(|| Setting {
            context,
            graph,
            pool: ProviderPool::default(),
            removals,
        })
    }

    fn apply_moves(&self, state: &State, diagnostics: &mut Diagnostics) -> (Moves, Moved) {
        let moves = Moves::collect(self.context.config, state);
        let mut state = state.clone();
        let results = moves.apply(&mut state, diagnostics);
        (moves, Moved { state, results })
    }

    fn plan(
        &self,
        state: &State,
        options: &PlanOptions<'_>,
        purpose: Purpose<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Plan> {
        let (moves, mut moved) = self.apply_moves(state, diagnostics);
        diagnostics.extend(selection_notes(&options.selection, &moved.results));
        if matches!(purpose, Purpose::Plan) && options.mode != Mode::RefreshOnly {
            diagnostics.extend(self.missing_blocks(options));
        }
        if diagnostics.has_errors() {
            return None;
        }
        if options.mode == Mode::Destroy && !options.skip_refresh && !moved.state.is_empty() {
            let options = PlanOptions { mode: Mode::Normal, ..options.clone() };
            let refreshed = Planner::new(self, &moved, &options, Purpose::Refresh, Phase::Plan)
                .complete(Some(&moves), diagnostics);
            if refreshed.errored {
                return None;
            }
            let mut state = refreshed.prior_state;
            // The outputs were worked out for changes that are not made, and only a whole destroy removes them.
            if !matches!(options.selection, Selection::All) {
                state.outputs = moved.state.outputs;
            }
            moved = Moved { state, results: MoveResults::default() };
        }
        Some(match options.mode {
            Mode::Destroy => {
                Planner::new(self, &moved, options, purpose, Phase::Explore).complete(None, diagnostics)
            }
            Mode::Normal | Mode::RefreshOnly => {
                let mut plan = Planner::new(self, &moved, options, purpose, Phase::Plan)
                    .complete(Some(&moves), diagnostics);
                diagnostics.extend(self.guard_plan(&plan, options));
                plan.errored = diagnostics.has_errors();
                plan
            }
        })
    }

    /// The `import` blocks whose target has no block, and can get none.
    fn missing_blocks(&self, options: &PlanOptions<'_>) -> Diagnostics {
        let faults = self.graph.nodes.iter().filter_map(|node| {
            let NodeKind::Adoption(import, _) = node.kind else { return None };
            let can_generate = import.resource.module.is_root() && import.keys.iter().all(Option::is_none);
            let hint = match (can_generate, options.generator) {
                (true, Some(_)) => return None,
                (true, None) => {
                    "Add the resource block, or have it written with \"plan -generate-config-out=FILE\"."
                }
                (false, _) => {
                    "Add the resource block. It can be generated only for a target without a module or a key."
                }
            };
            Some(imports::undeclared_target(&import.resource).at(import.to_span).hint(hint))
        });
        faults.collect()
    }
}

fn option_faults(options: &PlanOptions<'_>) -> Diagnostics {
    let detail = if options.mode == Mode::RefreshOnly && options.skip_refresh {
        "A refresh-only plan with -refresh=false would do nothing."
    } else if options.mode != Mode::Normal && !options.replace.is_empty() {
        "-replace works only in the normal planning mode."
    } else {
        return Diagnostics::new();
    };
    Diagnostic::error("Incompatible plan options", detail).into()
}

/// Moves are made in the whole state, so a run that leaves out either end of one cannot account for it.
fn selection_notes(selection: &Selection, moves: &MoveResults) -> Diagnostics {
    let (flag, advice) = match selection {
        Selection::All => return Diagnostics::new(),
        Selection::Only(_) => ("-target", "Add a -target for each, or plan without -target first."),
        Selection::Except(_) => ("-exclude", "Stop excluding them, or plan without -exclude first."),
    };
    let detail = format!("With {flag}, the plan may leave out changes that the configuration asks for.");
    let mut notes = Diagnostics::from(
        Diagnostic::warning("Resource targeting is in effect", detail)
            .hint("Plan without it afterwards to see what is still pending."),
    );
    let ends = moves.moved.iter().flat_map(|(to, from)| [from, to]);
    let left_out: std::collections::BTreeSet<_> =
        ends.filter(|end| !selection.covers(end)).map(AbsResourceInstance::abs_resource).collect();
    if !left_out.is_empty() {
        let list: String = left_out.iter().map(|address| format!("\n  - {address}")).collect();
        let detail = format!("Instances of these resources have moved, and {flag} leaves them out:{list}");
        notes.push(Diagnostic::error("Moved resource instances excluded by targeting", detail).hint(advice));
    }
    notes
}
