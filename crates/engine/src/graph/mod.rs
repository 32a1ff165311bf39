//! The static graph: one node for each declaration of each module call, one edge for each reference as written.
//!
//! Instances are not nodes. A walk finds them out, and keeps one value for each of them beside the node.

mod actions;
mod ancestry;
mod cycles;
mod declare;
mod export;
mod link;
mod lists;
mod providers;
mod references;
mod select;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, OnceLock};

use index_vec::IndexVec;
use rustc_hash::FxHashMap;
use terrane_addr::{
    AbsProviderConfig, AbsResource, ConfigCheckable, ConfigResource, InstanceKey, Provider,
    Resource as ResourceAddress, ResourceMode,
};
use terrane_config::{Check, Config, Import, Local, ModuleCall, Output, ProviderConfig, Resource, Variable};
use terrane_diag::{Diagnostics, Span};
use terrane_state::State;
use terrane_syntax::Expr;
use terrane_value::schema::Schema;
use terrane_value::{Path, Value};

pub(crate) use actions::{ActionNode, TriggerNode};
pub(crate) use ancestry::{Ancestry, Downstream, ReadBarriers};
pub use export::{DependencyGraph, GraphNode, GraphNodeKind, graph};
pub(crate) use lists::ListNode;
pub(crate) use providers::resource_schema;
pub(crate) use references::path_of;
pub(crate) use select::Selected;

use crate::Context;
use crate::schedule::{Dag, StepId};

index_vec::define_index_type! {
    pub(crate) struct NodeId = u32;
}

index_vec::define_index_type! {
    /// One call of a module, or the root.
    pub(crate) struct ModuleId = u32;
}

pub(crate) const ROOT: ModuleId = ModuleId::from_raw_unchecked(0);

/// The first steps of every walk are the nodes, in their order.
impl From<NodeId> for StepId {
    fn from(node: NodeId) -> StepId {
        StepId::from_raw(node.raw())
    }
}

pub(crate) struct Graph<'a> {
    /// Parents before their children.
    pub modules: IndexVec<ModuleId, ModuleNode<'a>>,
    pub nodes: IndexVec<NodeId, Node<'a>>,
    pub dag: Dag<NodeId>,
    /// All nodes, each after those that it waits for.
    pub order: Vec<NodeId>,
    resources: FxHashMap<ConfigResource, NodeId>,
    /// Of each resource that has any, in order.
    triggers: BTreeMap<NodeId, Vec<NodeId>>,
    /// By canonical address.
    providers: FxHashMap<AbsProviderConfig, NodeId>,
    /// How the state spells each provider, by canonical address.
    spellings: FxHashMap<Provider, Provider>,
    /// By the module and place of an expression: what is reported only if a walk comes to it.
    deferred_faults: FxHashMap<(ModuleId, Span), Diagnostics>,
    ancestry: OnceLock<Ancestry>,
    dependents: OnceLock<Dag<NodeId>>,
}

