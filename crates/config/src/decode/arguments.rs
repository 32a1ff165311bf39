//! Reading the arguments that many kinds of block share.

use terrane_diag::{Diagnostic, Diagnostics, Span};
use terrane_lang::constant;
use terrane_syntax::{Block, Body, Content, Expr, ExprKind, Traversal, is_identifier};
use terrane_value::{Type, Value, convert};

use super::duplicate;
use crate::{Constraints, Repetition, Versioned};

/// Arguments that are read without evaluation. Each method gives nothing for one that is absent or faulty.
pub(crate) trait Arguments {
    fn expr(&self, name: &str) -> Option<&Expr>;

    /// The one block of a type.
    fn only_block(&self, type_name: &str, diags: &mut Diagnostics) -> Option<&Block>;

    fn literal(&self, name: &str, ty: &Type, diags: &mut Diagnostics) -> Option<Value> {
        let expr = self.expr(name)?;
        let reason = match convert(&diags.absorb(constant(expr))?, ty) {
            Ok(value) if !value.is_null() => return Some(value),
            Ok(_) => "null value is not allowed".to_owned(),
            Err(error) => error.to_string(),
        };
        diags.push(
            Diagnostic::error("Unsuitable value type", format!("Unsuitable {name}: {reason}.")).at(expr.span),
        );
        None
    }

    fn string(&self, name: &str, diags: &mut Diagnostics) -> Option<String> {
        self.literal(name, &Type::String, diags)?.as_str().map(str::to_owned)
    }

    fn flag(&self, name: &str, diags: &mut Diagnostics) -> Option<bool> {
        self.literal(name, &Type::Bool, diags)?.as_bool()
    }

    /// The meaning of a bare word from a fixed set.
    fn keyword<T: Copy>(&self, name: &str, choices: &[(&str, T)], diags: &mut Diagnostics) -> Option<T> {
        let expr = self.expr(name)?;
        let word = unquoted(expr, "keywords", diags).as_keyword();
        let choice = choices.iter().find(|(choice, _)| word.as_deref() == Some(choice));
        if choice.is_none() {
            let words = choices.iter().map(|(word, _)| *word).collect::<Vec<_>>().join(" or ");
            let detail = format!("The {name} argument is one of these keywords: {words}.");
            diags.push(Diagnostic::error(format!("Invalid {name:?} keyword"), detail).at(expr.span));
        }
        choice.map(|(_, meaning)| *meaning)
    }

    /// The items of a list that is written out.
    fn list(&self, name: &str, diags: &mut Diagnostics) -> &[Expr] {
        let Some(expr) = self.expr(name) else { return &[] };
        expr.as_list().unwrap_or_else(|| {
            let error = Diagnostic::error("Invalid expression", "A static list expression is required.");
            diags.push(
                error.at(expr.span).hint(format!("Write the items of {name} between square brackets.")),
            );
            &[]
        })
    }

    fn references(&self, name: &str, diags: &mut Diagnostics) -> Vec<Traversal> {
        self.list(name, diags).iter().filter_map(|item| reference(item, diags)).collect()
    }

    fn constraints(&self, name: &str, versioned: Versioned, diags: &mut Diagnostics) -> Constraints {
        let parsed = self.expr(name).and_then(|expr| {
            let value = diags.absorb(constant(expr))?;
            diags.absorb(Constraints::from_value(&value, versioned, expr.span))
        });
        parsed.unwrap_or_default()
    }
}

impl Arguments for Content {
    fn expr(&self, name: &str) -> Option<&Expr> {
        self.attribute(name).map(|attribute| &attribute.expr)
    }

    fn only_block(&self, type_name: &str, diags: &mut Diagnostics) -> Option<&Block> {
        let mut blocks = self.blocks.iter().filter(|block| &*block.type_name == type_name);
        let first = blocks.next()?;
        for again in blocks {
            let (summary, subject) =
                (format!("Duplicate {type_name} block"), format!("The {type_name} block"));
            diags.push(duplicate(summary, &subject, first.span, again.span).hint("Merge the two."));
        }
        Some(first)
    }
}

