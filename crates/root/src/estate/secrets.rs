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
use crate::LockedRoot;

/// Anything shorter is part of many texts by chance.
const SHORTEST: usize = 4;

#[derive(Default)]
pub(crate) struct Secrets(pub BTreeSet<String>);

impl Secrets {
    /// For each root, the sensitive outputs of those upstream: as planned, and as `stored` if that is later. `known`
    /// gives those that a root has met by itself, which may be of a state that takes no part in the run.
    pub(super) fn upstream<'p>(
        order: &Dag<RootId>,
        plan: impl Fn(RootId) -> Option<&'p Plan>,
        stored: impl Fn(RootId) -> Option<&'p State>,
        known: impl Fn(RootId) -> BTreeSet<String>,
    ) -> IndexVec<RootId, Secrets> {
        let mut all: IndexVec<RootId, Secrets> = (0..order.len()).map(|_| Secrets::default()).collect();
        for root in order.order() {
            let mut secrets = Secrets(known(root));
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

    pub fn add(&mut self, value: &Value) {
        self.0.extend(text(value).filter(|text| text.len() >= SHORTEST));
        value.children().iter().for_each(|child| self.add(child));
    }

    fn are_in(&self, text: &str) -> bool {
        self.0.iter().any(|secret| text.contains(secret))
    }

    pub fn hidden_in_line(&self, line: &str) -> String {
        // Each line of a secret may be printed alone, and one secret may hold another.
        let mut parts: Vec<&str> =
            self.0.iter().flat_map(|it| it.lines()).filter(|it| it.len() >= SHORTEST).collect();
        parts.sort_by_key(|it| std::cmp::Reverse(it.len()));
        parts.into_iter().fold(line.to_owned(), |line, secret| line.replace(secret, "(sensitive value)"))
    }

    fn mark(&self, value: &Value) -> Value {
        let mut keys = value.as_fields().into_iter().flat_map(|it| it.keys());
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
            // The names of an object's own attributes are the schema's.
            [change.before, change.after] =
                [&change.before, &change.after].map(|object| object.map_children(|it| self.mark(it)));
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

impl LockedRoot<'_> {
    pub(crate) fn secrets_read(&self) -> BTreeSet<String> {
        self.neighbourhood.as_ref().map(|it| it.secrets_read.lock().0.clone()).unwrap_or_default()
    }

    fn foreign_secrets(&self) -> BTreeSet<String> {
        self.neighbourhood.as_ref().map(|it| it.secrets.lock().0.clone()).unwrap_or_default()
    }

    pub(super) fn note_foreign_secrets(&self, texts: &BTreeSet<String>) {
        self.neighbourhood.iter().for_each(|it| it.secrets.lock().0.extend(texts.iter().cloned()));
    }
}

impl LockedEstate<'_> {
    pub(super) fn secrets(&self) -> IndexVec<RootId, Secrets> {
        let order = reading_order(self.roots.iter().map(|it| &it.links));
        let locked = |id: RootId| &self.roots[id].locked;
        Secrets::upstream(
            &order,
            |id| self.roots[id].plan.as_ref(),
            |id| Some(locked(id).state()),
            |id| locked(id).foreign_secrets(),
        )
    }

    /// Makes the plans that are shown, and takes the secrets out of `diagnostics`.
    pub(super) fn hide_secrets(&mut self, diagnostics: &mut Diagnostics) {
        for (secrets, member) in self.secrets().iter().zip(&mut self.roots).filter(|(it, _)| !it.0.is_empty())
        {
            member.locked.note_foreign_secrets(&secrets.0);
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
