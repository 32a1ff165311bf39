//! The moves that no block can express, made on the states themselves.
//!
//! Between states there is no atomic write. So objects first *arrive* in every state, while they stay in
//! the one they came from, and only then *depart*. After a crash each is in at least one state, and the next
//! search recognises one that is in two.

use std::collections::BTreeMap;

use terrane_addr::AbsResourceInstance;
use terrane_diag::Diagnostic;
use terrane_state::{RelocateError, State};

use crate::inventory::parking_place;
use crate::{Evidence, Move, RootId};

pub type Relocation = (AbsResourceInstance, AbsResourceInstance);

pub struct Rearrangement {
    /// By root: with what arrives, and still with what leaves.
    pub arrived: Vec<State>,
    pub departed: Vec<State>,
    /// By root: what made way and is to be deleted.
    pub displaced: Vec<Vec<Relocation>>,
    /// By root: all that moves within the state, at once.
    pub within: Vec<Vec<Relocation>>,
    /// By the roots they leave and enter, after the moves within.
    pub between: BTreeMap<(RootId, RootId), Vec<Relocation>>,
    /// By root: copies that an earlier run left behind, after the moves within.
    pub duplicates: Vec<Vec<AbsResourceInstance>>,
}

pub fn rearrange(states: &[&State], moves: &[&Move]) -> Result<Rearrangement, Diagnostic> {
    let roots = states.len();
    let mut plan = Rearrangement {
        arrived: states.iter().map(|&state| state.clone()).collect(),
        departed: Vec::new(),
        displaced: vec![Vec::new(); roots],
        within: vec![Vec::new(); roots],
        between: BTreeMap::new(),
        duplicates: vec![Vec::new(); roots],
    };
    (0..roots).map(RootId).for_each(|root| plan.sort_out(root, states[root], moves));
    plan.carry_out().map_err(|error| Diagnostic::error("Cannot rearrange the state", error.to_string()))?;
    Ok(plan)
}

impl Rearrangement {
    fn sort_out(&mut self, root: RootId, state: &State, moves: &[&Move]) {
        let arriving = moves.iter().filter(|it| it.to.root == root && it.evidence != Evidence::Resumed);
        let mut wanted: std::collections::BTreeSet<_> = arriving.map(|it| &it.to.address).collect();
        let parked = |address| parking_place(address, |it| state.instance(it).is_some());
        for leaving in moves.iter().filter(|it| it.from.root == root) {
            let mut at = leaving.stored_at.clone();
            let is_in_the_way = wanted.remove(&leaving.stored_at);
            if leaving.to.root == root {
                self.within[root].push((at, leaving.to.address.clone()));
                continue;
            }
            if is_in_the_way {
                at = parked(&leaving.stored_at);
                self.within[root].push((leaving.stored_at.clone(), at.clone()));
            }
            match leaving.evidence {
                Evidence::Resumed => self.duplicates[root].push(at),
                _ => self
                    .between
                    .entry((root, leaving.to.root))
                    .or_default()
                    .push((at, leaving.to.address.clone())),
            }
        }
        let occupied = wanted.into_iter().filter(|address| state.instance(address).is_some());
        self.displaced[root] = occupied.map(|address| (address.clone(), parked(address))).collect();
        self.within[root].extend(self.displaced[root].iter().cloned());
    }

    fn carry_out(&mut self) -> Result<(), RelocateError> {
        for (state, moves) in self.arrived.iter_mut().zip(&self.within).filter(|(_, moves)| !moves.is_empty())
        {
            state.relocate(moves)?;
        }
        for (&(from, to), moves) in &self.between {
            self.arrived[from].clone().transfer(&mut self.arrived[to], moves)?;
        }
        self.departed = self.arrived.clone();
        let leaving =
            self.between.iter().flat_map(|(&(from, _), moves)| moves.iter().map(move |(at, _)| (from, at)));
        let left =
            RootId::enumerate(&self.duplicates).flat_map(|(root, all)| all.iter().map(move |at| (root, at)));
        for (root, address) in leaving.chain(left) {
            self.departed[root].remove_instance(address);
        }
        Ok(())
    }
}
