//! Validation: a walk in which inputs and resources are unknown, so it needs no state and calls no service.

use terrane_addr::{InstanceKey, ModuleInstance};
use terrane_config::{Import, ImportKey, Provisioner};
use terrane_diag::{Diagnostic, Diagnostics, did_you_mean};
use terrane_lang::Evaluator;
use terrane_state::State;
use terrane_value::{Type, Value};

use crate::graph::{Graph, NodeId, NodeKind, ResourceNode};
use crate::moves::Removals;
use crate::schedule::{Failed, Outcome, Steps};
use crate::walk::{Connection, Phase, Place, ProviderPool, Repeat, Rule, Walk, each};
use crate::{Context, Inputs};

/// Checks references, types and arguments, whatever the variables and the state will be.
pub fn validate(context: &Context<'_>) -> Diagnostics {
    let mut diagnostics = match Graph::build(context, &State::default()) {
        Ok(graph) => validate_graph(context, &graph),
        Err(errors) => return errors,
    };
    Removals::collect(context.config, &mut diagnostics);
    diagnostics
}

pub(crate) fn validate_graph(context: &Context<'_>, graph: &Graph<'_>) -> Diagnostics {
    let (pool, inputs) = (ProviderPool::default(), Inputs::new());
    let validator = Validator { walk: Walk::new(context, graph, &pool, Phase::Validate, &inputs) };
    let walk = &validator.walk;
    for node in &graph.nodes {
        node.faults.iter().for_each(|fault| walk.report.add(fault.clone()));
    }
    walk.run(&graph.dag, &validator);
    walk.finish()
}

struct Validator<'a> {
    walk: Walk<'a>,
}

impl Steps for Validator<'_> {
    fn begin(&self, id: NodeId) -> Outcome<usize> {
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
            NodeKind::Resource(resource) => self.resource(id, resource)?,
            NodeKind::Adoption(import, _) => self.import(import)?,
            _ => self.walk.visit(id)?,
        }
        Ok(0)
    }
}

impl Validator<'_> {
    fn resource(&self, node: NodeId, resource: &ResourceNode<'_>) -> Outcome {
        let walk = &self.walk;
        let (block, module) = (resource.block, walk.graph.nodes[node].module);
        let expansion = walk.expand(node, Place::new(module, 0), &block.repetition, 0)?;
        let place = Place::new(module, 0).repeating(expansion.repeat(0));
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
            self.ignored_paths(resource),
            each(&resource.imports, |import| self.import(import)).map(drop),
        ];
        outcomes.into_iter().collect()
    }

    fn provisioner(
        &self,
        evaluator: &Evaluator<'_>,
        resource: &ResourceNode<'_>,
        provisioner: &Provisioner,
    ) -> Outcome {
        let (report, provisioners) = (&self.walk.report, self.walk.context.provisioners);
        let schema = report.ok(crate::apply::provisioner_schema(self.walk.context, provisioner))?;
        let arguments = report.ok(evaluator.decode(&provisioner.body, schema))?;
        report.ok(crate::apply::connection_value(
            self.walk.context,
            evaluator,
            resource.block.connection.as_ref(),
            provisioner,
        ))?;
        let verdict = provisioners.validate(&provisioner.kind, &arguments.unmark_deep().0);
        report
            .ok(verdict.map_err(|cause| Diagnostic::error("Invalid provisioner", cause).at(provisioner.span)))
    }

    fn ignored_paths(&self, resource: &ResourceNode<'_>) -> Outcome {
        let terrane_config::IgnoreChanges::Paths(paths) = &resource.block.lifecycle.ignore_changes else {
            return Ok(());
        };
        let schema = &resource.schema.block;
        let faults = paths.iter().filter_map(|(path, span)| {
            let name = path.first()?.name()?;
            let fault = match schema.attributes.get(name) {
                Some(attribute) if attribute.computed && !attribute.optional => Diagnostic::warning(
                    "Redundant ignore_changes element",
                    format!(
                        "The provider alone decides {name:?}, so there is no configured value to ignore."
                    ),
                ),
                Some(_) => return None,
                None if schema.block_types.contains_key(name) => return None,
                None => Diagnostic::error(
                    "Unsupported attribute",
                    format!("This resource has no argument or block named {name:?}."),
                )
                .maybe_hint(did_you_mean(name, schema.attributes.keys().chain(schema.block_types.keys()))),
            };
            Some(fault.at(*span))
        });
        self.walk.report.add_all(faults.collect())
    }

    fn import(&self, import: &Import) -> Outcome {
        let walk = &self.walk;
        let mut place = Place::root();
        if let Some(for_each) = &import.for_each {
            walk.report.ok(walk.at(Place::root(), |evaluator| evaluator.eval(for_each)))?;
            place = place.repeating(Repeat::Each(Value::dynamic(), Value::dynamic()));
        }
        walk.report.ok(walk.at(place, |evaluator| match &import.key {
            ImportKey::Id(id) => evaluator.eval_as(id, &Type::String).map(drop),
            ImportKey::Identity(identity) => evaluator.eval(identity).map(drop),
        }))
    }
}
