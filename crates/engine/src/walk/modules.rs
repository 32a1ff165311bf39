//! Module instances, and the values of module calls.

use std::sync::OnceLock;

use index_vec::{IndexVec, index_vec};
use terrane_addr::{InstanceKey, ModuleInstance};
use terrane_config::Repetition;
use terrane_value::{Type, Value};

use super::{Cell, Expansion, Place, Repeat, Shape, UnknownKeys, Walk, each};
use crate::DeferralReason;
use crate::graph::{ModuleId, NodeId, ROOT};
use crate::schedule::{Failed, Reported};

index_vec::define_index_type! {
    /// One instance of a module, among all of its call. A *frame* is what a walk keeps of such an instance.
    pub(crate) struct FrameId = u32;
}

/// The only one of the root module, and of any module in validation.
pub(crate) const FIRST_FRAME: FrameId = FrameId::from_raw_unchecked(0);

/// The instances of one module call, in all instances of its parent.
pub(crate) struct Frames {
    pub all: IndexVec<FrameId, Frame>,
    /// One for each frame of the parent.
    calls: IndexVec<FrameId, Call>,
}

pub(crate) struct Frame {
    pub address: ModuleInstance,
    /// A frame of the calling module.
    pub parent: FrameId,
    pub repeat: Repeat,
}

struct Call {
    expansion: Expansion,
    first_frame: FrameId,
    value: OnceLock<Value>,
}

