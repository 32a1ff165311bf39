//! Resource instances, and the values of resources.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use index_vec::IndexSlice;
use parking_lot::Mutex;
use terrane_addr::{AbsResource, AbsResourceInstance, InstanceKey, ResourceMode};
use terrane_lang::Memo;
use terrane_state::{Object, State};
use terrane_value::{Marks, Value};

use super::{Cell, Expansion, FrameId, Place, Shape, Walk, each};
use crate::graph::{ModuleId, NodeId, ResourceNode};
use crate::schedule::Reported;
use crate::stored::decode_object;
use crate::{Action, Mode, Plan};

/// The instances of one resource in one module instance.
pub(crate) struct Instances {
    pub address: AbsResource,
    pub expansion: Expansion,
    /// Shared by the evaluations of the instances.
    pub memo: Memo,
    /// A whole [`Place`] is large.
    place: (ModuleId, FrameId, Option<NodeId>),
    values: Mutex<Vec<Option<Value>>>,
    /// The stored instances that are not declared, and that the run leaves where they are.
    surplus: Mutex<BTreeMap<InstanceKey, Value>>,
    aggregate: OnceLock<Value>,
}

impl Instances {
    fn new(address: AbsResource, place: (ModuleId, FrameId, Option<NodeId>), expansion: Expansion) -> Self {
        let values = Mutex::new(vec![None; expansion.keys.len()]);
        Instances {
            address,
            expansion,
            memo: Memo::default(),
            place,
            values,
            surplus: Mutex::default(),
            aggregate: OnceLock::new(),
        }
    }

    pub fn len(&self) -> usize {
        self.expansion.keys.len()
    }

    pub fn address_at(&self, position: usize) -> AbsResourceInstance {
        self.address.instance(self.expansion.keys[position].clone())
    }

    pub fn place_at(&self, position: usize) -> Place {
        let (module, frame, reader) = self.place;
        let place = Place::new(module, frame).repeating(self.expansion.repeat(position));
        reader.into_iter().fold(place, Place::read_for)
    }

    pub fn set(&self, position: usize, value: Value) {
        self.values.lock()[position] = Some(value);
    }

    /// `None` takes the instance away again.
    pub fn set_surplus(&self, key: &InstanceKey, value: Option<Value>) {
        match value.filter(|_| self.expansion.shape.admits(key)) {
            Some(value) => self.surplus.lock().insert(key.clone(), value),
            None => self.surplus.lock().remove(key),
        };
    }

    pub fn get(&self, key: &InstanceKey) -> Option<Value> {
        self.values.lock()[self.expansion.position(key)?].clone()
    }

    /// Built once, so only a reference that waited for every instance may ask.
    pub(super) fn settled_value(&self) -> Value {
        self.aggregate.get_or_init(|| self.value_so_far()).clone()
    }

    pub(super) fn value_so_far(&self) -> Value {
        let values = self.values.lock();
        let mut all = self.surplus.lock().clone();
        let value = if all.is_empty() {
            self.expansion.aggregate(|position| values.get(position)?.clone())
        } else {
            let declared = self.expansion.keys.iter().zip(values.iter());
            all.extend(declared.filter_map(|(key, value)| Some((key.clone(), value.clone()?))));
            let (keys, values): (_, Vec<_>) = all.into_iter().unzip();
            Expansion::of_keys(self.expansion.shape, keys).aggregate(|position| values.get(position).cloned())
        };
        let is_ephemeral = self.address.resource.mode == ResourceMode::Ephemeral;
        if is_ephemeral && !value.is_known() { value.with_marks(Marks::EPHEMERAL) } else { value }
    }
}

