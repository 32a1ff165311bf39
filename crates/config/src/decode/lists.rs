//! `list` blocks.

use terrane_diag::Diagnostics;
use terrane_syntax::{Block, Body, BodySchema, Content};

use super::arguments::repetition;
use super::providers::provider_ref;
use super::{Arguments, check_name};
use crate::{ListBlock, Module};

pub(super) fn list(block: &Block, module: &Module, diags: &mut Diagnostics) -> Option<ListBlock> {
    let (type_label, name_label) = (&block.labels[0], &block.labels[1]);
    check_name(&type_label.text, type_label.span, "resource type", diags);
    check_name(&name_label.text, name_label.span, "list", diags);
    let schema = BodySchema::new().attributes_named(&["count", "for_each", "limit", "include_resource"]);
    let content = block.body.content(&schema.required("provider").block("config", &[]), diags);
    let config = content.only_block("config", diags).map(|config| config.body.clone());
    let provider_ref = provider_ref(content.expr("provider")?, diags)?;
    Some(ListBlock {
        type_name: type_label.text.clone(),
        name: name_label.text.clone(),
        config: config.unwrap_or_else(|| Body::empty(block.span)),
        repetition: repetition(&content, &Content::default(), diags),
        provider: module.provider_for(&provider_ref.config.local_name),
        provider_ref,
        limit: content.expr("limit").cloned(),
        include_resource: content.expr("include_resource").cloned(),
        type_span: type_label.span,
        span: block.span,
    })
}
