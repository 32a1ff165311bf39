//! Leaving instances and stored objects to a later round. No provider is asked about them, and what is stored stays.

use terrane_addr::{AbsResourceInstance, InstanceKey, ModuleInstance, ProviderInstance, ResourceMode};
use terrane_value::{Marks, Value};

use super::inventory::{Group, StoredObject};
use super::planner::DeclaredInstance;
use super::planning::Planning;
use crate::graph::{ModuleId, NodeId, ResourceNode, resource_schema};
use crate::object::planned_data_read;
use crate::schedule::Reported;
use crate::walk::{Expansion, Place};
use crate::{Action, Deferral, DeferralReason, DeferredCall, DeferredChange, ResourceChange, decode_object};

impl Planning<'_> {
    /// Does `plan` for a declared instance, unless that has to wait.
    pub(super) fn unless_deferred(
        &self,
        declared: DeclaredInstance<'_>,
        plan: impl FnOnce() -> Reported,
    ) -> Reported {
        if !self.policy.walk.defers {
            return plan();
        }
        let address = declared.instances.address_at(declared.position);
        let known =
            self.walk.inherited_deferral(declared.node).or_else(|| self.import_deferral(declared, &address));
        let deferral = match known {
            Some(deferral) => deferral,
            None => match plan() {
                Ok(()) => return Ok(()),
                Err(failed) => self.requested_deferral(&address).ok_or(failed)?,
            },
        };
        self.defer_instance(declared, address, deferral);
        Ok(())
    }

    /// The same for a stored object that no declared instance accounts for.
    pub(super) fn unless_leftover_deferred(
        &self,
        group: &Group,
        stored: &StoredObject,
        plan: impl FnOnce() -> Reported,
    ) -> Reported {
        if !self.policy.walk.defers {
            return plan();
        }
        let of_block = group.node.and_then(|node| self.walk.inherited_deferral(node));
        let of_provider = || {
            let provider =
                self.walk.graph.find_provider(&stored.provider.config).filter(|_| group.node.is_none());
            self.walk.deferrals.own(provider?).cloned()
        };
        // One whose key may still be declared is covered by the entry of its block.
        let is_undecided = self.policy.walk.follows_configuration && self.is_undecided(&stored.address);
        let deferral = match of_block.or_else(of_provider) {
            _ if is_undecided => None,
            Some(deferral) => Some(deferral),
            None => match plan() {
                Ok(()) => return Ok(()),
                Err(failed) => Some(self.requested_deferral(&stored.address).ok_or(failed)?),
            },
        };
        self.leave_stored(group.node, stored);
        if let Some(deferral) = deferral.filter(|_| group.address.resource.is_managed()) {
            let before = self.stored_value(stored);
            let change = ResourceChange {
                deposed: stored.deposed,
                ..unplanned(stored, Action::Delete, &before, Value::null(before.ty().clone()))
            };
            self.draft.defer(DeferredChange { change, pattern: None, deferral });
        }
        Ok(())
    }

    fn requested_deferral(&self, address: &AbsResourceInstance) -> Option<Deferral> {
        Some(Deferral { reason: self.walk.deferrals.request(address)?, awaited: Vec::new() })
    }

    /// What is not stored may be the target of an import whose arguments are unknown, so it must not be created.
    fn import_deferral(
        &self,
        declared: DeclaredInstance<'_>,
        address: &AbsResourceInstance,
    ) -> Option<Deferral> {
        let place =
            declared.work.unknown_imports.or_else(|| declared.work.imports.get(address)?.unknown_key())?;
        let is_new = self.inventory.current(declared.node, address).is_none();
        let sources = || self.walk.unknown_sources(declared.node, Some(place));
        is_new.then(|| self.walk.defer_for(declared.node, DeferralReason::ResourceConfigUnknown, sources()))
    }

    fn defer_instance(
        &self,
        declared: DeclaredInstance<'_>,
        address: AbsResourceInstance,
        deferral: Deferral,
    ) {
        let DeclaredInstance { node, resource, instances, position, .. } = declared;
        let is_ephemeral = resource.mode() == ResourceMode::Ephemeral;
        let marks = if is_ephemeral { Marks::EPHEMERAL } else { Marks::NONE };
        instances
            .set(position, Value::unknown(resource.schema.block.implied_type().clone()).with_marks(marks));
        self.walk.deferrals.defer(node, deferral.clone());
        let stored = self.inventory.current(node, &address);
        let Some(mut change) = self.guess(resource, address, Some(instances.place_at(position))) else {
            return;
        };
        if let Some(stored) = stored.filter(|_| resource.mode() == ResourceMode::Managed) {
            self.leave_stored(Some(node), stored);
            (change.action, change.before) = (Action::Update, self.stored_value(stored));
        }
        self.draft.defer(DeferredChange { change, pattern: None, deferral });
    }

    /// Lists a block once for each place where its instances, or those of a module around it, cannot be told.
    pub(super) fn defer_unknown_instances(&self, node: NodeId, resource: &ResourceNode<'_>) {
        let (graph, module) = (self.walk.graph, self.walk.graph.nodes[node].module);
        let key = if resource.block.repetition.expr().is_some() { "[*]" } else { "" };
        let list = |cause: NodeId, known: &ModuleInstance, place: Option<Place>| {
            let Some(deferral) = self.walk.deferrals.own(cause).cloned() else { return };
            let (instance, mut pattern) = self.module_pattern(module, known);
            pattern.push(format!("{}{key}", resource.block.address));
            let address = resource.block.address.absolute(&instance).instance(InstanceKey::None);
            if let Some(change) = self.guess(resource, address, place) {
                self.draft.defer(DeferredChange { change, pattern: Some(pattern.join(".")), deferral });
            }
        };
        for (frame, instances) in self.walk.instances(node).iter_enumerated() {
            if !instances.expansion.is_known {
                let repeat = Expansion::representative(instances.expansion.shape).repeat(0);
                list(node, &instances.address.module, Some(Place::new(module, frame).repeating(repeat)));
            }
        }
        for call in self
            .calls_around(module)
            .filter(|&it| self.walk.deferrals.own(graph.modules[it].expand).is_some())
        {
            self.walk
                .unknown_calls(call)
                .into_iter()
                .for_each(|known| list(graph.modules[call].expand, known, None));
        }
    }

    pub(super) fn deferred_calls(&self) -> Vec<DeferredCall> {
        let mut calls = Vec::new();
        for (id, module) in self.walk.graph.modules.iter_enumerated() {
            let Some(deferral) = self.walk.deferrals.own(module.expand) else { continue };
            calls.extend(self.walk.unknown_calls(id).into_iter().map(|known| DeferredCall {
                path: module.config.path.clone(),
                pattern: self.module_pattern(id, known).1.join("."),
                deferral: deferral.clone(),
            }));
        }
        calls
    }

    /// From `module` itself outwards, without the root.
    fn calls_around(&self, module: ModuleId) -> impl Iterator<Item = ModuleId> {
        let modules = &self.walk.graph.modules;
        let outwards = std::iter::successors(Some(module), |&it| Some(modules[it].caller?.0));
        outwards.filter(|&it| modules[it].caller.is_some())
    }

    /// An instance of `module` inside `known` with no further keys, and the steps of its address with `[*]` for them.
    fn module_pattern(&self, module: ModuleId, known: &ModuleInstance) -> (ModuleInstance, Vec<String>) {
        let calls: Vec<_> =
            self.calls_around(module).filter_map(|it| self.walk.graph.modules[it].caller).collect();
        let (mut instance, mut pattern) =
            (known.clone(), Vec::from_iter((!known.is_root()).then(|| known.to_string())));
        for (_, call) in calls.iter().rev().skip(known.steps().len()) {
            instance = instance.child(call.name.clone(), InstanceKey::None);
            pattern.push(format!(
                "module.{}{}",
                call.name,
                if call.repetition.expr().is_some() { "[*]" } else { "" }
            ));
        }
        (instance, pattern)
    }

    /// What the configuration alone says of a new instance.
    fn guess(
        &self,
        resource: &ResourceNode<'_>,
        address: AbsResourceInstance,
        place: Option<Place>,
    ) -> Option<ResourceChange> {
        let block = &resource.schema.block;
        let provider: ProviderInstance =
            self.walk.graph.provider(resource.binding?.node)?.address.clone().into();
        let config =
            place.and_then(|place| self.walk.at(place, |it| it.decode(&resource.block.body, block)).ok());
        let after = config.map_or_else(
            || Value::unknown(block.implied_type().clone()),
            |config| {
                let (plain, marks) = config.unmark_deep_with_paths();
                let value = block.without_write_only(&planned_data_read(block, &plain)).mark_paths(&marks);
                // The round that plans it refuses an ephemeral value here, and until then it must not be saved.
                let is_ephemeral = block.without_write_only(&config).deep_marks().is_ephemeral();
                if is_ephemeral {
                    Value::unknown(value.ty().clone())
                } else {
                    value.without_marks_deep(Marks::EPHEMERAL)
                }
            },
        );
        let (action, after) = match resource.mode() {
            ResourceMode::Managed => (Action::Create, after),
            ResourceMode::Data => (Action::Read, after),
            ResourceMode::Ephemeral => (Action::Open, block.null_value()),
        };
        Some(ResourceChange::new(address, provider, action, block.null_value(), after))
    }

    /// Nothing has upgraded the object, so of an old one no value may be readable.
    fn stored_value(&self, stored: &StoredObject) -> Value {
        let provider = &stored.provider.config.provider;
        match resource_schema(self.walk.context.providers, provider, &stored.address.resource) {
            Ok(schema) => {
                decode_object(&stored.object, &schema.block).unwrap_or_else(|_| schema.block.empty_value())
            }
            Err(_) => Value::empty_object(),
        }
    }

    /// A move is stored with this round, as the other moves of its block are, so the plan must show it.
    fn leave_stored(&self, node: Option<NodeId>, stored: &StoredObject) {
        if !stored.address.resource.is_managed() {
            return;
        }
        self.draft.leave(&stored.address);
        let Some(from) = self.moved_from(&stored.address) else { return };
        if from.resource.type_name != stored.address.resource.type_name {
            let detail = format!(
                "{from} moves to {}, which waits for a later round. Only its provider can convert it to that type.",
                stored.address
            );
            let error = terrane_diag::Diagnostic::error("A move to another type cannot wait", detail);
            let place = node.and_then(|node| self.walk.graph.resource(node)).map(|it| it.block.span);
            let hint = "Apply the move and the change that it waits for one after the other.";
            return self.walk.report.add(error.at(place.unwrap_or_default()).hint(hint));
        }
        if stored.deposed.is_none() {
            let value = self.stored_value(stored);
            let change = unplanned(stored, Action::NoOp, &value, value.clone());
            self.draft.change(None, ResourceChange { moved_from: Some(from.clone()), ..change });
        }
    }
}

fn unplanned(stored: &StoredObject, action: Action, before: &Value, after: Value) -> ResourceChange {
    ResourceChange::new(stored.address.clone(), stored.provider.clone(), action, before.clone(), after)
}
