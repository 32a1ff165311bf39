//! Dividing each step of a planning walk into tasks, and handing those to the part that plans them.

use std::ops::Range;
use std::sync::OnceLock;

use index_vec::IndexVec;
use terrane_addr::{Checkable, ResourceMode};
use terrane_diag::{Diagnostic, Span};

use super::agenda::Agenda;
use super::data::ReadPlanner;
use super::generate::Generator;
use super::guard::Guard;
use super::imports::{ImportOrders, Importer};
use super::inventory::{Group, StoredObject};
use super::leftovers::LeftoverPlanner;
use super::managed::ManagedPlanner;
use super::planning::Planning;
use super::policy::{Blocks, Imports};
use crate::PlanOptions;
use crate::graph::{NodeId, NodeKind, ResourceNode};
use crate::moves::Removals;
use crate::schedule::{Failed, Reported, StepId, Steps};
use crate::walk::{FrameId, Instances, each};

/// Instances of the built-in provider take microseconds, so they go to a thread in batches.
const IN_PROCESS_BATCH: usize = 256;

pub(super) struct Planner<'p, 'a> {
    planning: &'p Planning<'a>,
    agenda: Agenda<'p>,
    managed: ManagedPlanner<'p, 'a>,
    leftovers: LeftoverPlanner<'p, 'a>,
    generator: Generator<'p, 'a>,
    /// Boxed, since most nodes are no resources.
    work: IndexVec<NodeId, OnceLock<Box<Work<'a>>>>,
}

/// What the instances of one resource block share.
#[derive(Default)]
pub(super) struct Work<'a> {
    pub imports: ImportOrders<'a>,
    /// The place of an argument that leaves the targets of an import unknown.
    pub unknown_imports: Option<Span>,
    /// Whether a change that is not applied yet comes before a read.
    pub is_blocked: IndexVec<FrameId, bool>,
    tasks: Vec<Task>,
}

#[derive(Clone, Copy)]
enum Task {
    Declared {
        frame: FrameId,
        position: usize,
    },
    /// A stored object that no declared instance accounts for, by its position in its group.
    Leftover(usize),
}

#[derive(Clone, Copy)]
pub(super) struct DeclaredInstance<'s> {
    pub node: NodeId,
    pub resource: &'s ResourceNode<'s>,
    pub work: &'s Work<'s>,
    pub instances: &'s Instances,
    pub frame: FrameId,
    pub position: usize,
}

impl<'p, 'a> Planner<'p, 'a> {
    pub fn new(planning: &'p Planning<'a>, removals: &'a Removals<'a>, options: &'a PlanOptions<'a>) -> Self {
        let guard = Guard::new(planning, options.import_guard);
        Planner {
            planning,
            agenda: Agenda::new(planning),
            managed: ManagedPlanner::new(planning, guard, options),
            leftovers: LeftoverPlanner::new(planning, removals),
            generator: Generator::new(planning, guard, removals, options.generator),
            work: planning.walk.graph.nodes.iter().map(|_| OnceLock::new()).collect(),
        }
    }

    pub fn run(&self) {
        let Planning { walk, draft, .. } = self.planning;
        walk.run(&self.agenda.dag, self);
        for (node, work) in self.work.iter_enumerated().filter_map(|(node, it)| Some((node, it.get()?))) {
            draft.lost_imports(Importer::new(self.planning).undeclared(node, &work.imports));
        }
    }

    fn begin_resource(&self, node: NodeId, resource: &ResourceNode<'a>) -> Reported<usize> {
        let Planning { walk, policy, moved, .. } = self.planning;
        if policy.blocks.are_recalled() && resource.mode() != ResourceMode::Ephemeral {
            return walk.recall_resource(node, resource, &moved.state).map(|()| 0);
        }
        if policy.blocks.keeps_values() && resource.mode() == ResourceMode::Managed {
            walk.note_gap(node);
            if self.awaits_import(node, resource) {
                return Ok(0);
            }
        }
        let all = walk.expand_resource(node, resource)?;
        if let Some(span) = resource.self_reference
            && all.iter().any(|instances| instances.len() > 0)
        {
            let detail = format!("The configuration of {} may not refer to itself.", resource.address);
            return Err(walk.report.fail(Diagnostic::error("Self-referential block", detail).at(span)));
        }
        if policy.walk.defers {
            self.planning.defer_unknown_instances(node, resource);
        }
        let mut work = Work { tasks: self.tasks(node, resource), ..Work::default() };
        match resource.mode() {
            ResourceMode::Managed => {
                let importer = Importer::new(self.planning);
                work.unknown_imports =
                    policy.walk.defers.then(|| importer.unknown_targets(resource)).flatten();
                if work.unknown_imports.is_none() {
                    work.imports = importer.orders(resource)?;
                }
            }
            ResourceMode::Data | ResourceMode::Ephemeral => {
                work.is_blocked = ReadPlanner::new(self.planning).blocked_frames(node);
            }
        }
        let addresses = all.iter().flat_map(|it| (0..it.len()).map(|position| it.address_at(position)));
        walk.expect_checks(node, addresses.map(Checkable::Resource));
        let parts =
            self.work[node].get_or_init(|| Box::new(work)).tasks.len().div_ceil(block_batch(resource));
        if parts == 1 { self.part(node.into(), 0).map(|()| 0) } else { Ok(parts) }
    }

    /// Whether a repeated block stays unknown as a whole, because none of it is imported yet.
    fn awaits_import(&self, node: NodeId, resource: &ResourceNode<'_>) -> bool {
        let Planning { policy, inventory, .. } = self.planning;
        let is_requested =
            matches!(policy.imports, Imports::Command(it) if it.address.config() == resource.address);
        matches!(policy.blocks, Blocks::AwaitImport)
            && resource.block.repetition.expr().is_some()
            && inventory.group_of(node).is_none()
            && !is_requested
    }