impl Constraints {
    /// A null allows every version.
    pub(crate) fn from_value(
        value: &Value,
        versioned: Versioned,
        span: Span,
    ) -> Result<Constraints, Diagnostic> {
        let invalid = |detail: String| Diagnostic::error("Invalid version constraint", detail).at(span);
        let text = convert(value, &Type::String).map_err(|_| invalid("A string is required.".into()))?;
        let parse = |text| {
            Constraints::parse(text, versioned)
                .map_err(|why| invalid(format!("{text:?} is not valid: {why}.")))
        };
        text.as_str().map_or(Ok(Constraints::default()), parse)
    }
}

/// The value of an argument that may also be computed, if it is not. In JSON, a string is then a template.
pub(super) fn as_constant(expr: &Expr) -> Option<Value> {
    let is_template = matches!(&expr.kind, ExprKind::JsonString(string) if string.text().contains("${"));
    constant(expr).ok().filter(|_| !is_template)
}

/// A reference with constant keys.
pub(crate) fn reference(expr: &Expr, diags: &mut Diagnostics) -> Option<Traversal> {
    let expr = unquoted(expr, "references", diags);
    diags.absorb(static_reference(&expr))
}

pub(super) fn static_reference(expr: &Expr) -> Result<Traversal, Diagnostic> {
    expr.as_traversal().ok_or_else(|| {
        let detail =
            "A single static reference is required: names and constant keys, without any calculation.";
        Diagnostic::error("Invalid expression", detail).at(expr.span)
    })
}

/// Terraform 0.11 needed quotes around references and keywords, and they still work.
pub(super) fn unquoted(expr: &Expr, what: &str, diags: &mut Diagnostics) -> Expr {
    let Some(traversal) = expr.as_quoted_traversal() else { return expr.clone() };
    let warning = Diagnostic::warning(format!("Quoted {what} are deprecated"), "This is not a string.");
    diags.push(warning.at(expr.span).hint("Remove the quotes."));
    Expr::new(ExprKind::Traversal(traversal), expr.span)
}

pub(crate) fn check_name(name: &str, span: Span, what: &str, diags: &mut Diagnostics) {
    if !is_identifier(name) {
        let detail = "A name starts with a letter or an underscore, and holds only letters, digits, underscores \
                      and dashes.";
        diags.push(Diagnostic::error(format!("Invalid {what} name"), detail).at(span));
    }
}

/// `count` or `for_each` from the block, or `enabled` from its `lifecycle`.
pub(super) fn repetition(block: &Content, lifecycle: &Content, diags: &mut Diagnostics) -> Repetition {
    let written = [block.attribute("count"), lifecycle.attribute("enabled"), block.attribute("for_each")];
    let mut written = written.into_iter().flatten();
    let Some(first) = written.next() else { return Repetition::Single };
    for other in written {
        let summary = format!("Invalid combination of {:?} and {:?}", first.name, other.name);
        let error = Diagnostic::error(summary, "Only one argument may say how many instances there are.");
        let (earlier, later) = (first.name_span.min(other.name_span), first.name_span.max(other.name_span));
        diags.push(error.at(if earlier.source == later.source { earlier.to(later) } else { later }));
    }
    match &*first.name {
        "count" => Repetition::Count(first.expr.clone()),
        "for_each" => Repetition::ForEach(first.expr.clone()),
        _ => Repetition::Enabled(first.expr.clone()),
    }
}

/// The rest of a body, with what its `_` block holds: arguments whose names the language itself uses.
pub(super) fn with_escaped(rest: Body, content: &Content, diags: &mut Diagnostics) -> Body {
    let Some(escaped) = content.only_block("_", diags) else { return rest };
    let outside = rest.items();
    for again in escaped.body.items().attributes {
        if let Some(first) = outside.attribute(&again.name) {
            let subject = format!("The argument {:?}", again.name);
            diags.push(duplicate("Duplicate argument", &subject, first.name_span, again.name_span));
        }
    }
    rest.overridden_by(&escaped.body)
}

pub(super) fn refuse_reserved(content: &Content, names: &[&str], owner: &str, diags: &mut Diagnostics) {
    let attributes = content.attributes.iter().map(|it| (&it.name, it.name_span, "argument name"));
    let blocks = content.blocks.iter().map(|it| (&it.type_name, it.type_span, "block type name"));
    for (name, span, what) in attributes.chain(blocks).filter(|(name, ..)| names.contains(&&***name)) {
        let detail = format!("The {what} {name:?} is reserved for future use.");
        diags.push(Diagnostic::error(format!("Reserved {what} in {owner} block"), detail).at(span));
    }
}
