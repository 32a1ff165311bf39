//! Actions and their triggers in the graph.
//!
//! A resource has no edge to its triggers, because an action usually reads the resource that triggers it. Nothing
//! can refer to an action, so these nodes close no loop. The apply puts each invocation in its place.

use std::sync::Arc;

use terrane_addr::AbsActionInstance;
use terrane_config::{ActionBlock, ActionTrigger};
use terrane_diag::{Diagnostic, did_you_mean};
use terrane_lang::body_arguments;
use terrane_syntax::Traversal;
use terrane_value::schema::Schema;

use super::references::{Links, Timing};
use super::{Binding, Declared, Edge, Graph, ModuleId, NodeId, NodeKind};
use crate::Context;
use crate::schedule::Dag;

pub(crate) struct ActionNode<'a> {
    pub block: &'a ActionBlock,
    /// Empty if the type is unknown, which is one of the node's faults.
    pub schema: Arc<Schema>,
    /// Absent only together with a fault.
    pub binding: Option<Binding<'a>>,
    /// Its references to `caller`.
    pub caller_reads: Vec<Traversal>,
}

#[derive(Clone, Copy)]
pub(crate) struct TriggerNode<'a> {
    pub resource: NodeId,
    pub block: &'a ActionTrigger,
    /// Among the triggers of its resource.
    pub position: usize,
}

impl<'a> Graph<'a> {
    /// Comes after the module's resources.
    pub(super) fn declare_actions(&mut self, context: &Context<'a>, module: ModuleId) {
        let contents = &self.modules[module].config.module;
        for block in contents.actions.values() {
            let (schema, fault) = match action_schema(context, block) {
                Ok(schema) => (schema, None),
                Err(error) => (Arc::default(), Some(error)),
            };
            let arguments = body_arguments(&block.config, &schema.block);
            let references = arguments.iter().flat_map(|argument| argument.traversals());
            let caller_reads = references.filter(|it| &*it.root == "caller").cloned().collect();
            let action = ActionNode { block, schema, binding: None, caller_reads };
            let node =
                self.add_named(module, Declared::Action(&block.address), NodeKind::Action(Box::new(action)));
            self.nodes[node].faults.extend(fault);
        }
        for caller in contents.resources.values().filter(|it| !it.lifecycle.action_triggers.is_empty()) {
            let Some(resource) = self.find(module, Declared::Resource(&caller.address)) else { continue };
            for (position, block) in caller.lifecycle.action_triggers.iter().enumerate() {
                let node = self.add(module, NodeKind::Trigger(TriggerNode { resource, block, position }));
                self.triggers.entry(resource).or_default().push(node);
            }
        }
    }

    pub fn action(&self, node: NodeId) -> Option<&ActionNode<'a>> {
        match &self.nodes[node].kind {
            NodeKind::Action(action) => Some(action),
            _ => None,
        }
    }

    pub fn find_action(&self, address: &AbsActionInstance) -> Option<(NodeId, &ActionNode<'a>)> {
        let node = self.find(self.find_module(&address.module.path())?, Declared::Action(&address.action))?;
        Some((node, self.action(node)?))
    }

    /// Whether a node is an action or a trigger.
    pub fn is_for_actions(&self, node: NodeId) -> bool {
        matches!(self.nodes[node].kind, NodeKind::Action(_) | NodeKind::Trigger(_))
    }

    pub fn trigger(&self, node: NodeId) -> Option<TriggerNode<'a>> {
        match self.nodes[node].kind {
            NodeKind::Trigger(trigger) => Some(trigger),
            _ => None,
        }
    }

    pub fn triggers_of(&self, resource: NodeId) -> impl Iterator<Item = (NodeId, TriggerNode<'a>)> {
        let nodes = self.triggers.get(&resource).into_iter().flatten();
        nodes.filter_map(|&node| Some((node, self.trigger(node)?)))
    }

    /// The resources that have a trigger for an action.
    pub fn callers_of(&self, action: NodeId) -> Vec<NodeId> {
        let calls = |trigger: &NodeId| self.dag.dependencies(*trigger).contains(&action);
        self.triggers.iter().filter(|(_, all)| all.iter().any(calls)).map(|(resource, _)| *resource).collect()
    }

    /// What each node cannot be changed without: a resource needs its triggers too. This has loops.
    pub(super) fn needs(&self) -> Dag<NodeId> {
        let mut needs = self.dag.clone();
        for (&resource, triggers) in &self.triggers {
            triggers.iter().for_each(|&trigger| needs.wait(resource, trigger));
        }
        needs
    }
}

fn action_schema(context: &Context<'_>, block: &ActionBlock) -> Result<Arc<Schema>, Diagnostic> {
    let (all, name) = (context.providers.schema(&block.provider)?, &block.address.type_name);
    all.actions.get(name).cloned().ok_or_else(|| {
        let detail = format!("The provider {} has no action type {name:?}.", block.provider.for_display());
        let error = Diagnostic::error("Invalid action type", detail).at(block.type_span);
        error.maybe_hint(did_you_mean(name, all.actions.names()))
    })
}

impl<'a> Links<'_, 'a> {
    pub(super) fn action(&mut self, action: &ActionNode<'a>) {
        let block = action.block;
        action.binding.iter().for_each(|binding| self.push(Edge::structural(binding.node, block.span)));
        self.body(&block.config, &action.schema.block, Timing::Always);
        block.repetition.expr().into_iter().chain(&block.provider_ref.key).for_each(|it| self.expression(it));
    }

    pub(super) fn action_trigger(&mut self, trigger: TriggerNode<'a>) {
        let graph = self.graph;
        trigger.block.condition.iter().for_each(|condition| self.expression(condition));
        // A destroy expands no resource, unless a condition needs that.
        let caller = graph.resource(trigger.resource).filter(|_| trigger.block.reads_each_value());
        caller.and_then(|it| it.block.repetition.expr()).into_iter().for_each(|it| self.expression(it));
        for called in &trigger.block.actions {
            match graph.find(self.scope, Declared::Action(&called.action)) {
                Some(action) => self.push(Edge::structural(action, called.span)),
                None => self.fault(graph.undeclared_action(self.scope, &called.action).at(called.span)),
            }
        }
    }
}

impl Graph<'_> {
    pub fn undeclared_action(&self, module: ModuleId, action: &terrane_addr::Action) -> Diagnostic {
        let declared = self.modules[module].config.module.actions.keys().map(ToString::to_string);
        self.undeclared(module, "action", &action.to_string(), declared)
    }
}