/// One call of a module, or the root.
pub(crate) struct ModuleNode<'a> {
    pub config: &'a Config,
    pub caller: Option<(ModuleId, &'a ModuleCall)>,
    /// Finds the instances. Everything in the module waits for it.
    pub expand: NodeId,
    /// Waits for everything in the module.
    pub close: NodeId,
    pub children: FxHashMap<&'a str, ModuleId>,
    /// In the order of their names.
    pub outputs: Vec<NodeId>,
    /// An earlier call has the same folder.
    pub is_repeat: bool,
    /// How far after `expand` each one's node comes. That is the same in all calls of a folder, which share this.
    names: Arc<FxHashMap<Declared<'a>, usize>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Declared<'a> {
    Variable(&'a str),
    Local(&'a str),
    Output(&'a str),
    Resource(&'a ResourceAddress),
    Action(&'a terrane_addr::Action),
    /// By type and name.
    List(&'a str, &'a str),
}

pub(crate) struct Node<'a> {
    pub module: ModuleId,
    pub kind: NodeKind<'a>,
    pub edges: Vec<Edge>,
    /// What is wrong with the declaration, whatever the values. Validation reports it.
    pub faults: Diagnostics,
}

pub(crate) enum NodeKind<'a> {
    Expand,
    Close,
    Variable(&'a Variable),
    Local(&'a Local),
    Output(&'a Output),
    Resource(Box<ResourceNode<'a>>),
    Provider(Box<ProviderNode<'a>>),
    Check(&'a Check),
    Action(Box<ActionNode<'a>>),
    Trigger(TriggerNode<'a>),
    List(Box<ListNode<'a>>),
    /// An `import` block whose target has no `resource` block yet.
    Adoption(&'a Import, Option<Binding<'a>>),
}

pub(crate) struct ResourceNode<'a> {
    pub address: ConfigResource,
    pub block: &'a Resource,
    /// Empty if the type is unknown, which is one of the node's faults.
    pub schema: Arc<Schema>,
    /// Absent only together with a fault.
    pub binding: Option<Binding<'a>>,
    pub provider_meta: Option<Value>,
    pub imports: Vec<ImportBlock<'a>>,
    /// Where its arguments refer to the resource itself.
    pub self_reference: Option<Span>,
    /// Whether its provider's operations are plain function calls.
    pub is_in_process: bool,
}

/// An `import` block, with the module whose names it uses. It imports once for each instance of that.
#[derive(Clone, Copy)]
pub(crate) struct ImportBlock<'a> {
    pub module: ModuleId,
    pub block: &'a Import,
}

pub(crate) struct ProviderNode<'a> {
    pub address: AbsProviderConfig,
    /// Absent for the default configuration that nobody wrote.
    pub block: Option<&'a ProviderConfig>,
}

/// The provider configuration that serves a resource.
#[derive(Clone, Copy)]
pub(crate) struct Binding<'a> {
    pub node: NodeId,
    pub key: Option<ProviderKey<'a>>,
}

/// What picks an instance of a provider configuration that has `for_each`.
#[derive(Clone, Copy)]
pub(crate) struct ProviderKey<'a> {
    pub expr: &'a Expr,
    /// The module whose call holds the expression; `None` if the resource does.
    pub call: Option<ModuleId>,
}

pub(crate) struct Edge {
    pub to: NodeId,
    pub cause: Cause,
    /// Apart, since most edges have none.
    reading: Option<Box<Reading>>,
    pub span: Span,
}

/// The part of a resource that a reference names.
struct Reading {
    key: InstanceKey,
    path: Path,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Being inside a module, or being served by a provider.
    Structure,
    Value,
    DependsOn,
}

impl<'a> Graph<'a> {
    /// Fails only on a cycle. `state` adds the providers of objects whose configuration is gone.
    pub fn build(context: &Context<'a>, state: &State) -> Result<Graph<'a>, Diagnostics> {
        let mut graph = Graph {
            modules: IndexVec::new(),
            nodes: IndexVec::new(),
            dag: Dag::with_steps(0),
            order: Vec::new(),
            resources: FxHashMap::default(),
            triggers: BTreeMap::new(),
            providers: FxHashMap::default(),
            spellings: FxHashMap::default(),
            deferred_faults: FxHashMap::default(),
            ancestry: OnceLock::new(),
            dependents: OnceLock::new(),
        };
        graph.declare(context, state);
        graph.link(context);
        let cycles = graph.cycle_errors();
        if cycles.is_empty() {
            return Ok(graph);
        }
        let mut errors: Diagnostics =
            graph.nodes.into_iter().flat_map(|node| node.faults).chain(cycles).collect();
        errors.remove_repeats();
        Err(errors)
    }

    /// What takes longest to free, and borrows nothing.
    pub fn into_garbage(self) -> impl Send + use<> {
        let edges: Vec<_> = self.nodes.into_iter().map(|node| node.edges).collect();
        (edges, self.dag, self.resources, self.ancestry)
    }

    pub fn node_at(&self, step: StepId) -> Option<NodeId> {
        (step.index() < self.nodes.len()).then(|| NodeId::from_raw(step.raw()))
    }

    /// A table with `value` for each node.
    pub fn per_node<T: Clone>(&self, value: T) -> IndexVec<NodeId, T> {
        index_vec::index_vec![value; self.nodes.len()]
    }

    pub fn find(&self, module: ModuleId, name: Declared<'_>) -> Option<NodeId> {
        let names: &FxHashMap<Declared<'_>, usize> = &self.modules[module].names;
        Some(self.modules[module].expand + *names.get(&name)?)
    }

    /// What is wrong with the references of an expression that need not be evaluated.
    pub fn deferred_faults(&self, module: ModuleId, expr: &Expr) -> Option<&Diagnostics> {
        self.deferred_faults.get(&(module, expr.span))
    }

    pub fn find_module(&self, path: &terrane_addr::ModulePath) -> Option<ModuleId> {
        self.follow_calls(path.names().iter())
    }

    fn follow_calls<'n>(&self, mut names: impl Iterator<Item = &'n terrane_addr::Name>) -> Option<ModuleId> {
        names.try_fold(ROOT, |module, name| self.modules[module].children.get(&**name).copied())
    }

    pub fn find_resource(&self, address: &ConfigResource) -> Option<NodeId> {
        self.resources.get(address).copied()
    }

    /// The same for a resource in any instance of its module.
    pub fn find_block(&self, address: &AbsResource) -> Option<NodeId> {
        let module = self.follow_calls(address.module.steps().iter().map(|call| &call.name))?;
        self.find(module, Declared::Resource(&address.resource))
    }

    pub fn resource(&self, node: NodeId) -> Option<&ResourceNode<'a>> {
        match &self.nodes.get(node)?.kind {
            NodeKind::Resource(resource) => Some(resource),
            _ => None,
        }
    }

    pub fn resources(&self) -> impl Iterator<Item = (NodeId, &ResourceNode<'a>)> {
        self.nodes.indices().filter_map(|node| Some((node, self.resource(node)?)))
    }

    pub fn output(&self, node: NodeId) -> Option<&'a Output> {
        match self.nodes[node].kind {
            NodeKind::Output(output) => Some(output),
            _ => None,
        }
    }

    pub fn root_outputs(&self) -> impl Iterator<Item = (NodeId, &'a Output)> {
        self.modules[ROOT].outputs.iter().filter_map(|&node| Some((node, self.output(node)?)))
    }

    /// Whether a node is a `check` block or its data source.
    pub fn is_in_check(&self, node: NodeId) -> bool {
        matches!(self.nodes[node].kind, NodeKind::Check(_))
            || self.resource(node).is_some_and(|it| it.block.check.is_some())
    }

    pub fn has_ephemerals(&self) -> bool {
        self.resources.keys().any(|address| address.resource.mode == ResourceMode::Ephemeral)
    }

    /// The address under which the node's conditions are recorded, if it has any.
    pub fn checkable(&self, node: NodeId) -> Option<ConfigCheckable> {
        let module = || self.modules[self.nodes[node].module].config.path.clone();
        match &self.nodes[node].kind {
            NodeKind::Variable(variable) if !variable.validations.is_empty() => {
                Some(ConfigCheckable::Variable { module: module(), name: variable.name.clone() })
            }
            NodeKind::Output(output) if !output.preconditions.is_empty() => {
                Some(ConfigCheckable::Output { module: module(), name: output.name.clone() })
            }
            NodeKind::Resource(resource) if resource.has_conditions() => {
                Some(ConfigCheckable::Resource(resource.address.clone()))
            }
            NodeKind::Check(check) => {
                Some(ConfigCheckable::Check { module: module(), name: check.name.clone() })
            }
            _ => None,
        }
    }

    /// How messages call a node.
    pub fn name(&self, node: NodeId) -> String {
        let path = &self.modules[self.nodes[node].module].config.path;
        let mut name = if path.is_root() { String::new() } else { format!("{path}.") };
        let _ = match &self.nodes[node].kind {
            NodeKind::Expand => return format!("the instances of {path}"),
            NodeKind::Close => return format!("all of {path}"),
            NodeKind::Provider(provider) => return provider.address.to_string(),
            NodeKind::Adoption(import, _) => return import.resource.to_string(),
            NodeKind::Variable(variable) => write!(name, "var.{}", variable.name),
            NodeKind::Local(local) => write!(name, "local.{}", local.name),
            NodeKind::Output(output) => write!(name, "output.{}", output.name),
            NodeKind::Resource(resource) => write!(name, "{}", resource.block.address),
            NodeKind::Check(check) => write!(name, "check.{}", check.name),
            NodeKind::Action(action) => write!(name, "{}", action.block.address),
            NodeKind::List(list) => write!(name, "{}", list.block),
            NodeKind::Trigger(it) => {
                return format!("{}.action_trigger[{}]", self.name(it.resource), it.position);
            }
        };
        name
    }
}

impl ResourceNode<'_> {
    pub fn mode(&self) -> ResourceMode {
        self.address.resource.mode
    }

    /// Whether it is a `terraform_remote_state`.
    pub fn reads_state(&self) -> bool {
        self.mode() == ResourceMode::Data && self.block.provider.is_builtin()
    }

    pub fn has_conditions(&self) -> bool {
        !self.block.lifecycle.preconditions.is_empty() || !self.block.lifecycle.postconditions.is_empty()
    }
}

impl Edge {
    fn structural(to: NodeId, span: Span) -> Edge {
        Edge { to, cause: Cause::Structure, reading: None, span }
    }

    /// The constant key in a reference to a resource.
    pub fn key(&self) -> &InstanceKey {
        self.reading.as_ref().map_or(&InstanceKey::None, |it| &it.key)
    }

    /// What a reference to a resource reads of it.
    pub fn path(&self) -> &Path {
        static WHOLE: Path = Path::new();
        self.reading.as_ref().map_or(&WHOLE, |it| &it.path)
    }
}

impl Reading {
    fn of(key: InstanceKey, path: Path) -> Option<Box<Reading>> {
        (!key.is_none() || !path.is_empty()).then(|| Box::new(Reading { key, path }))
    }
}
