//! Bodies, and reading them against a schema.

mod json;
mod native;
mod schema;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use terrane_diag::{Diagnostic, Diagnostics, Span};

use crate::Expr;
use native::NativeBody;
pub use schema::{AttributeSchema, BlockSchema, BodySchema};

/// The inside of a file or a block. Cheap to clone.
#[derive(Clone, Debug)]
pub struct Body {
    form: Form,
    /// Names that an earlier `partial_content` took.
    taken: Option<Arc<Taken>>,
}

#[derive(Clone, Debug)]
enum Form {
    Native(Arc<NativeBody>),
    /// An object, or an array of objects.
    Json(Expr),
    /// A base and its overrides, in order.
    Merged(Arc<[Body]>),
}

#[derive(Debug)]
struct Taken {
    schema: BodySchema,
    earlier: Option<Arc<Taken>>,
}

#[derive(Clone, Debug)]
pub struct Attribute {
    pub name: Arc<str>,
    pub name_span: Span,
    pub expr: Expr,
    /// From the name to the end of the expression.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Block {
    pub type_name: Arc<str>,
    pub type_span: Span,
    pub labels: Vec<Label>,
    pub body: Body,
    /// The header: the type and the labels.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Label {
    pub text: Arc<str>,
    pub span: Span,
}

/// What a body holds of a schema, in source order. Each block has as many labels as the schema says.
#[derive(Clone, Debug, Default)]
pub struct Content {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
}

impl Content {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| &*attribute.name == name)
    }

    pub fn blocks_of<'a>(&'a self, type_name: &'a str) -> impl Iterator<Item = &'a Block> {
        self.blocks.iter().filter(move |block| &*block.type_name == type_name)
    }

    /// An attribute replaces its namesake, and blocks replace all blocks of their type.
    fn override_with(&mut self, other: Content) {
        let replaced: HashSet<&str> = other.attributes.iter().map(|new| &*new.name).collect();
        self.attributes.retain(|old| !replaced.contains(&*old.name));
        let replaced: HashSet<&str> = other.blocks.iter().map(Block::generated_type).collect();
        self.blocks.retain(|old| !replaced.contains(old.generated_type()));
        self.attributes.extend(other.attributes);
        self.blocks.extend(other.blocks);
    }
}

impl Block {
    /// The type of the blocks that this one stands for, which for `dynamic` is its label.
    fn generated_type(&self) -> &str {
        match self.labels.first() {
            Some(label) if &*self.type_name == "dynamic" => &label.text,
            _ => &self.type_name,
        }
    }
}

impl Default for Body {
    fn default() -> Body {
        Body::empty(Span::default())
    }
}

impl Body {
    pub fn empty(span: Span) -> Body {
        Body::new(Vec::new(), Vec::new(), span)
    }

    /// A body as if written in native syntax.
    pub fn new(attributes: Vec<Attribute>, blocks: Vec<Block>, span: Span) -> Body {
        Body {
            form: Form::Native(Arc::new(NativeBody { content: Content { attributes, blocks }, span })),
            taken: None,
        }
    }

    pub(crate) fn from_json(value: Expr) -> Body {
        Body { form: Form::Json(value), taken: None }
    }

    /// This body as changed by one from an override file: attributes replace their namesakes, and
    /// blocks replace all blocks of their type.
    #[must_use]
    pub fn overridden_by(&self, other: &Body) -> Body {
        let layers = self.layers().iter().chain(other.layers()).cloned().collect();
        Body { form: Form::Merged(layers), taken: None }
    }

    /// With the braces, if it has any. A merged body gives the span of its base.
    pub fn span(&self) -> Span {
        match &self.form {
            Form::Native(native) => native.span,
            Form::Json(value) => value.span,
            Form::Merged(layers) => layers.first().map(Body::span).unwrap_or_default(),
        }
    }

    pub fn is_native(&self) -> bool {
        self.layers().iter().all(|layer| matches!(layer.form, Form::Native(_)))
    }

    pub fn is_json(&self) -> bool {
        self.layers().iter().all(|layer| matches!(layer.form, Form::Json(_)))
    }

    /// Reads the body, and reports everything in it that the schema does not name.
    pub fn content(&self, schema: &BodySchema, diags: &mut Diagnostics) -> Content {
        self.read(schema, true, diags)
    }

    /// Reads what the schema names, and returns the rest as a body.
    pub fn partial_content(&self, schema: &BodySchema, diags: &mut Diagnostics) -> (Content, Body) {
        (self.read(schema, false, diags), self.without(schema))
    }

