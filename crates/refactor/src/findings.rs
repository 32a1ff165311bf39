//! What a search is given, and what it finds.

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostics;
use terrane_engine::{Context, Difference, Inputs, Summary};
use terrane_state::State;

use crate::{Handover, ModuleBlocks, RootId};

/// One root module with its state.
pub struct RootModule<'a> {
    pub context: Context<'a>,
    pub state: &'a State,
    pub inputs: &'a Inputs,
    /// Whether the configuration serves other states too. Asked only when an import is written.
    pub has_other_workspaces: &'a dyn Fn() -> bool,
}

/// An address in one of the roots.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Location {
    pub root: RootId,
    pub address: AbsResourceInstance,
}

#[derive(Clone, Debug)]
pub struct Move {
    /// Where the existing `moved` blocks leave the object.
    pub from: Location,
    pub to: Location,
    /// Where the stored state has it.
    pub stored_at: AbsResourceInstance,
    pub evidence: Evidence,
    /// The names of the configured values that the object has too.
    pub shared: Vec<String>,
    /// What the next apply changes in place.
    pub edits: Vec<Difference>,
    /// Why no `moved` block can express it; `None` if one does.
    pub obstacle: Option<Obstacle>,
}

/// What singles a pair out, beyond the provider's word that nothing would be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Evidence {
    Values,
    /// It needs an edit, and keeps its name in the real world.
    RealName,
    Module,
    Referrers,
    Provider,
    Dependencies,
    Name,
    Keys,
    Elimination,
    /// The same object is in both states, so an earlier run stopped halfway.
    Resumed,
    /// The user took a suggestion.
    Accepted,
}

/// A pair that fits without evidence of identity. It is moved only if the user accepts it.
#[derive(Clone, Debug)]
pub struct Suggestion {
    pub from: Location,
    pub to: Location,
    pub doubt: Doubt,
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    /// The two have settings in common at most.
    OnlySettings,
    /// The configuration gives the object another name, label or description.
    OtherName,
    /// The other objects under its key, or in its module, give way to different ones.
    OtherSiblings,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    SourceDeclared,
    DestinationOccupied,
    OtherDirectory,
    /// The new blocks could not be put in order with those that are written.
    ConflictingBlocks,
}

/// Objects and addresses that fit each other equally well. None of them is moved.
#[derive(Clone, Debug)]
pub struct Ambiguity {
    pub from: Vec<Location>,
    pub to: Vec<Location>,
}

#[derive(Clone, Debug)]
pub struct NearMiss {
    pub from: Location,
    pub to: Location,
    pub reason: MissReason,
    pub differences: Vec<Difference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MissReason {
    WouldBeReplaced,
    TooLittleInCommon,
    /// The differences are those of the providers' settings.
    ProvidersDiffer,
}

/// What is to be done in one root.
#[derive(Clone, Debug, Default)]
pub struct RootChanges {
    /// The text of the new blocks.
    pub blocks: String,
    pub block_count: usize,
    /// Objects that make way, and the undeclared addresses where they are kept.
    pub displaced: Vec<(AbsResourceInstance, AbsResourceInstance)>,
    /// `None` where the configuration cannot be planned to its end.
    pub before: Option<Summary>,
    pub after: Option<Summary>,
}

#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub moves: Vec<Move>,
    pub handovers: Vec<Handover>,
    pub suggestions: Vec<Suggestion>,
    pub ambiguities: Vec<Ambiguity>,
    pub near_misses: Vec<NearMiss>,
    /// By root.
    pub roots: Vec<RootChanges>,
    /// The blocks that go into modules instead.
    pub modules: Vec<ModuleBlocks>,
    pub warnings: Diagnostics,
}

impl Move {
    /// Only a `moved` block can do that.
    pub fn changes_type(&self) -> bool {
        self.from.address.resource.type_name != self.to.address.resource.type_name
    }
}

impl Findings {
    /// The moves that only a change of the state can make.
    pub fn state_moves(&self) -> impl Iterator<Item = &Move> {
        self.moves.iter().filter(|found| found.obstacle.is_some())
    }
}
