//! What a user asks of a plan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use terrane_addr::{AbsActionInstance, AbsResourceInstance, LocalProviderConfig, Pattern, Selector};
use terrane_diag::{Diagnostic, Span};
use terrane_value::schema::Block;
use terrane_value::{Str, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Normal,
    Destroy,
    RefreshOnly,
}

/// The part of the configuration that a run covers.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Selection {
    #[default]
    All,
    /// `-target`: these and what they depend on.
    Only(Vec<Selector>),
    /// `-exclude`: all but these and what depends on them.
    Except(Vec<Selector>),
}

/// Root variables by name. One that is absent takes its default, or is an error.
pub type Inputs = BTreeMap<Str, InputValue>;

/// A root variable's value, not yet converted to the variable's type.
#[derive(Clone, Debug)]
pub struct InputValue {
    pub value: Value,
    /// Where it was written, if in a file.
    pub span: Span,
}

/// What an import may lead to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ImportGuard {
    #[default]
    NoDestroy,
    NoChange,
    Off,
}

/// An imported object that has no configuration yet.
pub struct GeneratedResource<'a> {
    pub address: &'a AbsResourceInstance,
    /// Present when the import block names a provider configuration.
    pub provider: Option<&'a LocalProviderConfig>,
    pub schema: &'a Block,
    pub value: &'a Value,
    /// Has the provider validate a configuration, and gives the attribute path of each error, which may be empty.
    pub rejected: &'a dyn Fn(&Value) -> Vec<terrane_value::Path>,
    /// What the provider plans for a configuration: as an update of this object if the flag is set, and else as a
    /// new one. `None` if it refuses.
    pub foresee: &'a dyn Fn(&Value, bool) -> Option<Value>,
}

/// Writes a whole `resource` block for an imported object. The engine parses the text and plans with it.
pub type ConfigGenerator = dyn Fn(&GeneratedResource<'_>) -> Result<String, Diagnostic> + Sync;

#[derive(Clone, Default)]
pub struct PlanOptions<'a> {
    pub mode: Mode,
    /// `-refresh=false`
    pub skip_refresh: bool,
    /// `-minimal-refresh`
    pub minimal_refresh: bool,
    pub inputs: Inputs,
    pub selection: Selection,
    pub replace: Vec<AbsResourceInstance>,
    /// The arguments of `-replace` that have a wildcard.
    pub replace_matching: Vec<Pattern>,
    pub import_guard: ImportGuard,
    /// `-allow-deferral`: what cannot be planned yet waits for a later round.
    pub allows_deferral: bool,
    /// `-invoke`: this action runs and nothing else. `selection` then chooses among its callers.
    pub invoke: Option<AbsActionInstance>,
    /// Present with `-generate-config-out`.
    pub generator: Option<&'a ConfigGenerator>,
}

impl PlanOptions<'_> {
    /// Whether any flag makes this another plan than the ordinary one.
    pub fn chooses_changes(&self) -> bool {
        self.mode != Mode::Normal
            || self.skip_refresh
            || self.minimal_refresh
            || self.replaces()
            || !matches!(self.selection, Selection::All)
    }

    /// Whether there is any `-replace`.
    pub fn replaces(&self) -> bool {
        !self.replace.is_empty() || !self.replace_matching.is_empty()
    }
}

/// The arguments of the `import` command.
#[derive(Clone, Debug)]
pub struct ImportRequest {
    pub address: AbsResourceInstance,
    pub id: String,
    pub inputs: Inputs,
    pub guard: ImportGuard,
}
