//! Keeping one root's sensitive outputs out of what is shown of the others.
//!
//! `terraform_remote_state` drops the mark, in every engine. With it, a root would store another state than it does
//! alone, and an output that passes the value on would be refused. So the text is hidden where it is shown.

use std::collections::BTreeSet;

use index_vec::IndexVec;
use terrane_diag::Diagnostics;
use terrane_engine::{Dag, Plan, conceal_secrets};
use terrane_state::State;
use terrane_value::{Marks, Value};

use super::links::reading_order;
use super::{LockedEstate, RootId};

/// Anything shorter is part of many texts by chance.
const SHORTEST: usize = 4;

#[derive(Default)]
pub(super) struct Secrets(BTreeSet<String>);

impl Secrets {
    /// For each root, the sensitive outputs of those upstream: as planned, and as `stored` if that is later.
    pub fn upstream<'p>(
        order: &Dag<RootId>,
        plan: impl Fn(RootId) -> Option<&'p Plan>,
        stored: impl Fn(RootId) -> Option<&'p State>,
    ) -> IndexVec<RootId, Secrets> {
        let mut all: IndexVec<RootId, Secrets> = (0..order.len()).map(|_| Secrets::default()).collect();
        for root in order.order() {
            let mut secrets = Secrets::default();
            for &upstream in order.dependencies(root) {
                secrets.0.extend(all[upstream].0.iter().cloned());
                let changes =
                    plan(upstream).into_iter().flat_map(|it| it.outputs.values()).filter(|it| it.sensitive);
                let states = plan(upstream).map(|it| &it.prior_state).into_iter().chain(stored(upstream));
                let outputs =
                    states.flat_map(|it| it.outputs.values()).filter(|it| it.sensitive).map(|it| &it.value);
                changes
                    .flat_map(|it| [&it.before, &it.after])
                    .chain(outputs)
                    .for_each(|value| secrets.add(value));
            }
            all[root] = secrets;
        }
        all
    }

    fn add(&mut self, value: &Value) {
        self.0.extend(text(value).filter(|text| text.len() >= SHORTEST));
        value.children().iter().for_each(|child| self.add(child));
    }

    fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    fn mark(&self, value: &Value) -> Value {
        let mut keys = value
            .as_fields()
            .into_iter()
            .flat_map(|it| it.keys())
            .filter(|_| !matches!(value.kind(), terrane_value::Kind::Object(_)));
        if text(value).is_some_and(|text| self.are_in(&text)) || keys.any(|key| self.are_in(key)) {
            return value.clone().with_marks(Marks::SENSITIVE);
        }
        value.map_children(|child| self.mark(child))
    }

    fn reach(&self, value: &Value) -> bool {
        !self.0.is_empty() && self.mark(value).deep_marks().is_sensitive()
    }

    /// `None` if there is nothing to hide.
    pub fn hidden_in(&self, plan: &Plan) -> Option<Plan> {
        let mut plan = (!self.0.is_empty()).then(|| plan.clone())?;
        let deferred = plan.deferred.changes.iter_mut().map(|it| &mut it.change);
        for change in plan.changes.iter_mut().chain(&mut plan.drift).chain(deferred) {
            (change.before, change.after) = (self.mark(&change.before), self.mark(&change.after));
        }
        plan.outputs
            .values_mut()
            .for_each(|it| it.sensitive |= self.reach(&it.before) || self.reach(&it.after));
        Some(plan)
    }

    /// A state with the outputs of `state` alone.
    pub fn hidden_in_outputs(&self, state: &State) -> State {
        let mut outputs = state.outputs.clone();
        outputs.values_mut().for_each(|it| it.sensitive |= self.reach(&it.value));
        State { outputs, ..State::default() }
    }
}

fn text(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned).or_else(|| value.as_number().map(ToString::to_string))
}

impl LockedEstate<'_> {
    pub(super) fn secrets(&self) -> IndexVec<RootId, Secrets> {
        let order = reading_order(self.roots.iter().map(|it| &it.links));
        Secrets::upstream(&order, |id| self.roots[id].plan.as_ref(), |id| Some(self.roots[id].locked.state()))
    }

    /// Makes the plans that are shown, and takes the secrets out of `diagnostics`.
    pub(super) fn hide_secrets(&mut self, diagnostics: &mut Diagnostics) {
        for (secrets, member) in self.secrets().iter().zip(&mut self.roots).filter(|(it, _)| !it.0.is_empty())
        {
            member.shown = member.plan.as_ref().and_then(|plan| secrets.hidden_in(plan));
            let marked = Value::tuple(secrets.0.iter().map(|it| Value::string(it.as_str())).collect())
                .with_marks(Marks::SENSITIVE);
            for diagnostic in diagnostics.iter_mut().filter(|it| it.root.as_deref() == Some(member.name)) {
                conceal_secrets(diagnostic, &marked);
                diagnostic.values.retain(|it| !secrets.are_in(&it.statement));
            }
        }
    }
}
