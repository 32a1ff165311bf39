//! String templates.

use std::fmt::Write;

use terrane_diag::Span;
use terrane_syntax::{Expr, ExprKind};
use terrane_value::{Kind, Marks, Refinement, Type, Value};

use super::Run;

const MAX_STRING_BYTES: usize = 1 << 27;

/// The reference promises no more than this of the start of an unknown string.
const MAX_PREFIX_BYTES: usize = 128;

/// The text up to the first unknown part.
#[derive(Default)]
struct Rendering {
    text: String,
    marks: Marks,
    is_unknown: bool,
}

impl Run<'_> {
    pub(super) fn template(&mut self, parts: &[Expr], span: Span) -> Value {
        let failures = self.failures;
        let mut out = Rendering { text: String::with_capacity(64), ..Rendering::default() };
        for part in parts {
            match &part.kind {
                ExprKind::String(_) if out.is_unknown => {}
                ExprKind::String(text) => out.text.push_str(text),
                _ => {
                    let value = self.eval(part);
                    self.append(value, part, &mut out, span);
                }
            }
        }
        if !out.is_unknown {
            return Value::string(out.text).with_marks(out.marks);
        }
        let start = &out.text[..out.text.floor_char_boundary(MAX_PREFIX_BYTES)];
        let prefix = Refinement::stable_prefix(start).filter(|_| self.failures == failures);
        Value::refined(Type::String, Refinement { prefix, ..Refinement::not_null() }).with_marks(out.marks)
    }

    pub(super) fn template_join(&mut self, each: &Expr) -> Value {
        let turns = self.eval(each);
        // The reference drops the marks of what is unknown here.
        if !turns.is_known() {
            return Value::unknown(Type::String);
        }
        let mut out = Rendering { marks: turns.marks(), ..Rendering::default() };
        for turn in turns.children() {
            if !turn.is_known() {
                return Value::unknown(Type::String).with_marks(turns.marks());
            }
            self.append(turn.clone(), each, &mut out, each.span);
        }
        Value::string(out.text).with_marks(out.marks)
    }

    fn append(&mut self, value: Value, part: &Expr, out: &mut Rendering, span: Span) {
        const SUMMARY: &str = "Invalid template interpolation value";
        if !value.is_null() {
            out.marks |= value.marks();
        }
        match value.kind() {
            Kind::Unknown(_) => out.is_unknown = true,
            Kind::String(_) | Kind::Number(_) | Kind::Bool(_) if out.is_unknown => {}
            Kind::String(text) if out.text.len() + text.len() > MAX_STRING_BYTES => {
                self.halt(span, format!("This string exceeds the limit of {} MiB.", MAX_STRING_BYTES >> 20));
            }
            Kind::String(text) => {
                out.text.push_str(text);
                self.charge(text.len(), span);
            }
            Kind::Number(number) => _ = write!(out.text, "{number}"),
            Kind::Bool(truth) => _ = write!(out.text, "{truth}"),
            Kind::Null(_) => {
                self.fail(part, SUMMARY, || {
                    "The expression result is null, which cannot be part of a string.".into()
                });
            }
            _ => {
                let ty = value.ty();
                let detail = || format!("A string is required, but this is of type {}.", ty.friendly_name());
                self.fail(part, SUMMARY, detail);
            }
        }
    }
}
