//! Everyone else who writes the state: another engine, which never reads the journal, and the user.

use std::sync::Arc;

use terrane_state::State;

use super::Simulation;
use super::world::{Author, Key, any_address, any_value, find, id_at, listing, object, update};
use crate::tests::at;

impl Simulation {
    /// An apply of a few addresses, which refreshes those and leaves the others as they are stored.
    pub(super) fn peer_applies(&mut self) {
        let mut state = self.machine.state();
        for _ in 0..self.rng.usize(1..4) {
            let key = (any_address(&mut self.rng), None);
            self.refresh(Author::Peer, &mut state, &key);
            self.peer_changes(&mut state, &key);
        }
        let instances = state.resources.values_mut().flat_map(|it| Arc::make_mut(it).instances.values_mut());
        instances.flat_map(|it| it.objects_mut()).for_each(|object| Arc::make_mut(object).identity = None);
        // OpenTofu raises a file's serial with every result.
        state.serial += self.rng.u64(1..4);
        if state.lineage.is_empty() {
            state.lineage = format!("peer-{}-{}", self.world.clock, self.archive.len());
        }
        log!(self, "a peer stores {}", listing(&state));
        if self.machine.server.is_none() {
            self.machine.back_up();
            self.world.vouch(&self.machine.state());
        }
        self.machine.put(Some(state.encode()), false);
    }

    fn peer_changes(&mut self, state: &mut State, key: &Key) {
        let choice = self.rng.u8(..6);
        match id_at(state, key) {
            Some(id) if choice == 0 => return self.peer_confirms(state, key, &id, true),
            Some(_) if choice == 1 => return self.move_object(Author::Peer, state, key),
            Some(id) if choice < 4 => self.peer_confirms(state, key, &id, false),
            Some(_) => return,
            None => {}
        }
        if let Some(id) = self.world.free_id(&mut self.rng, &key.0, state).filter(|_| choice != 2) {
            self.peer_confirms(state, key, &id, true);
        }
    }

    fn peer_confirms(&mut self, state: &mut State, key: &Key, id: &str, exists: bool) {
        let value = exists.then(|| any_value(&mut self.rng));
        log!(self, "  peer: {} {id} = {value:?}", key.0);
        self.world.confirm(Author::Peer, key, id, value);
        state.apply(&update(key, value.map(|value| object(Author::Peer, id, value))));
    }

    /// Reads one object again, as either engine does.
    pub(super) fn refresh(&mut self, author: Author, state: &mut State, key: &Key) {
        let Some(id) = id_at(state, key) else { return };
        let value = self.world.value(&id);
        if find(state, &id).iter().any(|(_, stored)| Some(*stored) != value) {
            state.apply(&update(key, value.map(|value| object(author, &id, value))));
        }
    }

    /// Gives an object another address, as either engine does.
    pub(super) fn move_object(&mut self, author: Author, state: &mut State, from: &Key) {
        let to = (any_address(&mut self.rng), None);
        let is_free = to.0.resource.type_name == from.0.resource.type_name && id_at(state, &to).is_none();
        let Some(object) = state.object(&from.0, None).filter(|_| is_free).cloned() else { return };
        self.world.moved(author, &object.id().unwrap(), &to);
        state.apply(&update(&to, Some(Arc::unwrap_or_clone(object))));
        state.apply(&update(from, None));
    }

    /// Mostly a recent state, as a backup is, but any will do, as from another branch.
    pub(super) fn restore(&mut self) {
        let oldest = if self.rng.bool() { self.archive.len().saturating_sub(3) } else { 0 };
        let (bytes, time) = self.archive[self.rng.usize(oldest..self.archive.len())].clone();
        self.machine.put(Some(bytes), self.rng.bool());
        self.world.put_back(&self.machine.state(), time);
        log!(self, "the user restores {}", listing(&self.machine.state()));
    }

    pub(super) fn delete(&mut self) {
        log!(self, "the user deletes the state");
        self.machine.put(None, true);
        self.world.put_back(&State::default(), 0);
    }

    pub(super) fn replace(&mut self, may_be_joined: bool) {
        let lineage = format!("other-{}", self.archive.len());
        let mut state = State { lineage, serial: self.rng.u64(1..9), ..State::default() };
        state.apply(&update(&(at("other.a"), None), Some(object(Author::Peer, "other", 0))));
        log!(self, "the user puts {} there", listing(&state));
        self.machine.put(Some(state.encode()), self.rng.bool());
        self.world.put_back(&state, 0);
        if !may_be_joined {
            self.world.estrange(&state.lineage);
        }
    }
}
