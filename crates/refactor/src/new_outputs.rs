//! The outputs that no apply has stored yet. When a root is split, one half reads such outputs of the other.

use terrane_diag::Diagnostics;
use terrane_engine::{Context, Surveyor};
use terrane_value::{Str, Value};

use crate::passes::states_after;
use crate::{Findings, Reload, RootId, RootModule};

/// For each root, what its plan gives those outputs once `findings` are carried out. Some may be unknown.
pub fn new_outputs(
    roots: &[RootModule<'_>],
    findings: &Findings,
    reload: &Reload<'_>,
) -> Result<Vec<Vec<(Str, Value)>>, Diagnostics> {
    let states = states_after(roots, findings)?;
    let of_root = |(id, root): (RootId, &RootModule<'_>)| {
        let is_new = |name: &Str| !root.state.outputs.contains_key(name);
        let declared = root.context.config.module.outputs.keys();
        let new: Vec<&Str> = declared.filter(|name| is_new(name)).collect();
        if new.is_empty() {
            return Ok(Vec::new());
        }
        let config = reload(id, findings.roots.get(id.0).map_or("", |it| &it.blocks))?;
        let context = Context { config: &config, ..root.context.clone() };
        let mut survey = Surveyor::new(&context, &states[id], root.inputs)?.first_survey(&states[id], false);
        let outputs = new
            .into_iter()
            .map(|name| (name.clone(), survey.outputs.remove(name).unwrap_or_else(Value::dynamic)));
        // An apply stores no null.
        Ok(outputs.filter(|(_, value)| !value.is_null()).collect())
    };
    RootId::enumerate(roots).map(of_root).collect()
}
