//! Making the edges: which expressions belong to each kind of node.

use terrane_config::{Check, Condition, Import, ImportKey, Output, Provisioner, Variable, When};
use terrane_diag::Span;

use super::references::{Links, Remarks, SelfReference, Timing};
use super::{
    Binding, Declared, Edge, Graph, ModuleId, ModuleNode, NodeId, NodeKind, ProviderNode, ROOT, ResourceNode,
};
use crate::Context;

/// Fewer nodes are linked before a thread has started.
const LEAST_PART: usize = 600;

impl<'a> Graph<'a> {
    pub(super) fn link(&mut self, context: &Context<'a>) {
        self.nodes.indices().for_each(|node| self.bind_provider(context, node));
        let linked = context.in_parts(self.nodes.len(), LEAST_PART, |nodes| {
            let mut links = Links::new(self, context, self.modules[ROOT].expand);
            nodes.map(|node| links.link(NodeId::new(node))).collect::<Vec<_>>()
        });
        for (node, (edges, remarks)) in self.nodes.indices().zip(linked.into_iter().flatten()) {
            self.nodes[node].edges = edges;
            let Some(Remarks { faults, deferred, self_reference }) = remarks.map(|it| *it) else { continue };
            self.deferred_faults.extend(deferred);
            self.nodes[node].faults.extend(faults);
            if let NodeKind::Resource(resource) = &mut self.nodes[node].kind {
                resource.self_reference = self_reference;
            }
        }
        for module in self.modules.iter().skip(1) {
            self.nodes[module.close].edges.reserve_exact(module.names.len() + module.children.len());
        }
        self.nodes.indices().for_each(|node| self.enclose(node));
        self.dag = self.nodes.iter().map(|node| node.edges.iter().map(|edge| edge.to)).collect();
        self.order = self.dag.order();
    }

    fn bind_provider(&mut self, context: &Context<'a>, node: NodeId) {
        let (provider, written) = match &self.nodes[node].kind {
            NodeKind::Resource(resource) => (&resource.block.provider, Some(&resource.block.provider_ref)),
            NodeKind::Adoption(import, _) => (&import.provider, import.provider_ref.as_ref()),
            NodeKind::Action(action) => (&action.block.provider, Some(&action.block.provider_ref)),
            NodeKind::List(list) => (&list.block.provider, Some(&list.block.provider_ref)),
            _ => return,
        };
        let found = self.bind(context, self.nodes[node].module, provider, written);
        let node = &mut self.nodes[node];
        match &mut node.kind {
            NodeKind::Resource(resource) => {
                resource.binding =
                    node.faults.absorb(found.map_err(|error| error.or_at(resource.block.span)));
            }
            NodeKind::Adoption(_, binding) => *binding = node.faults.absorb(found),
            NodeKind::List(list) => list.binding = node.faults.absorb(found),
            NodeKind::Action(action) => {
                action.binding = node.faults.absorb(found.map_err(|error| error.or_at(action.block.span)));
            }
            _ => {}
        }
    }

    /// Has the end of a node's module wait for it.
    fn enclose(&mut self, node: NodeId) {
        let module = &self.modules[self.nodes[node].module];
        let span = module.call_span();
        let awaited_by = match self.nodes[node].kind {
            NodeKind::Expand | NodeKind::Provider(_) => None,
            NodeKind::Close => module.caller.map(|(parent, _)| self.modules[parent].close),
            _ => Some(module.close),
        };
        // Nothing can wait for the root module.
        if let Some(close) = awaited_by.filter(|&close| close != self.modules[ROOT].close) {
            self.nodes[close].edges.push(Edge::structural(node, span));
        }
    }
}

impl ModuleNode<'_> {
    fn call_span(&self) -> Span {
        self.caller.map(|(_, call)| call.span).unwrap_or_default()
    }
}

