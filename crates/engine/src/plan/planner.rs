//! The steps of a planning walk: one for each node of the graph, then one for each resource in the state.

use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;

use rustc_hash::{FxHashMap, FxHashSet};
use terrane_addr::{AbsResourceInstance, Checkable, ResourceMode};
use terrane_diag::Diagnostic;
use terrane_state::Dependencies;

use super::imports::ImportOrder;
use super::inventory::{Group, Inventory, Stored};
use super::ledger::Ledger;
use super::{Moved, Setting};
use crate::dependencies::destroyed_by;
use crate::graph::{NodeId, NodeKind, ResourceNode, Selected};
use crate::schedule::{Dag, Failed, Outcome, Steps};
use crate::walk::{Coverage, Instances, Phase, Walk, each};
use crate::{ImportRequest, Mode, Plan, PlanOptions};

/// Instances of the built-in provider take microseconds, so they go to a thread in batches.
const IN_PROCESS_BATCH: usize = 256;

#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Plan,
    /// Brings the state up to date. The changes are thrown away.
    Refresh,
    /// The `import` command's own walk.
    Import(&'a ImportRequest),
    /// Plans the object that the `import` command has just adopted.
    Guard(&'a AbsResourceInstance),
    /// Keeps each instance's configuration, for the search for moves.
    Survey,
    /// Reads the objects and data sources of a saved plan again.
    Verify(&'a Plan),
}

impl Purpose<'_> {
    /// Whether `prevent_destroy` and the import guard apply to an instance.
    pub fn judges(self, address: &AbsResourceInstance) -> bool {
        match self {
            Purpose::Plan => true,
            Purpose::Guard(adopted) => adopted == address,
            Purpose::Refresh | Purpose::Import(_) | Purpose::Survey | Purpose::Verify(_) => false,
        }
    }
}

pub(super) struct Planner<'a> {
    pub setting: &'a Setting<'a>,
    pub walk: Walk<'a>,
    pub options: &'a PlanOptions<'a>,
    pub purpose: Purpose<'a>,
    pub moved: &'a Moved,
    pub selected: Selected<'a>,
    pub inventory: Inventory,
    pub ledger: Ledger,
    pub replace: FxHashSet<&'a AbsResourceInstance>,
    pub create_before_destroy: Vec<bool>,
    /// Whether the import guard has refused an object.
    pub has_refused: AtomicBool,
    /// The stored instances that those outside the selection depend on.
    pub relied_on: OnceLock<FxHashSet<AbsResourceInstance>>,
    dag: Dag,
    needed: Vec<bool>,
    work: Vec<OnceLock<Work<'a>>>,
}

/// What the instances of one resource block share.
#[derive(Default)]
pub(super) struct Work<'a> {
    pub dependencies: Dependencies,
    pub imports: FxHashMap<AbsResourceInstance, ImportOrder<'a>>,
    /// For each module instance, whether a change that is not applied yet comes before a read.
    pub is_blocked: Vec<bool>,
    tasks: Vec<Task>,
}

#[derive(Clone, Copy)]
enum Task {
    Declared {
        frame: usize,
        position: usize,
    },
    /// A stored object that no declared instance accounts for.
    Leftover(usize),
}

/// One declared instance.
#[derive(Clone, Copy)]
pub(super) struct Slot<'s> {
    pub node: NodeId,
    pub resource: &'s ResourceNode<'s>,
    pub work: &'s Work<'s>,
    pub instances: &'s Instances,
    pub frame: usize,
    pub position: usize,
}

