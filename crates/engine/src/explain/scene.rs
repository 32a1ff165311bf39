//! One root as its plan left it: the value of everything, and the places where expressions are evaluated.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use terrane_addr::{AbsResource, AbsResourceInstance};
use terrane_diag::Diagnostic;
use terrane_lang::{Evaluator, Memo, ProviderCall, ProviderFunction, Scope};
use terrane_syntax::{Expr, Traversal};
use terrane_value::{PathStep, Str, Value};

use super::witnesses::Witnesses;
use crate::evaluate::{Values, recollect};
use crate::graph::{Graph, ModuleId, NodeId, ResourceNode};
use crate::walk::{FrameId, Place, ProviderPool, Repeat, Walk, WalkPolicy};
use crate::{InputValue, Inputs, Mode, PlannedRoot, ResourceChange, RootId};

pub(super) struct Scene<'a> {
    pub root: &'a PlannedRoot<'a>,
    pub walk: Walk<'a>,
    is_walked: OnceCell<()>,
    witnesses: OnceCell<Witnesses>,
    memos: RefCell<FxHashMap<(ModuleId, FrameId), Memo>>,
}

/// Where an expression stands.
#[derive(Clone)]
pub(super) struct Site {
    pub root: RootId,
    pub place: Place,
    /// The `for_each` that gives `each.value`.
    pub for_each: Option<Expr>,
    pub bindings: Option<Rc<Binding>>,
}

/// A variable of a `for` expression.
pub(super) struct Binding {
    pub name: Str,
    pub value: Value,
    pub collection: Expr,
    /// Leads from the collection to the element.
    pub step: PathStep,
    pub is_key: bool,
    /// Where the collection stands.
    pub site: Site,
    pub outer: Option<Rc<Binding>>,
}

impl Site {
    pub fn new(root: RootId, place: Place, for_each: Option<&Expr>) -> Site {
        Site { root, place, for_each: for_each.cloned(), bindings: None }
    }

    pub fn binding(&self, name: &str) -> Option<&Binding> {
        let mut all = std::iter::successors(self.bindings.as_deref(), |it| it.outer.as_deref());
        all.find(|binding| &*binding.name == name)
    }

    /// The same module instance, outside any repetition.
    pub fn outside(&self) -> Site {
        Site::new(self.root, self.place.clone().repeating(Repeat::None), None)
    }
}

/// The variables of the plan. An ephemeral one is not kept, and counts as unknown.
pub(super) fn inputs(root: &PlannedRoot<'_>) -> Inputs {
    let unknown =
        |name: &Str| (name.clone(), InputValue { value: Value::dynamic(), span: Default::default() });
    root.plan.inputs(&root.plan.ephemeral_variables.iter().map(unknown).collect())
}

impl<'a> Scene<'a> {
    pub fn new(
        root: &'a PlannedRoot<'a>,
        graph: &'a Graph<'a>,
        pool: &'a ProviderPool,
        inputs: &'a Inputs,
    ) -> Self {
        let policy = WalkPolicy::EXPLORE.following_configuration(root.plan.mode == Mode::Normal);
        let mut walk = Walk::new(&root.context, graph, pool, policy, inputs).selecting(&root.plan.selection);
        walk.functions.plan_timestamp = Some(root.plan.timestamp);
        Scene {
            root,
            walk,
            is_walked: OnceCell::new(),
            witnesses: OnceCell::new(),
            memos: RefCell::default(),
        }
    }

    /// What fails now, such as a file that this machine lacks, is unknown to the rest.
    pub fn walked(&self) -> &Self {
        self.is_walked.get_or_init(|| {
            let (walk, values) = (&self.walk, Values::Plan(self.root.plan));
            walk.run_nodes(|node| recollect(walk, values, node).or(Ok(())));
        });
        self
    }

    pub fn witnesses(&self, root: RootId) -> &Witnesses {
        self.witnesses.get_or_init(|| Witnesses::gather(self, root))
    }

    pub fn eval(&self, expr: &Expr, site: &Site) -> Option<Value> {
        if site.bindings.is_some() {
            let eval = |placed: &Evaluator<'_>| {
                Evaluator::new(&BoundScope { site, outer: placed.scope() }, &self.walk.functions).eval(expr)
            };
            return self.walk.at(site.place.clone(), eval).ok();
        }
        let mut memos = self.memos.borrow_mut();
        let memo = memos.entry((site.place.module, site.place.frame)).or_default();
        self.walk.among(site.place.clone(), memo, |evaluator| evaluator.eval(expr)).ok()
    }

    pub fn block(&self, address: &AbsResourceInstance) -> Option<(NodeId, &'a ResourceNode<'a>)> {
        let node = self.walk.graph.find_resource(&address.config())?;
        Some((node, self.walk.graph.resource(node)?))
    }

    /// Where the arguments of a declared instance are evaluated.
    pub fn site(&self, root: RootId, address: &AbsResourceInstance) -> Option<Site> {
        let (node, resource) = self.block(address)?;
        let (_, frame) = self.walk.find_frame(&address.module).ok()??;
        let instances = self.walk.instances(node).get(frame)?;
        let place = instances.place_at(instances.expansion.position(&address.key)?);
        Some(Site::new(root, place, resource.block.repetition.expr()))
    }

    /// The changes of one resource, those of its deposed objects included.
    pub fn changes_of(&self, resource: &AbsResource) -> &'a [ResourceChange] {
        let (all, first) = (&self.root.plan.changes, resource.instance(Default::default()));
        let rest = &all[all.partition_point(|it| it.address < first)..];
        &rest[..rest
            .partition_point(|it| it.address.module == first.module && it.address.resource == first.resource)]
    }

    pub fn drift(&self, address: &AbsResourceInstance) -> Option<&'a ResourceChange> {
        let drift = &self.root.plan.drift;
        drift.binary_search_by(|it| (&it.address, it.deposed).cmp(&(address, None))).ok().map(|at| &drift[at])
    }

    /// An instance as the last apply left it, which is what its readers hold, and as it is planned.
    pub fn values(&self, address: &AbsResourceInstance) -> Option<[Value; 2]> {
        let schema = &self.block(address)?.1.schema.block;
        let stored =
            |state: &terrane_state::State| crate::decode_object(state.object(address, None)?, schema).ok();
        let change = self.root.plan.change(address);
        let new = change.map(|it| it.after.clone()).or_else(|| stored(&self.root.plan.prior_state))?;
        let old = match self.drift(address).or(change) {
            Some(earliest) if address.resource.is_managed() => earliest.before.clone(),
            None if address.resource.is_managed() => new.clone(),
            _ => stored(self.root.base).unwrap_or_else(|| schema.null_value()),
        };
        Some([old, new].map(|value| schema.mark_sensitive(&value)))
    }
}

struct BoundScope<'s> {
    site: &'s Site,
    outer: &'s dyn Scope,
}

impl Scope for BoundScope<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize), Diagnostic> {
        match self.site.binding(&traversal.root) {
            Some(binding) => Ok((binding.value.clone(), 0)),
            None => self.outer.resolve(traversal),
        }
    }

    fn provider_function(&self, call: &ProviderCall) -> Result<ProviderFunction<'_>, Diagnostic> {
        self.outer.provider_function(call)
    }
}
