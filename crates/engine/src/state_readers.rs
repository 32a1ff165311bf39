//! Finding the `terraform_remote_state` data sources of a root, without a plan and without a provider.

use parking_lot::Mutex;
use terrane_addr::AbsResourceInstance;
use terrane_state::State;
use terrane_value::Value;

use crate::graph::{Graph, NodeId, NodeKind, ResourceNode, resource_schema};
use crate::walk::{ProviderPool, Walk, WalkPolicy};
use crate::{Context, InputValue, Inputs, decode_object};

pub struct StateReader {
    pub address: AbsResourceInstance,
    pub backend: String,
    pub config: Value,
    pub workspace: String,
}

impl StateReader {
    /// `None` unless the place is known.
    fn of(address: AbsResourceInstance, arguments: &Value) -> Option<StateReader> {
        let arguments = arguments.unmark_deep().0;
        let known = |name| arguments.get(name).filter(|it| it.is_wholly_known());
        Some(StateReader {
            address,
            backend: known("backend")?.as_str()?.to_owned(),
            config: known("config")?.clone(),
            workspace: known("workspace")?.as_str().unwrap_or("default").to_owned(),
        })
    }
}

/// Those whose place follows from the variables and locals alone. Faults are left for the plan to report.
pub fn state_readers(context: &Context<'_>, inputs: &Inputs) -> Vec<StateReader> {
    let mut blocks = context.config.walk().flat_map(|it| it.module.resources.values());
    if !blocks.any(|it| it.provider.is_builtin() && !it.address.is_managed()) {
        return Vec::new();
    }
    let Ok(graph) = Graph::build(context, &State::default()) else { return Vec::new() };
    let mut inputs = inputs.clone();
    for variable in context.config.module.variables.values().filter(|it| it.default.is_none()) {
        inputs
            .entry(variable.name.clone())
            .or_insert(InputValue { value: Value::dynamic(), span: variable.span });
    }
    let (pool, found) = (ProviderPool::default(), Mutex::new(Vec::new()));
    let walk = Walk::new(context, &graph, &pool, WalkPolicy::EXPLORE, &inputs);
    let is_needed =
        graph.dag.closure(graph.resources().filter(|(_, it)| it.reads_state()).map(|(node, _)| node));
    walk.run_nodes(|node| {
        match &graph.nodes[node].kind {
            _ if !is_needed[node] => {}
            NodeKind::Resource(resource) if resource.reads_state() => {
                let readers = instances(&walk, node, resource);
                found.lock().extend(readers);
            }
            NodeKind::Provider(_) | NodeKind::Resource(_) => {}
            _ => drop(walk.visit(node)),
        }
        Ok(())
    });
    found.into_inner()
}

fn instances(walk: &Walk<'_>, node: NodeId, resource: &ResourceNode<'_>) -> Vec<StateReader> {
    let mut found = Vec::new();
    for instances in walk.expand_resource(node, resource).into_iter().flatten() {
        for position in 0..instances.len() {
            instances.set(position, Value::dynamic());
            let arguments = walk.at(instances.place_at(position), |it| {
                it.decode(&resource.block.body, &resource.schema.block)
            });
            found.extend(arguments.ok().and_then(|it| StateReader::of(instances.address_at(position), &it)));
        }
    }
    found
}

/// Those that the last apply read, whose blocks may be gone.
pub fn stored_state_readers(context: &Context<'_>, state: &State) -> Vec<StateReader> {
    let data = state.resources.iter().filter(|(address, _)| !address.resource.is_managed());
    let instances =
        data.flat_map(|(address, it)| it.instances.iter().map(move |(key, it)| (address, key, it)));
    let readers = instances.filter(|(.., it)| it.provider.config.provider.is_builtin()).filter_map(
        |(address, key, it)| {
            let schema =
                resource_schema(context.providers, &it.provider.config.provider, &address.resource).ok()?;
            StateReader::of(
                address.instance(key.clone()),
                &decode_object(it.current.as_ref()?, &schema.block).ok()?,
            )
        },
    );
    readers.collect()
}
