//! Sorting what a body holds by a schema, before anything is evaluated.

use std::borrow::Cow;
use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_syntax::{Block, Body, BodySchema, Content, Expr};
use terrane_value::schema::{self, Attribute, Nesting};
use terrane_value::{Str, Type};

const DYNAMIC: &str = "dynamic";

/// The arguments and blocks of a body, `dynamic` ones included, with everything else reported.
pub(crate) fn read<'b>(body: &'b Body, schema: &schema::Block, diags: &mut Diagnostics) -> Cow<'b, Content> {
    let items = body.lent_items();
    // Schemas are far larger than the bodies that use them, so a valid body avoids listing its schema.
    if body.is_native() && fits(&items, schema) {
        return items;
    }
    let mut content = body.content(&expected(schema, &items, body), diags);
    content.blocks.retain(|block| {
        let name = generated_type(block);
        let is_known = labels_of(schema, name).is_some();
        if !is_known {
            let error = Diagnostic::error(
                "Unsupported block type",
                format!("Blocks of type {name:?} are not expected here."),
            );
            let span = block.labels.first().map_or(block.type_span, |label| label.span);
            diags.push(error.at(span).maybe_hint(did_you_mean(name, schema.block_types.keys())));
        }
        is_known
    });
    Cow::Owned(content)
}

fn fits(items: &Content, schema: &schema::Block) -> bool {
    let block_fits = |block: &Block| {
        let name = generated_type(block);
        let labels = labels_of(schema, name).map(|labels| if is_dynamic(block) { 1 } else { labels.len() });
        labels == Some(block.labels.len()) && items.attribute(name).is_none()
    };
    items.attributes.iter().all(|attribute| schema.attributes.contains_key(&attribute.name))
        && items.blocks.iter().all(block_fits)
        && schema
            .attributes
            .iter()
            .all(|(name, attribute)| !attribute.required || items.attribute(name).is_some())
}

fn expected(schema: &schema::Block, items: &Content, body: &Body) -> BodySchema {
    let with_dynamic = BodySchema::new().block(DYNAMIC, &["type"]);
    let in_json = body.partial_content(&with_dynamic, &mut Diagnostics::new()).0.blocks;
    let is_written_as_block =
        |name: &str| items.blocks.iter().chain(&in_json).any(|it| generated_type(it) == name);
    let attributes = schema.attributes.iter().fold(with_dynamic, |expected, (name, attribute)| {
        match accepts_blocks(attribute) && is_written_as_block(name) {
            true => expected.block(name.clone(), &[]),
            false => expected.attribute(name.clone(), attribute.required),
        }
    });
    schema.block_types.keys().fold(attributes, |expected, name| {
        expected.block(name.clone(), labels_of(schema, name).unwrap_or_default())
    })
}

/// The labels that blocks called `name` take, if there can be such blocks.
fn labels_of(schema: &schema::Block, name: &str) -> Option<&'static [&'static str]> {
    match schema.block_types.get(name) {
        Some(nested) if nested.nesting == Nesting::Map => Some(&["key"]),
        Some(_) => Some(&[]),
        None => schema.attributes.get(name).filter(|attribute| accepts_blocks(attribute)).map(|_| &[][..]),
    }
}

/// Providers on the old SDK declare some blocks as attributes, and expect both ways of writing them.
fn accepts_blocks(attribute: &Attribute) -> bool {
    attribute.nested.is_none()
        && matches!(&attribute.ty, Type::List(element) | Type::Set(element) if element.as_object().is_some())
}

/// The schema of the blocks that stand for the elements of such an attribute.
pub(crate) fn element_schema(attribute: &Attribute) -> schema::Block {
    let members =
        attribute.ty.element().and_then(Type::as_object).into_iter().flat_map(|object| object.iter());
    schema::Block::new(members.map(|(name, ty)| (name.clone(), Attribute::optional(ty.clone()))))
}

pub(crate) fn is_dynamic(block: &Block) -> bool {
    &*block.type_name == DYNAMIC
}

/// The type of the blocks that this one stands for.
pub(crate) fn generated_type(block: &Block) -> &str {
    block.labels.first().filter(|_| is_dynamic(block)).map_or(&block.type_name, |label| &label.text)
}

/// The parts of a `dynamic` block.
pub(crate) struct Dynamic {
    pub for_each: Expr,
    pub iterator: Str,
    pub label: Option<Expr>,
    pub content: Body,
}

impl Dynamic {
    pub fn read(block: &Block, is_labelled: bool, diags: &mut Diagnostics) -> Option<Dynamic> {
        let expected = BodySchema::new().required("for_each").optional("iterator").block("content", &[]);
        let expected = if is_labelled { expected.required("labels") } else { expected };
        let parts = block.body.content(&expected, diags);
        let iterator = match parts.attribute("iterator") {
            Some(name) => diags.absorb(iterator_name(&name.expr))?,
            None => Arc::from(generated_type(block)),
        };
        let label = match parts.attribute("labels") {
            Some(labels) => Some(diags.absorb(only_label(&labels.expr))?),
            None if is_labelled => return None,
            None => None,
        };
        let content = diags.absorb(only_content(block, &parts.blocks))?;
        Some(Dynamic { for_each: parts.attribute("for_each")?.expr.clone(), iterator, label, content })
    }
}

fn iterator_name(expr: &Expr) -> Result<Str, Diagnostic> {
    expr.as_keyword().ok_or_else(|| {
        Diagnostic::error(
            "Invalid dynamic iterator name",
            "The iterator must be a single name, without quotes.",
        )
        .at(expr.span)
    })
}

fn only_label(labels: &Expr) -> Result<Expr, Diagnostic> {
    match labels.as_list() {
        Some([only]) => Ok(only.clone()),
        _ => Err(Diagnostic::error("Invalid dynamic block labels", "These blocks take a list of one label.")
            .at(labels.span)),
    }
}

fn only_content(block: &Block, contents: &[Block]) -> Result<Body, Diagnostic> {
    const DETAIL: &str =
        "A dynamic block has exactly one \"content\" block, which describes what it generates.";
    match contents {
        [only] => Ok(only.body.clone()),
        [] => Err(Diagnostic::error("Missing dynamic content block", DETAIL).at(block.body.opening())),
        [_, extra, ..] => Err(Diagnostic::error("Extraneous dynamic content block", DETAIL).at(extra.span)),
    }
}
