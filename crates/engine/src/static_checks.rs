//! What can be checked for any input and any state: a walk in which variables and resources are unknown. It is all
//! of `validate`, and the first step of a plan.

use index_vec::IndexVec;
use terrane_addr::{InstanceKey, ModuleInstance};
use terrane_config::{ActionKey, ImportKey, Provisioner};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_lang::{Evaluator, Memo, check_path};
use terrane_value::{Type, Value};

use crate::graph::{
    ActionNode, Graph, ImportBlock, ListNode, NodeId, NodeKind, ROOT, ResourceNode, TriggerNode,
};
use crate::import_arguments::{if_known, import_id, repeats, target};
use crate::provisioner_arguments::{connection_value, provisioner_schema};
use crate::schedule::{Failed, Reported};
use crate::walk::{
    Connection, Expansion, FIRST_FRAME, Place, ProviderPool, Rule, Shape, Walk, WalkPolicy, each,
};
use crate::{Context, Inputs, attribute_name};

pub(crate) fn check_graph(context: &Context<'_>, graph: &Graph<'_>) -> Diagnostics {
    let (pool, inputs) = (ProviderPool::default(), Inputs::new());
    let mut is_used = graph.per_node(false);
    graph.nodes.iter().flat_map(|node| &node.edges).for_each(|edge| is_used[edge.to] = true);
    let validator =
        Validator { walk: Walk::new(context, graph, &pool, WalkPolicy::VALIDATE, &inputs), is_used };
    let walk = &validator.walk;
    for node in &graph.nodes {
        node.faults.iter().for_each(|fault| walk.report.add(fault.clone()));
    }
    walk.run_nodes(|node| validator.check(node));
    walk.finish()
}

struct Validator<'a> {
    walk: Walk<'a>,
    /// Whether anything waits for it.
    is_used: IndexVec<NodeId, bool>,
}

