//! Configuration for imported objects: `-generate-config-out`.
//!
//! It starts as the reference's does, with every argument that can be set. Schemas do not say which
//! arguments conflict or which values are invalid, so the provider's validation decides what is left out.

mod secrets;
mod settle;
#[cfg(test)]
mod tests;
mod write;

use terrane_diag::{Diagnostic, Source};
use terrane_engine::{GeneratedResource, Plan};
use terrane_value::{Marks, go_quote};

use crate::style::put;
use crate::wording::public_import_id;

/// A whole `resource` block, formatted.
pub fn generate_config(resource: &GeneratedResource<'_>) -> Result<String, Diagnostic> {
    // Marks would hide a whole set for one member. The schema says which members are secret.
    let value = resource.value.without_marks_deep(Marks::ALL);
    let arguments = settle::arguments(&value, resource.schema, resource.rejected);
    let (arguments, ignored) = secrets::withhold(&arguments, resource.schema, resource.rejected);
    let text = write::resource(resource, &arguments, &ignored);
    terrane_syntax::format(&Source::register("generated configuration", text)).map_err(|errors| {
        Diagnostic::error("Cannot generate configuration", errors.to_string()).about(resource.address)
    })
}

/// The file of all blocks that a plan generated, if there are any.
pub fn generated_file(plan: &Plan) -> Option<String> {
    let mut blocks = String::new();
    for change in &plan.changes {
        let Some(block) = &change.generated_config else { continue };
        blocks.push_str("\n# __generated__ by terrane");
        if let Some(id) = public_import_id(change) {
            put!(blocks, " from {}", go_quote(id));
        }
        put!(blocks, "\n{}\n", block.trim_end());
    }
    let header =
        "# __generated__ by terrane\n# Review these resources, then move them into your own files.\n";
    (!blocks.is_empty()).then(|| format!("{header}{blocks}"))
}
