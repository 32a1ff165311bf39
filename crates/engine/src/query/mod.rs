//! `query`: asking providers which objects exist. It is given no way to store anything.
//!
//! The walk covers the `list` blocks and what they depend on. Managed resources have their stored values, data
//! sources are read, and ephemeral resources are opened.

mod generate;
mod managed;

use std::sync::OnceLock;

use index_vec::IndexVec;
use terrane_addr::{InstanceKey, ResourceMode};
use terrane_diag::{Diagnostic, Diagnostics};
use terrane_provider::Listed;
use terrane_state::State;
use terrane_value::Value;

use crate::graph::{Graph, ListNode, NodeId, NodeKind, ResourceNode};
use crate::schedule::{Dag, Failed, Reported, StepId, Steps};
use crate::static_checks::check_graph;
use crate::walk::{Connection, Expansion, Place, ProviderPool, Walk, WalkPolicy, each, unknown_in_query};
use crate::{ConfigGenerator, Context, Found, Inputs, Listing};
use managed::Managed;

/// Gives the listings in the order of their blocks. After an error, those that succeeded are still there.
pub fn query(
    context: &Context<'_>,
    state: &State,
    inputs: &Inputs,
    generator: Option<&ConfigGenerator>,
) -> (Vec<Listing>, Diagnostics) {
    if context.config.module.lists.is_empty() {
        let error = Diagnostic::error("No resources to query", "No .tfquery.hcl file here has a list block.");
        return (Vec::new(), error.into());
    }
    let graph = match Graph::build(context, &State::default()) {
        Ok(graph) => graph,
        Err(errors) => return (Vec::new(), errors),
    };
    let mut diagnostics = check_graph(context, &graph);
    if diagnostics.has_errors() {
        return (Vec::new(), diagnostics);
    }
    let pool = ProviderPool::default();
    let mut walk = Walk::new(context, &graph, &pool, WalkPolicy::QUERY, inputs);
    (walk.functions.pure_only, walk.functions.plan_timestamp) = (false, Some((context.functions.clock)()));
    let querier = Querier::new(&walk, state, &pool, generator.is_some());
    walk.run(&querier.dag, &querier);
    let mut answers = querier.into_answers();
    if let Some(write) = generator.filter(|_| !walk.report.has_errors()) {
        generate::add_imports(&walk, state, write, &mut answers);
    }
    diagnostics.extend(walk.finish());
    diagnostics.remove_repeats();
    (answers.into_iter().map(|answer| answer.listing).collect(), diagnostics)
}

struct Querier<'w, 'a> {
    walk: &'w Walk<'a>,
    state: &'w State,
    pool: &'w ProviderPool,
    generates: bool,
    dag: Dag<StepId>,
    is_needed: IndexVec<StepId, bool>,
    /// In the order of their steps, which follow those of the nodes. Each node then puts its value together.
    lists: Vec<Asking<'w, 'a>>,
}

struct Asking<'w, 'a> {
    node: NodeId,
    list: &'w ListNode<'a>,
    managed: Managed,
    instances: OnceLock<(Expansion, Vec<OnceLock<Answer<'w, 'a>>>)>,
}

struct Answer<'w, 'a> {
    list: &'w ListNode<'a>,
    /// Among the instances of its block, if that has `count` or `for_each`.
    position: Option<usize>,
    connection: &'w Connection,
    listing: Listing,
    /// What a reference to the instance gives.
    value: Value,
}

impl<'w, 'a> Querier<'w, 'a> {
    fn new(walk: &'w Walk<'a>, state: &'w State, pool: &'w ProviderPool, generates: bool) -> Self {
        let graph = walk.graph;
        let (mut dag, mut lists) = (Dag::with_steps(graph.nodes.len()), Vec::new());
        for node in graph.nodes.indices() {
            let mut step = StepId::from(node);
            if let Some(list) = graph.list(node) {
                step = dag.add_step();
                dag.wait(node.into(), step);
                lists.push(Asking {
                    node,
                    list,
                    managed: Managed::new(state, list),
                    instances: OnceLock::new(),
                });
            }
            prerequisites(graph, node).into_iter().for_each(|it| dag.wait(step, it.into()));
        }
        let is_needed = dag.closure(lists.iter().map(|asking| StepId::from(asking.node)));
        Querier { walk, state, pool, generates, dag, is_needed, lists }
    }

    fn into_answers(self) -> Vec<Answer<'w, 'a>> {
        let instances = self.lists.into_iter().filter_map(|asking| asking.instances.into_inner());
        instances.flat_map(|(_, answers)| answers).filter_map(OnceLock::into_inner).collect()
    }

    fn asking_at(&self, step: StepId) -> Option<&Asking<'w, 'a>> {
        self.lists.get(step.index().checked_sub(self.walk.graph.nodes.len())?)
    }

    fn visit(&self, node: NodeId) -> Reported {
        let walk = self.walk;
        match &walk.graph.nodes[node].kind {
            NodeKind::Resource(resource) if resource.mode() == ResourceMode::Managed => {
                walk.recall_resource(node, resource, self.state)
            }
            NodeKind::Resource(resource) => self.read_all(node, resource),
            NodeKind::List(_) => {
                let asking = self.lists.iter().find(|asking| asking.node == node);
                let (expansion, answers) = asking.and_then(|it| it.instances.get()).ok_or(Failed)?;
                walk.set_list(
                    node,
                    expansion.aggregate(|position| Some(answers[position].get()?.value.clone())),
                );
                Ok(())
            }
            _ => walk.visit(node),
        }
    }

