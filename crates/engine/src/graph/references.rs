//! Turning one node's references into edges, and checking them on the way.
//!
//! A faulty reference is an error where the reference engine would resolve it. For most expressions that is
//! always. The others may never be evaluated, and published modules ship stale names in them, so their faults
//! are *deferred*: kept in the graph until a walk comes to the expression.

use std::mem::take;

use terrane_addr::{InstanceKey, Reference, Referenceable, Resource, ResourceMode};
use terrane_config::Repetition;
use terrane_diag::{Diagnostic, Diagnostics, Severity, Span, did_you_mean};
use terrane_lang::{ProviderCall, body_arguments, check_traversal, provider_calls, step_key};
use terrane_syntax::{Body, Expr, ExprKind, Step, StepKind, Traversal};
use terrane_value::schema::Block;
use terrane_value::{Path, PathStep};

use super::providers::unconfigured;
use super::{Cause, Declared, Edge, Graph, ModuleId, NodeId, NodeKind, Reading, ResourceNode};
use crate::Context;

/// What a reference to the node itself means where it stands.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SelfReference {
    Cycle,
    /// As in the reference, validation passes, and so does a block without instances.
    RefusedByPlan,
    Allowed,
}

/// When the faults in an expression's references are reported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Timing {
    Always,
    IfEvaluated,
}

/// What one node's declaration comes to, besides its edges. For most nodes that is nothing.
#[derive(Default)]
pub(super) struct Remarks {
    pub faults: Diagnostics,
    /// By the module whose names the expression uses, and its place.
    pub deferred: Vec<((ModuleId, Span), Diagnostics)>,
    pub self_reference: Option<Span>,
}

pub(super) struct Links<'g, 'a> {
    pub graph: &'g Graph<'a>,
    pub context: &'g Context<'a>,
    pub node: NodeId,
    /// The module whose names are meant.
    pub scope: ModuleId,
    pub own: SelfReference,
    edges: Vec<Edge>,
    found: Remarks,
    /// While present, it takes what a schema says against a reference.
    schema_faults: Option<Diagnostics>,
}

impl<'g, 'a> Links<'g, 'a> {
    pub fn new(graph: &'g Graph<'a>, context: &'g Context<'a>, node: NodeId) -> Self {
        let (scope, own) = (graph.nodes[node].module, SelfReference::Cycle);
        Links {
            graph,
            context,
            node,
            scope,
            own,
            edges: Vec::new(),
            found: Remarks::default(),
            schema_faults: None,
        }
    }

    /// Links a node. Its edges come without spare room, and `self` can go on to the next.
    pub fn link(&mut self, node: NodeId) -> (Vec<Edge>, Option<Box<Remarks>>) {
        *self = Links { edges: take(&mut self.edges), ..Links::new(self.graph, self.context, node) };
        self.declaration();
        self.module_start();
        let Remarks { faults, deferred, self_reference } = &self.found;
        let has_remarks = !faults.is_empty() || !deferred.is_empty() || self_reference.is_some();
        let mut edges = Vec::with_capacity(self.edges.len());
        edges.append(&mut self.edges);
        (edges, has_remarks.then(|| Box::new(take(&mut self.found))))
    }

    pub fn fault(&mut self, fault: Diagnostic) {
        self.found.faults.push(fault);
    }

    pub fn push(&mut self, edge: Edge) {
        if edge.to != self.node || self.own == SelfReference::Cycle {
            self.edges.push(edge);
        } else if self.own == SelfReference::RefusedByPlan {
            self.found.self_reference.get_or_insert(edge.span);
        }
    }

    pub fn expression(&mut self, expr: &Expr) {
        self.timed_expression(expr, Timing::Always);
    }

    pub fn timed_expression(&mut self, expr: &Expr, timing: Timing) {
        self.argument(expr, expr.free_traversals(), timing);
    }