impl Validator<'_> {
    fn check(&self, id: NodeId) -> Reported {
        let graph = self.walk.graph;
        let node = &graph.nodes[id];
        if node.faults.has_errors() {
            return Err(Failed);
        }
        // What a module does with unknown inputs is the same for each of its calls.
        let is_repeat = graph.modules[node.module].is_repeat;
        match &node.kind {
            NodeKind::Expand | NodeKind::Variable(_) => self.walk.visit(id)?,
            _ if is_repeat => {}
            NodeKind::Provider(_) if !self.is_used[id] => {}
            NodeKind::Resource(resource) => self.resource(id, resource)?,
            NodeKind::Adoption(block, _) => self.import(ImportBlock { module: ROOT, block })?,
            NodeKind::Action(action) => self.action(id, action, Value::dynamic())?,
            NodeKind::List(list) => self.list(id, list)?,
            NodeKind::Trigger(trigger) => self.trigger(id, *trigger)?,
            _ => self.walk.visit(id)?,
        }
        Ok(())
    }

    fn resource(&self, node: NodeId, resource: &ResourceNode<'_>) -> Reported {
        let walk = &self.walk;
        let (block, module) = (resource.block, walk.graph.nodes[node].module);
        let expansion = walk.expand(node, Place::new(module, FIRST_FRAME), &block.repetition, 0)?;
        let place = Place::new(module, FIRST_FRAME).repeating(expansion.repeat(0));
        let factory = walk.report.ok(walk.context.providers.get(&block.provider))?;
        let config = resource.binding.and_then(|binding| walk.graph.provider(binding.node)).ok_or(Failed)?;
        let connection = Connection {
            address: config.address.clone().into(),
            provider: walk.report.ok(factory.shared())?,
        };
        let module_address: ModuleInstance = resource.address.module.unkeyed_instance();
        let address = block.address.absolute(&module_address).instance(InstanceKey::None);
        let subject = walk.subject(address, Some(resource), &connection)?;
        let with_self =
            place.clone().with_self(node, Value::unknown(resource.schema.block.implied_type().clone()));
        let outcomes = [
            walk.at(place.clone(), |evaluator| subject.configuration(evaluator)).map(drop),
            walk.at(place, |evaluator| {
                walk.judge(evaluator, &block.lifecycle.preconditions, Rule::Precondition).1
            }),
            walk.at(with_self, |evaluator| {
                let conditions =
                    walk.judge(evaluator, &block.lifecycle.postconditions, Rule::Postcondition).1;
                each(&block.provisioners, |it| self.provisioner(evaluator, resource, it)).and(conditions)
            }),
            each(&block.lifecycle.prevent_destroy, |expr| {
                walk.report.ok(walk.at(Place::new(module, FIRST_FRAME), |it| it.eval_as(expr, &Type::Bool)))
            })
            .map(drop),
            self.ignored_paths(resource),
            each(&resource.imports, |&import| self.import(import)).map(drop),
        ];
        outcomes.into_iter().collect()
    }

    fn action(&self, node: NodeId, action: &ActionNode<'_>, caller: Value) -> Reported {
        let (walk, block) = (&self.walk, action.block);
        let place = Place::new(walk.graph.nodes[node].module, FIRST_FRAME);
        let repeat = walk.expand(node, place.clone(), &block.repetition, 0)?.repeat(0);
        let provider =
            walk.report.ok(walk.context.providers.get(&block.provider).and_then(|it| it.shared()))?;
        let place = place.repeating(repeat).called_by(Some(caller));
        walk.action_config(action, place, &*provider, &walk.graph.name(node)).map(drop)
    }

    /// An action that reads `caller` is checked again with the type of each resource that triggers it.
    fn trigger(&self, node: NodeId, trigger: TriggerNode<'_>) -> Reported {
        let (walk, graph) = (&self.walk, self.walk.graph);
        let resource =
            graph.resource(trigger.resource).filter(|_| graph.nodes[trigger.resource].faults.is_empty());
        let Some(resource) = resource else { return Ok(()) };
        let caller = Value::unknown(resource.schema.block.implied_type().clone());
        let repeat = Expansion::representative(Shape::of(&resource.block.repetition)).repeat(0);
        let place = Place::new(graph.nodes[node].module, FIRST_FRAME).repeating(repeat);
        walk.trigger_condition(trigger.block, place.clone().called_by(Some(caller.clone())))?;
        for called in &trigger.block.actions {
            if let ActionKey::Computed(key) = &called.key {
                walk.report.ok(walk.at(place.clone(), |evaluator| evaluator.eval(key)))?;
            }
        }
        let actions = graph.dag.dependencies(node).iter().filter_map(|&it| Some((it, graph.action(it)?)));
        let mut readers = actions.filter(|(_, action)| !action.caller_reads.is_empty());
        readers.try_for_each(|(node, action)| self.action(node, action, caller.clone()))
    }

    fn list(&self, node: NodeId, list: &ListNode<'_>) -> Reported {
        let (walk, block) = (&self.walk, list.block);
        let place =
            Place::root().repeating(walk.expand(node, Place::root(), &block.repetition, 0)?.repeat(0));
        let provider =
            walk.report.ok(walk.context.providers.get(&block.provider).and_then(|it| it.shared()))?;
        walk.list_arguments(list, place, &*provider, block).map(drop)
    }

    fn provisioner(
        &self,
        evaluator: &Evaluator<'_>,
        resource: &ResourceNode<'_>,
        provisioner: &Provisioner,
    ) -> Reported {
        let (report, provisioners) = (&self.walk.report, self.walk.context.provisioners);
        let schema = report.ok(provisioner_schema(self.walk.context, provisioner))?;
        let arguments = report.ok(evaluator.decode(&provisioner.body, schema))?;
        report.ok(connection_value(
            self.walk.context,
            evaluator,
            resource.block.connection.as_ref(),
            provisioner,
        ))?;
        let verdict = provisioners.validate(&provisioner.kind, &arguments.unmark_deep().0);
        report
            .ok(verdict.map_err(|cause| Diagnostic::error("Invalid provisioner", cause).at(provisioner.span)))
    }

    fn ignored_paths(&self, resource: &ResourceNode<'_>) -> Reported {
        let terrane_config::IgnoreChanges::Paths(paths) = &resource.block.lifecycle.ignore_changes else {
            return Ok(());
        };
        let schema = &resource.schema.block;
        let faults = paths.iter().flat_map(|(path, span)| {
            let mut faults = check_path(schema, path, *span);
            if !faults.has_errors() && schema.attribute_at(path).is_some_and(|it| it.computed && !it.optional)
            {
                let detail = format!(
                    "The provider alone decides {}, so there is no configured value to ignore.",
                    attribute_name(path)
                );
                faults.push(Diagnostic::warning("Redundant ignore_changes element", detail).at(*span));
            }
            faults
        });
        self.walk.report.add_all(faults.collect())
    }

    /// With `for_each`, the other arguments count only for the elements that it is known to have.
    fn import(&self, ImportBlock { module, block: import }: ImportBlock<'_>) -> Reported {
        let (walk, memo, place) = (&self.walk, Memo::default(), Place::new(module, FIRST_FRAME));
        let repeats = walk.report.ok(if_known(walk.at(place.clone(), |it| repeats(it, import))))?;
        let check = |evaluator: &Evaluator<'_>| {
            let target = walk.report.ok(if_known(target(evaluator, import, &ModuleInstance::root())));
            let key = match &import.key {
                ImportKey::Id(id) => if_known(import_id(evaluator, id)).map(drop),
                ImportKey::Identity(identity) => evaluator.eval(identity).map(drop),
            };
            target.and(walk.report.ok(key))
        };
        each(repeats.into_iter().flatten(), |it| walk.among(place.clone().repeating(it), &memo, check))
            .map(drop)
    }
}