    fn read_all(&self, node: NodeId, resource: &ResourceNode<'_>) -> Reported {
        let walk = self.walk;
        let all = walk.expand_resource(node, resource)?.iter();
        let positions =
            all.flat_map(|instances| (0..instances.len()).map(move |position| (instances, position)));
        let done = each(positions, |(instances, position)| {
            let subject = walk.subject_at(resource, instances, position)?;
            walk.between_conditions(node, resource, instances, position, || {
                let config =
                    walk.at(instances.place_at(position), |evaluator| subject.configuration(evaluator))?;
                match resource.mode() {
                    _ if !config.is_wholly_known() => Err(subject.fail(unknown_in_query("This block"))),
                    ResourceMode::Ephemeral => walk.open_ephemeral(&subject, &config).map(Some),
                    ResourceMode::Data | ResourceMode::Managed => Ok(Some(subject.read_data(&config)?.0)),
                }
            })
        });
        done.map(drop)
    }

    fn ask(
        &self,
        asking: &Asking<'w, 'a>,
        expansion: &Expansion,
        position: usize,
    ) -> Reported<Answer<'w, 'a>> {
        let (walk, list, key) = (self.walk, asking.list, &expansion.keys[position]);
        let (address, place) =
            (format!("{}{key}", list.block), Place::root().repeating(expansion.repeat(position)));
        let connection = walk.bound_connection(list.binding, &place)?;
        // A provider takes an unknown setting for an absent one, and would list another account or region.
        if self.pool.settings(&connection.address).is_some_and(|settings| !settings.is_wholly_known()) {
            return Err(walk
                .report
                .fail(unknown_in_query("Its provider").at(list.block.span).about(&address)));
        }
        let arguments = walk.list_arguments(list, place, &*connection.provider, &address)?;
        let (plain, shows_objects) =
            (arguments.config.unmark_deep().0, arguments.includes_objects || self.generates);
        let mut request = arguments.request(&list.block.type_name, &plain);
        request.includes_objects = shows_objects || asking.managed.needs_objects();
        let results = walk.hear_list(list, connection.provider.list(request), &arguments, &address)?;
        let found = |listed: Listed| Found {
            managed_as: asking.managed.find(&listed),
            object: listed.object.filter(|_| shows_objects).map(|it| list.resource.block.mark_sensitive(&it)),
            identity: listed.identity,
            display_name: listed.display_name,
            generated: None,
        };
        let listing = Listing {
            address,
            resource_type: list.block.type_name.clone(),
            identity_version: list.resource.identity.as_ref().map_or(0, |schema| schema.version),
            is_full: results.len() >= arguments.limit,
            found: results.into_iter().map(found).collect(),
            config: arguments.config.clone(),
        };
        let value = referenced_value(&listing, arguments.includes_objects);
        Ok(Answer {
            list,
            position: (*key != InstanceKey::None).then_some(position),
            connection,
            listing,
            value,
        })
    }
}

/// A stored resource needs only its module. A module's checks and actions have no part in its outputs.
fn prerequisites(graph: &Graph<'_>, node: NodeId) -> Vec<NodeId> {
    if graph.resource(node).is_some_and(|resource| resource.mode() == ResourceMode::Managed) {
        return vec![graph.modules[graph.nodes[node].module].expand];
    }
    let all = graph.dag.dependencies(node).iter().copied();
    all.filter(|&it| !graph.is_in_check(it) && !graph.is_for_actions(it)).collect()
}

fn referenced_value(listing: &Listing, includes_objects: bool) -> Value {
    let element = |found: &Found| {
        let state = found.object.clone().filter(|_| includes_objects).map(|object| ("state", object));
        let names = [
            ("identity", found.identity.clone()),
            ("display_name", Value::string(found.display_name.as_str())),
        ];
        Value::object(names.into_iter().chain(state))
    };
    Value::object([("data", Value::tuple(listing.found.iter().map(element).collect()))])
}

impl Steps for Querier<'_, '_> {
    fn begin(&self, step: StepId) -> Reported<usize> {
        if !self.is_needed[step] {
            return Ok(0);
        }
        let Some(asking) = self.asking_at(step) else {
            return self.visit(self.walk.graph.node_at(step).ok_or(Failed)?).map(|()| 0);
        };
        let expansion = self.walk.expand(asking.node, Place::root(), &asking.list.block.repetition, 0)?;
        let answers = expansion.keys.iter().map(|_| OnceLock::new()).collect();
        Ok(asking.instances.get_or_init(|| (expansion, answers)).1.len())
    }

    fn part(&self, step: StepId, part: usize) -> Reported {
        let asking = self.asking_at(step).ok_or(Failed)?;
        let (expansion, answers) = asking.instances.get().ok_or(Failed)?;
        self.ask(asking, expansion, part).map(|answer| _ = answers[part].set(answer))
    }
}