impl Walk<'_> {
    /// Finds the instances of a resource in every instance of its module. They have no values yet.
    pub fn expand_resource(
        &self,
        node: NodeId,
        resource: &ResourceNode<'_>,
    ) -> Reported<&IndexSlice<FrameId, [Instances]>> {
        let module = self.graph.nodes[node].module;
        let mut taken = 0;
        let all = each(self.frames_of(node)?, |(position, frame)| {
            let place = Place::new(module, position).read_for(node);
            let expansion = self.expand(node, place, &resource.block.repetition, taken)?;
            taken += expansion.keys.len();
            Ok(Instances::new(
                resource.block.address.absolute(&frame.address),
                (module, position, Some(node)),
                expansion,
            ))
        })?;
        self.fill(node, Cell::Instances(all.into()));
        Ok(self.instances(node))
    }

    /// Expands a resource, and gives each instance the value that `plan` foresees.
    pub fn foresee_resource(&self, node: NodeId, resource: &ResourceNode<'_>, plan: &Plan) -> Reported {
        // A run that leaves an object out does not upgrade it, so it may not fit the schema.
        let decode = |object: &Object| decode_object(object, &resource.schema.block).ok();
        if plan.mode == Mode::RefreshOnly {
            self.note_gap(node);
        }
        for instances in self.expand_resource(node, resource)? {
            for position in 0..instances.len() {
                let address = instances.address_at(position);
                let planned =
                    plan.change(&address).filter(|it| !it.after.is_null()).map(|it| match it.action {
                        Action::Read => resource.schema.block.mark_sensitive(&it.after),
                        _ => it.after.clone(),
                    });
                if self.is_partial() && !self.coverage.selected.has_instance(Some(node), &address) {
                    self.note_gap(node);
                }
                if let Some(value) = planned.or_else(|| decode(plan.prior_state.object(&address, None)?)) {
                    instances.set(position, value);
                }
            }
            let stored = plan.prior_state.resources.get(&instances.address).filter(|_| self.is_partial());
            for (key, instance) in stored.into_iter().flat_map(|stored| &stored.instances) {
                let is_covered = || {
                    plan.mode != Mode::RefreshOnly
                        && self
                            .coverage
                            .selected
                            .has_instance(Some(node), &instances.address.instance(key.clone()))
                };
                if instances.expansion.position(key).is_none() && !is_covered() {
                    instances.set_surplus(key, instance.current.as_deref().and_then(decode));
                    self.note_gap(node);
                }
            }
        }
        Ok(())
    }

    /// Takes a resource's instances and values from `state`, whatever its `count` or `for_each` say now.
    pub fn recall_resource(&self, node: NodeId, resource: &ResourceNode<'_>, state: &State) -> Reported {
        let module = self.graph.nodes[node].module;
        let shape = Shape::of(&resource.block.repetition);
        let all = self.frames_of(node)?.map(|(position, frame)| {
            let address = resource.block.address.absolute(&frame.address);
            let stored = state.resources.get(&address).into_iter().flat_map(|stored| &stored.instances);
            let objects = stored.filter(|(key, _)| shape.admits(key));
            let (keys, objects): (Vec<_>, Vec<_>) =
                objects.filter_map(|(key, instance)| Some((key.clone(), instance.current.as_ref()?))).unzip();
            let expansion = if keys.is_empty() {
                // Nothing stored means "not made yet", unless the block has no instances anyway.
                let declared = self.at(Place::new(module, position), |evaluator| {
                    Expansion::evaluate(evaluator, &resource.block.repetition, 0)
                });
                declared.ok().filter(|it| it.keys.is_empty()).unwrap_or_else(|| Expansion::unknown(shape))
            } else {
                Expansion::of_keys(shape, keys)
            };
            let instances = Instances::new(address, (module, position, None), expansion);
            for (position, object) in objects.into_iter().enumerate() {
                instances.set(
                    position,
                    decode_object(object, &resource.schema.block).unwrap_or_else(|_| Value::dynamic()),
                );
            }
            instances
        });
        self.fill(node, Cell::Instances(all.collect()));
        Ok(())
    }

    /// One for each instance of the node's module, or none if the node has not been expanded.
    pub fn instances(&self, node: NodeId) -> &IndexSlice<FrameId, [Instances]> {
        match self.cells[node].get() {
            Some(Cell::Instances(all)) => all,
            _ => IndexSlice::from_slice(&[]),
        }
    }
}
