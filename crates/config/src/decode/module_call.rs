//! `module` blocks.

use std::sync::LazyLock;

use terrane_diag::Diagnostics;
use terrane_syntax::BodySchema;

use super::arguments::{refuse_reserved, repetition, with_escaped};
use super::declarations::Declaration;
use super::{Arguments, check_name, passed_providers};
use crate::ModuleCall;

static CALL: LazyLock<BodySchema> = LazyLock::new(|| {
    BodySchema::new()
        .required("source")
        .attributes_named(&["version", "count", "for_each", "depends_on", "providers"])
        .block("_", &[])
        .block("lifecycle", &[])
        .block("locals", &[])
        .block("provider", &["type"])
});

/// Whether a module block gives this name a meaning, so that no variable can have it.
pub(super) fn is_reserved(name: &str) -> bool {
    CALL.attributes().iter().any(|it| &*it.name == name)
        || CALL.blocks().iter().any(|it| &*it.type_name == name)
}

pub(super) fn decode(declaration: &Declaration, diags: &mut Diagnostics) -> Option<ModuleCall> {
    let name = declaration.name();
    check_name(&name, declaration.block.labels[0].span, "module instance", diags);
    let (content, rest) = declaration.body().partial_content(&CALL, diags);
    refuse_reserved(&content, &["locals", "provider"], "module", diags);
    let lifecycle = declaration.lifecycle(content.only_block("lifecycle", diags));
    let lifecycle = lifecycle.map(|body| body.content(&BodySchema::new().optional("enabled"), diags));
    let mut arguments = with_escaped(rest, &content, diags).just_attributes(diags);
    arguments.sort_by(|a, b| a.name.cmp(&b.name));
    Some(ModuleCall {
        name,
        version: content.expr("version").cloned(),
        repetition: repetition(&content, &lifecycle.unwrap_or_default(), diags),
        arguments: arguments.into_iter().map(|argument| (argument.name.clone(), argument)).collect(),
        providers: content.expr("providers").map(|map| passed_providers(map, diags)).unwrap_or_default(),
        depends_on: content.references("depends_on", diags),
        source: content.expr("source")?.clone(),
        opening: declaration.block.body.opening(),
        span: declaration.block.span,
    })
}
