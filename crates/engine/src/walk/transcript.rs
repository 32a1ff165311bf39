//! What only tests need: overridden modules, and the values of locals and outputs for assertions.

use terrane_addr::ModuleInstance;
use terrane_value::Value;

use super::{Cell, FrameId, Walk};
use crate::Transcript;
use crate::graph::NodeId;

impl Walk<'_> {
    /// The outputs of a module instance that a test overrides.
    pub(super) fn overridden(&self, module: &ModuleInstance) -> Option<Value> {
        self.context.substitutes.filter(|_| !self.policy.is_generic)?.module(module)
    }

    fn transcript(&self) -> Option<&Transcript> {
        self.context.substitutes?.transcript()
    }

    pub(super) fn transcribed(&self, node: NodeId, values: Vec<Value>) -> Cell {
        let transcript = self.transcript().filter(|_| !self.policy.is_generic);
        if let (Some(transcript), Ok(frames)) = (transcript, self.frames_of(node)) {
            let name = self.graph.name(node);
            frames
                .zip(&values)
                .for_each(|((_, frame), value)| transcript.record(&name, &frame.address, value));
        }
        Cell::Values(values.into())
    }

    /// Gives a node the values that it had in the run, if it had any and all are `usable`.
    pub fn replay(&self, node: NodeId, usable: impl Fn(&Value) -> bool) -> Option<()> {
        let (transcript, name) = (self.transcript()?, self.graph.name(node));
        let recall = |(_, frame): (FrameId, &super::modules::Frame)| {
            transcript.recall(&name, &frame.address).filter(&usable)
        };
        let values = self.frames_of(node).ok()?.map(recall).collect::<Option<_>>()?;
        self.fill(node, Cell::Values(values));
        Some(())
    }
}