    pub fn body(&mut self, body: &Body, schema: &Block, timing: Timing) {
        for argument in body_arguments(body, schema) {
            let timing = if argument.is_generated { Timing::IfEvaluated } else { timing };
            self.argument(&argument.expr, argument.traversals(), timing);
        }
    }

    /// An entry of `replace_triggered_by`. The reference accepts an attribute that does not exist there, and
    /// it never triggers, so that only warns.
    pub fn trigger(&mut self, expr: &Expr) {
        self.schema_faults = Some(Diagnostics::new());
        self.timed_expression(expr, Timing::IfEvaluated);
        for mut fault in self.schema_faults.take().into_iter().flatten() {
            if fault.is_error() {
                fault.severity = Severity::Warning;
                fault.detail.push_str(" This entry of replace_triggered_by never causes a replacement.");
            }
            self.fault(fault);
        }
    }

    fn argument<'e>(
        &mut self,
        expr: &Expr,
        traversals: impl IntoIterator<Item = &'e Traversal>,
        timing: Timing,
    ) {
        let (first_edge, first_fault) = (self.edges.len(), self.found.faults.len());
        traversals.into_iter().for_each(|traversal| self.traversal(traversal, Cause::Value));
        if timing == Timing::IfEvaluated && self.found.faults.len() > first_fault {
            let faults = self.found.faults.drain(first_fault..).collect();
            self.found.deferred.push(((self.scope, expr.span), faults));
        }
        self.finish_expression(expr, first_edge);
    }

    pub fn depends_on(&mut self, traversals: &[Traversal]) {
        for traversal in traversals {
            let Ok(reference) = Reference::from_traversal(traversal) else {
                self.traversal(traversal, Cause::DependsOn);
                continue;
            };
            if reference.consumed < traversal.steps.len() {
                let detail = "An entry of depends_on names a whole object, and cannot go on to an attribute.";
                self.fault(Diagnostic::error("Invalid depends_on reference", detail).at(traversal.span()));
            } else {
                self.traversal(traversal, Cause::DependsOn);
            }
        }
    }

    fn finish_expression(&mut self, expr: &Expr, first_edge: usize) {
        provider_calls(expr).iter().for_each(|call| self.function(call));
        let reads_whole_data = |edge: &Edge| {
            edge.path().is_empty()
                && self.graph.resource(edge.to).is_some_and(|to| to.mode() == ResourceMode::Data)
        };
        if self.edges[first_edge..].iter().any(reads_whole_data) {
            expr.walk(&mut |part| self.narrow(part, first_edge));
        }
    }

    /// `a[i].name` and `a[*].name` read one attribute, although the reference in them is to all of `a`.
    fn narrow(&mut self, expr: &Expr, first_edge: usize) {
        let (collection, steps) = match &expr.kind {
            ExprKind::RelativeTraversal { source, steps } => match &source.kind {
                ExprKind::Index { collection, .. } => (collection, steps),
                _ => return,
            },
            ExprKind::Splat { source, each } => match &each.kind {
                ExprKind::RelativeTraversal { source: item, steps }
                    if matches!(item.kind, ExprKind::SplatItem) =>
                {
                    (source, steps)
                }
                _ => return,
            },
            _ => return,
        };
        let graph = self.graph;
        let is_repeated = |edge: &Edge| graph.resource(edge.to).is_some_and(has_keys) && edge.key().is_none();
        let edges = self.edges[first_edge..].iter_mut();
        for edge in edges.filter(|edge| edge.span == collection.span && is_repeated(edge)) {
            edge.reading = Reading::of(InstanceKey::None, path_of(steps));
        }
    }

    fn function(&mut self, call: &ProviderCall) {
        let module = &self.graph.modules[self.scope].config.module;
        let name = &call.provider.local_name;
        let Some(required) = module.required_providers.get(name) else {
            let detail =
                format!("{call} needs an entry for {name:?} in this module's required_providers block.");
            let hint = did_you_mean(name, module.required_providers.keys());
            return self.fault(
                Diagnostic::error("Unknown provider function", detail).at(call.span).maybe_hint(hint),
            );
        };
        match self.graph.written_provider(self.scope, &required.provider, call.provider.alias.as_ref()) {
            // A provider's own block calls the unconfigured provider.
            Ok(Some(binding)) if binding.node != self.node => {
                self.push(Edge::structural(binding.node, call.span))
            }
            Ok(_) => {}
            Err(_) => self.fault(unconfigured(&call.provider, call.span)),
        }
    }

    fn traversal(&mut self, traversal: &Traversal, cause: Cause) {
        if let Some(to) = self.graph.named_value(self.scope, traversal) {
            return self.push(Edge { cause, ..Edge::structural(to, traversal.span_of(1)) });
        }
        let reference = match Reference::from_traversal(traversal) {
            Ok(reference) => reference,
            Err(error) => return self.fault(error),
        };
        let span = reference.span;
        let to = match self.graph.referent(self.scope, &reference) {
            Ok(Some(to)) => to,
            Ok(None) => return,
            Err(error) => return self.fault(error),
        };
        let plain = |to| Edge { to, cause, reading: None, span };
        match (&self.graph.nodes[to].kind, reference.subject) {
            (NodeKind::Resource(resource), Referenceable::Resource { key, .. }) => {
                let rest = &traversal.steps[reference.consumed..];
                self.check_resource(resource, &key, rest, span);
                self.push(Edge { to, cause, reading: Reading::of(key, path_of(rest)), span });
            }
            (NodeKind::Close, _) => {
                let outputs = &self.graph.modules[self.graph.nodes[to].module].outputs;
                outputs.iter().for_each(|&output| self.push(plain(output)));
                // Only the outputs are read, but all of the module is waited for.
                self.push(Edge {
                    cause: if cause == Cause::Value { Cause::Structure } else { cause },
                    ..plain(to)
                });
            }
            _ => self.push(plain(to)),
        }
    }

    fn check_resource(&mut self, resource: &ResourceNode<'_>, key: &InstanceKey, rest: &[Step], span: Span) {
        let address = &resource.block.address;
        if let Some(check) = &resource.block.check
            && !matches!(self.graph.nodes[self.node].kind, NodeKind::Check(own) if own.name == *check)
            && self.graph.find_resource(&resource.address) != Some(self.node)
        {
            let detail = format!("{address} belongs to the block check.{check}, and can be used only there.");
            return self.fault(Diagnostic::error("Reference to scoped resource", detail).at(span));
        }
        if !rest.is_empty() && key.is_none() && has_keys(resource) {
            let is_counted = matches!(resource.block.repetition, Repetition::Count(_));
            let (argument, example) =
                if is_counted { ("count", "count.index") } else { ("for_each", "each.key") };
            let detail =
                format!("Because {address} has {argument:?} set, its attributes belong to its instances.");
            let error = Diagnostic::error("Missing resource instance key", detail);
            return self.fault(error.at(span).hint(format!("Pick an instance, as in {address}[{example}].")));
        }
        if !key.is_none() && !has_keys(resource) {
            let detail =
                format!("Because {address} has neither \"count\" nor \"for_each\", it takes no index.");
            return self.fault(Diagnostic::error("Unexpected resource instance key", detail).at(span));
        }
        let is_known_type = self.graph.find_resource(&resource.address).is_some_and(|node| {
            !resource.schema.block.attributes.is_empty() || self.graph.nodes[node].faults.is_empty()
        });
        if is_known_type {
            let faults = self.schema_faults.as_mut().unwrap_or(&mut self.found.faults);
            faults.extend(check_traversal(&resource.schema.block, rest));
        }
    }
}