impl<'a> Links<'_, 'a> {
    pub(super) fn declaration(&mut self) {
        let graph = self.graph;
        let module = graph.nodes[self.node].module;
        match &graph.nodes[self.node].kind {
            NodeKind::Expand => self.module_call(module),
            NodeKind::Close => {}
            NodeKind::Variable(variable) => self.variable(module, variable),
            NodeKind::Local(local) => self.expression(&local.expr),
            NodeKind::Output(output) => self.output(output),
            NodeKind::Resource(resource) => self.resource(resource),
            NodeKind::Provider(provider) => self.provider(provider),
            NodeKind::Check(check) => self.check(module, check),
            NodeKind::Action(action) => self.action(action),
            NodeKind::List(list) => self.list(list),
            NodeKind::Trigger(trigger) => self.action_trigger(*trigger),
            NodeKind::Adoption(import, binding) => {
                self.import(import);
                self.binding(*binding, import.span);
            }
        }
    }

    /// All in a module waits for its start, and that for the start of its caller.
    pub(super) fn module_start(&mut self) {
        let (graph, node) = (self.graph, &self.graph.nodes[self.node]);
        let module = &graph.modules[node.module];
        let outer = match node.kind {
            NodeKind::Expand => module.caller.map(|(parent, _)| &graph.modules[parent]),
            _ => Some(module),
        };
        outer.into_iter().for_each(|it| self.push(Edge::structural(it.expand, module.call_span())));
    }

    fn module_call(&mut self, module: ModuleId) {
        let Some((parent, call)) = self.graph.modules[module].caller else { return };
        self.scope = parent;
        let keys = call.providers.iter().filter_map(|passed| passed.in_parent.key.as_ref());
        call.repetition.expr().into_iter().chain(keys).for_each(|expr| self.expression(expr));
        self.depends_on(&call.depends_on);
    }

    fn variable(&mut self, module: ModuleId, variable: &Variable) {
        self.own = SelfReference::Allowed;
        self.conditions(&variable.validations);
        if let Some((parent, call)) = self.graph.modules[module].caller
            && let Some(argument) = call.arguments.get(&variable.name)
        {
            self.scope = parent;
            self.expression(&argument.expr);
        }
    }

    fn output(&mut self, output: &Output) {
        self.expression(&output.expr);
        self.depends_on(&output.depends_on);
        self.conditions(&output.preconditions);
    }

    fn resource(&mut self, resource: &ResourceNode<'a>) {
        let block = resource.block;
        self.binding(resource.binding, block.span);
        self.own = SelfReference::RefusedByPlan;
        self.body(&block.body, &resource.schema.block, Timing::Always);
        let others = block.repetition.expr().into_iter().chain(&block.provider_ref.key);
        others.for_each(|expr| self.expression(expr));
        block.lifecycle.replace_triggered_by.iter().for_each(|expr| self.trigger(expr));
        self.conditions(&block.lifecycle.preconditions);
        self.conditions(&block.lifecycle.postconditions);
        self.own = SelfReference::Allowed;
        self.depends_on(&block.depends_on);
        self.provisioners(resource);
        self.own = SelfReference::Cycle;
        block.lifecycle.prevent_destroy.iter().for_each(|expr| self.expression(expr));
        for import in &resource.imports {
            self.scope = import.module;
            self.import(import.block);
        }
    }

    fn provisioners(&mut self, resource: &ResourceNode<'a>) {
        let provisioners = self.context.provisioners;
        // Those that run at destroy may read nothing but the object itself.
        let at_create = |provisioner: &&Provisioner| provisioner.when == When::Create;
        for provisioner in resource.block.provisioners.iter().filter(at_create) {
            if let Some(schema) = provisioners.schema(&provisioner.kind) {
                self.body(&provisioner.body, schema, Timing::Always);
            }
            for connection in resource.block.connection.iter().chain(&provisioner.connection) {
                self.body(&connection.body, provisioners.connection_schema(), Timing::Always);
            }
        }
    }

    fn provider(&mut self, provider: &ProviderNode<'a>) {
        let Some(block) = provider.block else { return };
        match self.context.providers.schema(&block.provider) {
            // A block that nothing uses is never evaluated.
            Ok(schema) => self.body(&block.body, &schema.provider.block, Timing::IfEvaluated),
            Err(error) => self.fault(error),
        }
    }

    fn check(&mut self, module: ModuleId, check: &Check) {
        self.conditions(&check.asserts);
        if let Some(data) =
            check.data.as_ref().and_then(|data| self.graph.find(module, Declared::Resource(data)))
        {
            self.push(Edge::structural(data, check.span));
        }
    }

    fn import(&mut self, import: &Import) {
        let (ImportKey::Id(key) | ImportKey::Identity(key)) = &import.key;
        import.for_each.iter().for_each(|expr| self.expression(expr));
        let timing = if import.for_each.is_some() { Timing::IfEvaluated } else { Timing::Always };
        import.keys.iter().flatten().chain([key]).for_each(|expr| self.timed_expression(expr, timing));
    }

    fn binding(&mut self, binding: Option<Binding<'_>>, span: Span) {
        if let Some(binding) = binding {
            self.push(Edge::structural(binding.node, span));
        }
    }

    fn conditions(&mut self, conditions: &[Condition]) {
        for rule in conditions {
            self.expression(&rule.condition);
            self.expression(&rule.error_message);
        }
    }
}
