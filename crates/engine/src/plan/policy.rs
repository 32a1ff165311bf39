//! What differs between the kinds of plan. Each kind is one value here, and the planner asks only what to do,
//! never which kind it is making.

use terrane_addr::{AbsActionInstance, AbsResourceInstance};

use crate::walk::WalkPolicy;
use crate::{ImportRequest, Mode, Plan, PlanOptions, Selection};

#[derive(Clone, Copy)]
pub(super) struct Policy<'a> {
    pub walk: WalkPolicy,
    pub blocks: Blocks<'a>,
    pub leftovers: Leftovers,
    pub imports: Imports<'a>,
    pub actions: Actions<'a>,
    pub protects: Protects<'a>,
    pub stores: Stores,
    pub outputs: Outputs,
    /// Whether stored objects are read again.
    pub refreshes: bool,
    /// Whether that waits until a plan from the stored values shows that the object would change.
    pub reads_only_changed: bool,
    /// Whether a deposed object can drift. Nobody is shown that, but it makes a saved plan stale.
    pub notes_deposed_drift: bool,
    /// Whether a move counts as drift, since no change would show it.
    pub notes_moves: bool,
    /// Whether a data source that cannot be read yet loses its stored result. A destroy may need that result to
    /// configure a provider.
    pub drops_unread_data: bool,
    /// Whether `destroy = false` turns a delete into a forget.
    pub honours_skip_destroy: bool,
    /// Whether each instance's configuration is kept.
    pub collects_configurations: bool,
    /// Whether the plan is for a person, and so gets the `check` blocks, the advice and a proof of its order.
    pub is_shown: bool,
}

/// What becomes of the declared instances.
#[derive(Clone, Copy)]
pub(super) enum Blocks<'a> {
    /// Their providers plan them.
    Plan,
    /// They take their changes from a saved plan.
    Replay(&'a Plan),
    /// They have their stored values, or none.
    Keep,
    /// The same, but what is not stored is unknown: it may be the next to be imported.
    AwaitImport,
    /// None are looked for. The state says which there are, and all of them are leftovers.
    Recall,
}

/// What becomes of the stored objects that no declared instance accounts for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leftovers {
    /// Deleted or forgotten, each with its reason.
    Remove,
    /// Deleted, whatever a `removed` block says.
    Destroy,
    /// Only read.
    Keep,
    /// Not even read.
    Skip,
}

#[derive(Clone, Copy)]
pub(super) enum Imports<'a> {
    None,
    Blocks,
    Command(&'a ImportRequest),
}

/// Which actions are planned.
#[derive(Clone, Copy)]
pub(super) enum Actions<'a> {
    None,
    /// Those that the changes trigger.
    Triggered,
    /// One that is asked for.
    Invoked {
        action: &'a AbsActionInstance,
        callers: &'a Selection,
    },
}

/// The instances to which `prevent_destroy` and the import guard apply.
#[derive(Clone, Copy)]
pub(super) enum Protects<'a> {
    All,
    /// One that has just been imported.
    Adopted(&'a AbsResourceInstance),
    Nothing,
}

/// Which objects of declared instances are put into the plan's state.
#[derive(Clone, Copy)]
pub(super) enum Stores {
    /// All, with their new dependencies.
    All,
    /// Only the imported ones, so that the others stay exactly as they are.
    Imported,
    /// Only those that were there, with the dependencies that they had.
    Existing,
}

/// What becomes of the stored outputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outputs {
    Update,
    /// No apply follows, so an unknown value changes no stored one.
    UpdateKnown,
    Remove,
}

impl Blocks<'_> {
    /// Whether reads and changes are listed for an apply.
    pub fn lists_changes(self) -> bool {
        matches!(self, Blocks::Plan | Blocks::Replay(_))
    }

    pub fn keeps_values(self) -> bool {
        matches!(self, Blocks::Keep | Blocks::AwaitImport)
    }

    pub fn are_recalled(self) -> bool {
        matches!(self, Blocks::Recall)
    }
}

impl Protects<'_> {
    pub fn covers(self, address: &AbsResourceInstance) -> bool {
        matches!(self, Protects::All) || self.is_adopted(address)
    }

    pub fn is_adopted(self, address: &AbsResourceInstance) -> bool {
        matches!(self, Protects::Adopted(adopted) if adopted == address)
    }
}

