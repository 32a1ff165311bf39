//! Planning: a function of configuration, state and providers. Nothing here can write state.
//!
//! Every kind of plan is the same walk under another [`Policy`]. The `Planner` divides the walk into tasks for its
//! parts, which plan managed instances, reads, leftovers and generated blocks. They share a [`Planning`]: the
//! values found so far, the stored objects, and the draft of the plan.

mod adopt;
mod agenda;
mod assemble;
mod data;
mod declared;
mod draft;
mod generate;
mod guard;
mod holding;
mod imports;
mod inventory;
mod invocations;
mod invoke;
mod leftovers;
mod managed;
mod outputs;
mod planner;
mod planning;
mod policy;
mod postponing;
mod prior_state;
mod probe;
mod protection;
mod refresh;
mod relevance;
mod survey;
mod triggered;
mod triggers;
mod unmatched;
mod unread;
mod verify;

use terrane_addr::AbsResourceInstance;
use terrane_config::Config;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_environment::cores;
use terrane_state::State;

pub use adopt::import;
pub use guard::guard_across_roots;
pub use survey::{Survey, Surveyed, Surveyor, Verdict};
pub use verify::verify;

use crate::graph::{Graph, NodeKind};
use crate::moves::{MoveResults, Moves, Removals};
use crate::static_checks::check_graph;
use crate::walk::{ProviderPool, unset_variable};
use crate::{Context, Inputs, Mode, Plan, PlanOptions, Selection};
use planning::Planning;
use policy::Policy;

const MINIMAL_IS_NORMAL: &str =
    "-minimal-refresh works only in the normal planning mode. A destroy or a refresh concerns every object.";

/// Validates, refreshes in memory, and plans. After some errors there is a partial plan, marked as such.
pub fn plan(context: &Context<'_>, state: &State, options: &PlanOptions<'_>) -> (Option<Plan>, Diagnostics) {
    let mut diagnostics = option_faults(options);
    let plan = match &options.invoke {
        Some(action) => Setting::prepare(context, state, &options.inputs, &mut diagnostics)
            .and_then(|setting| setting.plan_invoke(state, options, action, &mut diagnostics)),
        None => prepare_and_plan(context, state, options, Policy::plan(options), &mut diagnostics),
    };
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
    if options.invoke.is_some() {
        return (None, Diagnostic::error("Incompatible options", "A refresh invokes no action.").into());
    }
    if options.minimal_refresh {
        return (None, Diagnostic::error("Incompatible plan options", MINIMAL_IS_NORMAL).into());
    }
    let mut diagnostics = Diagnostics::new();
    let plan = prepare_and_plan(context, state, options, Policy::refresh(options), &mut diagnostics);
    diagnostics.remove_repeats();
    let without_changes =
        |plan| Plan { mode: Mode::RefreshOnly, changes: Vec::new(), outputs: Default::default(), ..plan };
    (plan.map(without_changes), diagnostics)
}

/// The moves do not depend on the graph, so another core makes them meanwhile.
fn prepare_and_plan(
    context: &Context<'_>,
    state: &State,
    options: &PlanOptions<'_>,
    policy: Policy<'_>,
    diagnostics: &mut Diagnostics,
) -> Option<Plan> {
    /// Fewer are done before a thread has started.
    const MANY: usize = 300;
    let is_worth = state.resources.len() + context.config.module.moved.len() >= MANY;
    let (setting, ((moves, moved), blocked)) = context.side_by_side(
        is_worth,
        || Setting::prepare(context, state, &options.inputs, diagnostics),
        || {
            let mut blocked = Diagnostics::new();
            (apply_moves(context.config, state, &mut blocked), blocked)
        },
    );
    let setting = setting?;
    diagnostics.extend(blocked);
    let plan = setting.plan(&moves, &moved, options, policy, diagnostics);
    if is_worth && context.parallelism > 1 {
        cores::discard((setting.graph.into_garbage(), moves, moved));
    }
    plan
}

fn apply_moves(config: &Config, state: &State, diagnostics: &mut Diagnostics) -> (Moves, Moved) {
    let moves = Moves::collect(config, state);
    let mut state = state.clone();
    let results = moves.apply(&mut state, diagnostics);
    (moves, Moved { state, results })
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
        diagnostics.extend(check_graph(context, &graph));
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

    fn plan(
        &self,
        moves: &Moves,
        moved: &Moved,
        options: &PlanOptions<'_>,
        policy: Policy<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Plan> {
        diagnostics.extend(selection_notes(&options.selection, &moved.results));
        if policy.is_shown && !policy.blocks.keeps_values() {
            diagnostics.extend(self.missing_blocks(options));
        }
        if diagnostics.has_errors() {
            return None;
        }
        if policy.blocks.are_recalled() {
            let is_read = !(options.skip_refresh || moved.state.is_empty());
            let refreshed = if is_read {
                Some(self.refreshed_for_destroy(moves, moved, options, diagnostics)?)
            } else {
                None
            };
            return Some(Planning::run(self, refreshed.as_ref().unwrap_or(moved), options, policy).finish(
                self,
                options,
                None,
                diagnostics,
            ));
        }
        let planning = Planning::run(self, moved, options, policy);
        let mut plan = planning.finish(self, options, Some(moves), diagnostics);
        planning.free();
        diagnostics.extend(self.guard_plan(&plan, options));
        plan.errored = diagnostics.has_errors();
        Some(plan)
    }

    /// Only an ordinary plan can configure the providers as an apply would, so one reads the objects.
    fn refreshed_for_destroy(
        &self,
        moves: &Moves,
        moved: &Moved,
        options: &PlanOptions<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Option<Moved> {
        let Plan { prior_state: mut state, errored, .. } = Planning::run(
            self,
            moved,
            options,
            Policy::refresh(options),
        )
        .finish(self, options, Some(moves), diagnostics);
        // The outputs were worked out for changes that are not made, and only a whole destroy removes them.
        if !matches!(options.selection, Selection::All) {
            state.outputs = moved.state.outputs.clone();
        }
        (!errored).then(|| Moved { state, results: MoveResults::default() })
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
    } else if options.mode != Mode::Normal && options.replaces() {
        "-replace works only in the normal planning mode."
    } else if options.minimal_refresh && options.skip_refresh {
        "-refresh=false reads no object, and -minimal-refresh reads those that would change. Give only one of them."
    } else if options.minimal_refresh && options.mode != Mode::Normal {
        MINIMAL_IS_NORMAL
    } else if options.invoke.is_some()
        && (options.mode == Mode::Destroy || options.replaces() || options.generator.is_some())
    {
        "-invoke runs one action and changes nothing, so it cannot be used with -destroy, -replace or -generate-config-out."
    } else if options.allows_deferral && options.generator.is_some() {
        "Configuration cannot be generated in rounds. Leave out -allow-deferral."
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
    let addresses = selection.addresses();
    let ends = moves.moved.iter().flat_map(|(to, from)| [from, to]);
    let left_out: std::collections::BTreeSet<_> =
        ends.filter(|end| !addresses.covers(end)).map(AbsResourceInstance::abs_resource).collect();
    if !left_out.is_empty() {
        let list: String = left_out.iter().map(|address| format!("\n  - {address}")).collect();
        let detail = format!("Instances of these resources have moved, and {flag} leaves them out:{list}");
        notes.push(Diagnostic::error("Moved resource instances excluded by targeting", detail).hint(advice));
    }
    notes
}