impl<'a> Planner<'a> {
    pub fn new(
        setting: &'a Setting<'a>,
        moved: &'a Moved,
        options: &'a PlanOptions<'a>,
        purpose: Purpose<'a>,
        phase: Phase,
    ) -> Self {
        let graph = &setting.graph;
        let selected = Selected::new(graph, &options.selection);
        let mut inventory = Inventory::new(graph, &moved.state);
        match options.mode {
            Mode::Destroy => {
                let is_destroyed = destroyed_by(&options.selection, &moved.state, &moved.results.moved);
                inventory.select(|_, address| is_destroyed(address))
            }
            Mode::Normal | Mode::RefreshOnly => {
                inventory.select(|node, address| selected.has_instance(node, address))
            }
        }
        let mut walk = Walk::new(&setting.context, graph, &setting.pool, phase, &options.inputs);
        walk.checks.only_warns = options.mode == Mode::RefreshOnly || matches!(purpose, Purpose::Refresh);
        let follows_configuration = options.mode == Mode::Normal && !matches!(purpose, Purpose::Refresh);
        walk.coverage = Coverage::new(selected.clone(), follows_configuration);
        let mut planner = Planner {
            setting,
            walk,
            options,
            purpose,
            moved,
            inventory,
            ledger: Ledger::default(),
            replace: options.replace.iter().collect(),
            create_before_destroy: graph.create_before_destroy(|node| selected.has_node(node)),
            selected,
            has_refused: AtomicBool::new(false),
            relied_on: OnceLock::new(),
            dag: graph.dag.clone(),
            needed: Vec::new(),
            work: std::iter::repeat_with(OnceLock::new).take(graph.nodes.len()).collect(),
        };
        planner.arrange();
        planner
    }

    /// Stored objects wait only for their provider and for data sources, so they are read while upstream
    /// resources are planned.
    fn arrange(&mut self) {
        let graph = self.walk.graph;
        let is_chosen = |node: &NodeId| self.selected.has_node(*node) && graph.provider(*node).is_none();
        let mut wanted: Vec<usize> = (0..graph.nodes.len()).filter(is_chosen).collect();
        if self.options.mode == Mode::Destroy {
            wanted.clear();
        }
        for group in &self.inventory.groups {
            let step = self.dag.add_step();
            if !group.objects.iter().any(|stored| stored.is_selected) {
                continue;
            }
            if self.stands_alone(group) {
                wanted.push(step);
                let selected = group.objects.iter().filter(|stored| stored.is_selected);
                let providers = selected.filter_map(|stored| self.leftover_provider(group, stored));
                providers
                    .collect::<FxHashSet<_>>()
                    .into_iter()
                    .for_each(|provider| self.dag.wait(step, provider));
            } else if let (Some(node), Some(provider)) = (group.node, self.early_provider(group)) {
                self.dag.wait(step, provider);
                self.dag.wait(node, step);
            } else {
                continue;
            }
            self.preparations(group).into_iter().for_each(|source| self.dag.wait(step, source));
        }
        self.needed = self.dag.closure(wanted);
    }

    /// The data sources that come before the read of a group's objects. One may log in or open a tunnel, without
    /// which an object would be taken for gone. The built-in one only reads another state.
    fn preparations(&self, group: &Group) -> Vec<NodeId> {
        let graph = self.walk.graph;
        let mut upstream = match group.node {
            _ if self.options.skip_refresh || self.options.mode == Mode::Destroy => Vec::new(),
            Some(node) => graph.resource_ancestors(node).to_vec(),
            None => {
                let mut lists: Vec<_> =
                    group.objects.iter().map(|stored| &stored.object.dependencies).collect();
                lists.dedup();
                lists.iter().flat_map(|list| list.iter()).filter_map(|it| graph.find_resource(it)).collect()
            }
        };
        upstream.retain(|&node| {
            let prepares =
                |it: &ResourceNode<'_>| it.mode() == ResourceMode::Data && !it.block.provider.is_builtin();
            self.selected.has_node(node) && graph.resource(node).is_some_and(prepares)
        });
        upstream
    }

    /// Whether the group's own step plans its objects, rather than the step of a resource block.
    fn stands_alone(&self, group: &Group) -> bool {
        group.node.is_none() || self.options.mode == Mode::Destroy
    }