impl<'a> Graph<'a> {
    /// The first error in a reference that is written outside the configuration, and names part of the root module.
    pub fn reference_fault(
        &self,
        context: &Context<'a>,
        module: ModuleId,
        traversal: &Traversal,
    ) -> Option<Diagnostic> {
        let mut links = Links::new(self, context, self.modules[module].expand);
        links.traversal(traversal, Cause::Value);
        links.found.faults.into_iter().find(Diagnostic::is_error)
    }

    /// The variable or local that a traversal starts with, in its first step. Most references are such, and
    /// making a [`Reference`] copies names that all cores share.
    pub fn named_value(&self, module: ModuleId, traversal: &Traversal) -> Option<NodeId> {
        match &*traversal.root {
            "var" => self.find(module, Declared::Variable(traversal.attr(0)?)),
            "local" => self.find(module, Declared::Local(traversal.attr(0)?)),
            _ => None,
        }
    }

    /// The node that a reference in `module` names; for a whole module call, its end. `None` for the
    /// references that name no declaration.
    pub fn referent(&self, module: ModuleId, reference: &Reference) -> Result<Option<NodeId>, Diagnostic> {
        let contents = &self.modules[module].config.module;
        let found = match &reference.subject {
            Referenceable::Variable(name) => self
                .find(module, Declared::Variable(name))
                .ok_or_else(|| self.undeclared(module, "input variable", name, contents.variables.keys())),
            Referenceable::Local(name) => self
                .find(module, Declared::Local(name))
                .ok_or_else(|| self.undeclared(module, "local value", name, contents.locals.keys())),
            Referenceable::Resource { resource, .. } => self
                .find(module, Declared::Resource(resource))
                .ok_or_else(|| self.undeclared_resource(module, resource)),
            Referenceable::List { type_name, name } => {
                self.find(module, Declared::List(type_name, name)).ok_or_else(|| {
                    let declared = contents.lists.iter().map(ToString::to_string);
                    self.undeclared(module, "list", &reference.subject.to_string(), declared)
                })
            }
            Referenceable::ModuleCall { name, output, .. } => {
                match self.modules[module].children.get(&**name) {
                    // An output that does not exist is left to the evaluator, where `try` can catch it.
                    Some(&child) => Ok(output
                        .as_ref()
                        .and_then(|output| self.find(child, Declared::Output(output)))
                        .unwrap_or(self.modules[child].close)),
                    None => Err(self.undeclared(module, "module", name, contents.module_calls.keys())),
                }
            }
            _ => return Ok(None),
        };
        found.map(Some).map_err(|error| error.at(reference.span))
    }