    /// Also gives each instance that gets no task its stored value.
    fn tasks(&self, node: NodeId, resource: &ResourceNode<'_>) -> Vec<Task> {
        let Planning { walk, policy, inventory, .. } = self.planning;
        let group = inventory.group_of(node);
        let objects = group.map_or(&[][..], |group| &group.objects);
        let mut is_claimed = vec![false; objects.len()];
        let mut tasks = Vec::with_capacity(objects.len());
        let decode =
            |stored: &StoredObject| crate::decode_object(&stored.object, &resource.schema.block).ok();
        for (frame, instances) in walk.instances(node).iter_enumerated() {
            for position in 0..instances.len() {
                let address = instances.address_at(position);
                let stored = group.and_then(|group| group.position(&address));
                stored.into_iter().for_each(|stored| is_claimed[stored] = true);
                if walk.coverage.selected.has_instance(Some(node), &address) {
                    tasks.push(Task::Declared { frame, position });
                    continue;
                }
                walk.note_gap(node);
                if let Some(value) = stored.and_then(|it| decode(&objects[it])) {
                    instances.set(position, value);
                }
            }
        }
        let all_stay = policy.blocks.keeps_values() && resource.mode() == ResourceMode::Managed;
        for (position, stored) in objects.iter().enumerate().filter(|(position, _)| !is_claimed[*position]) {
            if all_stay || !stored.is_selected {
                self.planning.show_surplus(node, stored, decode(stored));
            }
            tasks.extend(stored.is_selected.then_some(Task::Leftover(position)));
        }
        tasks
    }

    fn perform(&self, node: NodeId, resource: &ResourceNode<'_>, work: &Work<'_>, task: Task) -> Reported {
        match task {
            Task::Declared { frame, position } => {
                let instances = &self.planning.walk.instances(node)[frame];
                let declared = DeclaredInstance { node, resource, work, instances, frame, position };
                self.planning.unless_deferred(declared, || match resource.mode() {
                    ResourceMode::Managed => self.managed.plan(declared),
                    ResourceMode::Data | ResourceMode::Ephemeral => {
                        ReadPlanner::new(self.planning).plan(declared)
                    }
                })
            }
            Task::Leftover(stored) => {
                let group = self.planning.inventory.group_of(node).ok_or(Failed)?;
                self.plan_leftover(group, &group.objects[stored])
            }
        }
    }

    fn is_deferred(&self, step: StepId) -> bool {
        let walk = &self.planning.walk;
        walk.graph.node_at(step).is_some_and(|node| walk.deferrals.cause(node).is_some())
    }

    fn plan_leftover(&self, group: &Group, stored: &StoredObject) -> Reported {
        self.planning.unless_leftover_deferred(group, stored, || self.leftovers.plan(group, stored))
    }
}

fn block_batch(resource: &ResourceNode<'_>) -> usize {
    if resource.is_in_process && resource.mode() == ResourceMode::Managed { IN_PROCESS_BATCH } else { 1 }
}

fn group_batch(group: &Group) -> usize {
    let is_builtin = group.objects.iter().take(1).all(|stored| stored.provider.config.provider.is_builtin());
    if is_builtin { IN_PROCESS_BATCH } else { 1 }
}

fn share(part: usize, batch: usize, total: usize) -> Range<usize> {
    part * batch..total.min((part + 1) * batch)
}

impl Steps for Planner<'_, '_> {
    fn begin(&self, step: StepId) -> Reported<usize> {
        if !self.agenda.is_needed(step) {
            return Ok(0);
        }
        if let Some(group) = self.agenda.group_at(step) {
            let parts = group.objects.len().div_ceil(group_batch(group));
            let is_small = parts == 1 && group_batch(group) > 1;
            return if is_small { self.part(step, 0).map(|()| 0) } else { Ok(parts) };
        }
        let walk = &self.planning.walk;
        let node = walk.graph.node_at(step).ok_or(Failed)?;
        walk.inherit_deferral(node);
        match &walk.graph.nodes[node].kind {
            NodeKind::Resource(resource) => self.begin_resource(node, resource),
            NodeKind::Adoption(import, binding) => self.generator.plan(import, *binding).map(|()| 0),
            NodeKind::Check(_) if !self.planning.policy.is_shown => Ok(0),
            _ => walk.visit(node).map(|()| 0),
        }
    }

    fn is_quick(&self, step: StepId) -> bool {
        self.agenda.group_at(step).is_some()
    }

    fn is_background(&self, step: StepId) -> bool {
        self.agenda.group_at(step).is_some()
    }

    fn part(&self, step: StepId, part: usize) -> Reported {
        if let Some(group) = self.agenda.group_at(step) {
            let objects = &group.objects[share(part, group_batch(group), group.objects.len())];
            let done = each(objects.iter().filter(|stored| stored.is_selected), |stored| {
                if self.planning.stands_alone(group) {
                    self.plan_leftover(group, stored)
                } else if self.agenda.dag.dependencies(step).iter().any(|&it| self.is_deferred(it)) {
                    // Its provider, or a data source that may open the way to it, has not run.
                    Ok(())
                } else {
                    self.planning.read_early(group, stored)
                }
            });
            return done.map(drop);
        }
        let graph = self.planning.walk.graph;
        let node = graph.node_at(step).ok_or(Failed)?;
        let (resource, work) = graph.resource(node).zip(self.work[node].get()).ok_or(Failed)?;
        let tasks = &work.tasks[share(part, block_batch(resource), work.tasks.len())];
        each(tasks, |&task| self.perform(node, resource, work, task)).map(drop)
    }
}
