//! A state as its differences from another, so that a saved plan holds the attributes of each object once.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use terrane_state::{Attributes, Object, State, Update};

#[derive(Serialize, Deserialize)]
pub(crate) struct StateDelta {
    /// All but the resources and outputs. If `is_whole`, those too.
    frame: State,
    is_whole: bool,
    /// An object whose attributes an earlier one has, as after a move, is stored without them. The number is that
    /// one's position among the objects of the base.
    updates: Vec<(Update, Option<usize>)>,
}

fn objects(state: &State) -> impl Iterator<Item = &Arc<Object>> {
    let instances = state.resources.values().flat_map(|resource| resource.instances.values());
    instances.flat_map(|instance| instance.objects().map(|(_, object)| object))
}

impl StateDelta {
    pub fn between(base: &State, target: &State) -> StateDelta {
        let updates = base.updates_to(target);
        let needed = objects(base).filter(|_| !updates.is_empty());
        let positions: FxHashMap<&Attributes, usize> = needed.map(|it| &it.attributes).zip(0..).collect();
        let shortened = updates.into_iter().map(|mut update| {
            let Update::Object { object: Some(object), .. } = &mut update else { return (update, None) };
            let position = positions.get(&object.attributes).copied();
            if position.is_some() {
                Arc::make_mut(object).attributes = Attributes::Flat(Arc::default());
            }
            (update, position)
        });
        let frame = State { resources: Default::default(), outputs: Default::default(), ..target.clone() };
        let delta = StateDelta { frame, is_whole: false, updates: shortened.collect() };
        // Updates do not carry what another version wrote about a resource as a whole.
        if delta.restore(base).is_some_and(|restored| restored == *target) {
            return delta;
        }
        StateDelta { frame: target.clone(), is_whole: true, updates: Vec::new() }
    }

    /// `None` if it was not made from `base`.
    pub fn restore(&self, base: &State) -> Option<State> {
        if self.is_whole {
            return Some(self.frame.clone());
        }
        let mut state =
            State { resources: base.resources.clone(), outputs: base.outputs.clone(), ..self.frame.clone() };
        let earlier: Vec<&Arc<Object>> = objects(base).filter(|_| !self.updates.is_empty()).collect();
        for (update, position) in &self.updates {
            let mut update = update.clone();
            if let (Update::Object { object: Some(object), .. }, Some(position)) = (&mut update, position) {
                Arc::make_mut(object).attributes = earlier.get(*position)?.attributes.clone();
            }
            state.apply(&update);
        }
        Some(state)
    }
}
