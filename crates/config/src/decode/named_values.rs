//! `variable` and `output` blocks.

use std::sync::LazyLock;

use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Constraint, constant, type_constraint};
use terrane_syntax::{BodySchema, Content, Expr, ExprKind};
use terrane_value::{Type, Value};

use super::checks::conditions;
use super::declarations::Declaration;
use super::{Arguments, check_name, module_call};
use crate::{Condition, Output, Variable};

static VARIABLE: LazyLock<BodySchema> = LazyLock::new(|| {
    BodySchema::new()
        .attributes_named(&[
            "description",
            "default",
            "type",
            "sensitive",
            "ephemeral",
            "deprecated",
            "nullable",
            "const",
        ])
        .block("validation", &[])
});

static OUTPUT: LazyLock<BodySchema> = LazyLock::new(|| {
    BodySchema::new()
        .required("value")
        .attributes_named(&["description", "type", "depends_on", "sensitive", "ephemeral", "deprecated"])
        .block("precondition", &[])
        .block("postcondition", &[])
});

pub(super) fn variable(declaration: &Declaration, diags: &mut Diagnostics) -> Variable {
    let (name, name_span) = (declaration.name(), declaration.block.labels[0].span);
    check_name(&name, name_span, "variable", diags);
    if module_call::is_reserved(&name) {
        let detail =
            format!("The name {name:?} is reserved, because it has a meaning of its own in module blocks.");
        diags.push(Diagnostic::error("Invalid variable name", detail).at(name_span));
    }
    let content = declaration.body().content(&VARIABLE, diags);
    let constraint =
        content.expr("type").and_then(|expr| diags.absorb(variable_type(expr))).unwrap_or_default();
    let nullable = content.flag("nullable", diags).unwrap_or(true);
    let default = content
        .expr("default")
        .map(|expr| diags.absorb(default_value(expr, &constraint, nullable)).unwrap_or_else(Value::dynamic));
    if let Some(expr) = content.expr("default") {
        crate::lint::ignored_attributes(expr, &constraint.ty, &name, diags);
    }
    let validations = conditions(&content, "validation", diags);
    diags.extend(validations.iter().filter_map(|validation| unrelated(validation, &name)));
    Variable {
        name,
        description: content.string("description", diags),
        constraint,
        has_type: content.expr("type").is_some(),
        default,
        sensitive: content.flag("sensitive", diags).unwrap_or(false),
        ephemeral: content.flag("ephemeral", diags).unwrap_or(false),
        nullable,
        constant: content.flag("const", diags),
        deprecated: deprecation(&content, diags),
        validations,
        span: declaration.block.span,
    }
}

fn variable_type(expr: &Expr) -> Result<Constraint, Diagnostics> {
    if let ExprKind::String(quoted) = &expr.kind {
        let modern = if matches!(&**quoted, "list" | "map") {
            format!("{quoted}(string)")
        } else {
            quoted.to_string()
        };
        let error = Diagnostic::error("Invalid quoted type constraints", "A type is written without quotes.");
        return Err(error.at(expr.span).hint(format!("Write type = {modern}.")).into());
    }
    // Terraform 0.11 had these two without an element type.
    match expr.as_keyword().as_deref() {
        Some("list") => Ok(Type::list(Type::Dynamic).into()),
        Some("map") => Ok(Type::map(Type::Dynamic).into()),
        _ => type_constraint(expr),
    }
}

fn default_value(expr: &Expr, constraint: &Constraint, nullable: bool) -> Result<Value, Diagnostics> {
    let detail = match constraint.convert(&constant(expr)?) {
        Ok(value) if nullable || !value.is_null() => return Ok(value),
        Ok(_) => "The default cannot be null, because the variable has nullable = false.".to_owned(),
        Err(error) => {
            format!("The default does not fit the variable's type: {error}.")
        }
    };
    Err(Diagnostic::error("Invalid default value for variable", detail).at(expr.span).into())
}

fn unrelated(validation: &Condition, name: &str) -> Option<Diagnostic> {
    let references = validation.condition.free_traversals();
    let tests_it =
        references.iter().any(|it| &*it.root == "var" && it.attr(0).is_some_and(|attr| &**attr == name));
    (!tests_it).then(|| {
        let detail = format!("The condition must refer to var.{name}, or it tests nothing about it.");
        Diagnostic::error("Invalid variable validation condition", detail).at(validation.condition.span)
    })
}

fn deprecation(content: &Content, diags: &mut Diagnostics) -> Option<String> {
    let message = content.string("deprecated", diags)?;
    if message.trim().is_empty() {
        let error = Diagnostic::error("Invalid `deprecated` value", "The message must not be empty.");
        diags.push(error.at(content.expr("deprecated")?.span).hint("Say what to use instead."));
    }
    Some(message)
}

pub(super) fn output(declaration: &Declaration, diags: &mut Diagnostics) -> Output {
    let (name, span) = (declaration.name(), declaration.block.span);
    check_name(&name, declaration.block.labels[0].span, "output", diags);
    let content = declaration.body().content(&OUTPUT, diags);
    for block in content.blocks_of("postcondition") {
        let error = Diagnostic::error("Postconditions are not allowed", "An output has only preconditions.");
        diags.push(error.at(block.type_span));
    }
    Output {
        name,
        description: content.string("description", diags),
        expr: content.expr("value").cloned().unwrap_or_else(|| Expr::new(ExprKind::Invalid, span)),
        constraint: content.expr("type").and_then(|it| diags.absorb(type_constraint(it))).unwrap_or_default(),
        sensitive: content.flag("sensitive", diags).unwrap_or(false),
        ephemeral: content.flag("ephemeral", diags).unwrap_or(false),
        deprecated: deprecation(&content, diags),
        depends_on: content.references("depends_on", diags),
        preconditions: conditions(&content, "precondition", diags),
        span,
    }
}
