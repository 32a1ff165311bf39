//! Evaluating in a module instance that is no longer declared, for the objects that it leaves behind.
//!
//! Its variables and locals are worked out from the call's arguments, with the key that the instance had. All else
//! went with the instance and is unknown, as is whatever fails without it.

use std::cell::{Cell, RefCell};

use rustc_hash::FxHashMap;
use terrane_addr::{ModuleInstance, Reference};
use terrane_config::Variable;
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Evaluator, Scope};
use terrane_syntax::{Expr, Traversal};
use terrane_value::Value;

use super::{FIRST_FRAME, Place, Repeat, Walk};
use crate::graph::{ModuleId, NodeId, NodeKind};

/// How long a chain of locals and variables is followed, since each link recurses.
const MAX_CHAIN: usize = 100;

#[derive(Default)]
struct Found {
    values: RefCell<FxHashMap<NodeId, Value>>,
    chain: Cell<usize>,
}

#[derive(Clone)]
struct Departed<'w, 'a> {
    walk: &'w Walk<'a>,
    module: ModuleId,
    address: ModuleInstance,
    repeat: Repeat,
    found: &'w Found,
}

impl Walk<'_> {
    /// What a reference to `node` gives in an instance of its module that is no longer declared.
    pub(super) fn departed_value(&self, node: NodeId, address: &ModuleInstance) -> Value {
        let (module, address, found) = (self.graph.nodes[node].module, address.clone(), &Found::default());
        let departed = Departed { walk: self, module, address, repeat: Repeat::None, found };
        departed.named(node).unwrap_or_else(Value::dynamic)
    }

    /// Evaluates an expression of the block at `node` in one instance of its module, declared or not.
    pub fn eval_in_instance(
        &self,
        node: NodeId,
        address: &ModuleInstance,
        expr: &Expr,
    ) -> Result<Value, Diagnostics> {
        let (module, address, found) = (self.graph.nodes[node].module, address.clone(), &Found::default());
        Departed { walk: self, module, address, repeat: Repeat::None, found }.eval(expr)
    }
}

impl Departed<'_, '_> {
    fn eval(&self, expr: &Expr) -> Result<Value, Diagnostics> {
        match self.walk.find_frame(&self.address) {
            Ok(Some((module, frame))) => {
                self.walk.at(Place::new(module, frame).repeating(self.repeat.clone()), |it| it.eval(expr))
            }
            _ => {
                Ok(Evaluator::new(self, &self.walk.functions).eval(expr).unwrap_or_else(|_| Value::dynamic()))
            }
        }
    }

    fn named(&self, node: NodeId) -> Option<Value> {
        if let Some(value) = self.found.values.borrow().get(&node) {
            return Some(value.clone());
        }
        let chain = self.found.chain.replace(self.found.chain.get() + 1);
        let value = match self.walk.graph.nodes[node].kind {
            _ if chain >= MAX_CHAIN => None,
            NodeKind::Local(local) => {
                Departed { repeat: Repeat::None, ..self.clone() }.eval(&local.expr).ok()
            }
            NodeKind::Variable(variable) => self.variable(variable),
            _ => None,
        };
        self.found.chain.set(chain);
        self.found.values.borrow_mut().insert(node, value.clone().unwrap_or_else(Value::dynamic));
        value
    }

    fn variable(&self, variable: &Variable) -> Option<Value> {
        let (module, call) = self.walk.graph.modules[self.module].caller?;
        let repeat = Repeat::of_key(&self.address.steps().last()?.key);
        let caller = Departed { module, address: self.address.parent()?, repeat, ..self.clone() };
        let given = call.arguments.get(&variable.name).map(|it| caller.eval(&it.expr)).transpose().ok()?;
        Some(variable.settle(given.as_ref(), call.span).ok()?.with_marks(variable.marks()))
    }
}

impl Scope for Departed<'_, '_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        let reference = Reference::from_traversal(traversal)?;
        match self.walk.graph.referent(self.module, &reference)? {
            Some(node) => Ok((self.named(node).unwrap_or_else(Value::dynamic), reference.consumed)),
            // `path`, `terraform`, `count` and `each` need no instance.
            None => {
                let place = Place::new(self.module, FIRST_FRAME).repeating(self.repeat.clone());
                self.walk.at(place, |evaluator| evaluator.scope().resolve(traversal))
            }
        }
    }
}
