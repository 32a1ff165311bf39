//! Which engines a module says it is for: `required_version`, and the `language` block.

use std::ops::Range;

use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_syntax::{Block, BodySchema, Content};

use super::Arguments;
use crate::{LANGUAGE_VERSION, Version, Versioned};

/// The releases whose configurations terrane runs.
struct Dialect {
    releases: Range<Version>,
    name: &'static str,
}

/// A `.tf` file may speak of either engine, whose numbers cannot be compared.
const EITHER: Dialect =
    Dialect { releases: Version::release([1, 0, 0])..Version::release([2, 0, 0]), name: "the 1.x releases" };

const OPENTOFU: Dialect =
    Dialect { releases: LANGUAGE_VERSION..Version::release([1, 14, 0]), name: "OpenTofu 1.11.5 to 1.13" };

/// The content of a block, and whether that is in an override file.
type Layer = (Content, bool);

/// The requirements that terrane does not meet. `settings` are the `terraform` blocks.
pub(super) fn unmet(settings: &[Layer], language: &[(Block, bool)], diags: &mut Diagnostics) -> Diagnostics {
    let compatible: Vec<Layer> =
        language.iter().map(|(block, is_override)| (compatible_with(block, diags), *is_override)).collect();
    let mut unmet = Diagnostics::new();
    for (layers, name) in [(settings, "required_version"), (&compatible, "opentofu")] {
        unmet.extend(in_force(layers, name).into_iter().filter_map(|content| check(content, name, diags)));
    }
    unmet
}

/// All that set an argument, unless an override file does: then only the last.
fn in_force<'l>(layers: &'l [Layer], name: &str) -> Vec<&'l Content> {
    let written = layers.iter().filter(|(content, _)| content.expr(name).is_some());
    match written.clone().next_back() {
        Some((last, true)) => vec![last],
        _ => written.map(|(content, _)| content).collect(),
    }
}

fn check(content: &Content, name: &str, diags: &mut Diagnostics) -> Option<Diagnostic> {
    let span = content.attribute(name)?.span;
    let dialect = if name == "opentofu" || is_in_tofu_file(span) { OPENTOFU } else { EITHER };
    let constraints = content.constraints(name, Versioned::Module, diags);
    let written = constraints.as_written();
    let error = if written.contains('-') {
        Diagnostic::error(format!("Invalid {name} constraint"), "It cannot name a pre-release.")
    } else if !constraints.allows_any(&dialect.releases) {
        let detail = format!(
            "This module has {name} = {written:?}, and terrane runs what is written for {}.",
            dialect.name
        );
        Diagnostic::error("Unsupported language version", detail)
            .hint("Widen the constraint if the module works with one of these.")
    } else {
        return None;
    };
    Some(error.at(span))
}

fn is_in_tofu_file(span: Span) -> bool {
    span.source.source().is_some_and(|file| file.name.trim_end_matches(".json").ends_with(".tofu"))
}

/// Checks a `language` block, and gives what it says about OpenTofu. Other names there are for other programs.
fn compatible_with(language: &Block, diags: &mut Diagnostics) -> Content {
    let schema =
        BodySchema::new().attributes_named(&["edition", "experiments"]).block("compatible_with", &[]);
    let content = language.body.content(&schema, diags);
    check_edition(&content, "edition", "tofu2024", diags);
    if let Some(first) = content.list("experiments", diags).first() {
        diags.push(no_experiments(first.span));
    }
    let block = content.only_block("compatible_with", diags);
    let known = BodySchema::new().optional("opentofu");
    block.map(|block| block.body.partial_content(&known, diags).0).unwrap_or_default()
}

pub(super) fn check_edition(content: &Content, name: &str, only: &str, diags: &mut Diagnostics) {
    if let Some(edition) = content.expr(name).filter(|it| it.as_keyword().as_deref() != Some(only)) {
        let detail = format!("The only edition is {only}, without quotes.");
        diags.push(Diagnostic::error("Unsupported language edition", detail).at(edition.span));
    }
}

pub(super) fn no_experiments(span: Span) -> Diagnostic {
    Diagnostic::error("Module uses experimental features", "No experiments are available.")
        .at(span)
        .hint("Remove the experiments argument.")
}
