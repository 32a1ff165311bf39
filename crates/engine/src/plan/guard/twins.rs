//! Imports of objects that the state already holds at another address. Destroying that entry destroys the import.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, DeposedKey, ProviderInstance};
use terrane_diag::{Diagnostic, Span};
use terrane_state::{Object, State};
use terrane_value::schema::Schema;
use terrane_value::{Type, Value};

use super::sameness::{Description, Sameness};
use crate::graph::resource_schema;
use crate::plan::Setting;
use crate::{Action, Plan, ResourceChange};

/// An entry of the state that may be the same object as an import.
pub(super) struct Twin<'p> {
    pub import: &'p ResourceChange,
    pub address: AbsResourceInstance,
    deposed: Option<DeposedKey>,
}

impl Setting<'_> {
    /// Goes by what is stored, which may be out of date, so [`Setting::judge_twin`] looks again.
    pub(super) fn twins<'p>(&self, imports: &[&'p ResourceChange], state: &State) -> Vec<Twin<'p>> {
        let schemas: Vec<_> =
            imports.iter().filter_map(|&it| Some((it, self.schema(&it.provider, &it.address)?))).collect();
        let described: Vec<_> =
            schemas.iter().map(|(change, schema)| self.describe(change, schema)).collect();
        let mut by_key = FxHashMap::<String, Vec<usize>>::default();
        for (position, description) in described.iter().enumerate() {
            description.keys().into_iter().for_each(|key| by_key.entry(key).or_default().push(position));
        }
        let imported: FxHashSet<_> = imports.iter().map(|change| &change.address).collect();
        let mut twins = Vec::new();
        for (address, instance) in state.instances().filter(|(it, _)| it.resource.is_managed()) {
            let Some(schema) = self.schema(&instance.provider, &address) else { continue };
            let objects =
                instance.objects().filter(|(deposed, _)| deposed.is_some() || !imported.contains(&address));
            for (deposed, object) in objects {
                let (value, identity) = stored_values(object, &schema);
                let stored =
                    Description::new(&address.resource.type_name, &schema, &value, identity.as_ref());
                let keys = stored.wide_keys();
                let mut found: Vec<usize> =
                    keys.iter().filter_map(|key| by_key.get(key)).flatten().copied().collect();
                found.sort_unstable();
                found.dedup();
                found.retain(|&it| described[it].compare(&stored, false) != Sameness::Different);
                twins.extend(found.iter().map(|&it| Twin {
                    import: schemas[it].0,
                    address: address.clone(),
                    deposed,
                }));
            }
        }
        twins
    }

    /// `outlook` holds what the next apply does with the twin.
    pub(super) fn judge_twin(&self, twin: &Twin<'_>, outlook: &Plan, is_fresh: bool) -> Option<Diagnostic> {
        let wanted = (&twin.address, twin.deposed);
        let found = outlook.changes.binary_search_by(|it| (&it.address, it.deposed).cmp(&wanted));
        let (import, old) = (twin.import, &outlook.changes[found.ok()?]);
        let (own, theirs) =
            (self.schema(&import.provider, &import.address)?, self.schema(&old.provider, &old.address)?);
        let diagnostic = match self.describe(import, &own).compare(&self.describe(old, &theirs), is_fresh) {
            Sameness::Same if old.action.destroys() => refusal(import, old),
            Sameness::SameUnless(setting) if old.action.destroys() => doubt(import, old, &setting),
            Sameness::Same if matches!(old.action, Action::NoOp | Action::Update) => duplicate(import, old),
            _ => return None,
        };
        Some(diagnostic.at(self.place_of(&import.address)).about(&import.address))
    }

    /// A later round may destroy a twin that waits, and will no longer know of the import.
    pub(super) fn judge_waiting_twin(&self, twin: &Twin<'_>, plan: &Plan) -> Option<Diagnostic> {
        let (import, block) = (twin.import, twin.address.config());
        plan.deferred.changes.iter().find(|it| {
            it.change.address == twin.address || (it.pattern.is_some() && it.change.address.config() == block)
        })?;
        let instance = plan.prior_state.instance(&twin.address)?;
        let (own, theirs) = (
            self.schema(&import.provider, &import.address)?,
            self.schema(&instance.provider, &twin.address)?,
        );
        let (value, identity) = stored_values(instance.object(twin.deposed)?, &theirs);
        let stored = Description::new(&twin.address.resource.type_name, &theirs, &value, identity.as_ref());
        let detail = format!(
            "{} is the same object as {}, which waits for a later round that may destroy it.",
            import.address, twin.address
        );
        let error =
            Diagnostic::error("Import refused: the object may be destroyed at its old address", detail);
        let hint = "Nothing was imported. In place of the import, use a moved block. If these are two objects, use -import-guard=off.";
        (self.describe(import, &own).compare(&stored, false) == Sameness::Same)
            .then(|| error.at(self.place_of(&import.address)).about(&import.address).hint(hint))
    }

    pub(super) fn place_of(&self, address: &AbsResourceInstance) -> Span {
        self.context.config.resource(&address.config()).map(|block| block.span).unwrap_or_default()
    }

    fn schema(&self, provider: &ProviderInstance, address: &AbsResourceInstance) -> Option<Arc<Schema>> {
        resource_schema(self.context.providers, &provider.config.provider, &address.resource).ok()
    }

    fn describe<'c>(&self, change: &'c ResourceChange, schema: &'c Schema) -> Description<'c> {
        Description::before(change, schema).served_with(self.pool.settings(&change.provider))
    }
}

