//! Evaluating a body to an object of a schema.

mod dynamic;
pub(crate) mod layout;

use std::collections::BTreeMap;

use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_syntax::{Attribute, Block, Body, Content};
use terrane_value::schema::{self, NestedBlock, Nesting};
use terrane_value::{Marks, Str, Type, Value};

use crate::eval::Run;

/// What the `dynamic` block that generated a body says about everything directly in it.
#[derive(Clone, Copy, Default)]
struct Inherited {
    /// As in the reference, they go on the body's own arguments, and not on the blocks within it.
    marks: Marks,
    /// The body stands for any number of blocks, so it is checked but not evaluated.
    is_unknown: bool,
}

/// The blocks of one type, written or generated.
#[derive(Default)]
struct Blocks {
    values: Vec<Value>,
    /// The label of each, where they have one.
    keys: Vec<Str>,
    /// The header and the body's opening of each.
    spans: Vec<(Span, Span)>,
    /// Their number is not known.
    is_unknown: bool,
}

impl Run<'_> {
    pub fn decode(&mut self, body: &Body, schema: &schema::Block) -> Value {
        self.decode_body(body, schema, Inherited::default())
    }

    fn decode_body(&mut self, body: &Body, schema: &schema::Block, inherited: Inherited) -> Value {
        let content = self.reporting(|diags| layout::read(body, schema, diags));
        let mut written = self.written_members(&content, body, schema, inherited);
        let Type::Object(ty) = schema.implied_type() else { return Value::dynamic() };
        self.charge(ty.names().len() * Value::ELEMENT_BYTES, body.opening());
        let mut attributes = schema.attributes.iter().peekable();
        let members = ty.names().iter().map(|name| {
            let attribute = attributes.next_if(|(next, _)| *next == name).map(|(_, attribute)| attribute);
            written.remove(&**name).unwrap_or_else(|| match (attribute, schema.block_types.get(name)) {
                (Some(attribute), _) => Value::null(attribute.ty.clone()),
                (None, Some(nested)) => self.assemble(name, Blocks::default(), nested, body),
                (None, None) => Value::null(Type::Dynamic),
            })
        });
        Value::object_like(ty, members.collect())
    }

    fn reporting<T>(&mut self, read: impl FnOnce(&mut Diagnostics) -> T) -> T {
        let mut diags = Diagnostics::new();
        let result = read(&mut diags);
        if !diags.is_empty() {
            self.fail_all(diags);
        }
        result
    }

    fn written_members<'c>(
        &mut self,
        content: &'c Content,
        body: &Body,
        schema: &schema::Block,
        inherited: Inherited,
    ) -> BTreeMap<&'c str, Value> {
        let mut members = BTreeMap::new();
        for written in &content.attributes {
            if let Some(attribute) = schema.attributes.get(&written.name) {
                members.insert(&*written.name, self.decode_attribute(written, attribute, inherited));
            }
        }
        let mut by_type = BTreeMap::<&str, Vec<&Block>>::new();
        for block in &content.blocks {
            by_type.entry(layout::generated_type(block)).or_default().push(block);
        }
        for (name, written) in by_type {
            if let Some(nested) = schema.block_types.get(name) {
                let blocks =
                    self.decode_blocks(&written, &nested.block, nested.nesting == Nesting::Map, inherited);
                members.insert(name, self.assemble(name, blocks, nested, body));
            } else if let Some(attribute) = schema.attributes.get(name) {
                members.insert(name, self.attribute_from_blocks(&written, attribute, inherited));
            }
        }
        members
    }

    fn decode_attribute(
        &mut self,
        written: &Attribute,
        schema: &schema::Attribute,
        inherited: Inherited,
    ) -> Value {
        let unknown = || Value::unknown(schema.ty.clone());
        if inherited.is_unknown {
            return unknown().with_marks(inherited.marks);
        }
        let value = self.eval_argument(&written.expr);
        let lead = format_args!("Inappropriate value for attribute {:?}", written.name);
        let complaint = ("Incorrect attribute value type", &lead as _);
        let converted = self.convert(value, &schema.config_type(), &written.expr, complaint);
        converted.unwrap_or_else(unknown).with_marks(inherited.marks)
    }

    fn attribute_from_blocks(
        &mut self,
        written: &[&Block],
        attribute: &schema::Attribute,
        inherited: Inherited,
    ) -> Value {
        let schema = layout::element_schema(attribute);
        let Blocks { values, .. } = self.decode_blocks(written, &schema, false, inherited);
        let element = schema.implied_type().clone();
        match attribute.ty {
            // Blocks that come to nothing leave the attribute unset, which is not the same as empty.
            _ if values.is_empty() => Value::null(attribute.ty.clone()),
            _ if values.iter().any(|value| value.ty() != values[0].ty()) => self.mixed_types(written[0].span),
            Type::Set(_) => Value::set(element, values),
            _ => Value::list(element, values),
        }
    }

    fn decode_blocks(
        &mut self,
        written: &[&Block],
        schema: &schema::Block,
        is_labelled: bool,
        inherited: Inherited,
    ) -> Blocks {
        let mut blocks = Blocks { is_unknown: inherited.is_unknown, ..Blocks::default() };
        for block in written {
            if layout::is_dynamic(block) {
                self.expand(block, schema, is_labelled, inherited, &mut blocks);
            } else {
                blocks.values.push(self.decode_body(
                    &block.body,
                    schema,
                    Inherited { marks: Marks::NONE, ..inherited },
                ));
                blocks.keys.extend(block.labels.first().map(|label| label.text.clone()));
                blocks.spans.push((block.span, block.body.opening()));
            }
        }
        blocks
    }

    fn assemble(&mut self, name: &str, mut blocks: Blocks, nested: &NestedBlock, parent: &Body) -> Value {
        if blocks.is_unknown && !nested.nesting.is_single() {
            return Value::unknown(nested.implied_type());
        }
        if let Some(error) =
            wrong_count(name, &blocks, nested, parent).or_else(|| repeated_key(name, &blocks))
        {
            self.fail_all(error);
            return Value::unknown(nested.implied_type());
        }
        match nested.nesting {
            Nesting::Single | Nesting::Group => blocks.values.pop().unwrap_or_else(|| nested.empty_value()),
            Nesting::Set if blocks.values.iter().any(|value| value.ty() != blocks.values[0].ty()) => {
                self.mixed_types(blocks.spans[0].0)
            }
            Nesting::List | Nesting::Set => nested.sequence_of(blocks.values),
            Nesting::Map => nested.map_of(blocks.keys.into_iter().zip(blocks.values).collect()),
        }
    }

    fn mixed_types(&mut self, span: Span) -> Value {
        let detail = "Corresponding arguments must have the same type in all blocks of this type.";
        self.fail_all(Diagnostic::error("Inconsistent argument types in blocks", detail).at(span))
    }
}