    /// The provider that can read a group's objects before their block is reached.
    fn early_provider(&self, group: &Group) -> Option<NodeId> {
        let (graph, node) = (self.walk.graph, group.node?);
        let resource =
            graph.resource(node).filter(|it| it.mode() == ResourceMode::Managed && !it.is_in_process)?;
        // An ephemeral resource upstream may be the tunnel that the read goes through.
        let is_ephemeral =
            |&it: &NodeId| graph.resource(it).is_some_and(|it| it.mode() == ResourceMode::Ephemeral);
        let binding = resource.binding.filter(|binding| binding.key.is_none())?;
        let provider_waits = graph.resource_ancestors(binding.node);
        let mut upstream =
            graph.resource_ancestors(node).iter().filter(|it| provider_waits.binary_search(it).is_err());
        (!upstream.any(is_ephemeral)).then_some(binding.node)
    }

    pub fn run(&self) {
        self.walk.run(&self.dag, self);
    }

    pub fn work(&self, node: NodeId) -> Option<&Work<'a>> {
        self.work[node].get()
    }

    fn begin_resource(&self, node: NodeId, resource: &ResourceNode<'a>) -> Outcome<usize> {
        let is_destroying = self.options.mode == Mode::Destroy;
        if is_destroying && resource.mode() != ResourceMode::Ephemeral {
            return self.walk.recall_resource(node, resource, &self.moved.state).map(|()| 0);
        }
        if let Purpose::Import(request) = self.purpose
            && self.options.mode == Mode::RefreshOnly
            && resource.mode() == ResourceMode::Managed
            && resource.block.repetition.expr().is_some()
            && self.inventory.group_of(node).is_none()
            && request.address.config() != resource.address
        {
            // It stays unknown as a whole: it may be the next to be imported.
            self.walk.coverage.note_gap(node);
            return Ok(0);
        }
        let all = self.walk.expand_resource(node, resource)?;
        if let Some(span) = resource.self_reference
            && all.iter().any(|instances| instances.len() > 0)
        {
            let detail = format!("The configuration of {} may not refer to itself.", resource.address);
            return Err(self.walk.report.fail(Diagnostic::error("Self-referential block", detail).at(span)));
        }
        if self.options.mode == Mode::RefreshOnly && resource.mode() == ResourceMode::Managed {
            self.walk.coverage.note_gap(node);
        }
        let mut work = Work { tasks: self.tasks(node, resource, all), ..Work::default() };
        match resource.mode() {
            ResourceMode::Managed => {
                work.dependencies = self.walk.graph.dependencies(node);
                work.imports = self.import_orders(resource)?;
            }
            ResourceMode::Data | ResourceMode::Ephemeral => work.is_blocked = self.blocked_frames(node, all),
        }
        let addresses = all.iter().flat_map(|it| (0..it.len()).map(|position| it.address_at(position)));
        self.walk.expect_checks(node, addresses.map(Checkable::Resource));
        let parts = self.work[node].get_or_init(|| work).tasks.len().div_ceil(batch(Some(resource)));
        if parts == 1 { self.part(node, 0).map(|()| 0) } else { Ok(parts) }
    }

    fn tasks(&self, node: NodeId, resource: &ResourceNode<'_>, all: &[Instances]) -> Vec<Task> {
        let group = self.inventory.group_of(node);
        let objects = group.map_or(&[][..], |group| &group.objects);
        let mut is_claimed = vec![false; objects.len()];
        let mut tasks = Vec::new();
        let decode = |stored: &Stored| crate::decode_object(&stored.object, &resource.schema.block).ok();
        for (frame, instances) in all.iter().enumerate() {
            for position in 0..instances.len() {
                let address = instances.address_at(position);
                let stored = group.and_then(|group| group.position(&address));
                stored.into_iter().for_each(|stored| is_claimed[stored] = true);
                if self.selected.has_instance(Some(node), &address) {
                    tasks.push(Task::Declared { frame, position });
                    continue;
                }
                self.walk.coverage.note_gap(node);
                if let Some(value) = stored.and_then(|it| decode(&objects[it])) {
                    instances.set(position, value);
                }
            }
        }
        let stays = |stored: &Stored| {
            !stored.is_selected
                || (self.options.mode == Mode::RefreshOnly && resource.mode() == ResourceMode::Managed)
        };
        for (stored, _) in
            objects.iter().zip(&is_claimed).filter(|(it, is_claimed)| !**is_claimed && stays(it))
        {
            self.show_surplus(node, stored, decode(stored));
        }
        let leftovers =
            (0..objects.len()).filter(|&stored| !is_claimed[stored] && objects[stored].is_selected);
        tasks.extend(leftovers.map(Task::Leftover));
        tasks
    }

    fn perform(&self, node: NodeId, resource: &ResourceNode<'_>, work: &Work<'_>, task: Task) -> Outcome {
        match task {
            Task::Declared { frame, position } => {
                let instances = &self.walk.instances(node)[frame];
                let slot = Slot { node, resource, work, instances, frame, position };
                match resource.mode() {
                    ResourceMode::Managed => self.plan_managed(slot),
                    ResourceMode::Data | ResourceMode::Ephemeral => self.plan_reading(slot),
                }
            }
            Task::Leftover(stored) => {
                let group = self.inventory.group_of(node).ok_or(Failed)?;
                self.plan_leftover(group, &group.objects[stored])
            }
        }
    }

    fn group_at(&self, step: usize) -> Option<&Group> {
        self.inventory.groups.get(step.checked_sub(self.work.len())?)
    }

    fn group_batch(&self, group: &Group) -> usize {
        let is_builtin =
            group.objects.iter().take(1).all(|stored| stored.provider.config.provider.is_builtin());
        if is_builtin { IN_PROCESS_BATCH } else { 1 }
    }
}

