//! What can be told about bodies and references without evaluating them.

use terrane_diag::{Diagnostic, Diagnostics, Span, did_you_mean};
use terrane_syntax::{Body, Expr, ExprKind, IndexKey, Step, StepKind, Traversal};
use terrane_value::schema::{Block, NestedBlock, Nesting};
use terrane_value::{Kind, PathStep, Str, Value};

use crate::decode::layout::{self, Dynamic};
use crate::{ProviderCall, traverse};

/// An expression that decoding a body may evaluate.
pub struct BodyArgument {
    pub expr: Expr,
    /// It is in the content of a `dynamic` block, so it is evaluated only if that generates something.
    pub is_generated: bool,
    iterators: Vec<Str>,
}

impl BodyArgument {
    /// Its references, apart from the ones to the iterators of `dynamic` blocks.
    pub fn traversals(&self) -> impl Iterator<Item = &Traversal> {
        self.expr.free_traversals().into_iter().filter(|it| !self.iterators.contains(&it.root))
    }
}

/// Faults in the body are left for decoding to report.
pub fn body_arguments(body: &Body, schema: &Block) -> Vec<BodyArgument> {
    let mut found = Vec::new();
    visit(body, schema, &mut Vec::new(), &mut found);
    found
}

fn visit(body: &Body, schema: &Block, iterators: &mut Vec<Str>, found: &mut Vec<BodyArgument>) {
    let argument = |expr: &Expr, iterators: &[Str], is_generated| BodyArgument {
        expr: expr.clone(),
        is_generated,
        iterators: iterators.to_vec(),
    };
    let content = layout::read(body, schema, &mut Diagnostics::new());
    found.extend(content.attributes.iter().map(|it| argument(&it.expr, iterators, !iterators.is_empty())));
    for block in &content.blocks {
        let name = layout::generated_type(block);
        let nested = schema.block_types.get(name);
        let from_attribute = schema.attributes.get(name).map(layout::element_schema);
        let Some(inner) = nested.map(|nested| &nested.block).or(from_attribute.as_ref()) else { continue };
        if !layout::is_dynamic(block) {
            visit(&block.body, inner, iterators, found);
            continue;
        }
        let is_labelled = nested.is_some_and(|nested| nested.nesting == Nesting::Map);
        let Some(dynamic) = Dynamic::read(block, is_labelled, &mut Diagnostics::new()) else { continue };
        // The reference resolves what shapes the blocks, at every depth, before it generates any.
        found.push(argument(&dynamic.for_each, iterators, false));
        iterators.push(dynamic.iterator);
        found.extend(dynamic.label.iter().map(|label| argument(label, iterators, false)));
        visit(&dynamic.content, inner, iterators, found);
        iterators.pop();
    }
}

/// The provider functions that an expression calls.
pub fn provider_calls(expr: &Expr) -> Vec<ProviderCall> {
    let mut found = Vec::new();
    expr.walk(&mut |part| {
        if let ExprKind::Call(call) = &part.kind {
            found.extend(ProviderCall::of(call));
        }
    });
    found
}

/// Whether an expression's value depends on its references alone, and on no file, clock or provider.
pub fn is_pure(expr: &Expr) -> bool {
    let mut is_pure = true;
    expr.walk(&mut |part| {
        let ExprKind::Call(call) = &part.kind else { return };
        is_pure &= crate::functions::lookup(&call.name).is_some_and(|it| !it.is_contextual);
    });
    is_pure
}

/// Whether an expression calls an `assume…` function. Its value can then be known before it has been checked.
pub fn has_assumptions(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| {
        let ExprKind::Call(call) = &part.kind else { return };
        found |= crate::functions::lookup(&call.name).is_some_and(|it| it.name.starts_with("assume"));
    });
    found
}

