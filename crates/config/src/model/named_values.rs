//! Variables, locals and outputs.

use std::sync::OnceLock;

use terrane_diag::Span;
use terrane_lang::Constraint;
use terrane_syntax::{Expr, Traversal};
use terrane_value::Value;

use super::Name;

/// A `variable` block.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Name,
    pub description: Option<String>,
    /// Of type `Dynamic` when there is none.
    pub constraint: Constraint,
    /// Whether there is a `type` argument, which decides how `-var` text is read.
    pub has_type: bool,
    /// Already converted. A variable without one is required.
    pub default: Option<Value>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub nullable: bool,
    /// The `const` argument: whether the value must be known early, or may not be used early. By default, neither.
    pub constant: Option<bool>,
    pub deprecated: Option<String>,
    pub validations: Vec<Condition>,
    pub span: Span,
}

/// One argument of a `locals` block.
#[derive(Clone, Debug)]
pub struct Local {
    pub name: Name,
    pub expr: Expr,
    pub span: Span,
    /// Its value, once a walk has found that it is the same for every input and in every call of the module.
    pub constant: OnceLock<Value>,
}

/// An `output` block.
#[derive(Clone, Debug)]
pub struct Output {
    pub name: Name,
    pub description: Option<String>,
    pub expr: Expr,
    /// Of type `Dynamic` when there is none.
    pub constraint: Constraint,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<String>,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
    pub span: Span,
}

/// A `validation`, `precondition`, `postcondition` or `assert` block.
#[derive(Clone, Debug)]
pub struct Condition {
    pub condition: Expr,
    pub error_message: Expr,
    pub span: Span,
}
