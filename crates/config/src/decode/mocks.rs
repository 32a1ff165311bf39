//! Mock files, and the `mock_provider` and `override_*` blocks of test files.

use terrane_addr::{MoveEndpoint, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics, Source, Span};
use terrane_syntax::{Block, BodySchema, Content, parse_file};

use super::arguments::static_reference;
use super::providers::provider_config;
use super::{Arguments, duplicate, insert_new};
use crate::{Mock, MockValues, Module, OverrideDuring, Overrides, TestProvider};

/// The block for all objects of a type, and the one for a single resource.
const BLOCKS: [(&str, &str, ResourceMode); 3] = [
    ("mock_resource", "override_resource", ResourceMode::Managed),
    ("mock_data", "override_data", ResourceMode::Data),
    ("mock_ephemeral", "override_ephemeral", ResourceMode::Ephemeral),
];

pub(super) fn with_overrides(schema: BodySchema) -> BodySchema {
    BLOCKS
        .into_iter()
        .fold(schema.block("override_module", &[]), |schema, (_, kind, _)| schema.block(kind, &[]))
}

fn with_mock_blocks(schema: BodySchema) -> BodySchema {
    BLOCKS
        .into_iter()
        .fold(schema, |schema, (typed, single, _)| schema.block(typed, &["type"]).block(single, &[]))
}

/// `faults` takes what only `test` reports.
pub(super) fn mock_provider(
    block: &Block,
    faults: &mut Diagnostics,
    diags: &mut Diagnostics,
) -> TestProvider {
    let schema = BodySchema::new().attributes_named(&["alias", "for_each", "source", "override_during"]);
    let content = block.body.content(&with_mock_blocks(schema), diags);
    let mut mock = Mock {
        source: content.string("source", diags).zip(content.expr("source").map(|expr| expr.span)),
        during: during(&content, diags),
        ..Mock::default()
    };
    add_blocks(&mut mock, &content, faults, diags);
    // A real provider's `source` is reserved.
    let (_, body) = block.body.partial_content(&BodySchema::new().optional("source"), diags);
    let config = provider_config(&Block { body, ..block.clone() }, &Module::default(), diags);
    TestProvider { config, mock: Some(mock) }
}

/// Adds the blocks of one mock file to those of the others in its folder.
pub(crate) fn mock_file(mock: &mut Mock, source: &Source, diags: &mut Diagnostics) {
    let content = parse_file(source, diags).content(&with_mock_blocks(BodySchema::new()), diags);
    let mut faults = Diagnostics::new();
    add_blocks(mock, &content, &mut faults, diags);
    diags.extend(faults);
}

fn add_blocks(mock: &mut Mock, content: &Content, faults: &mut Diagnostics, diags: &mut Diagnostics) {
    for (kind, _, mode) in BLOCKS {
        for block in content.blocks_of(kind) {
            let parts = block
                .body
                .content(&BodySchema::new().attributes_named(&["defaults", "override_during"]), diags);
            let (type_name, values) = (&block.labels[0].text, values(&parts, "defaults", block.span, diags));
            if let Some(first) =
                insert_new(&mut mock.defaults, (mode, type_name.clone()), values, |it| it.span)
            {
                let subject = format!("A {kind} block for {type_name:?}");
                diags.push(duplicate(format!("Duplicated `{kind}` block"), &subject, first, block.span));
            }
        }
    }
    add_overrides(&mut mock.overrides, content, faults, diags);
}

fn during(content: &Content, diags: &mut Diagnostics) -> Option<OverrideDuring> {
    content.keyword(
        "override_during",
        &[("plan", OverrideDuring::Plan), ("apply", OverrideDuring::Apply)],
        diags,
    )
}

fn values(content: &Content, argument: &str, span: Span, diags: &mut Diagnostics) -> MockValues {
    MockValues { expr: content.expr(argument).cloned(), during: during(content, diags), span }
}

pub(super) fn add_overrides(
    found: &mut Overrides,
    content: &Content,
    faults: &mut Diagnostics,
    diags: &mut Diagnostics,
) {
    for block in content.blocks.iter().filter(|block| block.type_name.starts_with("override_")) {
        let kind = &*block.type_name;
        let mode = BLOCKS.iter().find(|(_, single, _)| *single == kind).map(|(.., mode)| *mode);
        let argument = if mode.is_some() { "values" } else { "outputs" };
        let schema = BodySchema::new().required("target").attributes_named(&[argument, "override_during"]);
        let parts = block.body.content(&schema, diags);
        let target = parts.expr("target").map(|it| MoveEndpoint::from_traversal(&static_reference(it)?));
        let Some(target) = target.and_then(|target| diags.absorb(target)) else { continue };
        let values = values(&parts, argument, target.span, diags);
        if target.resource().map(|resource| resource.mode) != mode {
            let detail = format!("{target} is not the kind of thing that {kind} replaces.");
            faults.push(Diagnostic::error("Invalid override target", detail).at(target.span));
        } else if let Some(first) = insert_new(found, target.relative.clone(), values, |it| it.span) {
            let subject = format!("An override of {target}");
            faults.push(duplicate(format!("Duplicated `{kind}` block"), &subject, first, target.span));
        }
    }
}
