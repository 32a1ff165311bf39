//! The limit on what evaluation builds.
//!
//! Whatever makes a string or a collection is charged for it. When an expression has its result, all that was
//! charged for it beyond the result's weight is given back, so a loop may make and drop any amount.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use terrane_diag::{Diagnostic, Span};
use terrane_environment::memory;
use terrane_syntax::{Expr, ExprKind};
use terrane_value::Value;

use super::Run;

const MOST_AT_ONCE: usize = 512 << 20;
const MOST_IN_ALL: usize = 1 << 30;

/// Smaller results are left out of the sum, so the budget does not limit the number of ordinary objects.
const LARGE: usize = 64 << 10;

/// What the evaluations of one pass over a configuration have built and kept.
#[derive(Debug, Default)]
pub struct Budget(AtomicUsize);

impl Budget {
    /// Counts a value that is sent or stored, which spells out what it shares.
    pub fn spell_out(&self, value: &Value, span: Span) -> Result<(), Diagnostic> {
        self.keep(value.weight()).map_err(|detail| exceeded(detail, span))
    }

    /// Whether so much was kept that showing it all would take more memory than it does.
    pub fn is_much_used(&self) -> bool {
        self.0.load(Relaxed) > MOST_IN_ALL.min(memory::value_bytes()) / 8
    }

    fn keep(&self, bytes: usize) -> Result<(), String> {
        if bytes < LARGE {
            return Ok(());
        }
        room_for(bytes, self.0.load(Relaxed))?;
        self.0.fetch_add(bytes, Relaxed);
        Ok(())
    }
}

fn room_for(bytes: usize, kept: usize) -> Result<(), String> {
    let [at_once, in_all] = [MOST_AT_ONCE, MOST_IN_ALL].map(|most| most.min(memory::value_bytes()));
    if bytes > at_once {
        Err(format!("The values here exceed the limit of {} MiB.", at_once >> 20))
    } else if bytes + kept > in_all {
        Err(format!(
            "With this one, the configuration's values exceed the limit of {} MiB in all.",
            in_all >> 20
        ))
    } else {
        Ok(())
    }
}

pub(super) fn exceeded(detail: String, span: Span) -> Diagnostic {
    Diagnostic::error("Evaluation limit exceeded", detail).at(span)
}

impl Run<'_> {
    /// Computes an expression, and settles what it is charged.
    pub(super) fn build(&mut self, expr: &Expr) -> Value {
        use ExprKind::{Call, Conditional, For, Object, Splat, Template, TemplateJoin, Tuple};
        let before = self.usage.bytes;
        let value = self.compute(expr);
        let made = match expr.kind {
            Call(_) | Conditional { .. } | Template(_) | TemplateJoin(_) => value.unshared_weight(),
            For(_) | Object(_) | Splat { .. } | Tuple(_) => value.children().len() * Value::ELEMENT_BYTES,
            _ if self.usage.bytes == before => return value,
            _ => 0,
        };
        let held = (std::mem::replace(&mut self.usage.bytes, before).saturating_sub(before) + made)
            .min(value.weight());
        self.charge(held, expr.span);
        value
    }

    /// The limit on recursion suits a stack of the usual size, and a limited address space makes it smaller.
    pub(super) fn watch_stack(&mut self, span: Span) {
        const DEEP: usize = 100;
        if self.usage.recursion < DEEP {
            return;
        }
        let here = (&raw const span).addr();
        if self.usage.recursion == DEEP {
            self.usage.stack_mark = here;
        } else if here.abs_diff(self.usage.stack_mark) > memory::stack_bytes() / 4 * 3 {
            self.halt(span, "This is nested too deeply for the limit on the address space.".to_owned());
        }
    }

    pub(crate) fn charge(&mut self, bytes: usize, span: Span) {
        self.usage.bytes = self.usage.bytes.saturating_add(bytes);
        if self.usage.bytes >= LARGE {
            let kept = self.evaluator.scope.budget().map_or(0, |budget| budget.0.load(Relaxed));
            room_for(self.usage.bytes, kept).unwrap_or_else(|detail| self.halt(span, detail));
        }
    }

    /// Charges for the parts of a value that were just made.
    pub(super) fn charged(&mut self, value: Value, span: Span) -> Value {
        self.charge(value.unshared_weight(), span);
        value
    }

    /// Ends an evaluation whose result takes `bytes` for as long as the pass lasts.
    pub(crate) fn keep(&mut self, bytes: usize, span: Span) {
        if let Some(budget) = self.evaluator.scope.budget().filter(|_| !self.is_halted) {
            budget.keep(bytes).unwrap_or_else(|detail| self.halt(span, detail));
        }
    }

    pub(crate) fn bytes_built(&self) -> usize {
        self.usage.bytes
    }
}