    /// Reads a body that may hold any attributes, and no blocks.
    pub fn just_attributes(&self, diags: &mut Diagnostics) -> Vec<Attribute> {
        self.merge_layers(|layer| {
            let attributes = match &layer.form {
                Form::Native(native) => native.just_attributes(layer, diags),
                Form::Json(value) => json::just_attributes(value, layer, diags),
                Form::Merged(_) => layer.just_attributes(diags),
            };
            Content { attributes, blocks: Vec::new() }
        })
        .attributes
    }

    /// Everything that is left in the body, without a schema and without checks. All that JSON holds
    /// counts as attributes.
    pub fn items(&self) -> Content {
        self.merge_layers(|layer| match &layer.form {
            Form::Native(native) => native.items(layer),
            Form::Json(value) => Content { attributes: json::properties(value, layer), blocks: Vec::new() },
            Form::Merged(_) => layer.items(),
        })
    }

    /// [`Body::items`], without a copy where nothing has been taken.
    pub fn lent_items(&self) -> Cow<'_, Content> {
        match (&self.form, &self.taken) {
            (Form::Native(native), None) => Cow::Borrowed(&native.content),
            _ => Cow::Owned(self.items()),
        }
    }

    fn read(&self, schema: &BodySchema, exhaustive: bool, diags: &mut Diagnostics) -> Content {
        let content = self.merge_layers(|layer| match &layer.form {
            Form::Native(native) => native.read(layer, schema, exhaustive, diags),
            Form::Json(value) => json::read(value, layer, schema, exhaustive, diags),
            Form::Merged(_) => layer.read(schema, exhaustive, diags),
        });
        for missing in
            schema.attributes().iter().filter(|a| a.required && content.attribute(&a.name).is_none())
        {
            let detail = format!("The argument {:?} is required, and is not set here.", missing.name);
            diags.push(
                Diagnostic::error("Missing required argument", detail)
                    .of_kind(terrane_diag::Kind::Missing)
                    .at(self.opening()),
            );
        }
        content
    }

    /// Where something that the body lacks is reported: its opening brace, or in JSON the closing one.
    pub fn opening(&self) -> Span {
        let span = self.span();
        if self.is_json() {
            return Span { start: span.end.saturating_sub(1), ..span };
        }
        Span { end: span.end.min(span.start.saturating_add(1)), ..span }
    }

    fn layers(&self) -> &[Body] {
        match &self.form {
            Form::Merged(layers) => layers,
            _ => std::slice::from_ref(self),
        }
    }

    fn merge_layers(&self, read: impl FnMut(&Body) -> Content) -> Content {
        let merge = |mut base: Content, next| {
            base.override_with(next);
            base
        };
        self.layers().iter().map(read).reduce(merge).unwrap_or_default()
    }

    fn without(&self, schema: &BodySchema) -> Body {
        if let Form::Merged(layers) = &self.form {
            return Body {
                form: Form::Merged(layers.iter().map(|l| l.without(schema)).collect()),
                taken: None,
            };
        }
        if matches!(&self.form, Form::Native(native) if !native.has_any_of(schema)) {
            return self.clone();
        }
        let taken = Taken { schema: schema.clone(), earlier: self.taken.clone() };
        Body { form: self.form.clone(), taken: Some(Arc::new(taken)) }
    }

    fn taken_schemas(&self) -> impl Iterator<Item = &BodySchema> {
        std::iter::successors(self.taken.as_deref(), |it| it.earlier.as_deref()).map(|it| &it.schema)
    }

    fn attribute_is_taken(&self, name: &Arc<str>) -> bool {
        self.taken_schemas().any(|schema| schema.has_attribute(name))
    }

    fn block_is_taken(&self, type_name: &Arc<str>) -> bool {
        self.taken_schemas().any(|schema| schema.find_block(type_name).is_some())
    }
}

/// Reports and removes each attribute whose name an earlier one has.
pub(crate) fn remove_redefinitions(attributes: &mut Vec<Attribute>, summary: &str, diags: &mut Diagnostics) {
    let repeats =
        |(at, a): (usize, &Attribute)| attributes[..at].iter().any(|earlier| earlier.name == a.name);
    if attributes.len() <= 16 && !attributes.iter().enumerate().any(repeats) {
        return;
    }
    let mut seen = HashMap::with_capacity(attributes.len());
    attributes.retain(|attribute| {
        let first = *seen.entry(attribute.name.clone()).or_insert(attribute.name_span);
        if first != attribute.name_span {
            let detail = format!("The argument {:?} was already set at {first}.", attribute.name);
            let error =
                Diagnostic::error(summary, detail).at(attribute.name_span).label(first, "first set here");
            diags.push(error.hint("Set each argument only once."));
        }
        first == attribute.name_span
    });
}
