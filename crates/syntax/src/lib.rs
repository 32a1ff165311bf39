//! HCL: the native and JSON parsers, and the formatter.
//!
//! A file parses to a [`Body`], which holds attributes and blocks, and each block holds another body:
//!
//! ```text
//! resource "aws_vpc" "main" {      a Block, with a type and two labels
//!   cidr_block = var.range         an Attribute, whose Expr is a Traversal: a name and its steps
//! }
//! ```
//!
//! The same can be written in JSON, where nothing tells a block from an attribute that holds an object. So what a
//! body holds depends on who asks: callers pass a [`BodySchema`] and get [`Content`] back, with errors for what is
//! missing or unexpected. That works alike for both syntaxes, and for bodies merged by an override file. It also
//! lets a body be read in two goes: `count` when the file is loaded, and the rest once a provider's schema is known.
//!
//! An [`Expr`] is one shared, immutable tree for both syntaxes, and every node has its span. Nothing is evaluated
//! here, and numbers stay text. What can be told without evaluating, such as which names an expression uses
//! ([`Expr::free_traversals`]), is what the dependency graph is built from.
//!
//! The native parser never stops at the first error: a faulty item is reported and skipped. No tree is deeper than
//! [`MAX_DEPTH`], so code that walks one may recurse on a thread with a large stack. The formatter works on tokens
//! and not on the tree, which has no comments.
//!
//! Internal to terrane: this crate offers no public API.

mod body;
mod encoding;
mod expr;
mod format;
mod json;
mod lexer;
mod parser;
mod statics;
#[cfg(test)]
mod tests;
mod text;
mod walk;

use terrane_diag::{Diagnostic, Diagnostics, Source, Span};

pub use body::{Attribute, AttributeSchema, Block, BlockSchema, Body, BodySchema, Content, Label};
pub use encoding::{decode_source, restore_stray_bytes};
pub use expr::{
    BinaryOp, Call, Expr, ExprId, ExprKind, ForExpr, IndexKey, Node, ObjectItem, Step, StepKind, Traversal,
    UnaryOp,
};
pub use format::format;
pub use json::JsonString;
pub use lexer::is_unfinished;
pub use text::{is_identifier, quote};

/// How deeply brackets, blocks and templates may nest.
pub const MAX_NESTING: usize = 1000;

/// The greatest depth of an expression tree. Each operator in a chain adds a level.
pub const MAX_DEPTH: usize = 25_000;

/// Parses a file: as JSON if its name ends in `.json`, and as native syntax otherwise.
pub fn parse_file(source: &Source, diags: &mut Diagnostics) -> Body {
    if source.name.ends_with(".json") { parse_json(source, diags) } else { parse_native(source, diags) }
}

pub fn parse_native(source: &Source, diags: &mut Diagnostics) -> Body {
    /// Fewer bytes are parsed before a thread has started.
    const LEAST_PART: usize = 10_000;
    parser::file(source.into(), terrane_environment::cores::parts(source.text.len(), LEAST_PART), diags)
}

pub fn parse_json(source: &Source, diags: &mut Diagnostics) -> Body {
    json::parse_body(source, diags)
}

/// Parses a whole source as one expression. After an error the result is [`ExprKind::Invalid`].
pub fn parse_expression(source: &Source, diags: &mut Diagnostics) -> Expr {
    parser::whole_expression(source.into(), diags)
}

/// Parses a whole source as a template, as `templatefile` does.
pub fn parse_template(source: &Source, diags: &mut Diagnostics) -> Expr {
    parser::whole_template(source.into(), diags)
}

/// Parses a whole source as a reference with constant indexes, such as `module.a["b"].c`.
pub fn parse_traversal(source: &Source) -> Result<Traversal, Diagnostic> {
    parser::whole_traversal(source.into())
}

/// Like [`parse_traversal`], for text that is not worth registering. The spans are nowhere.
pub fn parse_traversal_text(text: &str) -> Result<Traversal, Diagnostic> {
    parser::whole_traversal(lexer::Input::within(text, Span::default()))
}