fn wrong_count(name: &str, blocks: &Blocks, nested: &NestedBlock, parent: &Body) -> Option<Diagnostic> {
    let (count, least, most) = (blocks.values.len() as u64, nested.min_items, nested.max_items);
    let (summary, detail, span) = match nested.nesting {
        Nesting::Single | Nesting::Group if count > 1 => (
            format!("Duplicate {name} block"),
            format!("Only one {name:?} block is allowed."),
            blocks.spans[1].0,
        ),
        Nesting::Single if count == 0 && least == 1 => (
            format!("Missing {name} block"),
            format!("A block of type {name:?} is required here."),
            parent.opening(),
        ),
        Nesting::List | Nesting::Set if count < least => {
            let detail = format!("At least {least} {name:?} blocks are required.");
            (format!("Insufficient {name} blocks"), detail, parent.opening())
        }
        Nesting::List | Nesting::Set if most > 0 && count > most => {
            let detail = format!("No more than {most} {name:?} blocks are allowed.");
            (format!("Too many {name} blocks"), detail, blocks.spans[most as usize].1)
        }
        _ => return None,
    };
    Some(Diagnostic::error(summary, detail).at(span))
}

fn repeated_key(name: &str, blocks: &Blocks) -> Option<Diagnostic> {
    let mut seen = rustc_hash::FxHashSet::default();
    let repeat = blocks.keys.iter().position(|key| !seen.insert(key))?;
    let detail = format!("The labels of {name:?} blocks must be unique.");
    Some(Diagnostic::error(format!("Duplicate {name} block"), detail).at(blocks.spans[repeat].0))
}