impl Walk<'_> {
    pub(super) fn expand_module(&self, module: ModuleId) -> Reported<Frames> {
        let Some((parent, call)) = self.graph.modules[module].caller else {
            let root = Frame { address: ModuleInstance::root(), parent: FIRST_FRAME, repeat: Repeat::None };
            return Ok(Frames { all: index_vec![root], calls: IndexVec::new() });
        };
        let mut all = IndexVec::new();
        let calls = each(self.frames(parent)?.all.iter_enumerated(), |(frame, outer)| {
            let expansion = self.expand(
                self.graph.modules[module].expand,
                Place::new(parent, frame).read_for(self.graph.modules[module].expand),
                &call.repetition,
                all.len(),
            )?;
            let first_frame = all.next_idx();
            all.extend(expansion.keys.iter().enumerate().map(|(position, key)| Frame {
                address: outer.address.child(call.name.clone(), key.clone()),
                parent: frame,
                repeat: expansion.repeat(position),
            }));
            Ok(Call { expansion, first_frame, value: OnceLock::new() })
        })?;
        Ok(Frames { all, calls: calls.into() })
    }

    /// The instances of the block or call at `node`. A run that does not need them goes on without.
    pub fn expand(
        &self,
        node: NodeId,
        place: Place,
        repetition: &Repetition,
        taken: usize,
    ) -> Reported<Expansion> {
        let shape = Shape::of(repetition);
        let module = &self.frames(place.module)?.all[place.frame].address;
        if self.overridden(module).is_some() {
            return Ok(Expansion::of_keys(shape, Vec::new()));
        }
        let Some(expr) = repetition.expr() else { return Ok(Expansion::single()) };
        self.at(place, |evaluator| {
            let (errors, is_unknown) = match Expansion::evaluate(evaluator, repetition, taken) {
                found if self.policy.is_generic => {
                    return self.report.ok(found).map(|_| Expansion::representative(shape));
                }
                Ok(expansion) if expansion.is_known => return Ok(expansion),
                _ if self.policy.unknown_keys == UnknownKeys::Ignored => {
                    return Ok(Expansion::unknown(shape));
                }
                Ok(unknown) => (unknown.unknown_error(evaluator, expr).into(), true),
                Err(errors) => (errors, false),
            };
            let is_left_out = self.is_left_out(node, module);
            let can_do_without = is_left_out || !self.policy.follows_configuration;
            if is_unknown && !can_do_without && self.policy.defers {
                self.defer_for(
                    node,
                    DeferralReason::InstanceCountUnknown,
                    self.unknown_sources(node, Some(expr.span)),
                );
                return Ok(Expansion::unknown(shape));
            }
            if !(can_do_without && (is_unknown || self.reads_gap(node))) {
                return self.report.ok(Err(errors));
            }
            if !is_left_out {
                self.excuse(node, module, errors);
            }
            Ok(Expansion::unknown(shape))
        })
    }

    /// Whether the selection has none of the instances that a block or call has in one module instance.
    fn is_left_out(&self, node: NodeId, module: &ModuleInstance) -> bool {
        let selected = &self.coverage.selected;
        match self.graph.resource(node) {
            Some(resource) => selected.leaves_out_resource(node, &resource.block.address.absolute(module)),
            None => selected.leaves_out_module(module),
        }
    }

    /// Fails, without a report, if the module's expansion failed or was left out.
    pub fn frames(&self, module: ModuleId) -> Reported<&Frames> {
        match self.cells[self.graph.modules[module].expand].get() {
            Some(Cell::Frames(frames)) => Ok(frames),
            _ => Err(Failed),
        }
    }

    /// The instances of the module that holds `node`, with their positions.
    pub fn frames_of(&self, node: NodeId) -> Reported<impl Iterator<Item = (FrameId, &Frame)> + Clone> {
        Ok(self
            .frames(self.graph.nodes[node].module)?
            .all
            .iter()
            .enumerate()
            .map(|(position, frame)| (FrameId::new(position), frame)))
    }

    /// Where the arguments of the call that made a module instance are evaluated.
    pub fn caller_place(&self, module: ModuleId, frame: FrameId) -> Reported<Place> {
        let (parent, _) = self.graph.modules[module].caller.ok_or(Failed)?;
        let frame = &self.frames(module)?.all[frame];
        Ok(Place::new(parent, frame.parent).repeating(frame.repeat.clone()))
    }

    /// Whether a module instance is declared, and where. `Err` if this walk did not find out.
    pub fn find_frame(&self, address: &ModuleInstance) -> Reported<Option<(ModuleId, FrameId)>> {
        let (mut module, mut frame) = (ROOT, FIRST_FRAME);
        for step in address.steps() {
            let Some(&child) = self.graph.modules[module].children.get(&*step.name) else { return Ok(None) };
            let call = &self.frames(child)?.calls[frame];
            match call.expansion.position(&step.key) {
                Some(position) => (module, frame) = (child, call.first_frame + position),
                None if call.expansion.is_known => return Ok(None),
                None => return Err(Failed),
            }
        }
        Ok(Some((module, frame)))
    }

    /// The instances of the calling module in which a call's own instances cannot be told.
    pub fn unknown_calls(&self, module: ModuleId) -> Vec<&ModuleInstance> {
        let caller = self.graph.modules[module].caller.and_then(|(parent, _)| self.frames(parent).ok());
        let calls = self.frames(module).into_iter().flat_map(|frames| &frames.calls);
        let pairs = calls.zip(caller.into_iter().flat_map(|frames| &frames.all));
        pairs.filter(|(call, _)| !call.expansion.is_known).map(|(_, frame)| &frame.address).collect()
    }

    /// Whether the instances of every block that was reached could be told.
    pub fn is_fully_expanded(&self) -> bool {
        self.cells.iter().all(|cell| match cell.get() {
            Some(Cell::Frames(frames)) => frames.calls.iter().all(|call| call.expansion.is_known),
            Some(Cell::Instances(all)) => all.iter().all(|instances| instances.expansion.is_known),
            _ => true,
        })
    }

    /// The value of `module.name`. Only a reference that waited for every output may ask.
    pub(super) fn call_value(&self, module: ModuleId, parent_frame: FrameId) -> Value {
        let Ok(frames) = self.frames(module) else { return Value::dynamic() };
        let call = &frames.calls[parent_frame];
        call.value.get_or_init(|| self.build_call_value(module, call)).clone()
    }

    /// One output of one instance, or else the call's value as far as it is known by now.
    pub(super) fn output_value(
        &self,
        output: NodeId,
        parent_frame: FrameId,
        key: &InstanceKey,
    ) -> Result<Value, Value> {
        let module = self.graph.nodes[output].module;
        let call = &self.frames(module).map_err(|_| Value::dynamic())?.calls[parent_frame];
        match call.expansion.position(key).filter(|_| !self.policy.is_generic) {
            Some(position) => {
                Ok(self.value(output, call.first_frame + position).cloned().unwrap_or_else(Value::dynamic))
            }
            None => Err(self.build_call_value(module, call)),
        }
    }

    fn build_call_value(&self, module: ModuleId, call: &Call) -> Value {
        let outputs = &self.graph.modules[module].outputs;
        let named = outputs.iter().filter_map(|&node| Some((node, self.graph.output(node)?)));
        if self.policy.is_generic {
            let instance = Type::object(named.map(|(_, it)| (it.name.clone(), it.constraint.value_type())));
            return Value::unknown(match call.expansion.shape {
                Shape::Single | Shape::Enabled => instance,
                Shape::Count => Type::list(instance),
                Shape::ForEach => Type::map(instance),
            });
        }
        call.expansion.aggregate(|position| {
            let value =
                |node| self.value(node, call.first_frame + position).cloned().unwrap_or_else(Value::dynamic);
            Some(Value::object(named.clone().map(|(node, it)| (it.name.clone(), value(node)))))
        })
    }
}