/// The attributes and the identity. Of an object that still has to be upgraded, only the id may be readable.
fn stored_values(object: &Object, schema: &Schema) -> (Value, Option<Value>) {
    let only_id = |_| Value::object([("id", object.id().map_or(Value::null(Type::String), Value::string))]);
    let identity = object.identity.as_ref().zip(schema.identity.as_ref());
    (
        object.to_value(schema.block.implied_type()).unwrap_or_else(only_id),
        identity.and_then(|(stored, schema)| stored.json.to_value(schema.block.implied_type()).ok()),
    )
}

fn entry_name(change: &ResourceChange) -> String {
    let address = &change.address;
    change.deposed.map_or_else(|| address.to_string(), |key| format!("{address} (deposed object {key})"))
}

fn refusal(import: &ResourceChange, old: &ResourceChange) -> Diagnostic {
    let (to, from) = (&import.address, &old.address);
    let fate = if old.action.is_replace() { "replaced" } else { "destroyed" };
    let detail = format!(
        "{to} is the same object as {}, which is to be {fate}. That would delete what is imported.",
        entry_name(old)
    );
    let advice = if old.deposed.is_some() {
        format!(
            "To keep it, take {from} out of the state with \"terrane state rm\", and import each object that is to stay."
        )
    } else if to.resource.type_name != from.resource.type_name {
        format!(
            "Keep the import, and have {from} forgotten by a removed block with destroy = false, or by \"terrane state rm\"."
        )
    } else if old.action.is_replace() {
        // A moved block cannot start at an address that is still declared.
        format!("In place of the import, move the object with \"terrane state mv\" from {from} to {to}.")
    } else {
        format!(
            "In place of the import, move the object:\n\n  moved {{\n    from = {from}\n    to   = {to}\n  }}"
        )
    };
    Diagnostic::error("Import refused: the object would be destroyed at its old address", detail)
        .hint(format!("Nothing was imported. {advice}\n\nIf these are two objects, use -import-guard=off."))
}

fn doubt(import: &ResourceChange, old: &ResourceChange, setting: &str) -> Diagnostic {
    let detail = format!(
        "{} is to be deleted, and nothing tells it from {} but the {setting:?} of their providers.",
        entry_name(old),
        import.address
    );
    Diagnostic::warning("The imported object may be destroyed at its old address", detail)
        .hint("If both providers reach the same service, use a moved block in place of the import.")
}

fn duplicate(import: &ResourceChange, old: &ResourceChange) -> Diagnostic {
    let detail = format!(
        "{} is the same object as {}. Destroying or replacing either deletes the other.",
        import.address, old.address
    );
    Diagnostic::warning("The imported object is already managed", detail)
        .hint("To give up one address, use a removed block with destroy = false.")
}