    pub(super) fn undeclared(
        &self,
        module: ModuleId,
        noun: &str,
        name: &str,
        declared: impl Iterator<Item = impl AsRef<str>>,
    ) -> Diagnostic {
        let path = &self.modules[module].config.path;
        let place = if path.is_root() { "the root module" } else { "this module" };
        let detail = format!("No {noun} named {name:?} is declared in {place}.");
        Diagnostic::error(format!("Reference to undeclared {noun}"), detail)
            .maybe_hint(did_you_mean(name, declared))
    }

    fn undeclared_resource(&self, module: ModuleId, resource: &Resource) -> Diagnostic {
        let declared = &self.modules[module].config.module.resources;
        let modes = [ResourceMode::Managed, ResourceMode::Data, ResourceMode::Ephemeral];
        let other_mode = modes
            .into_iter()
            .map(|mode| Resource { mode, ..resource.clone() })
            .find(|it| declared.contains_key(it));
        let error = self.undeclared(
            module,
            "resource",
            &resource.to_string(),
            declared.keys().map(Resource::to_string),
        );
        match other_mode {
            Some(meant) => error.hint(format!("Did you mean {meant}?")),
            None => error,
        }
    }
}

fn has_keys(resource: &ResourceNode<'_>) -> bool {
    matches!(resource.block.repetition, Repetition::Count(_) | Repetition::ForEach(_))
}

pub(crate) fn path_of(steps: &[Step]) -> Path {
    let step = |step: &Step| match &step.kind {
        StepKind::Attr(name) => PathStep::Attr(name.clone()),
        StepKind::Index(key) => PathStep::Index(step_key(key)),
    };
    steps.iter().map(step).collect()
}
