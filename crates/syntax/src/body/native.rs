//! Reading a body that was written in the native syntax.

use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};

use super::{Attribute, Block, BlockSchema, Body, BodySchema, Content};

#[derive(Debug)]
pub(super) struct NativeBody {
    pub content: Content,
    pub span: Span,
}

impl NativeBody {
    pub fn read(
        &self,
        view: &Body,
        schema: &BodySchema,
        exhaustive: bool,
        diags: &mut Diagnostics,
    ) -> Content {
        let mut content = Content::default();
        if exhaustive {
            content.blocks.reserve_exact(self.content.blocks.len());
        }
        for attribute in self.attributes_left(view) {
            if schema.has_attribute(&attribute.name) {
                content.attributes.push(attribute.clone());
            } else if exhaustive {
                diags.push(unsupported_argument(attribute, schema));
            }
        }
        for block in self.blocks_left(view) {
            match schema.find_block(&block.type_name) {
                Some(expected) if expected.labels.len() == block.labels.len() => {
                    content.blocks.push(block.clone())
                }
                Some(expected) => diags.push(wrong_labels(block, expected)),
                None if exhaustive => diags.push(unsupported_block(block, schema)),
                None => {}
            }
        }
        content
    }

    pub fn just_attributes(&self, view: &Body, diags: &mut Diagnostics) -> Vec<Attribute> {
        for block in self.blocks_left(view) {
            let name = &block.type_name;
            let error =
                Diagnostic::error(format!("Unexpected {name:?} block"), "Blocks are not allowed here.");
            diags.push(error.at(block.type_span).hint(equals_hint(name)));
        }
        self.attributes_left(view).cloned().collect()
    }

    pub fn items(&self, view: &Body) -> Content {
        Content {
            attributes: self.attributes_left(view).cloned().collect(),
            blocks: self.blocks_left(view).cloned().collect(),
        }
    }

    pub fn has_any_of(&self, schema: &BodySchema) -> bool {
        self.content.attributes.iter().any(|attribute| schema.has_attribute(&attribute.name))
            || self.content.blocks.iter().any(|block| schema.find_block(&block.type_name).is_some())
    }

    fn attributes_left(&self, view: &Body) -> impl Iterator<Item = &Attribute> {
        self.content.attributes.iter().filter(|attribute| !view.attribute_is_taken(&attribute.name))
    }

    fn blocks_left(&self, view: &Body) -> impl Iterator<Item = &Block> {
        self.content.blocks.iter().filter(|block| !view.block_is_taken(&block.type_name))
    }
}

fn equals_hint(name: &str) -> String {
    format!("Did you mean the argument {name:?}? Give it a value with an equals sign: {name} = ...")
}

fn unsupported_argument(attribute: &Attribute, schema: &BodySchema) -> Diagnostic {
    let name = &attribute.name;
    let hint = match schema.find_block(name) {
        Some(_) => Some(format!("Did you mean a block of type {name:?}? Write it without the equals sign.")),
        None => did_you_mean(name, schema.attribute_names()),
    };
    Diagnostic::error("Unsupported argument", format!("An argument named {name:?} is not expected here."))
        .at(attribute.name_span)
        .maybe_hint(hint)
}

fn unsupported_block(block: &Block, schema: &BodySchema) -> Diagnostic {
    let name = &block.type_name;
    let hint = if schema.has_attribute(name) {
        Some(equals_hint(name))
    } else {
        did_you_mean(name, schema.block_types())
    };
    Diagnostic::error("Unsupported block type", format!("Blocks of type {name:?} are not expected here."))
        .at(block.type_span)
        .maybe_hint(hint)
}

fn wrong_labels(block: &Block, expected: &BlockSchema) -> Diagnostic {
    let name = &block.type_name;
    let detail = match expected.labels {
        [] => format!("A {name} block takes no labels."),
        [only] => format!("A {name} block takes one label: {only}."),
        several => format!("A {name} block takes {} labels: {}.", several.len(), several.join(", ")),
    };
    match (block.labels.get(expected.labels.len()), expected.labels.get(block.labels.len())) {
        (Some(extra), _) => Diagnostic::error(format!("Extraneous label for {name}"), detail).at(extra.span),
        (None, missing) => {
            Diagnostic::error(format!("Missing {} for {name}", missing.unwrap_or(&"label")), detail)
                .at(block.body.opening())
        }
    }
}