impl<'a> Policy<'a> {
    /// A plan for the engine's own use, from which the others differ.
    const INTERNAL: Policy<'static> = Policy {
        walk: WalkPolicy::PLAN,
        blocks: Blocks::Plan,
        leftovers: Leftovers::Remove,
        imports: Imports::None,
        actions: Actions::None,
        protects: Protects::Nothing,
        stores: Stores::All,
        outputs: Outputs::Update,
        refreshes: true,
        reads_only_changed: false,
        notes_deposed_drift: false,
        notes_moves: false,
        drops_unread_data: false,
        honours_skip_destroy: true,
        collects_configurations: false,
        is_shown: false,
    };

    /// What the user asked for.
    pub fn plan(options: &PlanOptions<'_>) -> Self {
        let shown = Policy {
            actions: Actions::Triggered,
            walk: WalkPolicy::PLAN.deferring(options.allows_deferral),
            protects: Protects::All,
            refreshes: !options.skip_refresh,
            drops_unread_data: true,
            is_shown: true,
            ..Self::INTERNAL
        };
        match options.mode {
            Mode::Normal => {
                Policy { imports: Imports::Blocks, reads_only_changed: options.minimal_refresh, ..shown }
            }
            Mode::RefreshOnly => shown.refresh_only(),
            Mode::Destroy => Policy {
                walk: WalkPolicy::EXPLORE.following_configuration(false),
                blocks: Blocks::Recall,
                leftovers: Leftovers::Destroy,
                outputs: Outputs::Remove,
                // A plan of its own has refreshed the state.
                refreshes: false,
                ..shown
            },
        }
    }

    fn refresh_only(self) -> Self {
        let (walk, blocks) = (WalkPolicy::REFRESH.deferring(self.walk.defers), Blocks::Keep);
        Policy { walk, blocks, leftovers: Leftovers::Keep, actions: Actions::None, notes_moves: true, ..self }
    }

    /// `-invoke`
    pub fn invoke(options: &'a PlanOptions<'_>, action: &'a AbsActionInstance) -> Self {
        let shown = Policy { refreshes: !options.skip_refresh, is_shown: true, ..Self::INTERNAL };
        Policy { actions: Actions::Invoked { action, callers: &options.selection }, ..shown.refresh_only() }
    }

    /// Brings the state up to date, for the `refresh` command and before a destroy. The changes are thrown away.
    pub fn refresh(options: &PlanOptions<'_>) -> Self {
        let walk = WalkPolicy::REFRESH.deferring(options.allows_deferral);
        Policy { walk, refreshes: !options.skip_refresh, ..Self::INTERNAL }
    }

    /// What the next plan would do, as far as that can be told.
    pub fn outlook(options: &PlanOptions<'_>) -> Self {
        Policy { walk: WalkPolicy::EXPLORE.following_configuration(false), ..Self::refresh(options) }
    }

    /// The `import` command's own walk, over the stored values.
    pub fn import(request: &'a ImportRequest) -> Self {
        let walk = WalkPolicy::EXPLORE.following_configuration(false);
        Policy { walk, blocks: Blocks::AwaitImport, ..Self::planned_import(request) }
    }

    /// The same over planned values, which can tell more keys.
    pub fn planned_import(request: &'a ImportRequest) -> Self {
        Policy {
            walk: WalkPolicy::EXPLORE,
            leftovers: Leftovers::Skip,
            imports: Imports::Command(request),
            stores: Stores::Imported,
            outputs: Outputs::UpdateKnown,
            refreshes: false,
            ..Self::INTERNAL
        }
    }

    /// Plans the object that the `import` command has just adopted.
    pub fn guard(adopted: &'a AbsResourceInstance) -> Self {
        Policy {
            walk: WalkPolicy::EXPLORE,
            imports: Imports::Blocks,
            protects: Protects::Adopted(adopted),
            drops_unread_data: true,
            ..Self::INTERNAL
        }
    }

    /// For the search for moves, which must see each object that has lost its block as one to delete.
    pub fn survey(refreshes: bool) -> Self {
        Policy {
            walk: WalkPolicy::EXPLORE,
            imports: Imports::Blocks,
            stores: Stores::Existing,
            refreshes,
            honours_skip_destroy: false,
            collects_configurations: true,
            ..Self::INTERNAL
        }
    }

    /// Reads the objects and data sources of a saved plan again.
    pub fn verify(saved: &'a Plan) -> Self {
        let walk = WalkPolicy::PLAN.deferring(!saved.deferred.is_empty());
        let replay =
            Policy { walk, blocks: Blocks::Replay(saved), notes_deposed_drift: true, ..Self::INTERNAL };
        match saved.mode {
            Mode::Normal => replay,
            Mode::RefreshOnly => replay.refresh_only(),
            Mode::Destroy => Policy { walk: WalkPolicy::EXPLORE, ..replay },
        }
    }
}
