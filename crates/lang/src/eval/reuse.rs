//! Evaluating a subexpression once for as long as what it reads stays the same.
//!
//! What an expression reads is observed rather than analysed: if one evaluation never looked at a loop's
//! variables, no other turn of that loop can give another result.

use parking_lot::RwLock;
use rustc_hash::FxHashMap;
use terrane_syntax::{Expr, ExprId, ExprKind};
use terrane_value::Value;

use super::Run;

/// The results that the instances of one block share within one module instance.
#[derive(Debug, Default)]
pub struct Memo {
    /// Holding each expression keeps its id from being used again.
    results: RwLock<FxHashMap<ExprId, (Expr, Value)>>,
}

/// What has been read that can change.
#[derive(Clone, Copy, Default)]
pub(super) struct Inputs {
    /// One bit for each frame.
    frames: u64,
    /// `count`, `each` or `self`.
    instance: bool,
    /// An impure function, or a frame too deep to have a bit.
    volatile: bool,
}

impl Inputs {
    pub fn note_frame(&mut self, level: usize) {
        match frame_bit(level) {
            0 => self.volatile = true,
            bit => self.frames |= bit,
        }
    }

    pub fn forget_frame(&mut self, level: usize) {
        self.frames &= !frame_bit(level);
    }

    pub fn note_reference(&mut self, root: &str) {
        self.instance |= matches!(root, "count" | "each" | "self");
    }

    pub fn note_impurity(&mut self) {
        self.volatile = true;
    }

    pub fn is_volatile(self) -> bool {
        self.volatile
    }

    fn add(&mut self, other: Inputs) {
        self.frames |= other.frames;
        self.instance |= other.instance;
        self.volatile |= other.volatile;
    }

    fn innermost_frame(self) -> Option<usize> {
        self.frames.checked_ilog2().map(|level| level as usize)
    }
}

fn frame_bit(level: usize) -> u64 {
    if level < 64 { 1 << level } else { 0 }
}

/// Results that later turns of a loop may use.
pub(super) type Reused = FxHashMap<ExprId, Entry>;

pub(super) struct Entry {
    value: Value,
    inputs: Inputs,
    /// The turn of the innermost frame that was read.
    turn: Option<u64>,
}

impl Run<'_> {
    pub(super) fn is_worth_reusing(&self, expr: &Expr) -> bool {
        use ExprKind::{Binary, Call, Conditional, For, Object, Splat, Tuple};
        let is_costly =
            matches!(expr.kind, Call(_) | For(_) | Splat { .. } | Conditional { .. } | Object(_) | Tuple(_))
                || matches!(expr.kind, Binary { op, .. } if super::operators::is_equality(op));
        is_costly && (self.evaluator.memo.is_some() || !self.frames.is_empty())
    }

    pub(super) fn reuse(&mut self, expr: &Expr) -> Value {
        if let Some(value) = self.recall(expr) {
            return value;
        }
        let (outer, failures) = (std::mem::take(&mut self.inputs), self.failures);
        let value = self.build(expr);
        if self.failures == failures && self.fatal.is_empty() && !self.inputs.volatile {
            self.remember(expr, &value);
        }
        self.inputs.add(outer);
        value
    }

    fn recall(&mut self, expr: &Expr) -> Option<Value> {
        if let Some(entry) = self.reused.get(&expr.id())
            && entry.turn == self.turn_of(entry.inputs)
        {
            self.inputs.add(entry.inputs);
            return Some(entry.value.clone());
        }
        self.evaluator.memo?.results.read().get(&expr.id()).map(|(_, value)| value.clone())
    }

    fn remember(&mut self, expr: &Expr, value: &Value) {
        let inputs = self.inputs;
        if let Some(memo) = self.evaluator.memo.filter(|_| inputs.frames == 0 && !inputs.instance) {
            memo.results.write().insert(expr.id(), (expr.clone(), value.clone()));
        } else if inputs.innermost_frame().map_or(0, |level| level + 1) < self.frames.len() {
            self.reused.insert(expr.id(), Entry { value: value.clone(), inputs, turn: self.turn_of(inputs) });
        }
    }

    fn turn_of(&self, inputs: Inputs) -> Option<u64> {
        Some(self.frames.get(inputs.innermost_frame()?)?.turn)
    }
}
