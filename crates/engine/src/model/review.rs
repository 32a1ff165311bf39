//! What a review needs beside the plan, and the causes that are found for its changes.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use terrane_addr::AbsResourceInstance;
use terrane_diag::{Diagnostic, Span};
use terrane_state::State;
use terrane_value::Str;

use super::{Action, Context, Plan, RootPlan};

/// One root's plan, with all that it was made from. A run has a list of them, in the order of their dependencies.
pub struct PlannedRoot<'a> {
    /// `None` if the run has only this root.
    pub directory: Option<&'a str>,
    pub depends_on: &'a [String],
    pub context: Context<'a>,
    /// The stored state that planning started from.
    pub base: &'a State,
    pub plan: &'a Plan,
    pub annotations: Annotations,
}

impl<'a> PlannedRoot<'a> {
    /// As one of several roots, with the plan in which the secrets of the others are hidden.
    #[must_use]
    pub fn shown_as(self, shown: &RootPlan<'a>) -> Self {
        PlannedRoot {
            directory: Some(shown.directory),
            depends_on: shown.depends_on,
            plan: shown.plan,
            ..self
        }
    }
}

index_vec::define_index_type! {
    /// A position in a list of [`PlannedRoot`]s.
    pub struct RootId = usize;
}

/// What a saved plan keeps only for its readers.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Annotations {
    pub notices: Vec<Notice>,
    /// For each root variable that a file has set.
    pub variable_locations: BTreeMap<Str, Location>,
    /// The sensitive outputs of other states that the plan holds without a mark.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub foreign_secrets: BTreeSet<String>,
}

/// A warning or an error of planning, without the source that it points at, which may hold secrets.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Notice {
    pub is_error: bool,
    pub summary: String,
    pub detail: String,
    pub hint: Option<String>,
    pub address: Option<String>,
    pub location: Option<Location>,
}

impl From<&Diagnostic> for Notice {
    fn from(diagnostic: &Diagnostic) -> Self {
        Notice {
            is_error: diagnostic.is_error(),
            summary: diagnostic.summary.clone(),
            detail: diagnostic.detail.clone(),
            hint: diagnostic.hint.clone(),
            address: diagnostic.address.clone(),
            location: diagnostic.span.and_then(Location::of),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: usize,
}

impl Location {
    pub fn of(span: Span) -> Option<Location> {
        let source = span.source.source()?;
        Some(Location { file: source.name.clone(), line: source.position(span.start as usize).line })
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

/// One object or named value on the way from a change to its causes.
#[derive(Clone, Debug)]
pub struct Link {
    pub root: RootId,
    pub address: String,
    /// `None` for a variable, a local or an output.
    pub action: Option<Action>,
    pub location: Option<Location>,
    pub attributes: Vec<TracedAttribute>,
    /// The positions, in the same chain, of the links that it takes its change from.
    pub sources: Vec<usize>,
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TracedAttribute {
    pub name: String,
    /// Before and after, briefly and without secrets. There is nothing before an unknown.
    pub before: Option<String>,
    pub after: String,
    pub forces_replacement: bool,
    /// Where it is set, if it is.
    pub location: Option<Location>,
}

/// Where a chain ends.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cause {
    pub kind: CauseKind,
    pub location: Option<Location>,
    /// Earlier text and earlier variables are stored nowhere, so some causes are only the candidates that are left.
    pub is_certain: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum CauseKind {
    /// A root variable. If it is given and has no location, then by a flag, the environment or an answer.
    Variable {
        is_given: bool,
    },
    Edit,
    /// One of these, which are read and do not change now, did in an earlier run, such as a targeted one.
    ChangedEarlier(Vec<String>),
    BlockAdded,
    BlockRemoved,
    /// The attribute is not set in the block. A location is that of the provider's own setting.
    ProviderDefault(String),
    /// The attribute was changed outside, or a data source reads another value.
    ChangedOutside(String),
    DeletedOutside,
    /// This function reads a file.
    File(Str),
    /// This function gives a new value in each run.
    Impure(Str),
    Tainted,
    ReplaceFlag,
    DestroyFlag,
    Deposed,
    Moved,
    Imported,
    /// The chain goes on, and is not followed further.
    TooLong,
}

/// What a replacement comes down to.
#[derive(Clone, Debug)]
pub struct FirstCause {
    /// The ends of its chain, each with the root and the address of its link. Only the first few.
    pub ends: Vec<(RootId, String, Cause)>,
    /// The nearest replaced objects on the way there.
    pub via: Vec<(RootId, AbsResourceInstance)>,
}

pub type FirstCauses = rustc_hash::FxHashMap<(RootId, AbsResourceInstance), FirstCause>;
