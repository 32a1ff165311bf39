//! Conditions, and `check` blocks.

use std::sync::LazyLock;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_syntax::{Block, BodySchema, Content};

use super::declarations::Declaration;
use super::{Arguments, check_name, duplicate, insert_new, resource};
use crate::{Check, Condition, Module, Name};

static CONDITION: LazyLock<BodySchema> =
    LazyLock::new(|| BodySchema::new().required("condition").required("error_message"));

fn condition(block: &Block, diags: &mut Diagnostics) -> Option<Condition> {
    let content = block.body.content(&CONDITION, diags);
    let condition = content.expr("condition")?.clone();
    if condition.free_traversals().is_empty() {
        let detail = "The condition must refer to at least one object, or else it checks nothing.";
        diags.push(
            Diagnostic::error(format!("Invalid {} expression", block.type_name), detail).at(condition.span),
        );
    }
    Some(Condition { condition, error_message: content.expr("error_message")?.clone(), span: block.span })
}

pub(super) fn conditions(content: &Content, type_name: &str, diags: &mut Diagnostics) -> Vec<Condition> {
    content.blocks_of(type_name).filter_map(|block| condition(block, diags)).collect()
}

pub(super) fn add_check(block: &Block, module: &mut Module, diags: &mut Diagnostics) {
    let name = block.labels[0].text.clone();
    check_name(&name, block.labels[0].span, "check block", diags);
    let schema = BodySchema::new().block("data", &["type", "name"]).block("assert", &[]);
    let content = block.body.content(&schema, diags);
    if content.blocks_of("assert").next().is_none() {
        let detail = "A check block needs at least one assert block.";
        diags.push(Diagnostic::error("Zero assert blocks", detail).at(block.span));
    }
    let data = content.only_block("data", diags).map(|data| add_scoped_data(data, &name, module, diags));
    let check =
        Check { name: name.clone(), data, asserts: conditions(&content, "assert", diags), span: block.span };
    module.checks.entry(name).or_insert(check);
}

fn add_scoped_data(
    block: &Block,
    check: &Name,
    module: &mut Module,
    diags: &mut Diagnostics,
) -> terrane_addr::Resource {
    let mut data = resource::decode(&Declaration::plain(block.clone()), module, diags);
    data.check = Some(check.clone());
    let (content, _) =
        block.body.partial_content(&BodySchema::new().block("lifecycle", &[]), &mut Diagnostics::new());
    let repeated = data.repetition.expr().map(|expr| expr.span);
    if let Some(span) = content.blocks.first().map(|lifecycle| lifecycle.span).or(repeated) {
        let detail = "A data source inside a check block takes no count, for_each or lifecycle.";
        diags.push(Diagnostic::error("Invalid scoped data source", detail).at(span));
    }
    let address = data.address.clone();
    if let Some(first) = insert_new(&mut module.resources, address.clone(), Box::new(data), |it| it.span) {
        let summary = format!("Duplicate data {:?} configuration", address.type_name);
        diags.push(duplicate(summary, &address.to_string(), first, block.span));
    }
    address
}