/// Checks the steps after a resource instance against its schema, and warns of deprecated attributes.
pub fn check_traversal(schema: &Block, steps: &[Step]) -> Diagnostics {
    let Some((step, rest)) = steps.split_first() else { return Diagnostics::new() };
    let StepKind::Attr(name) = &step.kind else {
        let error = Diagnostic::error("Invalid index operation", "Only attribute access is allowed here.");
        return error.at(step.span).hint("Write a dot and the attribute's name.").into();
    };
    if let Some(nested) = schema.block_types.get(name) {
        return check_nested(name, nested, rest);
    }
    let Some(attribute) = schema.attributes.get(name) else {
        let detail = format!("The schema of this object has no attribute or block named {name:?}.");
        let hint = did_you_mean(name, schema.attributes.keys().chain(schema.block_types.keys()));
        return Diagnostic::error("Unsupported attribute", detail).at(step.span).maybe_hint(hint).into();
    };
    let mut diags = Diagnostics::new();
    if attribute.deprecated {
        let detail = format!("The attribute {name:?} is deprecated. The provider's documentation says more.");
        diags.push(Diagnostic::warning("Deprecated attribute", detail).at(step.span));
    }
    if !rest.is_empty() {
        diags.absorb(traverse(&Value::unknown(attribute.ty.clone()), rest));
    }
    diags
}

/// [`check_traversal`] for a path that was written at `span`.
pub fn check_path(schema: &Block, path: &[PathStep], span: Span) -> Diagnostics {
    let kind = |step: &PathStep| match step {
        PathStep::Attr(name) => StepKind::Attr(name.clone()),
        PathStep::Index(key) => StepKind::Index(match key.kind() {
            Kind::String(text) => IndexKey::String(text.clone()),
            Kind::Number(number) => IndexKey::Number(number.to_string().into()),
            _ => key.as_bool().map_or(IndexKey::Null, IndexKey::Bool),
        }),
    };
    check_traversal(schema, &path.iter().map(|step| Step { kind: kind(step), span }).collect::<Vec<_>>())
}

fn check_nested(name: &str, nested: &NestedBlock, steps: &[Step]) -> Diagnostics {
    let Some((step, rest)) = steps.split_first() else { return Diagnostics::new() };
    let error = match (nested.nesting, &step.kind) {
        (Nesting::Single | Nesting::Group, _) => return check_traversal(&nested.block, steps),
        (Nesting::Map, _) | (Nesting::List, StepKind::Index(_)) => {
            return check_traversal(&nested.block, rest);
        }
        (Nesting::List, StepKind::Attr(_)) => {
            Diagnostic::error("Invalid operation", format!("The {name:?} blocks are a list of objects."))
                .hint("Pick one by its position, such as [0].")
        }
        (Nesting::Set, _) => {
            let detail =
                format!("The {name:?} blocks are a set of objects, which have neither positions nor keys.");
            Diagnostic::error("Cannot index a set value", detail).hint("Use a for expression, or one().")
        }
    };
    error.at(step.span).into()
}

/// Where the value at `path` was written, or the nearest place around it.
pub fn path_span(body: &Body, path: &[PathStep]) -> Span {
    let nearest = body.opening();
    let Some((name, rest)) = path.split_first().and_then(|(step, rest)| Some((step.name()?, rest))) else {
        return nearest;
    };
    let items = body.items();
    if let Some(attribute) = items.attribute(name) {
        return element_span(&attribute.expr, rest);
    }
    let blocks: Vec<_> = items.blocks.iter().filter(|block| layout::generated_type(block) == name).collect();
    let (block, rest) = match rest.split_first() {
        Some((PathStep::Index(key), rest)) => {
            let by_position = key.as_number().and_then(|position| blocks.get(position.as_usize()?));
            let by_label =
                blocks.iter().find(|it| it.labels.first().map(|label| &*label.text) == key.as_str());
            (by_position.or(by_label).or(blocks.first()), rest)
        }
        _ => (blocks.first(), rest),
    };
    match block {
        Some(block) if layout::is_dynamic(block) => {
            block.body.items().blocks.first().map_or(block.span, |content| path_span(&content.body, rest))
        }
        Some(block) => path_span(&block.body, rest),
        None => nearest,
    }
}

fn element_span(expr: &Expr, path: &[PathStep]) -> Span {
    let inner = path.split_first().and_then(|(step, rest)| {
        let element = match (&expr.kind, step) {
            (ExprKind::Tuple(items), PathStep::Index(key)) => items.get(key.as_number()?.as_usize()?)?,
            (ExprKind::Object(items), _) => {
                let name = step.name()?;
                &items.iter().find(|item| item.key.as_key().as_deref() == Some(name))?.value
            }
            _ => return None,
        };
        Some(element_span(element, rest))
    });
    inner.unwrap_or(expr.span)
}
