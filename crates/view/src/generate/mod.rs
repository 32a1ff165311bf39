//! Configuration for imported objects: `-generate-config-out`.
//!
//! It starts as the reference's does, with every argument that can be set. Schemas do not say which
//! arguments conflict or which values are invalid, so the provider's validation decides what is left out. Nulls
//! and defaults go too, and the ids of other imported objects become references.

mod defaults;
mod imports;
mod references;
mod secrets;
mod settle;
#[cfg(test)]
mod tests;
mod write;

use rustc_hash::FxHashMap;
use terrane_diag::{Diagnostic, Source};
use terrane_engine::{GeneratedResource, Plan};
use terrane_value::{Marks, go_quote};

pub use self::imports::generated_imports;
pub(crate) use self::imports::import_block;
pub use self::references::{Adopted, link};
use crate::style::put;
use crate::wording::public_import_id;

const HEADER: &str =
    "# __generated__ by terrane\n# Review these resources, then move them into your own files.\n";

/// A whole `resource` block, formatted.
pub fn generate_config(resource: &GeneratedResource<'_>) -> Result<String, Diagnostic> {
    // Marks would hide a whole set for one member. The schema says which members are secret.
    let value = resource.value.without_marks_deep(Marks::ALL);
    let arguments = settle::arguments(&value, resource.schema, resource.rejected);
    let arguments = defaults::leave_out(arguments, resource);
    let (arguments, ignored) = secrets::withhold(&arguments, resource.schema, resource.rejected);
    let text = write::resource(resource, &arguments, &ignored);
    terrane_syntax::format(&Source::register("generated configuration", text)).map_err(|errors| {
        Diagnostic::error("Cannot generate configuration", errors.to_string()).about(resource.address)
    })
}

/// The file of all blocks that a plan generated, if there are any.
pub fn generated_file(plan: &Plan) -> Option<String> {
    let mut blocks = String::new();
    let imports = || plan.changes.iter().filter(|it| it.importing.is_some() && !it.action.is_replace());
    let mut adopted: Vec<_> = imports()
        .map(|it| Adopted { address: &it.address, value: &it.after, block: it.generated_config.clone() })
        .collect();
    link(&mut adopted);
    let linked: FxHashMap<_, _> =
        adopted.into_iter().filter_map(|it| Some((it.address, it.block?))).collect();
    for change in &plan.changes {
        let Some(block) = linked.get(&change.address).or(change.generated_config.as_ref()) else { continue };
        blocks.push_str("\n# __generated__ by terrane");
        if let Some(id) = public_import_id(change) {
            put!(blocks, " from {}", go_quote(id));
        }
        put!(blocks, "\n{}\n", block.trim_end());
    }
    (!blocks.is_empty()).then(|| format!("{HEADER}{blocks}"))
}