fn batch(resource: Option<&ResourceNode<'_>>) -> usize {
    match resource {
        Some(resource) if resource.is_in_process && resource.mode() == ResourceMode::Managed => {
            IN_PROCESS_BATCH
        }
        _ => 1,
    }
}

fn share(part: usize, batch: usize, total: usize) -> Range<usize> {
    part * batch..total.min((part + 1) * batch)
}

impl Steps for Planner<'_> {
    fn begin(&self, step: usize) -> Outcome<usize> {
        if !self.needed[step] {
            return Ok(0);
        }
        if let Some(group) = self.group_at(step) {
            let parts = group.objects.len().div_ceil(self.group_batch(group));
            let is_small = parts == 1 && self.group_batch(group) > 1;
            return if is_small { self.part(step, 0).map(|()| 0) } else { Ok(parts) };
        }
        match &self.walk.graph.nodes[step].kind {
            NodeKind::Resource(resource) => self.begin_resource(step, resource),
            NodeKind::Adoption(import, binding) => self.plan_adoption(import, *binding).map(|()| 0),
            NodeKind::Check(_) if !matches!(self.purpose, Purpose::Plan) => Ok(0),
            _ => self.walk.visit(step).map(|()| 0),
        }
    }

    fn is_quick(&self, step: usize) -> bool {
        self.group_at(step).is_some()
    }

    fn is_background(&self, step: usize) -> bool {
        self.group_at(step).is_some()
    }

    fn part(&self, step: usize, part: usize) -> Outcome {
        if let Some(group) = self.group_at(step) {
            let objects = &group.objects[share(part, self.group_batch(group), group.objects.len())];
            let done = each(objects.iter().filter(|stored| stored.is_selected), |stored| {
                if self.stands_alone(group) {
                    self.plan_leftover(group, stored)
                } else {
                    self.read_early(group, stored)
                }
            });
            return done.map(drop);
        }
        let (resource, work) =
            (self.walk.graph.resource(step).ok_or(Failed)?, self.work(step).ok_or(Failed)?);
        let tasks = &work.tasks[share(part, batch(Some(resource)), work.tasks.len())];
        each(tasks, |&task| self.perform(step, resource, work, task)).map(drop)
    }
}
