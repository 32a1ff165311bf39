//! Imports of objects that the plan of another root destroys.

use rustc_hash::FxHashMap;
use terrane_diag::{Diagnostic, Diagnostics};

use super::sameness::{Description, Sameness};
use crate::graph::resource_schema;
use crate::{ImportGuard, PlanOptions, ResourceChange, RootPlan};

/// The providers' settings are not compared, so two objects that only those tell apart count as one.
pub fn guard_across_roots(roots: &[RootPlan<'_>], options: &PlanOptions<'_>) -> Diagnostics {
    let chosen = |is_wanted: fn(&ResourceChange) -> bool| {
        let all = roots.iter().flat_map(|root| {
            let waiting = root.plan.deferred.changes.iter().map(|it| &it.change);
            root.plan.changes.iter().chain(waiting).map(move |change| (root, change))
        });
        Vec::from_iter(all.filter(|(_, change)| is_wanted(change)).filter_map(|(root, change)| {
            let provider = &change.provider.config.provider;
            Some((root, change, resource_schema(root.providers, provider, &change.address.resource).ok()?))
        }))
    };
    let imports = chosen(|it| it.importing.is_some());
    if imports.is_empty() || options.import_guard == ImportGuard::Off {
        return Diagnostics::new();
    }
    let described: Vec<_> =
        imports.iter().map(|(_, change, schema)| Description::before(change, schema)).collect();
    let mut by_key = FxHashMap::<String, Vec<usize>>::default();
    for (position, description) in described.iter().enumerate() {
        description.keys().into_iter().for_each(|key| by_key.entry(key).or_default().push(position));
    }
    let mut refusals = Diagnostics::new();
    for (owner, old, schema) in chosen(ResourceChange::destroys) {
        let stored = Description::before(old, &schema);
        let keys = stored.wide_keys();
        let twin = keys.iter().filter_map(|key| by_key.get(key)).flatten().find(|&&it| {
            imports[it].0.directory != owner.directory
                && described[it].compare(&stored, !options.skip_refresh) != Sameness::Different
        });
        if let Some((root, import, _)) = twin.map(|&it| &imports[it]) {
            refusals.extend(Diagnostics::from(refusal(root, import, owner, old)).in_root(root.directory));
        }
    }
    refusals
}

fn refusal(
    root: &RootPlan<'_>,
    import: &ResourceChange,
    owner: &RootPlan<'_>,
    old: &ResourceChange,
) -> Diagnostic {
    let detail = format!(
        "{} is the same object as {} in {}, which is to be destroyed. That would delete what is imported.",
        import.address, old.address, owner.directory
    );
    let hint = format!(
        "Nothing was imported. Give {} a removed block with destroy = false, or in place of the import run \
         \"terrane automove -recursive\".\n\nIf these are two objects, use -import-guard=off.",
        owner.directory
    );
    let place = root.config.resource(&import.address.config()).map(|block| block.span).unwrap_or_default();
    let error = Diagnostic::error("Import refused: the object would be destroyed in another root", detail);
    error.at(place).about(&import.address).hint(hint)
}
